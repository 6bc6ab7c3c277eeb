package admin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/internal/iceberg/lake"
)

// Retired tells what is left of a retired table.
type Retired struct {
	Table string
	change.Retirement
	// Earlier is set if the table was retired already.
	Earlier bool
	// Kept names the tables that still hold its rows, each after its layer.
	Kept []string
	// OnRead is set if its silver was a view, which is gone.
	OnRead bool
}

// Retire ends a table in every layer. With purge it also deletes the rows. It can be repeated, and so finishes what a crash has left.
//
// The marks come first: from then on no bridge writes the table, and one that follows it withdraws the layers too.
func Retire(ctx context.Context, b *bridge.Bridge, name string, purge bool) (Retired, error) {
	t, err := existingTable(ctx, b, name)
	if err != nil {
		return Retired{}, err
	}
	stored, _, err := storedRetirement(ctx, b, t)
	if err != nil {
		return Retired{}, err
	}
	r := Retired{Table: t.Name, Retirement: stored, Earlier: !stored.At.IsZero(), OnRead: t.Lane == lanes.OnRead}
	if !r.Earlier {
		r.At = time.Now().UTC().Truncate(time.Second)
	}
	r.Purged = r.Purged || purge
	if err := markRetirement(ctx, b, t, r.Retirement); err != nil {
		return r, err
	}
	err = layers.RetryOnConflict(ctx, t, func() error {
		err := layers.Withdraw(ctx, b, t)
		if errors.Is(err, lake.ErrNoTable) { // the running bridge renamed a layer first
			err = layers.Withdraw(ctx, b, t)
		}
		if err == nil && r.Purged {
			err = purgeRows(ctx, b, t)
		}
		return err
	})
	_, wakeErr := layers.Delegate(b, t, datadir.Wake)
	if err := errors.Join(err, wakeErr, progress.NoteRetired(b.DataDir, t.Name)); err != nil {
		return r, fmt.Errorf("%s takes no more events, but retiring it isn't finished: %w.\nRun the command again", t.Name, err)
	}
	if !r.Purged {
		r.Kept, err = keptTables(ctx, b, t)
	}
	return r, err
}

// Comeback tells how a table returns from its retirement.
type Comeback int

// The ways back.
const (
	// NotRetired means that there was nothing to undo.
	NotRetired Comeback = iota
	// Readable means that its layers have their names back.
	Readable
	// CatchingUp means that they get their names back once a bridge has read the table's topic to its end.
	CatchingUp
	// Forgotten means that the table had been purged, and starts as a new one.
	Forgotten
)

// Unretire undoes Retire.
func Unretire(ctx context.Context, b *bridge.Bridge, name string) (Comeback, error) {
	t, err := existingTable(ctx, b, name)
	if err != nil {
		return NotRetired, err
	}
	stored, topics, err := storedRetirement(ctx, b, t)
	if err != nil {
		return NotRetired, err
	}
	hasTopic, err := anyExists(ctx, b, topics)
	if err != nil {
		return NotRetired, err
	}
	comeback := Readable
	switch {
	case stored.At.IsZero():
		comeback = NotRetired
	case stored.Purged:
		comeback, err = Forgotten, layers.RetryOnConflict(ctx, t, func() error { return dropPurged(ctx, b, t) })
	case hasTopic:
		comeback, err = CatchingUp, markRetirement(ctx, b, t, change.Retirement{})
	default:
		err = markRetirement(ctx, b, t, change.Retirement{})
	}
	if err == nil && !hasTopic && comeback != Forgotten { // also after an attempt that only removed the marks
		_, err = layers.CatchUpAll(ctx, b, t, false)
		err = errors.Join(err, updateInactive(ctx, b, t))
	}
	if err != nil {
		return comeback, err
	}
	_, err = layers.Delegate(b, t, datadir.Wake)
	return comeback, errors.Join(err, progress.ForgetRetired(b.DataDir, t.Name))
}

// refuseRetired keeps a command from making a retired table's silver readable again. It leaves an outage of one track
// for the command to meet, since that may go on with the other.
func refuseRetired(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	if err := b.CheckRetired(ctx, t); errors.Is(err, lake.ErrRetired) {
		return err
	}
	return nil
}

// storedRetirement returns the mark that either track has, and those of the config's topics that the table has read.
func storedRetirement(ctx context.Context, b *bridge.Bridge, t *bridge.Table) (mark change.Retirement, topics []string, err error) {
	for _, layer := range t.Sinks() {
		sink, err := b.OpenSink(ctx, t, layer)
		if err != nil {
			return mark, nil, err
		}
		_, checkpoint := sink.Stored()
		sink.Close()
		if mark.At.IsZero() || checkpoint.Retired.Purged {
			mark = checkpoint.Retired
		}
		for topic := range checkpoint.Cursors {
			if !filepath.IsAbs(topic) && b.Config.Kafka.Matches(topic) {
				topics = append(topics, topic)
			}
		}
	}
	return mark, topics, nil
}

func anyExists(ctx context.Context, b *bridge.Bridge, topics []string) (bool, error) {
	if len(topics) == 0 {
		return false, nil
	}
	cluster, err := kafka.NewCluster(b.Config.Kafka)
	if err != nil {
		return false, err
	}
	defer cluster.Close()
	existing, _, err := cluster.Topics(ctx)
	return slices.ContainsFunc(topics, func(topic string) bool { return slices.Contains(existing, topic) }), err
}

// markRetirement commits a checkpoint that differs only in its mark to each track that has the table.
func markRetirement(ctx context.Context, b *bridge.Bridge, t *bridge.Table, mark change.Retirement) error {
	for _, layer := range t.Sinks() {
		err := layers.RetryOnConflict(ctx, t, func() error {
			sink, err := b.OpenSink(ctx, t, layer)
			if err != nil {
				return err
			}
			defer sink.Close()
			schema, checkpoint := sink.Stored()
			if schema == nil || checkpoint.Retired == mark {
				return nil
			}
			if checkpoint.Evidence.Hold != nil && !mark.At.IsZero() {
				return fmt.Errorf("%s: %w", t.Name, change.ErrHeld)
			}
			if w, ok := sink.(*bronze.Writer); ok && !mark.Purged { // The mark would hide an edit for good.
				if err := w.Check(ctx); err != nil {
					return err
				}
			}
			checkpoint.Retired = mark
			if err := sink.Write(ctx, &change.Batch{Schema: schema, Checkpoint: checkpoint}, &change.Counts{}); err != nil {
				return err
			}
			return sink.Commit(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func keptTables(ctx context.Context, b *bridge.Bridge, t *bridge.Table) (kept []string, err error) {
	if b.HasPostgres() {
		w, err := b.OpenTrackA(ctx, t)
		if err != nil {
			return nil, err
		}
		defer w.Close()
		if w.Inactive() {
			kept = append(kept, "Track A: "+t.Name+change.InactiveSuffix)
		}
	}
	if !t.Has(progress.Bronze) {
		return kept, nil
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	kept = append(kept, "bronze: "+b.Config.BronzeName(t.Name).String())
	for _, layer := range []progress.Layer{progress.Silver, progress.History} {
		name := b.Config.DerivedName(t.Inactive(), layer)
		switch _, err := opened.Catalog.Load(ctx, name, lake.State{}); {
		case err == nil:
			kept = append(kept, fmt.Sprintf("%s: %s", layer, name))
		case !errors.Is(err, lake.ErrNoTable):
			return nil, err
		}
	}
	return kept, nil
}
