package layers

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/datadir"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
)

// A command is a process of its own, and may run beside a bridge. Their commits fence each other, and the loser retries.
// Silver and history are left to the running bridge where there is one, by a request in the data folder.

const (
	conflictAttempts = 20
	maxConflictDelay = 200 * time.Millisecond
)

// RetryOnConflict retries when another writer committed first. It gives up at once on an outage, since a person is waiting.
func RetryOnConflict(ctx context.Context, t *bridge.Table, attempt func() error) error {
	for n := 1; ; n++ {
		err := attempt()
		if !IsConflict(err) || n == conflictAttempts || backoff.Sleep(ctx, rand.N(maxConflictDelay)) != nil {
			return Diagnose(t.Name, err)
		}
	}
}

// JoinDistinct joins errors, but keeps only one where both tracks fail alike.
func JoinDistinct(failures []error) error {
	failures = slices.DeleteFunc(slices.Clone(failures), func(err error) bool { return err == nil })
	return errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// Inherit completes a table's settings with those that it was loaded with, so that a command needn't repeat them.
// With withColumns, that includes the excluded and renamed columns, and the sort order.
func Inherit(ctx context.Context, b *bridge.Bridge, t *bridge.Table, withColumns bool) error {
	if !t.Has(progress.Bronze) {
		return nil
	}
	t.Sorting.Configured = t.Sorting.Configured && !withColumns
	w, err := b.OpenBronze(ctx, t)
	if err != nil {
		return err
	}
	defer w.Close()
	if schema, _ := w.Stored(); schema != nil {
		t.Options.Inherit(schema, withColumns)
	}
	opened, err := b.Lake(ctx)
	if err == nil {
		_, err = opened.Catalog.Load(ctx, b.Config.HistoryName(t.Name), lake.State{})
	}
	t.History = t.History || err == nil
	if errors.Is(err, lake.ErrNoTable) {
		return nil
	}
	return err
}

// Propagate has silver and history apply what a command has committed to bronze: by the running bridge, or else here.
func Propagate(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	if delegated, err := Delegate(b, t, datadir.Wake); delegated || err != nil {
		return err
	}
	_, err := CatchUpAll(ctx, b, t, false)
	return err
}

// Delegate submits a request if a running bridge follows the table, and reports whether it did.
func Delegate(b *bridge.Bridge, t *bridge.Table, request datadir.Request) (bool, error) {
	if followed, err := Followed(b, t); !followed {
		return false, err
	}
	return true, datadir.Submit(b.DataDir, t.Name, request)
}

// Followed reports whether a bridge is running on the data folder, and follows the table.
func Followed(b *bridge.Bridge, t *bridge.Table) (bool, error) {
	replica, err := datadir.LoadReplica(b.DataDir)
	if err != nil || !datadir.Running(b.DataDir) {
		return false, err
	}
	for topic, source := range replica.Topics {
		if followed, err := b.TableOf(topic, source); err == nil && followed.Name == t.Name {
			return true, nil
		}
	}
	return replica.Topicless[t.Name] != "", nil
}

// CatchUpAll advances silver and history to the end of bronze, and returns what it committed to each. With reset it rebuilds them.
func CatchUpAll(ctx context.Context, b *bridge.Bridge, t *bridge.Table, reset bool) (map[progress.Layer]change.Counts, error) {
	totals := map[progress.Layer]change.Counts{}
	var failures []error
	for _, layer := range t.Derived() {
		var total change.Counts
		failures = append(failures, RetryOnConflict(ctx, t, func() error {
			inactive, err := IsInactive(ctx, b, t, layer)
			if inactive {
				err = Reactivate(ctx, b, t, layer, reset, bridge.NoHooks)
			}
			if err != nil {
				return err
			}
			counts, err := CatchUp(ctx, b, t, layer, reset, bridge.NoHooks)
			total.Add(counts)
			return err
		}))
		totals[layer] = total
	}
	return totals, JoinDistinct(failures)
}
