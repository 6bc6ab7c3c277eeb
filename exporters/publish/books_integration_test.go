//go:build integration

package publish

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/cutrecord"
	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// books is the group "books" of the tables head and line, and a folder for their copies.
type books struct {
	t          *testing.T
	head, line *fixture
	to         string
	group      cut.Group
	// want has each table's rows in each cut.
	want map[string]map[string][]string
}

func newBooks(t *testing.T) *books {
	t.Parallel()
	b := &books{t: t, head: newEmptyFixture(t), to: t.TempDir(), want: map[string]map[string][]string{}}
	b.line = &fixture{t: t, lake: b.head.lake, model: map[int64]string{}}
	for table, w := range b.tables() {
		w.name = lake.Name{Namespace: "erp", Table: table}
		schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64}, iceberg.NestedField{ID: 2, Name: "note", Type: text})
		var err error
		w.table, err = commit.Create(t.Context(), w.lake, w.name, schema, nil)
		require.NoError(t, err)
	}
	b.group = cut.Group{Name: "books", Namespace: "erp", Holds: func(string) bool { return true }}
	b.post("first", 1, 2, 3, 4)
	return b
}

func (b *books) tables() map[string]*fixture {
	return map[string]*fixture{"head": b.head, "line": b.line}
}

func (b *books) post(note string, ids ...int64) {
	b.head.put(note, ids...)
	b.line.put(note+"-line", ids...)
}

func (b *books) cut(doubts ...string) *cut.Cut {
	return b.remember(cuttest.Step(b.t, b.head.lake, "books", []lake.Name{b.head.name, b.line.name}, doubts...))
}

func (b *books) keep(name string) *cut.Cut {
	return b.remember(cuttest.Named(b.t, b.head.lake, "books", name, []lake.Name{b.head.name, b.line.name}))
}

func (b *books) remember(c *cut.Cut) *cut.Cut {
	b.want[c.Name] = map[string][]string{"head": b.head.expected(), "line": b.line.expected()}
	return c
}

func (b *books) source() Source {
	opened := b.head.lake
	name := func(table string) lake.Name { return lake.Name{Namespace: "erp", Table: strings.ToLower(table)} }
	return Source{
		Files: opened.Store, DataDir: b.head.dir,
		Pin: func(ctx context.Context, table string) (*snapshot.View, error) {
			return snapshot.Load(ctx, opened, name(table))
		},
		Group: func(table string) (*cut.Cuts, lake.Name) { return cut.Of(opened, b.group), name(table) },
	}
}

// exporter has both tables, unless config names some. before, unless nil, is called before each write, and may stop it.
func (b *books) exporter(config Config, before func(table, name string) error) *Exporter {
	config.To = "file://" + b.to
	if config.Tables == nil {
		config.Tables = []string{"head", "line"}
	}
	e, err := New(config)
	require.NoError(b.t, err)
	e.pinAfter = time.Hour
	if plain := e.store; before != nil {
		e.store = func(table string) delta.Store {
			return hookedStore{plain(table), func(name string) error { return before(table, name) }}
		}
	}
	return e
}

func (b *books) try(config Config, before func(table, name string) error) ([]CutResult, error) {
	e := b.exporter(config, before)
	return e.ExportGroup(b.t.Context(), b.source(), e.config.Tables)
}

func (b *books) export(config Config) CutResult {
	b.t.Helper()
	results, err := b.try(config, nil)
	require.NoError(b.t, err)
	require.Len(b.t, results, 1)
	return results[0]
}

func (b *books) record() exporttest.Copy {
	return exporttest.Copy{URL: filepath.Join(b.to, cutrecord.Folder)}
}

// requireRecorded has delta-rs read the record, and every version that it names.
func (b *books) requireRecorded(cuts ...*cut.Cut) {
	b.t.Helper()
	var want, found []string
	for _, c := range cuts {
		want = append(want, c.Name+" head", c.Name+" line")
	}
	for _, row := range b.record().Query(b.t, "SELECT cut, table_name, path, version FROM t WHERE group_name = 'books'") {
		fields := strings.Split(row, "|")
		version, err := strconv.ParseInt(fields[3], 10, 64)
		require.NoError(b.t, err)
		require.Equal(b.t, b.want[fields[0]][fields[1]], exporttest.Copy{URL: fields[2]}.At(version).Query(b.t, allRows), row)
		found = append(found, fields[0]+" "+fields[1])
	}
	require.ElementsMatch(b.t, want, found)
}

func (b *books) copyOf(table string) *delta.Table {
	copied, err := delta.Load(b.t.Context(), delta.Folder(filepath.Join(b.to, table)))
	require.NoError(b.t, err)
	return copied
}

// age makes the files in the folder look older.
func (b *books) age(by time.Duration) {
	then := time.Now().Add(-by)
	require.NoError(b.t, filepath.WalkDir(b.to, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chtimes(path, then, then)
	}))
}

func (b *books) statuses() (lines []string) {
	exports, err := status.Read(b.head.dir)
	require.NoError(b.t, err)
	for _, x := range exports {
		lines = append(lines, fmt.Sprintf("%s v%d waits=%v %s", x.Table, x.Version, x.Loading || !x.Waiting.IsZero(), x.Problem))
	}
	return lines
}

// once runs an action before the first commit to a table.
func once(table string, action func() error) (hook func(table, name string) error, fired *bool) {
	fired = new(bool)
	return func(written, name string) error {
		if written != table || !isCommit(name) || *fired {
			return nil
		}
		*fired = true
		return action()
	}, fired
}
