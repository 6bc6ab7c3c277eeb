package bridge_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// layout returns a layer's view, the names of its order's columns, and how many of its files are not in that order.
func (s *site) layout(layer progress.Layer) (view *snapshot.View, names []string, unsorted int) {
	return s.layoutOf("t", layer)
}

func (s *site) layoutOf(table string, layer progress.Layer) (view *snapshot.View, names []string, unsorted int) {
	s.with(func(b *bridge.Bridge) {
		t, err := b.TableNamed(table)
		require.NoError(s.t, err)
		view, err = b.View(s.t.Context(), b.Config.DerivedName(t, layer))
		require.NoError(s.t, err)
	})
	order := sortorder.Of(view.State.Metadata, view.Schema)
	for _, c := range order.Columns {
		names = append(names, c.Field.Name)
	}
	for _, file := range view.Files {
		if _, sorted := commit.RunOf(file, order); !sorted {
			unsorted++
		}
	}
	return view, names, unsorted
}

func (s *site) requireOrder(want ...string) {
	s.t.Helper()
	for _, layer := range []progress.Layer{progress.Silver, progress.History} {
		_, names, _ := s.layout(layer)
		require.Equal(s.t, want, names, layer)
	}
}

func TestSortOrderFollowsTheFlagTheConfigAndTheColumns(t *testing.T) {
	t.Parallel()
	s, lsn := newSite(t), 0
	put := func(id int, rest string) string {
		lsn++
		return event("u", lsn, fmt.Sprintf(`{"ID":%d,%s}`, id, rest))
	}
	s.settings.SortBy = []string{"dya"}
	_, err := s.try(put(1, `"DAY":3,"V":"a"`), put(2, `"DAY":1,"V":"b"`), put(3, `"DAY":null,"V":"c"`))
	require.ErrorAs(t, err, new(change.Stop))
	require.ErrorContains(t, err, "has no such column; the nearest is day")

	s.settings.SortBy = []string{"DAY", "id"}
	s.ingest()
	view, _, unsorted := s.layout(progress.Silver)
	require.Zero(t, unsorted)
	require.Len(t, view.State.Metadata.Snapshots(), 1, "a first load is published sorted")

	s.settings.SortBy = nil
	s.ingest(put(1, `"DAY":0,"V":"d"`))
	s.requireOrder("day", "id")
	s.settings.Columns = map[string]string{"day": "string"}
	s.ingest(put(2, `"DAY":2,"V":"e"`))
	s.requireOrder("day", "id")

	s.config.Tables = map[string]bridge.TableConfig{"t": {SortBy: []string{"v", "day"}}}
	s.ingest()
	s.requireOrder("v", "day")
	_, _, unsorted = s.layout(progress.Silver)
	require.Zero(t, unsorted, "the files follow without a new event")
	s.config.Tables["t"] = bridge.TableConfig{SortBy: []string{"v", "day"}, Rename: map[string]string{"V": "note"}}
	s.ingest(put(4, `"DAY":4,"V":"f"`))
	s.requireOrder("note", "day")
	s.config.Tables["t"] = bridge.TableConfig{Rename: map[string]string{"V": "note"}}
	s.ingest()
	s.requireOrder()

	s.config.Tables, s.settings.SortBy = nil, []string{"note", "id"}
	s.ingest()
	s.settings.SortBy, s.settings.Exclude = nil, []string{"V"}
	s.ingest(put(3, `"DAY":5,"V":"g"`))
	s.requireOrder("id")
	s.settings.SortBy = []string{}
	s.ingest()
	s.requireOrder()
	require.Equal(t, []string{"1|0", "2|2", "3|5", "4|4"}, cells(s.dump(progress.Silver), "id", "day"))
}

// Every sort moves rows, so a wrong location in the key index would delete another key's row.
func TestSortedTableEqualsTheUnsortedOne(t *testing.T) {
	t.Parallel()
	plain, sorted, m, random := newSite(t), newSite(t), newModel(), newStream(5, 400, 3)
	plain.settings.Key, sorted.settings.Key, sorted.settings.SortBy = nil, nil, []string{"v"}
	// Small batches make the first commit replace rows of its own.
	sorted.adjust = func(b *bridge.Bridge) { b.Limits.Silver.BatchBytes = 16 << 10 }
	for round, n := range []int{1500, 300, 20, 300, 100} {
		random.calm = round != 3
		lines := m.lines("postgres", random.interleave(random.next(n)))
		plain.ingest(lines...)
		sorted.ingest(lines...)
		for _, layer := range []progress.Layer{progress.Silver, progress.History} {
			columns := []string{"id", "v", "doc", "__seq"}
			require.Equal(t, cells(plain.dump(layer), columns...), cells(sorted.dump(layer), columns...), "%s, round %d", layer, round)
		}
	}
	view, _, unsorted := sorted.layout(progress.Silver)
	require.Less(t, unsorted, len(view.Files))
	sorted.with(func(b *bridge.Bridge) { require.False(t, sorted.wasReplaced(b, view.Name.String()), "it was rebuilt") })
}
