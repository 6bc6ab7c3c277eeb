package runner

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
)

func tableIn(lane lanes.Lane) *bridge.Table {
	return &bridge.Table{Placement: lanes.Placement{Lane: lane}}
}

func oneWorker(lanes.Lane) int { return 1 }

func TestTablesShareWorkersOnlyWithinALayerOfALane(t *testing.T) {
	s := newScheduler(oneWorker)
	pool := func(lane lanes.Lane, layer progress.Layer) *lanes.Pool {
		return s.slot(t.Context(), tableIn(lane), layer).pool
	}
	fleet := pool(lanes.Fleet, progress.Silver)
	require.Same(t, fleet, pool(lanes.Fleet, progress.Silver))
	require.NotSame(t, fleet, pool(lanes.Fleet, progress.Bronze))
	require.NotSame(t, fleet, pool(lanes.Hot, progress.Silver))
	require.NotSame(t, pool(lanes.Dedicated, progress.Silver), pool(lanes.Dedicated, progress.Silver))
}

func TestStoppingATableEndsItsYieldToAStuckOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler(oneWorker)
		ctx, stop := context.WithCancel(t.Context())
		yielding, stuck := s.slot(ctx, tableIn(lanes.Fleet), progress.Silver), s.slot(t.Context(), tableIn(lanes.Fleet), progress.Silver)
		ended, unstick := make(chan error, 2), make(chan struct{})
		go func() {
			ended <- yielding.run(ctx, func(progress.Run) error {
				time.Sleep(2 * time.Second)
				yielding.yield()
				return ctx.Err()
			})
		}()
		time.Sleep(time.Second)
		go func() {
			ended <- stuck.run(t.Context(), func(progress.Run) error {
				<-unstick
				return nil
			})
		}()
		time.Sleep(time.Hour)
		require.Empty(t, ended, "the one has yielded its worker, and the other keeps it")

		stop()
		require.ErrorIs(t, <-ended, context.Canceled)
		require.True(t, stuck.pool.Busy(), "the stopped table has freed no worker that it didn't have")
		close(unstick)
		require.NoError(t, <-ended)
		require.False(t, stuck.pool.Busy())
	})
}

func TestAReloadResizesThePoolsThatAreInUse(t *testing.T) {
	s := newScheduler(oneWorker)
	pool := s.slot(t.Context(), tableIn(lanes.Fleet), progress.Silver).pool
	s.resize(func(lanes.Lane) int { return 2 })
	require.Equal(t, []bool{true, true, false}, []bool{pool.TryAcquire(), pool.TryAcquire(), pool.TryAcquire()})
	s.resize(oneWorker)
	pool.Release()
	require.True(t, pool.Busy(), "the one worker that is left still runs")
	pool.Release()
	require.False(t, pool.Busy())
}
