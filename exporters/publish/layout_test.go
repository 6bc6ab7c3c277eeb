//go:build integration

package publish

import (
	"errors"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/laketest"
)

// pyiceberg writes the table and reads it, and delta-rs reads the copy.
func TestEveryType(t *testing.T) {
	for name, c := range map[string]struct {
		smallFile   int64
		partitioned bool
	}{"merged": {plan.DefaultLimits.SmallFile, false}, "file by file, partitioned": {1, true}} {
		t.Run(name, func(t *testing.T) {
			w := newEmptyFixture(t).toAzurite()
			w.limits.SmallFile = c.smallFile
			for round := range int64(3) {
				exporttest.Call[any](t, "append_samples", w.dir, orders.String(), 4*round, c.partitioned)
				if !c.partitioned {
					var err error
					w.table, err = commit.OpenAny(t.Context(), w.lake, orders)
					require.NoError(t, err)
					w.remove(3 * round)
				}
				result := w.export()
				want := exporttest.Call[[]string](t, "iceberg_rows", w.dir, orders.String())
				require.Len(t, want, int(result.Rows))
				require.Equal(t, want, exporttest.Call[[]string](t, "delta_rows", w.copy))
				w.requireSettled(result)
				w.requireVerified()
			}
			// Statistics must not hide a row from a reader that skips files by them.
			for _, filter := range []string{
				"big = 9007199254740993", "wide = 0.1", "price < 0 AND price > -1", "day = DATE '1582-10-10'", "clock = '01:02:03.000000'",
				"amount = CAST('0.000000000001' AS DECIMAL(38,12))", "note LIKE 'nul%'", "single > 0.05 AND single < 1",
				"zoneless = arrow_cast('2024-02-29T12:00:00.123456', 'Timestamp(Microsecond, None)')",
			} {
				require.Equal(t, []string{"10"}, w.copy.Query(t, "SELECT id FROM t WHERE id > 7 AND "+filter), filter)
			}
		})
	}
}

func TestSchemaChanges(t *testing.T) {
	w := newEmptyFixture(t).toAzurite()
	w.limits.SmallFile = 1
	w.create(iceberg.NestedField{ID: 2, Name: "note", Type: text}, iceberg.NestedField{ID: 3, Name: "cf$_qty", Type: iceberg.PrimitiveTypes.Int32})
	step := func(filesSent int, want ...string) {
		t.Helper()
		result := w.export()
		require.Equal(t, want, exporttest.Call[[]string](t, "delta_rows", w.copy))
		require.Equal(t, filesSent, result.FilesSent)
		w.requireSettled(result)
	}
	w.change(nil, `{"id": 1, "note": "a", "cf$_qty": 5}`)
	step(1, `{"id": 1, "note": "a", "cf$_qty": 5}`)

	w.evolve(func(e *commit.Evolution) error { return e.Add("added", text) })
	step(0, `{"id": 1, "note": "a", "cf$_qty": 5, "added": null}`)
	w.evolve(func(e *commit.Evolution) error { return e.Drop("note") })
	step(0, `{"id": 1, "cf$_qty": 5, "added": null}`)
	require.Equal(t, 1, w.target().Protocol.MinReaderVersion)

	w.evolve(func(e *commit.Evolution) error {
		return errors.Join(e.Add("note", text), e.Rename("cf$_qty", "qty (kg)"))
	})
	w.change(nil, `{"id": 2, "qty (kg)": 6, "note": "b"}`)
	want := []string{`{"id": 1, "qty (kg)": 5, "added": null, "note": null}`, `{"id": 2, "qty (kg)": 6, "added": null, "note": "b"}`}
	step(1, want...)

	w.evolve(func(e *commit.Evolution) error { return e.Widen("qty (kg)", iceberg.PrimitiveTypes.Int64) })
	w.change(nil, `{"id": 3, "qty (kg)": 5000000000}`)
	step(3, append(want, `{"id": 3, "qty (kg)": 5000000000, "added": null, "note": null}`)...)
}

func TestAColumnDroppedBeforeTheFirstExportStaysGone(t *testing.T) {
	w := newFixture(t)
	w.limits.SmallFile = 1
	w.put("first", 1)
	w.evolve(func(e *commit.Evolution) error { return e.Drop("note") })
	w.export()
	w.evolve(func(e *commit.Evolution) error { return e.Add("note", text) })
	w.export()
	require.Equal(t, []string{"1|None"}, w.copy.Query(t, allRows))
}

func TestAwkwardNames(t *testing.T) {
	w := newEmptyFixture(t)
	w.create(
		iceberg.NestedField{ID: 2, Name: "a=b; c", Type: text, Doc: "a remark"},
		iceberg.NestedField{ID: 3, Name: "col-2", Type: text},
		iceberg.NestedField{ID: 4, Name: "x.y", Type: &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: 5, Name: "in side", Type: text}}}},
	)
	const row = `{"id": 1, "a=b; c": "x", "col-2": "y", "x.y": {"in side": "z"}}`
	w.change(nil, row)
	w.requireSettled(w.export())
	require.Equal(t, []string{row}, exporttest.Call[[]string](t, "delta_rows", w.copy))
	require.Equal(t, "5", w.target().Metadata.Configuration[delta.MaxColumnIDProperty])
	require.Contains(t, w.target().Metadata.SchemaString, `"comment":"a remark"`)
}

func TestATableReplacedWithAnotherTypeNeedsNoColumnMapping(t *testing.T) {
	w := newFixture(t)
	w.put("first", 1)
	w.export()
	evolution := w.table.Evolve()
	require.NoError(t, errors.Join(evolution.Drop("note"), evolution.Add("note", iceberg.DecimalTypeOf(12, 4))))
	schema := evolution.Schema()
	files := laketest.Write(t, w.table, schema, laketest.JSONBatch(t, schema, `[{"id": 1, "note": "1.5"}]`))
	require.NoError(t, w.table.Commit(t.Context(), commit.Change{Schema: schema, Files: files, ReplaceAll: true}))
	w.requireSettled(w.export())
	require.Equal(t, []string{"1|1.5000"}, w.copy.Query(t, allRows))
	require.Equal(t, 1, w.target().Protocol.MinReaderVersion)
	w.requireVerified()
}

func TestAColumnThatTrinoDropsAndAddsAgainShowsNoOldValue(t *testing.T) {
	w := newEmptyFixture(t)
	w.limits.SmallFile = 1
	w.lake, w.name = laketest.Stack(t)
	laketest.Trino(t, `CREATE SCHEMA %s`, w.name.Namespace)
	laketest.Trino(t, `CREATE TABLE %s WITH (format = 'PARQUET') AS SELECT 1 AS id, 'secret' AS note`, w.name)
	w.export()
	laketest.Trino(t, `ALTER TABLE %s DROP COLUMN note`, w.name)
	laketest.Trino(t, `ALTER TABLE %s ADD COLUMN note varchar`, w.name)
	laketest.Trino(t, `INSERT INTO %s VALUES (2, 'new')`, w.name)
	require.Equal(t, 1, w.export().FilesSent)
	require.Equal(t, []string{"1|None", "2|new"}, w.copy.Query(t, allRows))
	require.Equal(t, []string{"1"}, w.copy.Query(t, "SELECT id FROM t WHERE note IS NULL"))
	require.True(t, exporttest.Call[bool](t, "shuts_out_older_reader", w.copy), "a reader that goes by the files' names would show the old values")
	w.requireVerified()
}

func TestAColumnThatComesWithADefaultReachesTheRowsThatWereSent(t *testing.T) {
	w := newFixture(t)
	w.put("first", 1)
	w.export()
	view, err := w.source().Pin(t.Context(), "")
	require.NoError(t, err)
	view.Schema = iceberg.NewSchema(9, append(view.Schema.Fields(), iceberg.NestedField{ID: 9, Name: "site", Type: text, InitialDefault: "PL01"})...)
	for _, commits := range []bool{true, false} {
		result, err := w.exporter().Export(t.Context(), w.sourceAt(view), "orders")
		require.NoError(t, err)
		require.Equal(t, commits, result.Committed)
		require.Equal(t, []string{w.expected()[0] + "|PL01"}, w.copy.Query(t, allRows))
	}
}
