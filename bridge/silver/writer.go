// Package silver builds a table of current state from bronze, at the cost of what changed.
//
// The key index holds each key's row location, so a change is one new row and one position delete, in one commit. The
// index is updated only after that commit: a crash between the two leaves it behind the table, and recoverIndex replays
// the difference from bronze.
package silver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/bridge/bronze"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// Limits bound a Writer's memory.
type Limits struct {
	// BatchBytes of events are reduced at a time.
	BatchBytes int
	// IndexBytes of index entries end a commit, where bronze allows it.
	IndexBytes int
}

// DefaultLimits come to about 400,000 keys a commit.
var DefaultLimits = Limits{BatchBytes: 16 << 20, IndexBytes: indexBytes}

const indexBytes = 48 << 20

// passTime ends a commit, so that a table with a backlog yields to others.
const passTime = 10 * time.Second

// indexOverdraft is how many times IndexBytes a pass may hold on its way to a place where it can commit. Beyond that it writes
// the index ahead of the table, and a crash before its commit then costs a rebuild of the index.
const indexOverdraft = 2

// Properties are those of a new table. Small row groups keep it cheap to look up one old row.
func Properties() iceberg.Properties {
	return iceberg.Properties{table.ParquetRowGroupLimitKey: "16384"}
}

// checkpoint is stored in each snapshot.
type checkpoint struct {
	Format int `json:"format"`
	// Bronze is the UUID of the table that Seq counts in.
	Bronze string `json:"bronze"`
	Seq    int64  `json:"seq"`
	// Rows is how many rows the table has. Any other number means that someone else has changed it.
	Rows  int64             `json:"rows"`
	State change.TableState `json:"timeline"`
}

// errDiverged means that the table isn't what bronze makes of it.
var errDiverged = errors.New("the table's rows are not those that lakegate wrote")

// Writer keeps one table. After an error it must be closed.
type Writer struct {
	Limits Limits
	// Yield is called during long work, at points where little memory is held, so that other tables can use the worker slot.
	Yield func()
	// Throttle is called often during long work, and may pause it for a moment.
	Throttle func()
	// Tagging, if set, amends a commit that reaches the log's last event. It is given the trust status after that commit.
	Tagging func(change.Trust) commit.Amendment
	Sorting Sorting
	// SpillDir takes the temporary files of a sort.
	SpillDir string

	lake       *lake.Lake
	name       lake.Name
	layout     Layout
	index      *keyindex.Index
	cache      *rowCache
	table      *commit.Table
	maintainer *compact.Maintainer
	stored     checkpoint
	// indexed describes the index. It is nil until the index has been checked against the table.
	indexed  *indexCheckpoint
	forwards forwards
	// rebuild says why the next commit must replace all rows.
	rebuild error
	// excluded names the columns whose values old files may hold, and must not.
	excluded []string
}

// Open reads a table's checkpoint, and checks what other engines have done to its files. The first commit creates the table.
func Open(ctx context.Context, opened *lake.Lake, indexes *keyindex.Store, name lake.Name, layout Layout) (*Writer, error) {
	index := indexes.Index(strings.TrimSuffix(name.String(), change.InactiveSuffix)) // an inactive table keeps its index
	w := &Writer{Limits: DefaultLimits, Yield: func() {}, Throttle: func() {}, lake: opened, name: name, layout: layout, index: index}
	w.cache = newRowCache(index, layout)
	var err error
	w.table, err = columnar.Open(ctx, opened, name)
	if err != nil || w.table == nil {
		return w, err
	}
	finding, err := compact.Probe(ctx, w.table)
	if err != nil {
		return nil, err
	}
	if finding.Altered || commit.ChangedColumn(w.table.View().State.Metadata, w.table.LastOwn()) != "" {
		w.rebuild = errDiverged
	}
	if w.table.Checkpoint() == "" {
		return w, nil
	}
	if err := json.Unmarshal([]byte(w.table.Checkpoint()), &w.stored); err != nil || w.stored.Format <= change.Format && w.stored.Bronze == "" {
		return nil, change.Stopf("%s has no checkpoint of a silver table. Give the table another `name`, or set other `namespaces`", name)
	}
	return w, change.CheckFormat(name.String(), w.stored.Format)
}

// Reset makes the next commit replace all rows. Until then readers see the old ones.
func (w *Writer) Reset() { w.rebuild, w.stored.Bronze = errors.New("it was asked for"), "" }

// Result tells what a commit held.
type Result struct {
	change.Counts
	Changes progress.Sample
	// After and Through bound the events of bronze that it covered, by __seq.
	After, Through int64
	// More is set if bronze has further events.
	More bool
	// Trust is the table's after it, or nil if that isn't known.
	Trust *change.Trust
}

// Record completes the record of the run that had this result, or failed.
func (r *Result) Record(run progress.Run, err error) progress.Run {
	run.Err = err
	if err == nil {
		run.Counts, run.Changes, run.After, run.Through = r.Counts, r.Changes, r.After, r.Through
		run.Trust = r.Trust
	}
	return run
}

// ErrOtherBronze means that the table was built from events which bronze doesn't have.
var ErrOtherBronze = errors.New("its bronze table was dropped or rolled back")

// Advance applies the events of bronze that the table lacks, or as many as fit one commit. With none, it commits nothing.
func (w *Writer) Advance(ctx context.Context, log *bronze.Log) (Result, error) {
	w.excluded = Excluded(log)
	if !w.layout.Versioned() {
		log = log.Current()
	}
	result, err := w.advanceOrRebuild(ctx, log)
	if err == nil && result.Events > 0 { // They may have brought or emptied one of the order's columns.
		err = w.Sorting.Apply(ctx, w.table, log.Schema.Columns)
	}
	if err == nil {
		err = w.relocate(ctx, log.Schema, result)
	}
	if err == nil {
		result.Trust = new(log.Evidence.Trust(w.stored.Seq, &w.stored.State.RowCounts, 0))
	}
	return result, err
}

func (w *Writer) advanceOrRebuild(ctx context.Context, log *bronze.Log) (Result, error) {
	if w.stored.Bronze != "" && (w.stored.Bronze != log.UUID() || w.stored.Seq > log.Seq) {
		return Result{}, fmt.Errorf("%s: %w", w.name, ErrOtherBronze)
	}
	if err := w.Sorting.Check(w.name.String(), log.Schema); err != nil {
		return Result{}, err
	}
	if w.table == nil {
		var err error
		properties := Properties()
		maps.Copy(properties, log.Loading(0))
		if w.table, err = columnar.Create(ctx, w.lake, w.name, log.Schema.Columns, w.layout.Own(), properties); err != nil {
			return Result{}, err
		}
	}
	if err := w.Sorting.Apply(ctx, w.table, log.Schema.Columns); err != nil {
		return Result{}, err
	}
	if w.rebuild == nil && columnar.Retyped(w.table.View(), log.Schema.Columns) {
		w.rebuild = errors.New("a column has a new type")
	}
	if w.rebuild == nil && !log.Continues(w.stored.Seq) {
		w.rebuild = bronze.ErrTrimmed
	}
	if w.rebuild == nil {
		result, err := w.advance(ctx, log)
		if !errors.Is(err, errDiverged) && !errors.Is(err, change.ErrValuesLost) {
			return result, err
		}
		w.rebuild = err
	}
	slog.Warn("rebuilding the table from bronze; readers see the old rows until it is done", "table", w.name, "reason", w.rebuild)
	w.forwards.clear()
	if err := w.clearIndex(ctx); err != nil {
		return Result{}, err
	}
	result, err := w.pass(ctx, log, true)
	if err == nil {
		w.rebuild = nil
		slog.Info("the table has been rebuilt", "table", w.name, "rows", w.stored.Rows)
	}
	return result, err
}

func (w *Writer) advance(ctx context.Context, log *bronze.Log) (Result, error) {
	if w.indexed == nil {
		if err := w.recoverIndex(ctx, log); err != nil {
			return Result{}, err
		}
	}
	if err := w.locate(ctx, log.Schema); err != nil {
		return Result{}, err
	}
	if err := w.fillCache(ctx, log.Schema); err != nil {
		return Result{}, err
	}
	view := w.table.View()
	marked := view.Properties[lake.LoadingProperty] == log.Loading(log.Seq)[lake.LoadingProperty]
	// A table that has a key but no event is empty at its source, and gets a snapshot to say so.
	begun := w.stored.Bronze != "" || log.Schema.KeyColumns() == nil
	if w.stored.Seq == log.Seq && begun && marked && columnar.Fits(view, log.Schema.Columns) {
		return Result{After: log.Seq, Through: log.Seq}, nil
	}
	return w.pass(ctx, log, false)
}

// Table is nil until the first Advance has created it. Between two calls, its tags may be amended.
func (w *Writer) Table() *commit.Table { return w.table }

// Stale reports whether another program has dropped or changed the table.
func (w *Writer) Stale(ctx context.Context) (bool, error) { return columnar.Stale(ctx, w.table) }

// Maintain compacts small files and deletes. With finish it also waits for background work. The next Advance finds where
// the rows went.
func (w *Writer) Maintain(ctx context.Context, finish bool) error {
	if w.table == nil || w.rebuild != nil { // A commit would make another program's edit pass for lakegate's rows.
		return nil
	}
	if finish {
		return w.maintenance().Finish(ctx)
	}
	return w.maintenance().Maintain(ctx)
}

func (w *Writer) maintenance() *compact.Maintainer {
	if w.maintainer == nil {
		w.maintainer = &compact.Maintainer{Table: w.table, Moved: w.forwards.note, SpillDir: w.SpillDir}
	}
	if len(w.excluded) > 0 {
		w.maintainer.Outdated, w.maintainer.Excluded = compact.HoldsDroppedColumn, w.excluded
	}
	return w.maintainer
}

// Excluded returns the first and the present name of each column that was excluded after it had been stored.
func Excluded(log *bronze.Log) (names []string) {
	for _, c := range log.Schema.Columns {
		if c.Blank {
			names = append(names, c.ID(), c.Name)
		}
	}
	return names
}

// Close ends work in the background.
func (w *Writer) Close() {
	if w.maintainer != nil {
		w.maintainer.Close()
	}
	w.forwards.endRelocation()
}

// TrustOf returns the trust status of a snapshot of silver or history, given a log that has all its events.
func TrustOf(view *snapshot.View, log *bronze.Log) change.Trust {
	seq, counts := CountsOf(view, log)
	return log.Evidence.Trust(seq, counts, 0)
}

// CountsOf returns the last event in a snapshot of silver or history, and its row counts. Those are nil if the snapshot
// was not built from the log.
func CountsOf(view *snapshot.View, log *bronze.Log) (seq int64, counts *change.RowCounts) {
	var stored checkpoint
	metadata := view.State.Metadata
	text, _ := snapshot.CheckpointAt(metadata, metadata.SnapshotByID(view.ID))
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Bronze != log.UUID() {
		return 0, nil
	}
	return stored.Seq, &stored.State.RowCounts
}
