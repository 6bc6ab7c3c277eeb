package bronze

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// QuarantineName names the table that holds a bronze table's bad records.
func QuarantineName(bronze lake.Name) lake.Name {
	return lake.Name{Namespace: bronze.Namespace, Table: bronze.Table + "__quarantine"}
}

var quarantineColumns = []change.Column{
	columnar.Own("id", change.String),
	columnar.Own("n", change.Long), // numbers the records as they come
	columnar.Own("after_seq", change.Long),
	columnar.Own("reason", change.String),
	columnar.Own("record", change.String), // its location, time and headers, as JSON
	columnar.Own("key", change.Binary),
	columnar.Own("value", change.Binary),
}

type quarantineCheckpoint struct {
	Format int   `json:"format"`
	N      int64 `json:"n"`
}

// quarantine is opened, and created, only when there is need.
type quarantine struct {
	lake       *lake.Lake
	name       lake.Name
	table      *commit.Table
	maintainer *compact.Maintainer
	checkpoint quarantineCheckpoint

	draft *columnar.Draft
	// written has the location of each record in the draft.
	written map[string]commit.RowLocation
	// waiting is how many records it has, or nil until they have been counted.
	waiting *int64
}

func (q *quarantine) open(ctx context.Context) (err error) {
	if q.table != nil {
		return nil
	}
	q.table, err = columnar.Open(ctx, q.lake, q.name)
	if err != nil || q.table == nil || q.table.Checkpoint() == "" {
		return err
	}
	if err := json.Unmarshal([]byte(q.table.Checkpoint()), &q.checkpoint); err != nil {
		return change.Stopf("the checkpoint of %s is damaged: %w", q.name, err)
	}
	return change.CheckFormat(q.name.String(), q.checkpoint.Format)
}

func (q *quarantine) begin(ctx context.Context) (err error) {
	if err := q.open(ctx); err != nil || q.draft != nil {
		return err
	}
	if q.table == nil {
		if q.table, err = columnar.Create(ctx, q.lake, q.name, nil, quarantineColumns, nil); err != nil {
			return err
		}
	}
	q.draft, q.written = columnar.NewDraft(q.table, quarantineColumns), map[string]commit.RowLocation{}
	return q.draft.Fit(ctx, nil, false)
}

func (q *quarantine) write(ctx context.Context, records []change.Bad) error {
	if len(records) == 0 {
		return nil
	}
	if err := q.begin(ctx); err != nil {
		return err
	}
	var ids []string
	for _, bad := range records {
		id, rest := bad.ID(), bad.Record
		rest.Key, rest.Value = nil, nil
		text, err := json.Marshal(rest)
		if err != nil {
			return err
		}
		if _, twice := q.written[id]; twice {
			continue
		}
		q.checkpoint.N++
		q.written[id], ids = commit.RowLocation{}, append(ids, id)
		q.draft.Append(nil, []change.Value{
			change.StringValue(id), change.LongValue(q.checkpoint.N), change.LongValue(bad.After),
			change.StringValue(strings.ToValidUTF8(bad.Reason, "\uFFFD")), change.StringValue(string(text)), binaryValue(bad.Key), binaryValue(bad.Value),
		})
	}
	first, err := q.draft.Flush()
	for i, id := range ids {
		q.written[id] = commit.RowLocation{Path: first.Path, Position: first.Position + int64(i)}
	}
	return err
}

func binaryValue(b []byte) change.Value {
	if b == nil {
		return change.Value{}
	}
	return change.Value{Kind: change.Binary, S: string(b)}
}

// commit removes the released records, and adds the written ones that the table doesn't have.
func (q *quarantine) commit(ctx context.Context, released []string) error {
	if q.draft == nil && len(released) == 0 {
		return nil
	}
	q.waiting = nil
	if err := q.begin(ctx); err != nil {
		return err
	}
	deletes, err := q.surplus(ctx, released)
	if err != nil {
		return err
	}
	if len(deletes) > 0 || len(q.written) > 0 {
		err = q.draft.Commit(ctx, commit.Change{
			Deletes: deletes, Strict: true, Checkpoint: fmt.Sprintf(`{"format":%d,"n":%d}`, change.Format, q.checkpoint.N),
		})
	}
	if err != nil {
		return err
	}
	q.draft, q.written = nil, nil
	if q.maintainer == nil {
		q.maintainer = &compact.Maintainer{Table: q.table, Order: "n", Outdated: func(_ *snapshot.View, _ *snapshot.File, dead int64) bool { return dead > 0 }}
	}
	maintain := q.maintainer.Maintain
	if len(released) > 0 { // their bytes may be those of an excluded column, and no later commit is sure to come
		maintain = q.maintainer.Finish
	}
	if err := maintain(ctx); err != nil && ctx.Err() == nil {
		slog.Warn("maintenance failed, and will be tried again", "table", q.name, "error", err)
	}
	return nil
}

// surplus finds the stored rows that were released, and the written rows that are stored already.
func (q *quarantine) surplus(ctx context.Context, released []string) (map[string]*roaring64.Bitmap, error) {
	deletes, view := map[string]*roaring64.Bitmap{}, q.table.View()
	for _, file := range view.Files {
		for row, err := range columnar.Read(ctx, view, file, snapshot.Selection{Columns: []string{"id"}}) {
			if err != nil {
				return nil, err
			}
			location, found := q.written[row.Values[0].S]
			if slices.Contains(released, row.Values[0].S) {
				location, found = commit.RowLocation{Path: file.Path, Position: row.Position}, true
			}
			if !found {
				continue
			}
			if deletes[location.Path] == nil {
				deletes[location.Path] = roaring64.New()
			}
			deletes[location.Path].Add(uint64(location.Position))
		}
	}
	return deletes, nil
}

// size counts the records, but for the released ones.
func (q *quarantine) size(ctx context.Context, released []string) (int64, error) {
	if q.waiting != nil {
		return *q.waiting, nil
	}
	if err := q.open(ctx); err != nil {
		return 0, err
	}
	var waiting int64
	if q.table != nil {
		view := q.table.View()
		for _, file := range view.Files {
			for row, err := range columnar.Read(ctx, view, file, snapshot.Selection{Columns: []string{"id"}}) {
				if err != nil {
					return 0, err
				}
				if !slices.Contains(released, row.Values[0].S) {
					waiting++
				}
			}
		}
	}
	q.waiting = &waiting
	return waiting, nil
}

// Quarantined visits the records in the table's quarantine, in log order.
func (w *Writer) Quarantined(ctx context.Context, visit func(*change.Bad) error) error {
	if err := w.quarantine.open(ctx); err != nil || w.quarantine.table == nil {
		return err
	}
	view := w.quarantine.table.View()
	for row, err := range inOrder(ctx, view, "n", 0, columnar.Names(quarantineColumns)) {
		if err != nil {
			return err
		}
		if slices.Contains(w.stored.Released, row[0].S) {
			continue
		}
		bad := &change.Bad{After: row[2].N, Reason: row[3].S}
		if err := json.Unmarshal([]byte(row[4].S), &bad.Record); err != nil {
			return fmt.Errorf("%s, record %s: %w", view.Name, row[0].S, err)
		}
		bad.Key, bad.Value = bytesOf(row[5]), bytesOf(row[6])
		if err := visit(bad); err != nil {
			return err
		}
	}
	return nil
}

func bytesOf(v change.Value) []byte {
	if v.Kind == change.Null {
		return nil
	}
	return []byte(v.S)
}

func (q *quarantine) close(ctx context.Context) {
	if q.draft != nil {
		q.draft.Abort(ctx)
	}
	if q.maintainer != nil {
		q.maintainer.Close()
	}
}
