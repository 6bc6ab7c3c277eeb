package watch

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/kafka"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/dev/stack/stacktest"
	writing "lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// measure reports on one table, as of so much later.
func measure(t *testing.T, w *Watcher, opened *lake.Lake, name string, settings Table, sample string, later time.Duration) lag.Table {
	sources := Sources{OpenLake: func(context.Context) (*lake.Lake, error) { return opened, nil }}
	if settings.Topic != "" {
		sources.Kafka = kafka.Config{Brokers: []string{stacktest.Get(t).Kafka}}
	}
	m := lag.Report{At: time.Now().Add(later), Sample: sample}
	w.Report(t.Context(), Config{name: settings}, sources, &m)
	return m.Tables[0]
}

// slack is far less than the hours by which right and wrong figures differ here.
const slack = 600

// rewriter replaces all of a table's files on each run, as a copy-on-write MERGE does.
type rewriter struct {
	t      *testing.T
	lake   *lake.Lake
	faults *laketest.Faults
	table  *writing.Table
}

func newRewriter(t *testing.T, column iceberg.Type) *rewriter {
	r := &rewriter{t: t}
	r.lake, r.faults = laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	var err error
	r.table, err = writing.Create(t.Context(), r.lake, laketest.Name, iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "ts", Type: column}), nil)
	require.NoError(t, err)
	return r
}

func (r *rewriter) write(values ...any) { r.commit(true, values) }

func (r *rewriter) add(values ...any) { r.commit(false, values) }

func (r *rewriter) commit(replace bool, values []any) {
	var rows []string
	for _, value := range values {
		rows = append(rows, fmt.Sprintf(`{"ts":%#v}`, value))
	}
	batch := laketest.JSONBatch(r.t, r.table.View().Schema, "["+strings.Join(rows, ",")+"]")
	require.NoError(r.t, r.table.Commit(r.t.Context(), writing.Change{Files: laketest.Write(r.t, r.table, nil, batch), ReplaceAll: replace}))
}

func TestRowsThatAreOnlyRewrittenAreNoChanges(t *testing.T) {
	t.Parallel()
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	for _, c := range []struct {
		column iceberg.Type
		value  func(time.Time) any
	}{
		{iceberg.Int64Type{}, func(at time.Time) any { return at.Unix() }},
		{iceberg.Int64Type{}, func(at time.Time) any { return at.UnixMicro() }},
		{iceberg.TimestampType{}, func(at time.Time) any { return at.In(tokyo).Format(time.DateTime) }},
	} {
		r, now := newRewriter(t, c.column), time.Now()
		var rows []any
		for _, added := range [][]int{{900, 10}, {9, 8}, {5, 4}, {2, 1}} {
			for _, hours := range added {
				rows = append(rows, c.value(now.Add(-time.Duration(hours)*time.Hour)))
			}
			r.write(rows...)
		}
		w, settings := &Watcher{}, Table{SourceTime: "ts", TimeZone: "Asia/Tokyo", SLA: 6 * time.Hour}
		for sample, hours := range map[string]float64{lag.Latest: 2, lag.P50: 5, lag.P99: 9} {
			row := measure(t, w, r.lake, "test.parts", settings, sample, 0)
			require.InDelta(t, hours*3600, *row.Silver, slack, sample)
			require.Equal(t, hours > 6, row.Late)
		}
		r.faults.Calls()
		measure(t, w, r.lake, "test.parts", settings, lag.Latest, 0)
		require.Len(t, r.faults.Calls(), 1, "a table that hasn't changed costs one look at the catalog")
	}
}

func TestWhatCannotBeMeasuredSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRewriter(t, iceberg.StringType{})
	r.write("noon")
	for _, c := range [][3]string{{"test.parts", "tss", "the nearest is ts"}, {"test.parts", "ts", "is a string"}, {"test.none", "ts", "no such table"}} {
		row := measure(t, &Watcher{}, r.lake, c[0], Table{SourceTime: c[1]}, lag.Latest, 0)
		require.True(t, row.Late)
		require.Contains(t, row.Problems[0].Message, c[2])
	}

	ahead := newRewriter(t, iceberg.Int64Type{})
	ahead.write(time.Now().Add(time.Hour).UnixMilli())
	require.InDelta(t, 3600, measure(t, &Watcher{}, ahead.lake, "test.parts", Table{SourceTime: "ts"}, lag.Latest, 0).Skew.Seconds, slack)
	ahead.add(time.Now().Add(time.Hour).UnixMilli(), time.Now().Add(-5*time.Hour).UnixMilli())
	row := measure(t, &Watcher{}, ahead.lake, "test.parts", Table{SourceTime: "ts", SLA: time.Hour}, lag.Latest, 0)
	require.NotNil(t, row.Skew)
	require.True(t, row.Late, "one row from the future excuses no other")
}

func TestAPatternWatchesTheTablesThatExistAtEachReport(t *testing.T) {
	t.Parallel()
	r, w := newRewriter(t, iceberg.PrimitiveTypes.Int64), &Watcher{}
	config := Config{"test.*": {SourceTime: "ts", SLA: time.Hour}, "test.late*": {SourceTime: "ts", SLA: time.Minute}}
	report := func() (rows []string) {
		m := lag.Report{At: time.Now()}
		w.Report(t.Context(), config, Sources{OpenLake: func(context.Context) (*lake.Lake, error) { return r.lake, nil }}, &m)
		for _, row := range m.Tables {
			rows = append(rows, fmt.Sprint(row.Table, " ", *row.SLA, " ", len(row.Problems)))
		}
		return rows
	}
	require.Equal(t, []string{"test.late* 60 1", "test.parts 3600 0"}, report())
	_, err := writing.Create(t.Context(), r.lake, lake.Name{Namespace: "test", Table: "later"}, r.table.View().Schema, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"test.later 60 0", "test.parts 3600 0"}, report())
}
