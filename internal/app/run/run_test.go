package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/publish"
	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestScheduledExportWaitsForItsTable(t *testing.T) {
	t.Parallel()
	to := t.TempDir()
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "lakegate.yaml"), fmt.Appendf(nil, "exports: [{tables: [orders_tab], to: 'file://%s', every: 1s}]", to))
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- Parts(ctx, cfg, []string{config.Exporter}, Reload{}) }()
	exists := func(path string) func() bool {
		return func() bool {
			_, err := os.Stat(path)
			return err == nil
		}
	}
	require.Eventually(t, exists(filepath.Join(cfg.DataDir, "catalog.db")), time.Minute, 10*time.Millisecond)
	laketest.Create(t, laketest.Embedded(t, cfg.DataDir), lake.Name{Namespace: "silver", Table: "orders_tab_dedup"}, nil)
	require.Eventually(t, exists(to+"/orders_tab/_delta_log/00000000000000000000.json"), time.Minute, 10*time.Millisecond)
	stop()
	require.NoError(t, <-ended)

	cfg.Exports = append(cfg.Exports, publish.Config{To: "file://" + to})
	require.ErrorContains(t, Parts(t.Context(), cfg, []string{config.Exporter}, Reload{}), "exports[1]: tables is empty")
}
