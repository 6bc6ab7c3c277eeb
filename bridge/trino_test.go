//go:build integration

package bridge_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/repair"
	"lakegate/catalogs/connect"
)

func TestTrinoEqualsNativeOnTheCases(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/cases/*/case.json")
	require.NoError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		var c ruleCase
		require.NoError(t, json.Unmarshal(text, &c))
		if c.Silver == nil && c.Exit == 1 {
			continue // it stops before it has a table
		}
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			t.Parallel()
			s := newTrinoSite(t)
			s.settings.Key = strings.FieldsFunc(c.Key, func(r rune) bool { return r == ',' })
			// The view runs the query over the whole log, as a first build does. The table gets each later file by MERGE.
			table, view := s.silverBy(bridge.Policy{}), s.silverBy(onRead)
			s.config.Trino = connect.TrinoConfig{}
			var marks repair.Marks
			for i, name := range c.Files {
				if file := filepath.Join(filepath.Dir(path), name); !s.play(file, &marks) {
					_, err := s.ingestFiles(file)
					require.True(t, err == nil || c.Exit != 0, err)
				}
				if name == "mark" {
					continue
				}
				if i > 0 {
					table.config.Defaults = merged
					s.follow(table)
				} else if len(c.Files) > 1 {
					table.advance()
				}
			}
			view.trino("CREATE SCHEMA memory.%s") // or Trino would analyze the view twice
			s.follow(view)
		})
	}
}

func TestTrinoEqualsNativeOnRandomStreams(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds(3)) {
		source := []string{"postgres", "oracle", "mysql"}[seed%3]
		t.Run(fmt.Sprintf("seed %d, %s", seed, source), func(t *testing.T) {
			t.Parallel()
			s, m, random := newTrinoSite(t), newModel(), newStream(seed, []int{12, 60, 5, 300}[seed%4], 3)
			s.settings.Key = nil
			table, view := s.silverBy(merged), s.silverBy(onRead)
			// Most long stretches hold a truncate, after which the table is built whole. The calm ones are merged.
			for round, n := range []int{600, 8, 150, 8, 30} {
				random.calm = round > 0 && round < 4
				applyRepairs := m.repairs(s, random)
				s.ingest(m.lines(source, random.interleave(random.next(n)))...)
				if round == 1 || round == 4 {
					applyRepairs()
				}
				s.follow(table)
			}
			s.follow(view)
			want := []string{}
			for _, id := range slices.Sorted(maps.Keys(m.rows)) {
				if row := m.rows[id]; row.live {
					want = append(want, fmt.Sprintf("%d|%s|%s", id, row.v, row.doc))
				}
			}
			require.Equal(t, want, cells(table.dump(progress.Silver), "id", "v", "doc"))
		})
	}
}

// Each step is a MERGE that must look back at the right events, or at the stored row.
func TestMergeLooksBack(t *testing.T) {
	t.Parallel()
	s, m := newTrinoSite(t), newModel()
	s.settings.Key = nil
	table, view := s.silverBy(merged), s.silverBy(onRead)
	for _, steps := range [][]step{
		{{op: "t", position: 5}, {op: "c", id: 1, position: 10, v: "a", doc: "x"}, {op: "c", id: 2, position: 11, v: "a", doc: "y"},
			{op: "c", id: 3, position: 12, v: "a", doc: "z"}, {op: "d", id: 4, position: 13, v: "a", doc: "null"}},
		// Values come from the stored row, unless it was deleted in between. The truncate still counts.
		{{op: "u", id: 1, position: 20, v: "b", doc: placeholder}, {op: "d", id: 2, position: 21, v: "a", doc: "null"},
			{op: "c", id: 2, position: 22, v: "c", doc: placeholder}, {op: "u", id: 5, position: 23, v: "a", doc: placeholder},
			{op: "r", id: 6, position: 4, v: "a", doc: "x", incremental: true}},
		// A replay revives no row, and its delete is skipped.
		{{op: "c", id: 4, position: 9, v: "old", doc: "x"}, {op: "d", id: 1, position: 15, v: "a", doc: "null"}},
		// So is that delete's tombstone, but not another key's.
		{{op: "tombstone", id: 1}, {op: "tombstone", id: 3}},
		// After a restore, older positions apply.
		{{op: "r", id: 7, position: 2, v: "a", doc: "x"}, {op: "u", id: 1, position: 3, v: "restored", doc: placeholder}},
	} {
		s.ingest(m.lines("postgres", steps)...)
		table.advance()
		s.sameTable(table)
	}
	require.Equal(t, []string{"1|restored|x", "2|c|null", "5|a|null", "7|a|x"}, cells(table.dump(progress.Silver), "id", "v", "doc"))
	require.False(t, table.wasRebuilt())
	view.advance()
	s.sameView(view)

	before := table.silverView().State.Location
	require.Zero(t, table.advance().Events)
	require.Equal(t, before, table.silverView().State.Location, "no changes, no commit")

	table.trino("ALTER TABLE %s.t_dedup DROP COLUMN v")
	table.advance()
	s.sameTable(table)
}

func (s *site) wasRebuilt() (replaced bool) {
	s.with(func(b *bridge.Bridge) { replaced = s.wasReplaced(b, b.Config.SilverName("t").String()) })
	return replaced
}

func TestTrinoFollowsTypesAndTheQuarantine(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t)
	s.settings.Columns = map[string]string{"n": "decimal(3,0)", "half": "decimal(9,1)", "text": "decimal(9,2)", "day": "date"}
	table, view := s.silverBy(merged), s.silverBy(onRead)
	unplaced := func(op, row string) string { return strings.Replace(event(op, 1, row), `"lsn":1,`, "", 1) }
	s.ingest(
		unplaced("c", `{"ID":1,"N":1}`), unplaced("u", `{"ID":1,"N":1000}`), unplaced("c", `{"ID":2,"N":2000}`), unplaced("u", `{"ID":2,"N":2}`),
		unplaced("c", `{"ID":3,"N":3}`), unplaced("u", `{"ID":3,"N":3000}`), unplaced("d", `{"ID":3,"N":3000}`),
		unplaced("c", `{"ID":4,"N":4000}`), keyed(4, "null"),
		unplaced("c", `{"ID":5,"HALF":"0.125","TEXT":"10.00","DAY":"2026-02-03","QTY":7,"F":0.5,"it's \"s\"":"x","latest":"y","c0":true}`),
		unplaced("c", `{"ID":6,"HALF":"-0.135","TEXT":"0.505"}`), unplaced("c", `{"ID":7,"HALF":"2.5","TEXT":"-0.50"}`))
	table.advance()

	s.settings.Columns["n"] = "decimal(9,0)"
	require.Len(t, s.replay(map[string]string{"n": "decimal(9,0)"}), 4)
	s.ingest(unplaced("c", `{"ID":8,"ADDED":"new"}`))
	table.advance()
	s.sameTable(table)
	require.Equal(t, []string{"1|1000", "2|2", "5|null", "6|null", "7|null", "8|null"}, cells(table.dump(progress.Silver), "id", "n"))
	require.False(t, table.wasRebuilt(), "a wider column and a new one cost no rebuild")

	maps.Copy(s.settings.Columns, map[string]string{"half": "decimal(10,2)", "text": "string", "day": "timestamp", "qty": "string"})
	s.ingest(unplaced("c", `{"ID":9,"QTY":"many"}`))
	table.advance()
	s.sameTable(table)
	require.Equal(t, []string{"0.12|10|7", "-0.14|0.505|null"}, cells(table.dump(progress.Silver), "half", "text", "qty")[2:4])
	view.advance()
	s.sameView(view)

	// Trino spells a double in its own way, so this change is the native engine's alone.
	s.settings.Columns["f"] = "string"
	s.ingest(unplaced("c", `{"ID":10,"F":"half"}`))
	for _, other := range []*site{table, view} {
		_, err := other.tryAdvance()
		require.ErrorAs(t, err, new(change.Stop))
		require.ErrorContains(t, err, "column f was double and is now string")
	}
}

// The native engine remembers 256 tombstones that found no row, and SQL all of them.
func TestTrinoRemembersEveryMissedTombstone(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t)
	s.settings.Columns = map[string]string{"n": "decimal(3,0)"}
	lines := []string{keyed(1, event("c", 1, `{"ID":1,"N":1}`)), keyed(2, event("c", 2, `{"ID":2,"N":2000}`))}
	for id := range 257 {
		lines = append(lines, keyed(2+id, "null"))
	}
	s.ingest(lines...)
	s.replay(map[string]string{"n": "decimal(9,0)"})
	view := s.silverBy(onRead)
	view.advance()
	require.Equal(t, []string{"1", "2"}, cells(s.dump(progress.Silver), "id"))
	require.Equal(t, []string{"1"}, view.trino("SELECT id FROM memory.%s.t_dedup"))
}
