package cutrecord

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
)

// Row says which version of one table's copy belongs to a cut. Its JSON names are the columns'.
type Row struct {
	Group string `json:"group_name"`
	Cut   string `json:"cut"`
	Named bool   `json:"named"`
	// SourceTime is that of the cut's last source commit. It is zero, and null in the table, if that isn't known.
	SourceTime time.Time `json:"source_time,omitzero"`
	Complete   bool      `json:"complete"`
	Doubts     string    `json:"doubts,omitempty"`

	Table   string `json:"table_name"`
	Path    string `json:"path"`
	Version int64  `json:"version"`
	Rows    int64  `json:"row_count"`
	// Snapshot is the Iceberg table's, as text: it has more digits than some clients' numbers keep.
	Snapshot string `json:"source_snapshot"`
	// TableID is the Delta table's, which tells it from a later one in the same folder.
	TableID string `json:"table_id"`

	// Made is when the lake made the cut.
	Made time.Time `json:"made_at"`
	// Exported is a time before any later version of the copy was committed.
	Exported time.Time `json:"exported_at"`
}

// Shows reports whether the row's version has the rows of an Iceberg snapshot.
func (r Row) Shows(snapshot int64) bool { return r.Snapshot == strconv.FormatInt(snapshot, 10) }

// Name is the cut's if that is a named one, and otherwise empty. A group has one set of rows for each.
func (r Row) Name() string {
	if r.Named {
		return r.Cut
	}
	return ""
}

func columns() (*layout.Layout, error) {
	text, flag, number, instant := iceberg.PrimitiveTypes.String, iceberg.PrimitiveTypes.Bool, iceberg.PrimitiveTypes.Int64, iceberg.PrimitiveTypes.TimestampTz
	fields := []iceberg.NestedField{
		{Name: "group_name", Type: text}, {Name: "cut", Type: text}, {Name: "named", Type: flag},
		{Name: "source_time", Type: instant}, {Name: "complete", Type: flag}, {Name: "doubts", Type: text},
		{Name: "table_name", Type: text}, {Name: "path", Type: text}, {Name: "version", Type: number}, {Name: "row_count", Type: number},
		{Name: "source_snapshot", Type: text}, {Name: "table_id", Type: text},
		{Name: "made_at", Type: instant}, {Name: "exported_at", Type: instant},
	}
	for i := range fields {
		fields[i].ID = i + 1
	}
	return layout.Plain(iceberg.NewSchema(0, fields...))
}

// stored rounds the times as the table does.
func (r Row) stored() Row {
	for _, at := range []*time.Time{&r.SourceTime, &r.Made, &r.Exported} {
		*at = at.UTC().Truncate(time.Microsecond)
	}
	return r
}

// upload puts the rows into one data file for the table's next version.
func (t *Table) upload(ctx context.Context, schema *arrow.Schema, rows []Row) (*delta.Add, error) {
	text, err := json.Marshal(rows)
	if err != nil {
		return nil, err
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	scratch, err := datafile.NewScratch()
	if err != nil {
		return nil, err
	}
	defer func() { _ = scratch.Close() }()
	draft, err := datafile.Write(ctx, schema, scratch, func(visit func(arrow.RecordBatch) error) error { return visit(batch) })
	if err != nil {
		return nil, err
	}
	if _, err := draft.Audit(ctx); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(draft.Content, 0, draft.Content.Size()))
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(data)
	// Bounds would double a commit's size, and there is no second file to skip.
	add := &delta.Add{
		Path: delta.DataFileName(t.delta.Version+1, digest[:]), Size: int64(len(data)), ModificationTime: time.Now().UnixMilli(),
		DataChange: true, Stats: fmt.Sprintf(`{"numRecords":%d}`, len(rows)),
	}
	return add, t.store.Replace(ctx, add.Path, data)
}

func decode(ctx context.Context, data []byte) (rows []Row, err error) {
	err = datafile.Read(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil, func(batch arrow.RecordBatch) error {
		if len(rows)+int(batch.NumRows()) > maxRows {
			return fmt.Errorf("it has more than %d rows", maxRows)
		}
		for i := range int(batch.NumRows()) {
			row, err := rowAt(batch, i)
			if err != nil {
				return err
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

func rowAt(batch arrow.RecordBatch, i int) (row Row, err error) {
	values := map[string]any{}
	for c, column := range batch.Columns() {
		values[batch.ColumnName(c)] = column.GetOneForMarshal(i)
		if times, ok := column.(*array.Timestamp); ok && times.IsValid(i) {
			values[batch.ColumnName(c)] = times.Value(i).ToTime(times.DataType().(*arrow.TimestampType).Unit)
		}
	}
	text, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(text, &row)
	}
	return row.stored(), err
}
