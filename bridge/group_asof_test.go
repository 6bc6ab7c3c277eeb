//go:build integration

package bridge_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/asof"
	"lakegate/internal/iceberg/cut"
)

func TestARunningBridgeMakesAQuietGroupsCutOnceAHeartbeatHasPassedItsTime(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t, []string{"head", "line"}, "head", "line", "heartbeat")
	s.config.Groups["orders"] = bridge.GroupConfig{
		Tables: []string{"head", "line"},
		Cuts:   []bridge.CutSchedule{{Name: "close_{year}", Schedule: "14 22 10 8 *", TimeZone: "UTC"}},
	}
	// Transaction 40 is at that time, and a bridge last ran before it.
	due, dir := time.Date(2026, 8, 10, 22, 14, 0, 0, time.UTC), filepath.Join(s.options.DataDir, "cuts")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "orders.schedule.json"), []byte(`{"format":1,"done":{"close_{year}":"2026-08-10T00:00:00Z"}}`), 0o644))
	s.last = 37
	s.commit("head", "line")
	s.commit("head", "line")
	s.run()
	s.awaitCut(map[string]int{"head": 2, "line": 2})

	s.with(func(b *bridge.Bridge) {
		ctx := t.Context()
		cuts, err := b.Cuts(ctx, "orders")
		require.NoError(t, err)
		_, err = cuts.Get(ctx, "close_2026")
		require.ErrorIs(t, err, cut.ErrNone)

		s.commit("heartbeat")
		var scheduled, earlier *cut.Cut
		s.await(func() (err error) {
			scheduled, err = cuts.Find(ctx, "close_2026")
			return err
		})
		require.Equal(t, due.Add(-time.Second), scheduled.Time)
		s.await(func() (err error) {
			earlier, err = asof.Create(ctx, b, asof.Request{Group: "orders", Name: "earlier", At: due.Add(-2 * time.Second)})
			return err
		})
		require.Empty(t, earlier.Doubts)
		require.Equal(t, due.Add(-2*time.Second), earlier.Time)
	})
	s.commit("head", "line")
	s.awaitCut(map[string]int{"head": 3, "line": 3})
}
