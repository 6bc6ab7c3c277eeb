package asof

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/snapshot"
)

const group = "books"

// midnight ends the year in Warsaw.
var midnight = time.Date(2025, 12, 31, 23, 0, 0, 0, time.UTC)

// second is the given one after midnight.
func second(n int) time.Time { return midnight.Add(time.Duration(n) * time.Second) }

// site is a bridge with one group, to which a test hands the records itself.
type site struct {
	t *testing.T
	*bridge.Bridge
	lake    *lake.Lake
	faults  *laketest.Faults
	offsets map[change.Location]int64
}

func newSite(t *testing.T) *site {
	return siteOn(t, laketest.Embedded(t, t.TempDir()), bridge.Config{})
}

func siteOn(t *testing.T, opened *lake.Lake, config bridge.Config) *site {
	s := &site{t: t, offsets: map[change.Location]int64{}}
	s.lake, s.faults = laketest.Intercept(opened)
	config.Groups = map[string]bridge.GroupConfig{group: {Tables: []string{"head", "line"}}}
	var err error
	s.Bridge, err = bridge.New(config, bridge.Options{DataDir: t.TempDir(), OpenLake: func(context.Context) (*lake.Lake, error) { return s.lake, nil }})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s *site) table(name string) *bridge.Table {
	t, err := s.TableNamed(name)
	require.NoError(s.t, err)
	return t
}

// topic is a pump.Source.
type topic []change.Record

func (q *topic) Peek(context.Context) (*change.Record, error) {
	if len(*q) == 0 {
		return nil, nil
	}
	return &(*q)[0], nil
}
func (q *topic) Advance()                             { *q = (*q)[1:] }
func (q *topic) SaveCursor(map[string]change.Cursor)  {}
func (q *topic) Linger(context.Context) (bool, error) { return false, nil }
func (q *topic) Doubts() []change.Doubt               { return nil }

func (s *site) pump(table string, use func(*pump.Pump, pump.Sink) error) {
	s.t.Helper()
	p, sink, err := s.OpenPump(s.t.Context(), s.table(table), progress.Bronze)
	require.NoError(s.t, err)
	defer sink.Close()
	require.NoError(s.t, use(p, sink))
}

// log commits records to a table's bronze.
func (s *site) log(table string, records ...change.Record) {
	s.t.Helper()
	queue := topic(slices.Clone(records))
	for i := range queue {
		at := change.Location{Topic: table, Partition: queue[i].Partition}
		queue[i].Topic, queue[i].Offset = table, s.offsets[at]
		s.offsets[at]++
	}
	s.pump(table, func(p *pump.Pump, _ pump.Sink) (err error) {
		for len(queue) > 0 && err == nil {
			_, err = p.Round(s.t.Context(), &queue, false)
		}
		return err
	})
}

func (s *site) build(table string) {
	s.t.Helper()
	_, err := layers.CatchUpAll(s.t.Context(), s.Bridge, s.table(table), false)
	require.NoError(s.t, err)
}

// apply takes records through bronze to silver.
func (s *site) apply(table string, records ...change.Record) {
	s.t.Helper()
	s.log(table, records...)
	s.build(table)
}

// pass records that the group is whole up to a time, as a running bridge does.
func (s *site) pass(at time.Time) {
	members, err := s.Members(s.t.Context(), group)
	require.NoError(s.t, err)
	seqs := map[string]int64{}
	for _, t := range members {
		log, err := s.ReadLog(s.t.Context(), t)
		require.NoError(s.t, err)
		seqs[t.Name] = log.Seq
	}
	progress.NewPassing(s.DataDir, group).Record(at, seqs)
}

// before makes a cut of all that was committed before a time.
func (s *site) before(name string, at time.Time) (*cut.Cut, error) {
	return Create(s.t.Context(), s.Bridge, Request{Group: group, Name: name, At: at.Add(-time.Microsecond)})
}

// close makes the cut of the old year, a week later.
func (s *site) close() *cut.Cut {
	s.t.Helper()
	s.pass(midnight.AddDate(0, 0, 7))
	c, err := s.before("close", midnight)
	require.NoError(s.t, err)
	return c
}

func (s *site) cuts() *cut.Cuts {
	cuts, err := s.Cuts(s.t.Context(), group)
	require.NoError(s.t, err)
	return cuts
}

func (s *site) in(c *cut.Cut, name lake.Name) *snapshot.View {
	view, err := c.View(s.t.Context(), name)
	require.NoError(s.t, err)
	return view
}

func (s *site) silver(table string) *snapshot.View {
	view, err := s.View(s.t.Context(), s.Config.SilverName(table))
	require.NoError(s.t, err)
	return view
}

// rows returns some columns of a table in a cut.
func (s *site) rows(c *cut.Cut, table string, columns ...string) []string {
	return s.read(s.in(c, s.Config.SilverName(table)), columns...)
}

// read returns each row's values joined by |, sorted.
func (s *site) read(view *snapshot.View, columns ...string) (rows []string) {
	for _, file := range view.Files {
		for row, err := range columnar.Read(s.t.Context(), view, file, snapshot.Selection{Columns: columns}) {
			require.NoError(s.t, err)
			cells := make([]string, len(columns))
			for i, v := range row.Values {
				if v.Kind != change.Null {
					cells[i] = v.Text()
				}
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
	}
	slices.Sort(rows)
	return rows
}

type object = map[string]any

func record(id int, sent time.Time, value object) change.Record {
	r := change.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id), Time: sent}
	if value != nil {
		r.Value, _ = json.Marshal(value) // which can't fail for these types
	}
	return r
}

// event is an Oracle transaction of one change, in the given second after midnight. Row has the columns beside the key.
func event(op string, at, id int, row string) change.Record {
	scn := 1_000_000 + at
	source := object{"connector": "oracle", "version": "3.2.0.Final", "table": "T", "ts_ms": second(at).UnixMilli(), "scn": scn}
	if op == "r" {
		source["snapshot"] = "true"
	} else {
		source["commit_scn"], source["txSeq"], source["txId"] = scn, id, fmt.Sprintf("%016x", scn)
	}
	side := map[bool]string{false: "after", true: "before"}[op == "d"]
	return record(id, second(at), object{"op": op, "source": source, side: json.RawMessage(fmt.Sprintf(`{"id":%d,%s}`, id, row))})
}

// with edits a record's text.
func with(r change.Record, old, replacement string) change.Record {
	r.Value = []byte(strings.Replace(string(r.Value), old, replacement, 1))
	return r
}

// snapshotOf is a whole snapshot of the rows from 1 on.
func snapshotOf(at int, rows ...string) (records []change.Record) {
	for i, row := range rows {
		records = append(records, event("r", at, i+1, row))
	}
	last := len(records) - 1
	records[last] = with(records[last], `"true"`, `"last_in_data_collection"`)
	records[0] = with(records[0], `"true"`, `"first_in_data_collection"`)
	return records
}
