package load

import (
	"context"
	"maps"

	"lakegate/bridge/change"
	"lakegate/bridge/runner/pump"
)

// writer writes to a held track, or to a staging table. To a pump it is a sink without a hold, whose commits are put off
// until commit is called, so that many rounds become visible at once.
type writer struct {
	pump.Sink
	options change.Options
	// schema and checkpoint are as last written. Each batch is stored with hold.
	schema     *change.Schema
	checkpoint change.Checkpoint
	hold       *change.Hold
	// movedValues is set once a key change has taken a large value from the row that it left.
	movedValues bool
}

func newWriter(sink pump.Sink, options change.Options) *writer {
	w := &writer{Sink: sink, options: options}
	w.schema, w.checkpoint = sink.Stored()
	w.hold, w.checkpoint.Evidence.Hold = w.checkpoint.Evidence.Hold, nil
	return w
}

func (w *writer) Stored() (*change.Schema, change.Checkpoint) { return w.schema, w.checkpoint }

func (w *writer) Write(ctx context.Context, batch *change.Batch, counts *change.Counts) error {
	for i := range batch.Events {
		e := &batch.Events[i]
		w.movedValues = w.movedValues || e.Moved && e.Op.Writes() && change.HasUnavailable(e.Values)
	}
	w.schema, w.checkpoint = batch.Schema, batch.Checkpoint
	held := *batch
	held.Checkpoint.Evidence.Hold = w.hold
	return w.Sink.Write(ctx, &held, counts)
}

func (w *writer) Commit(context.Context) error { return nil }

// Quarantined shows no record, since a pump that rewrote one would not see its commit.
func (w *writer) Quarantined(context.Context, func(*change.Bad) error) error { return nil }

// edit writes the events, the columns and the evidence that alter leaves.
func (w *writer) edit(ctx context.Context, alter func(*change.Table) ([]change.Event, error)) error {
	table, err := change.NewTable(w.options, w.schema, w.checkpoint)
	if err != nil {
		return err
	}
	events, err := alter(table)
	if err != nil {
		return err
	}
	next := table.Checkpoint(w.checkpoint.Cursors)
	next.Retired = w.checkpoint.Retired
	return w.Write(ctx, &change.Batch{Schema: table.Schema(), Events: events, Checkpoint: next}, &change.Counts{})
}

func (w *writer) retired() bool { return w.checkpoint.Retired != change.Retirement{} }

func (w *writer) setCursor(topic string, cursor change.Cursor) {
	cursors := map[string]change.Cursor{}
	maps.Copy(cursors, w.checkpoint.Cursors)
	cursors[topic] = cursor
	w.checkpoint.Cursors, w.checkpoint.Whole = cursors, w.checkpoint.Wholeness().PassOver(cursor.Since)
}

// commit stores all that was written, with a hold, or with nil to end it.
func (w *writer) commit(ctx context.Context, hold *change.Hold) error {
	if w.schema == nil {
		w.schema = &change.Schema{Format: change.Format}
	}
	w.hold = hold
	w.checkpoint.Evidence.Revision++
	if err := w.Write(ctx, &change.Batch{Schema: w.schema, Checkpoint: w.checkpoint}, &change.Counts{}); err != nil {
		return err
	}
	return w.Sink.Commit(ctx)
}

// hasColumns reports whether anything is known of a table's rows.
func hasColumns(schema *change.Schema) bool { return schema != nil && len(schema.Columns) > 0 }
