package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// A detached commit competes with the table's own writer, which may commit several times a second.
const (
	detachAttempts = 50
	detachPause    = 100 * time.Millisecond
)

// Detach applies a change to any snapshot of the table, and commits the result beside the main branch. The table's rows,
// schema and checkpoint stay as they are, so it may run beside the table's writer.
//
// change.Amend must tag the snapshot, or the next commit may expire it. If it returns no update, the error is ErrChanged.
// The snapshot has change.Schema, or else the base's. Checkpoint, Properties and Strict are ignored.
func (t *Table) Detach(ctx context.Context, base *snapshot.View, change Change) error {
	// A failed commit may still take effect, so from here on only orphan file removal may delete these files.
	defer t.Abandon(change.Files)
	change.Schema = cmp.Or(change.Schema, base.Schema)
	if change.ReplaceAll {
		base = base.Of(0, nil)
	}
	state, id := base.State, rand.Int64()|1
	for attempt := 1; ; attempt++ {
		var err error
		if state, err = t.lake.Catalog.Load(ctx, base.Name, state); err != nil {
			return err
		}
		err = t.tryDetach(ctx, base, state, id, change)
		if !errors.Is(err, lake.ErrConflict) {
			return err
		}
		if attempt == detachAttempts {
			return fmt.Errorf("%s: %w, %d times in a row", base.Name, ErrChanged, attempt)
		}
		if err := backoff.Sleep(ctx, rand.N(detachPause)); err != nil {
			return err
		}
	}
}

// Detached reports whether a snapshot is one of Detach's.
func Detached(s *table.Snapshot) bool {
	return s.Summary != nil && s.Summary.Properties[detachedKey] != ""
}

func (t *Table) tryDetach(ctx context.Context, base *snapshot.View, state lake.State, id int64, change Change) error {
	on, lastField := base.In(state), base.State.Metadata.LastColumnID()
	on.Schema = base.Schema
	fieldsTaken := change.Schema.HighestFieldID() > lastField && state.Metadata.LastColumnID() != lastField
	if on.UUID != base.UUID || fieldsTaken {
		return fmt.Errorf("%s: %w", base.Name, ErrChanged)
	}
	tagging := change.Amend(state.Metadata, id)
	if len(tagging) == 0 {
		return fmt.Errorf("%s: %w", base.Name, ErrChanged)
	}
	a := &attempt{table: t, base: on, id: id, change: change, detached: true}
	_, updates, err := a.stage(ctx)
	if err != nil {
		a.discard(ctx)
		return err
	}
	_, err = t.lake.Catalog.Commit(ctx, base.Name, state, append(updates, tagging...))
	if errors.Is(err, lake.ErrConflict) {
		a.discard(ctx)
	}
	return err
}

// detachedUpdates add the snapshot, and its schema if the table has never had that.
func (a *attempt) detachedUpdates(next *table.Snapshot) (updates []table.Update) {
	if !slices.ContainsFunc(a.base.State.Metadata.Schemas(), func(s *iceberg.Schema) bool { return s.ID == a.schema.ID }) {
		updates = append(updates, table.NewAddSchemaUpdate(a.schema))
	}
	return append(updates, table.NewAddSnapshotUpdate(next))
}
