//go:build integration

package cost_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/gold"
	"lakegate/catalogs/connect"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/laketest"
)

// Trino reads a model's input. lakegate itself must read none of its rows, whether it builds the model or finds it unchanged.
func TestGoldAtTenTimesTheRows(t *testing.T) {
	cost := func(rows int64) laketest.Cost {
		opened, name := laketest.Stack(t)
		laketest.Append(t, laketest.Create(t, opened, name, nil), laketest.Parts(0, rows))
		config, trino := gold.Config{Dir: t.TempDir(), Namespace: stacktest.Namespace(t)}, connect.TrinoConfig{URL: stacktest.Get(t).Trino}
		require.NoError(t, os.WriteFile(filepath.Join(config.Dir, "copied.sql"), []byte("SELECT id FROM "+name.String()), 0o600))
		models, err := gold.Read(config, trino.LakeCatalog())
		require.NoError(t, err)
		metered, meter := laketest.Count(opened)
		builder, err := gold.Open(t.Context(), config, trino, metered)
		require.NoError(t, err)
		defer builder.Close()
		for _, want := range []gold.State{gold.Built, gold.Unchanged} {
			outcome := builder.Round(t.Context(), models, gold.Options{})[0]
			require.NoError(t, outcome.Err)
			require.Equal(t, want, outcome.State)
		}
		return meter.Take()
	}
	small := cost(10_000)
	require.Positive(t, small.Read, "nothing was counted")
	laketest.AtMost(t, cost(100_000), flat, small)
}
