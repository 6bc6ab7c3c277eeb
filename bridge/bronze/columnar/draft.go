package columnar

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// Open opens one of the bridge's tables. It returns nil if there is none yet.
func Open(ctx context.Context, opened *lake.Lake, name lake.Name) (*commit.Table, error) {
	table, err := commit.Open(ctx, opened, name)
	switch {
	case errors.Is(err, lake.ErrNoTable):
		return nil, nil
	case errors.Is(err, commit.ErrForeign):
		return nil, change.Stopf("%s: %w.\nNothing was lost. Give the table another `name`, or set other `namespaces`", name, commit.ErrForeign)
	}
	return table, err
}

// Stale reports whether a table, which may be nil, is no longer as it was opened or last committed.
func Stale(ctx context.Context, table *commit.Table) (bool, error) {
	if table == nil {
		return false, nil
	}
	return table.Stale(ctx)
}

// Create makes a table with the source's columns, and then lakegate's own.
func Create(ctx context.Context, opened *lake.Lake, name lake.Name, columns, own []change.Column, properties iceberg.Properties) (*commit.Table, error) {
	var fields []iceberg.NestedField
	for i, c := range slices.Concat(columns, own) {
		fields = append(fields, iceberg.NestedField{ID: 2*i + 1, Name: c.Name, Type: icebergType(c.Type, 2*i+2)})
	}
	all := iceberg.Properties{}
	maps.Copy(all, properties)
	maps.Copy(all, Tags(columns))
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	table, err := commit.Create(ctx, opened, name, iceberg.NewSchema(0, fields...), all)
	if errors.Is(err, lake.ErrTableExists) {
		return nil, fmt.Errorf("%s: %w", name, change.ErrFenced)
	}
	return table, err
}

// flushBytes is the most that a Draft should gather between two calls of Flush.
const flushBytes = 8 << 20

// Draft gathers the rows and schema changes of one commit.
type Draft struct {
	// Distinct and Overlap are as in commit.Writer.
	Distinct []string
	Overlap  bool

	table     *commit.Table
	own       []change.Column
	evolution *commit.Evolution
	evolved   bool
	schema    *iceberg.Schema
	tags      tags

	columns []change.Column
	writer  *commit.Writer
	builder *array.RecordBuilder
	// add has an appender for each of columns and then of own; addNull has those of the table's other columns.
	add, addNull []appender
	rows, size   int
	// lastRows and lastBytes are the sizes of the last batch, and of its text columns.
	lastRows  int
	lastBytes map[int]int
	files     []*snapshot.File
}

// NewDraft starts a commit on a table whose rows end in the given columns of lakegate's own.
func NewDraft(table *commit.Table, own []change.Column) *Draft {
	return &Draft{table: table, own: own, evolution: table.Evolve(), schema: table.View().Schema, tags: tagsOf(table.View())}
}

// Fit prepares for rows of the given columns. It must come before the first Append, and after a Flush.
// With retire, a column that Iceberg can't widen to its new type keeps its old values beside it.
func (d *Draft) Fit(ctx context.Context, columns []change.Column, retire bool) error {
	if d.writer != nil && slices.EqualFunc(columns, d.columns, storedAlike) {
		return nil
	}
	if _, err := d.Files(); err != nil {
		return err
	}
	all := slices.Concat(columns, d.own)
	if err := d.evolve(all, retire); err != nil {
		return fmt.Errorf("%s: %w", d.table.View().Name, err)
	}
	layout, err := snapshot.ArrowSchema(d.schema)
	if err != nil {
		return err
	}
	d.columns, d.writer, d.builder = columns, d.table.NewWriter(ctx, d.schema), array.NewRecordBuilder(memory.DefaultAllocator, layout)
	d.writer.Distinct, d.writer.Overlap, d.lastRows, d.lastBytes = d.Distinct, d.Overlap, 0, map[int]int{}
	d.add, d.addNull = slices.Repeat([]appender{func(*change.Value) {}}, len(all)), nil
	for i, field := range layout.Fields() {
		if at := slices.IndexFunc(all, func(c change.Column) bool { return c.Name == field.Name && !c.Blank }); at >= 0 {
			d.add[at] = appenderFor(d.builder.Field(i))
		} else {
			d.addNull = append(d.addNull, appenderFor(d.builder.Field(i)))
		}
	}
	return nil
}

// Schema is the table's once the draft is committed.
func (d *Draft) Schema() *iceberg.Schema { return d.schema }

// Append adds a row, and returns its number among those since the last Flush. Values may be fewer than the columns.
func (d *Draft) Append(values, own []change.Value) int64 {
	if d.rows == 0 {
		d.reserve()
	}
	var null change.Value
	for i := range values {
		d.add[i](&values[i])
		d.size += 8 + len(values[i].S)
	}
	for _, add := range d.add[len(values):len(d.columns)] {
		add(&null)
	}
	for i := range own {
		d.add[len(d.columns)+i](&own[i])
		d.size += 8 + len(own[i].S)
	}
	for _, add := range d.addNull {
		add(&null)
	}
	d.rows++
	return int64(d.rows - 1)
}

// reserve makes room for a batch like the last, which spares the builders their doubling.
func (d *Draft) reserve() {
	d.builder.Reserve(d.lastRows)
	for i, size := range d.lastBytes {
		d.builder.Field(i).(*array.StringBuilder).ReserveData(size + size/8)
	}
}

// Full reports whether it is time to Flush.
func (d *Draft) Full() bool { return d.size >= flushBytes }

// Flush writes the appended rows, and returns the location of the first. The others follow it in the same file.
func (d *Draft) Flush() (commit.RowLocation, error) {
	if d.rows == 0 {
		return commit.RowLocation{}, nil
	}
	for i, field := range d.builder.Fields() {
		if text, ok := field.(*array.StringBuilder); ok {
			d.lastBytes[i] = text.DataLen()
		}
	}
	d.lastRows, d.rows, d.size = d.rows, 0, 0
	return d.writer.Write(d.builder.NewRecordBatch())
}

// Files makes all that was flushed readable, and gives every file of the draft.
func (d *Draft) Files() ([]*snapshot.File, error) {
	if d.writer == nil {
		return nil, nil
	}
	files, err := d.writer.Close()
	d.files = append(d.files, files...)
	return d.files, err
}

// Rewrite exchanges the draft's files for those that a function returns, with an error too.
func (d *Draft) Rewrite(rewrite func([]*snapshot.File) ([]*snapshot.File, error)) error {
	files, err := d.Files()
	if err == nil {
		d.files, err = rewrite(files)
	}
	return err
}

// Commit adds the draft's files and schema to a change, and commits it. The draft can't be used afterwards.
func (d *Draft) Commit(ctx context.Context, c commit.Change) (err error) {
	if c.Files, err = d.Files(); err != nil {
		return err
	}
	if d.evolved {
		c.Schema = d.schema
		c.Properties = maps.Collect(maps.All(c.Properties))
		maps.Copy(c.Properties, Tags(d.columns))
	}
	// A failed commit may still take effect, so from here on only orphan file removal may delete these files.
	d.files = nil
	return d.table.Commit(ctx, c)
}

// Abort removes what was written and never offered to a commit.
func (d *Draft) Abort(ctx context.Context) {
	if d.writer != nil {
		d.writer.Abort()
	}
	d.table.Discard(ctx, d.files)
	d.files = nil
}
