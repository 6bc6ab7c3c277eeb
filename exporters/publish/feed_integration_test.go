//go:build integration

package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/changefeed"
	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
	"lakegate/exporters/plan"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// fed is a fixture whose copy has a change feed, by the key id.
type fed struct {
	*fixture
	// forgets makes the lake lose each snapshot before the next export.
	forgets   bool
	last      Result
	exported  map[int64]string
	downloads int
}

func newFed(t *testing.T, forgets bool) *fed {
	f := &fed{fixture: newFixture(t), forgets: forgets, last: Result{Version: -1}}
	f.config.ChangeFeed = new(true)
	return f
}

func inLakeAndCopy(t *testing.T, test func(*testing.T, *fed)) {
	t.Parallel()
	for name, forgets := range map[string]bool{"from the lake": false, "from the copy": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFed(t, forgets)
			test(t, f)
			require.Equal(t, forgets, f.downloads > 0)
		})
	}
}

type countingStore struct {
	delta.Store
	downloads *int
}

func (s countingStore) Download(ctx context.Context, name string, into io.Writer) error {
	*s.downloads++
	return s.Store.Download(ctx, name, into)
}

func (f *fed) try() (Result, error) {
	if id := f.last.SourceSnapshot; f.forgets && id != f.table.View().ID && f.table.View().State.Metadata.SnapshotByID(id) != nil {
		require.NoError(f.t, f.lake.Store.Remove(f.t.Context(), f.expire(id)))
	}
	e, source, store := f.exporter(), f.source(), countingStore{f.store(), &f.downloads}
	e.store = func(string) delta.Store { return store }
	source.Key = func(context.Context, *snapshot.View) ([]string, error) { return []string{"id"}, nil }
	return e.Export(f.t.Context(), source, "orders")
}

// next exports, and returns the feed of the new versions as delta-rs reads it.
func (f *fed) next() []string {
	f.t.Helper()
	result, err := f.try()
	require.NoError(f.t, err)
	first := f.last.Version + 1
	f.last = result
	if first > result.Version {
		return nil
	}
	return exporttest.Call[[]string](f.t, "changes", f.copy, first, result.Version)
}

func (f *fed) requireExactFeed() {
	f.t.Helper()
	require.ElementsMatch(f.t, differences(f.exported, f.model), f.next())
	f.exported = maps.Clone(f.model)
}

func differences(before, after map[int64]string) (rows []string) {
	for id, note := range before {
		switch now, stays := after[id]; {
		case !stays:
			rows = append(rows, fmt.Sprintf("delete|%d|%s", id, note))
		case now != note:
			rows = append(rows, fmt.Sprintf("update_preimage|%d|%s", id, note), fmt.Sprintf("update_postimage|%d|%s", id, now))
		}
	}
	for id, note := range after {
		if _, was := before[id]; !was {
			rows = append(rows, fmt.Sprintf("insert|%d|%s", id, note))
		}
	}
	return rows
}

// rewriteAll puts every row into a new file, as it is.
func (w *fixture) rewriteAll() {
	var rows []string
	for id, note := range w.model {
		rows = append(rows, fmt.Sprintf(`{"id": %d, "note": %q}`, id, note))
	}
	w.change(slices.Collect(maps.Keys(w.model)), rows...)
}

func (w *fixture) changeFiles() []string {
	files, err := filepath.Glob(filepath.Join(w.copy.URL, "_change_data", "*"))
	require.NoError(w.t, err)
	return files
}

func TestTheFeedHasExactlyTheRowsThatChanged(t *testing.T) {
	t.Parallel()
	for seed, deletes := range []string{DeletesVectors, DeletesRewrite} {
		t.Run(deletes, func(t *testing.T) {
			inLakeAndCopy(t, func(t *testing.T, f *fed) {
				f.config.Deletes = deletes
				f.limits = plan.Limits{SmallFile: 2 << 10, MergedBytes: 2 << 10, MergedSources: 3, MaxSmallFiles: 3}
				f.put("first", span(0, 200)...)
				f.remove(7)
				f.requireExactFeed()
				require.Empty(t, f.changeFiles(), "a first load is sent once")

				random := rand.New(rand.NewPCG(uint64(seed), 1))
				some := func() []int64 {
					first := random.Int64N(220)
					return span(first, first+1+random.Int64N(40))
				}
				for round := range 6 {
					f.put(fmt.Sprint("round ", round), some()...)
					f.remove(some()...)
					if round%3 == 2 {
						f.rewriteAll()
					}
					f.requireExactFeed()
				}
				f.rewriteAll()
				f.requireExactFeed()
				require.Equal(t, f.expected(), f.copy.Query(t, allRows))

				f.remove(slices.Min(slices.Collect(maps.Keys(f.model))))
				f.requireExactFeed()
				files := f.changeFiles()
				f.remove(span(0, 300)...)
				f.requireExactFeed()
				require.Equal(t, files, f.changeFiles(), "a truncate sends no row")
			})
		})
	}
}

func TestTheFeedFollowsARollback(t *testing.T) {
	inLakeAndCopy(t, func(t *testing.T, f *fed) {
		f.put("first", span(0, 20)...)
		sound, rows := f.table.View().ID, maps.Clone(f.model)
		f.put("first", 20)
		f.requireExactFeed()
		f.put("mistake", 1, 2, 21)
		f.remove(3)
		f.requireExactFeed()
		require.NoError(t, f.table.Rollback(t.Context(), sound))
		f.model = rows
		f.requireExactFeed()
		require.Equal(t, &changefeed.Counts{Inserts: 1, Updates: 2, Deletes: 2}, f.last.Changes)
	})
}

func TestTheFeedFollowsSchemaChanges(t *testing.T) {
	inLakeAndCopy(t, func(t *testing.T, f *fed) {
		types := iceberg.PrimitiveTypes
		f.evolve(func(e *commit.Evolution) error {
			return errors.Join(e.Add("qty", types.Int32), e.Add("tags", &iceberg.ListType{Element: text}))
		})
		f.change(nil, `{"id": 1, "note": "secret", "qty": 1, "tags": ["a"]}`, `{"id": 2, "note": "secret", "qty": 2, "tags": []}`, `{"id": 3}`)
		require.Len(t, f.next(), 3)

		f.evolve(func(e *commit.Evolution) error { return errors.Join(e.Drop("note"), e.Add("site", text)) })
		f.change([]int64{1, 2}, `{"id": 1, "qty": 1, "tags": ["a"], "site": "x"}`, `{"id": 2, "qty": 2, "tags": []}`)
		require.ElementsMatch(t, []string{"update_preimage|1|1|['a']|None", "update_postimage|1|1|['a']|x"}, f.next())

		f.evolve(func(e *commit.Evolution) error { return e.Widen("qty", types.Int64) })
		f.change([]int64{2}, `{"id": 2, "qty": 5000000000}`)
		require.ElementsMatch(t, []string{"update_preimage|2|2|[]|None", "update_postimage|2|5000000000|None|None"}, f.next())
	})
}

// When no file stays, the copy is laid out anew, and an excluded column has its name and type as before.
func TestANewLayoutFollowsARenameAndSendsNoExcludedValue(t *testing.T) {
	inLakeAndCopy(t, func(t *testing.T, f *fed) {
		f.config.Deletes = DeletesRewrite
		f.put("secret", 1, 2, 3)
		f.requireExactFeed()
		f.evolve(func(e *commit.Evolution) error { return e.Rename("note", "iban") })
		f.remove(3)
		f.requireExactFeed()

		f.evolve(func(e *commit.Evolution) error { return errors.Join(e.Drop("iban"), e.Add("iban", text)) })
		f.change([]int64{1}, `{"id": 4}`)
		require.ElementsMatch(t, []string{"delete|1|None", "insert|4|None"}, f.next())
	})
}

func TestTheFeedTakesOldRowsFromJoinedAndOptimizedFiles(t *testing.T) {
	t.Parallel()
	f := newFed(t, true)
	f.limits.JoinFiles = 2
	for round := range int64(3) {
		f.put(fmt.Sprint("round ", round), span(40*round, 40*round+50)...)
		f.requireExactFeed()
	}
	require.True(t, slices.ContainsFunc(slices.Collect(maps.Values(f.target().Files)), plan.Joined))
	f.put("joined", 0, 45, 200)
	f.requireExactFeed()
	f.optimize()
	f.put("optimized", 1, 45, 201)
	f.requireExactFeed()
	require.Zero(t, f.last.FilesRemoved)
}

func TestTheFeedUndoesAnotherWritersEditsAndFollowsARestore(t *testing.T) {
	t.Parallel()
	f := newFed(t, false)
	f.config.Deletes = DeletesRewrite
	f.put("first", 1, 2, 3)
	f.requireExactFeed()
	exporttest.Call[any](t, "update", f.copy, "id = 2", map[string]string{"note": "'edited'"})
	f.exported[2], f.last.Version, f.config.Replace = "edited", 1, true
	f.requireExactFeed()

	f.config.Replace = false
	require.NoError(t, f.table.Commit(t.Context(), commit.Change{Properties: iceberg.Properties{lake.RestoredProperty: "1"}}))
	f.put("restored", 3, 4)
	f.requireExactFeed()

	// Another table's field ids mean nothing.
	require.NoError(t, f.lake.Catalog.Drop(t.Context(), orders))
	f.create(iceberg.NestedField{ID: 2, Name: "site", Type: text}, iceberg.NestedField{ID: 3, Name: "note", Type: text})
	f.put("restored", 3, 4)
	f.config.Replace = true
	require.ElementsMatch(t, []string{"delete|1|None|" + f.model[1], "delete|2|None|" + f.model[2]}, f.next())
}

func TestTheFeedIsTurnedOnAndOffByEitherSide(t *testing.T) {
	t.Parallel()
	f := newFed(t, false)
	f.config.ChangeFeed = nil
	f.put("first", 1, 2, 3)
	f.last, f.exported = f.export(), maps.Clone(f.model)
	exporttest.Call[any](t, "set_properties", f.copy, map[string]string{delta.ChangeFeedProperty: "true"})
	f.put("second", 2)
	f.requireExactFeed()

	f.config.ChangeFeed = new(false)
	f.put("third", 2)
	f.last, f.exported = f.export(), maps.Clone(f.model)
	require.False(t, f.target().Metadata.HasChangeFeed())
	require.Len(t, f.changeFiles(), 1)

	f.config.ChangeFeed = new(true)
	f.put("fourth", 2)
	f.requireExactFeed()

	files, longAgo := f.changeFiles(), time.Now().AddDate(0, 0, -8)
	require.NoError(t, os.Chtimes(files[0], longAgo, longAgo))
	f.export()
	require.Equal(t, files[1:], f.changeFiles())
}

func TestAnExportStopsRatherThanLeaveAGapInTheFeed(t *testing.T) {
	t.Parallel()
	f := newFed(t, true)
	f.put("first", 1, 2, 3)
	f.requireExactFeed()
	for path := range f.target().Files {
		require.NoError(t, f.store().Delete(t.Context(), path))
	}
	f.put("second", 2)
	_, err := f.try()
	require.ErrorAs(t, err, new(status.Stop))
	require.ErrorContains(t, err, "--resend --change-feed=false")
	require.Zero(t, f.target().Version)

	f.config.Resend, f.config.ChangeFeed = true, new(false)
	f.export()
	require.Equal(t, f.expected(), f.copy.Query(t, allRows))

	f.config.Resend, f.config.ChangeFeed = false, new(true)
	f.evolve(func(e *commit.Evolution) error { return e.Add("_Change_Type", text) })
	_, err = f.fixture.try()
	require.ErrorContains(t, err, "rename that column")
}

func TestAGroupsFeedGoesFromCutToCut(t *testing.T) {
	b := newBooks(t)
	b.cut()
	b.export(Config{ChangeFeed: new(true)})
	b.post("second", 2)
	b.cut()
	b.post("after the cut", 3)
	b.export(Config{})
	for table := range b.tables() {
		feed := exporttest.Call[[]string](t, "changes", exporttest.Copy{URL: filepath.Join(b.to, table)}, 1, 1)
		slices.Sort(feed)
		require.Regexp(t, `^delete\|2\|first\S+ insert\|2\|second\S+$`, strings.Join(feed, " "), "%s has no key", table)
	}
}

func TestASeldomExportHoldsItsSnapshotUntilTheNext(t *testing.T) {
	t.Parallel()
	f := newFed(t, false)
	source := f.source()
	source.Hold = func(ctx context.Context, name lake.Name, holder string, snapshots ...int64) error {
		return cut.Hold(ctx, f.lake, name, holder, snapshots...)
	}
	export := func(note string) (exported int64, held []int64) {
		f.put(note, 1, 2)
		result, err := f.exporter().Export(t.Context(), source, "orders")
		require.NoError(t, err)
		require.NoError(t, f.table.Reload(t.Context()))
		tags, err := cut.Tags(f.table.View().State.Metadata)
		require.NoError(t, err)
		for _, tag := range tags {
			held = append(held, tag.Snapshot)
		}
		return result.SourceSnapshot, held
	}
	exported, held := export("first")
	require.Equal(t, []int64{exported}, held)
	_, held = export("soon after")
	require.Empty(t, held)

	for _, nightly := range []Config{{Window: "22:00-06:00"}, {Every: 24 * time.Hour}} {
		f.config.Window, f.config.Every = nightly.Window, nightly.Every
		exported, held = export("at night")
		require.Equal(t, []int64{exported}, held)
	}
}
