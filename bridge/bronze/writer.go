// Package bronze keeps a table's log in Iceberg: every event once, typed, in the order of __seq.
// Beside it lies the table's quarantine.
package bronze

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
)

// schemaProperty holds the change.Schema, which says more than Iceberg's can.
const schemaProperty = "lakegate.schema"

// checkpoint is stored in each snapshot.
type checkpoint struct {
	Format int `json:"format"`
	change.Checkpoint
	// Released names the records that this commit took out of the quarantine. They count as gone from then on,
	// though removing them takes a second commit.
	Released []string `json:"released,omitempty"`
	// Ends and Horizon are the Log's.
	Ends    []int64 `json:"ends,omitempty"`
	Horizon Horizon `json:"horizon,omitzero"`
	// EndTimes has when some of the Ends were committed, in microseconds since the epoch.
	EndTimes map[int64]int64 `json:"end_times,omitempty"`
}

// Writer appends to one table. After an error it must be closed.
type Writer struct {
	lake       *lake.Lake
	name       lake.Name
	table      *commit.Table
	maintainer *compact.Maintainer
	quarantine quarantine

	schema, nextSchema *change.Schema
	stored, next       checkpoint
	draft              *columnar.Draft
	// uploads is the context of the draft's files, which outlive the call that began them. A caller's own context cancels
	// them only during its call.
	uploads       context.Context
	cancelUploads context.CancelFunc
}

// Open reads a table's checkpoint. The first commit creates the table.
func Open(ctx context.Context, opened *lake.Lake, name lake.Name) (*Writer, error) {
	w := &Writer{lake: opened, name: name, quarantine: quarantine{lake: opened, name: QuarantineName(name)}, cancelUploads: func() {}}
	table, err := columnar.Open(ctx, opened, name)
	if err != nil || table == nil {
		return w, err
	}
	w.table = table
	if table.Checkpoint() == "" {
		return w, nil
	}
	if err := json.Unmarshal([]byte(table.Checkpoint()), &w.stored); err != nil {
		return nil, change.Stopf("the checkpoint of %s is damaged: %w", name, err)
	}
	if err := change.CheckFormat(name.String(), w.stored.Format); err != nil {
		return nil, err
	}
	text, ok := table.View().Properties[schemaProperty]
	if !ok {
		return nil, change.Stopf("%s is not a bronze table: it lacks the property %s. Give the table another `name`, or set other `namespaces`", name, schemaProperty)
	}
	w.schema, err = change.ParseSchema(text)
	return w, err
}

// Probe checks what other engines have done to the table and its files, before anything is built on them.
func (w *Writer) Probe(ctx context.Context) error {
	if err := w.Check(ctx); err != nil || w.table == nil {
		return err
	}
	before := w.table.Checkpoint()
	if _, err := compact.Probe(ctx, w.table); err != nil {
		return err
	}
	if w.table.Checkpoint() != before {
		return fmt.Errorf("%s: %w", w.name, change.ErrFenced)
	}
	return w.renewOwn(ctx)
}

// Exists reports whether the table has been created.
func (w *Writer) Exists() bool { return w.table != nil }

// Stale reports whether another program has dropped or changed the table.
func (w *Writer) Stale(ctx context.Context) (bool, error) { return columnar.Stale(ctx, w.table) }

// Stored is what the last commit left.
func (w *Writer) Stored() (*change.Schema, change.Checkpoint) { return w.schema, w.stored.Checkpoint }

// Trust covers only the log itself. Silver and history count the rows that are in doubt.
func (w *Writer) Trust(ctx context.Context) (change.Trust, error) {
	waiting, err := w.quarantine.size(ctx, w.stored.Released)
	return w.stored.Evidence.Trust(w.stored.Seq, nil, waiting), err
}

// Log is the table as committed, or nil before the first commit.
func (w *Writer) Log() *Log {
	if w.schema == nil {
		return nil
	}
	return &Log{
		view: w.table.View(), Schema: w.schema, Seq: w.stored.Seq, Evidence: w.stored.Evidence,
		Ends: addEnd(w.stored.Ends, w.stored.Seq), endTimes: w.stored.EndTimes, Horizon: w.stored.Horizon,
	}
}

// Write adds a batch to the files of the next commit.
func (w *Writer) Write(ctx context.Context, batch *change.Batch, counts *change.Counts) (err error) {
	columns := batch.Schema.Columns
	if w.table == nil {
		if w.table, err = columnar.Create(ctx, w.lake, w.name, columns, Own, loading(&batch.Checkpoint.Evidence, batch.Checkpoint.Seq)); err != nil {
			return err
		}
	}
	if w.draft == nil {
		w.draft, w.next = columnar.NewDraft(w.table, Own), checkpoint{Format: change.Format, Horizon: w.stored.Horizon}
		w.draft.Overlap = len(batch.Events) > 0 && batch.Events[0].Location == change.LoadLocation
		w.draft.Distinct = distinct
		w.uploads, w.cancelUploads = context.WithCancel(context.WithoutCancel(ctx))
	}
	defer context.AfterFunc(ctx, w.cancelUploads)()
	if err := w.draft.Fit(w.uploads, columns, true); err != nil {
		return err
	}
	var own [ownCount]change.Value // outside the loop, since it lives on the heap
	for i := range batch.Events {
		own = toRow(&batch.Events[i], columns, counts)
		w.draft.Append(batch.Events[i].Values, own[:])
	}
	if _, err := w.draft.Flush(); err != nil {
		return err
	}
	w.nextSchema, w.next.Checkpoint, w.next.Released = batch.Schema, batch.Checkpoint, append(w.next.Released, batch.Released...)
	return w.quarantine.write(w.uploads, batch.Bad)
}

// Commit stores the bad records first, so that the offset never passes one that isn't stored. A crash between
// the two commits brings them again, and the quarantine knows them by their ids.
func (w *Writer) Commit(ctx context.Context) error {
	defer context.AfterFunc(ctx, w.cancelUploads)()
	if err := w.quarantine.commit(ctx, w.stored.Released); err != nil {
		return err
	}
	w.next.follow(&w.stored)
	text, err := json.Marshal(w.next)
	if err != nil {
		return err
	}
	c := commit.Change{Checkpoint: string(text), Properties: w.next.properties(), Guarded: true}
	if w.nextSchema != w.schema {
		c.Properties[schemaProperty] = w.nextSchema.String()
	}
	if err := w.draft.Commit(ctx, c); err != nil {
		return err
	}
	w.draft, w.stored, w.schema = nil, w.next, w.nextSchema
	return w.quarantine.commit(ctx, w.stored.Released)
}

// Maintain compacts small files. With finish it also waits for background work.
func (w *Writer) Maintain(ctx context.Context, finish bool) error {
	if w.table == nil {
		return nil
	}
	if w.maintainer == nil {
		w.maintainer = &compact.Maintainer{Table: w.table, Order: Own[ownSeq].Name, Outdated: w.outdated}
	}
	if w.schema != nil && w.schema.Erases() {
		w.maintainer.Erase = eraseExact(w.schema)
	}
	if finish {
		return w.maintainer.Finish(ctx)
	}
	return w.maintainer.Maintain(ctx)
}

// Close gives up what was not committed.
func (w *Writer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	w.cancelUploads()
	if w.draft != nil {
		w.draft.Abort(ctx)
	}
	if w.maintainer != nil {
		w.maintainer.Close()
	}
	w.quarantine.close(ctx)
}
