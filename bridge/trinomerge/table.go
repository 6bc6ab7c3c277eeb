package trinomerge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"lakegate/bridge/bronze"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/silver"
	"lakegate/bridge/trinomerge/staging"
	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// Table keeps a silver table by MERGE. After an error it must be closed.
//
// Trino writes only to hidden tables. Each step is one commit of lakegate's, which has the rows and the checkpoint.
type Table struct {
	// Yield is called during lakegate's own long work, so that other tables can use the worker slot.
	Yield func()
	// Sorting is kept by lakegate's own maintenance, since Trino sorts only within each file. That spills into SpillDir.
	Sorting  silver.Sorting
	SpillDir string

	trino      *staging.Trino
	name       lake.Name
	table      *commit.Table
	maintainer *compact.Maintainer
	stored     checkpoint
	// rebuild says why the next commit must replace all rows.
	rebuild error
	// excluded names the columns whose values old files may hold, and must not.
	excluded []string
}

var errAltered = errors.New("the table's rows may not be those that lakegate left")

// OpenTable reads a table's checkpoint, and checks what has happened to it since. It takes over the connection.
func OpenTable(ctx context.Context, trino *staging.Trino, name lake.Name) (*Table, error) {
	t := &Table{Yield: func() {}, trino: trino, name: name}
	if err := t.open(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) open(ctx context.Context) (err error) {
	t.table, err = columnar.Open(ctx, t.trino.Lake, t.name)
	if err != nil || t.table == nil {
		return err
	}
	finding, err := compact.Probe(ctx, t.table)
	if err != nil {
		return err
	}
	if t.stored, err = checkpointOf(t.table); err != nil {
		return err
	}
	view := t.table.View()
	rows, err := view.LiveRows(ctx)
	if finding.Altered || rows != t.stored.Rows || commit.ChangedColumn(view.State.Metadata, t.table.LastOwn()) != "" {
		t.rebuild = errAltered
	}
	return err
}

// Reset makes the next commit replace all rows. Until then readers see the old ones.
func (t *Table) Reset() { t.rebuild, t.stored.Bronze = errors.New("it was asked for"), "" }

// Table is nil until the first Advance has created it. Between two calls, its tags may be amended.
func (t *Table) Table() *commit.Table { return t.table }

// Stale reports whether another program has dropped or changed the table.
func (t *Table) Stale(ctx context.Context) (bool, error) { return columnar.Stale(ctx, t.table) }

// Advance applies all the events of bronze that the table lacks. It commits only if there are some, or if the table's
// columns or trust status have changed.
func (t *Table) Advance(ctx context.Context, log *bronze.Log) (silver.Result, error) {
	if err := t.stored.within(log, t.name); err != nil {
		return silver.Result{}, err
	}
	t.excluded = silver.Excluded(log)
	if err := t.sort(ctx, log.Current()); err != nil {
		return silver.Result{}, err
	}
	if err := t.fit(ctx, log.Current()); err != nil {
		return silver.Result{}, err
	}
	after := t.stored.Seq
	if t.stored.Bronze == "" || !log.Continues(after) {
		after = 0
	}
	scan, err := t.read(ctx, log, after)
	if err != nil {
		return silver.Result{}, err
	}
	if err := t.write(ctx, log, after, scan); err != nil {
		return silver.Result{}, t.tooWide(log, err)
	}
	scan.Trust = t.stored.trust(log)
	return scan.Result, t.sort(ctx, log.Current())
}

// sort gives the table its order. A step may create the table, or bring or empty one of the order's columns.
func (t *Table) sort(ctx context.Context, log *bronze.Log) error {
	if err := t.Sorting.Check(t.name.String(), log.Schema); err != nil || t.table == nil {
		return err
	}
	return t.Sorting.Apply(ctx, t.table, log.Schema.Columns)
}

func (t *Table) write(ctx context.Context, log *bronze.Log, after int64, scan scanned) error {
	pinned, err := t.pin(ctx, log)
	if err != nil {
		return err
	}
	q := newQuery(log, pinned, &t.stored.summary)
	if err := t.stored.count(ctx, t.trino, q, scan); err != nil {
		return err
	}
	switch {
	case t.table == nil || t.rebuild != nil:
		return t.build(ctx, q)
	case after == log.Seq:
		return t.commit(ctx, log, commit.Change{Strict: true})
	case after == 0 || scan.truncated || log.Schema.KeyColumns() == nil: // A truncate concerns every key.
		return t.build(ctx, q)
	}
	return t.merge(ctx, q.since(after, t.stored.lastResumePoint()))
}

func (t *Table) merge(ctx context.Context, q query) error {
	clauses, err := q.merge()
	if err != nil {
		return err
	}
	rivals, err := t.trino.Builds(ctx, t.name)
	if err != nil {
		return err
	}
	merged, rows, err := t.trino.Merge(ctx, t.table, clauses)
	if err != nil {
		return err
	}
	t.stored.Rows += rows
	if err := t.commit(ctx, q.log, merged); err != nil {
		return err
	}
	t.trino.Remove(ctx, rivals)
	return nil
}

// commit adds the checkpoint to a change. It does nothing if the table has that already, and so its rows.
func (t *Table) commit(ctx context.Context, log *bronze.Log, c commit.Change) (err error) {
	if c.Checkpoint, err = t.checkpoint(log); err != nil {
		return err
	}
	c.Properties = log.Loading(log.Seq)
	if c.Checkpoint == t.table.Checkpoint() && c.Properties[lake.LoadingProperty] == t.table.View().Properties[lake.LoadingProperty] {
		return nil
	}
	return t.table.Commit(ctx, c)
}

func (t *Table) checkpoint(log *bronze.Log) (string, error) {
	t.stored.State.RowCounts.Live = t.stored.Rows
	return t.stored.encode(log)
}

// tooWide turns Trino's failure to compile a statement into a Stop, since retrying can't fix it.
func (t *Table) tooWide(log *bronze.Log, err error) error {
	if !strings.Contains(connect.TrinoErrorName(err), "COMPILER") {
		return err
	}
	return change.Stopf("%s has %d columns, which is too many for Trino (%w).\nNothing was lost. Keep this table's silver with `engine: native`",
		t.name, len(log.Schema.Columns), err)
}

// read advances the summary to the log's end, and describes the events after the given one.
func (t *Table) read(ctx context.Context, log *bronze.Log, after int64) (scanned, error) {
	if after == 0 || !t.stored.Summarized {
		t.stored.summary = summary{}
	}
	past, err := t.stored.scan(ctx, log, after, t.Yield)
	if err != nil {
		return scanned{}, err
	}
	if past.unavailable || past.Events > 0 && t.stored.Format < change.Format {
		if err := t.recount(ctx, log); err != nil {
			return scanned{}, t.tooWide(log, err)
		}
	}
	if after < log.Seq {
		t.stored.addResumePoint()
	}
	return t.stored.scan(ctx, log, log.Seq, t.Yield)
}

// recount counts the rows for a summary that has been rebuilt. An earlier format's rules may have lost rows.
func (t *Table) recount(ctx context.Context, log *bronze.Log) error {
	pinned, err := t.pin(ctx, log)
	if err != nil || log.Schema.KeyColumns() == nil {
		return err
	}
	rowCounts := &t.stored.State.RowCounts
	rowCounts.Track(&log.Evidence)
	if err := newQuery(log, pinned, &t.stored.summary).countRows(ctx, t.trino, rowCounts); err != nil {
		return err
	}
	if rowCounts.Live != t.stored.Rows {
		t.rebuild = fmt.Errorf("it has %d rows, and bronze's events make %d", t.stored.Rows, rowCounts.Live)
	}
	return nil
}

// pin names a snapshot of bronze that lakegate wrote, and so has no rewrite in it that wasn't probed.
// That is the log's own, unless it has expired while the log was read.
func (t *Table) pin(ctx context.Context, log *bronze.Log) (string, error) {
	view := log.View()
	state, err := t.trino.Lake.Catalog.Load(ctx, view.Name, view.State)
	if err != nil {
		return "", err
	}
	metadata := state.Metadata
	if own := metadata.SnapshotByID(view.ID); own != nil && snapshot.Ours(own) {
		return t.trino.Pinned(view.Name, view.ID), nil
	}
	if metadata.TableUUID().String() == view.UUID && metadata.CurrentSchema().ID == view.Schema.ID {
		for s := range snapshot.Ancestry(metadata, metadata.CurrentSnapshot()) {
			if !snapshot.Ours(s) {
				continue
			}
			if text, _ := snapshot.CheckpointAt(metadata, s); bronze.HorizonIn(text) != log.Horizon.Seq {
				return "", fmt.Errorf("%s: %w", view.Name, commit.ErrChanged)
			}
			return t.trino.Pinned(view.Name, s.SnapshotID), nil
		}
		// Another engine has rewritten bronze and expired all before that. Its files have just been read, and were whole.
		if metadata.SnapshotByID(view.ID) != nil {
			return t.trino.Pinned(view.Name, view.ID), nil
		}
	}
	return "", fmt.Errorf("%s: %w", view.Name, commit.ErrChanged)
}

// fit adds, widens, renames and empties columns, or finds that the table must be built again.
func (t *Table) fit(ctx context.Context, log *bronze.Log) error {
	if t.table == nil || t.rebuild != nil || columnar.Fits(t.table.View(), log.Schema.Columns) {
		return nil
	}
	if columnar.Retyped(t.table.View(), log.Schema.Columns) {
		t.rebuild = errors.New("a column has a new type")
		return nil
	}
	draft := columnar.NewDraft(t.table, silver.Live{}.Own())
	defer draft.Abort(ctx)
	if err := draft.Fit(ctx, log.Schema.Columns, false); err != nil {
		return err
	}
	return draft.Commit(ctx, commit.Change{Strict: true})
}

func (t *Table) build(ctx context.Context, q query) error {
	if t.rebuild != nil && t.table != nil {
		slog.Warn("rebuilding the table from bronze; readers see the old rows until it is done", "table", t.name, "reason", t.rebuild)
	}
	rows, err := q.rows()
	if err != nil {
		return err
	}
	// The native engine may take the table over.
	build, err := t.trino.Build(ctx, t.name, t.table, rows, silver.Properties(), t.newlyBlank(q.log)...)
	if err != nil {
		return err
	}
	defer build.Discard(ctx)
	t.stored.Rows, build.Properties = build.Rows, q.log.Loading(q.log.Seq)
	maps.Copy(build.Properties, columnar.Tags(q.log.Schema.Columns))
	text, err := t.checkpoint(q.log)
	if err != nil {
		return err
	}
	if t.table, err = build.Publish(ctx, text); err != nil {
		return refused(t.name, err)
	}
	if t.rebuild != nil {
		slog.Info("the table has been rebuilt", "table", t.name, "rows", build.Rows)
	}
	t.rebuild = nil
	return nil
}

// newlyBlank names the columns that the table has yet to empty. They get new fields, so that the old ones can be erased from its cuts.
func (t *Table) newlyBlank(log *bronze.Log) (names []string) {
	if t.table == nil {
		return nil
	}
	for i, field := range columnar.Stored(t.table.View(), log.Schema.Columns) {
		if c := log.Schema.Columns[i]; c.Blank && field.Name == "" {
			names = append(names, c.Name)
		}
	}
	return names
}

// Maintain compacts the small files and deletes that each MERGE leaves. With finish it also waits for background work.
func (t *Table) Maintain(ctx context.Context, finish bool) error {
	if t.table == nil || t.rebuild != nil {
		return nil
	}
	if t.maintainer == nil {
		t.maintainer = &compact.Maintainer{Table: t.table, SpillDir: t.SpillDir}
	}
	if len(t.excluded) > 0 {
		t.maintainer.Outdated, t.maintainer.Excluded = compact.HoldsDroppedColumn, t.excluded
	}
	if finish {
		return t.maintainer.Finish(ctx)
	}
	return t.maintainer.Maintain(ctx)
}

// Close ends work in the background, and the connection.
func (t *Table) Close() {
	if t.maintainer != nil {
		t.maintainer.Close()
	}
	t.trino.Close()
}

// refused makes a Stop of a name that another program's table or view has.
func refused(name lake.Name, err error) error {
	if errors.Is(err, commit.ErrForeign) {
		return change.Stopf("%s: %w.\nNothing was lost. Give the table another `name`, or set other `namespaces`", name, commit.ErrForeign)
	}
	return err
}
