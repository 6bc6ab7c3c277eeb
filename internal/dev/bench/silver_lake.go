package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/dev/site"
	"lakegate/internal/iceberg/lake"
)

// silverLake is a namespace of the stack's lake.
type silverLake struct {
	run  *Run
	site *site.Site
	lake *lake.Lake
	mu   sync.Mutex
}

func withSilverLake(work func(context.Context, *silverLake) error) benchmark {
	return func(ctx context.Context, r *Run) error {
		return r.onSite(func(s *site.Site) error {
			opened, err := openStackLake(ctx, s)
			if err != nil {
				return err
			}
			l := &silverLake{run: r, site: s, lake: opened}
			l.onClose(opened.Close)
			return work(ctx, l)
		})
	}
}

func (l *silverLake) onClose(undo func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.site.OnClose(func(context.Context) error { return undo() })
}

func (l *silverLake) name(table string) lake.Name {
	return lake.Name{Namespace: l.site.Silver, Table: table}
}

// trino runs a statement, and returns its rows as one text.
func (l *silverLake) trino(ctx context.Context, format string, args ...any) (string, error) {
	rows, err := l.site.Trino(ctx, fmt.Sprintf(format, args...))
	return strings.Join(rows, "; "), err
}

var orderColumns = columnar.Names(silvertest.Schema.Columns)

// orderList joins what a form makes of each column's name.
func orderList(form string) string {
	items := make([]string, len(orderColumns))
	for i, name := range orderColumns {
		items[i] = strings.ReplaceAll(form, "?", name)
	}
	return strings.Join(items, ", ")
}

// orderSummary sums up the rows of a table called t.
var orderSummary = "count(*), to_hex(checksum(ROW(" + orderList("t.?") + ")))"

// silverTable is a table of order lines, which the bridge's own writers keep.
type silverTable struct {
	*silverLake
	*silvertest.Chain
	writer                 *silver.Writer
	rows                   int
	indexDir               string
	bronze, silver, staged lake.Name
	// wanted sums up the rows that the staged changes leave.
	wanted string
}

func (l *silverLake) load(ctx context.Context, name string, rows int) (*silverTable, error) {
	t, err := l.loadBronze(ctx, name, rows)
	if err != nil {
		return nil, err
	}
	return t, t.build(ctx)
}

func (l *silverLake) loadBronze(ctx context.Context, name string, rows int) (*silverTable, error) {
	t, err := l.open(ctx, name, rows)
	if err != nil {
		return nil, err
	}
	return t, t.Load(ctx, rows)
}

// open starts an empty table, which is to be loaded with so many rows.
func (l *silverLake) open(ctx context.Context, name string, rows int) (t *silverTable, err error) {
	t = &silverTable{
		silverLake: l, rows: rows, indexDir: filepath.Join(l.run.Dir, name),
		bronze: lake.Name{Namespace: l.site.Bronze, Table: name}, silver: l.name(name + "_dedup"), staged: l.name(name + "_changes"),
	}
	if t.Chain, err = silvertest.Open(ctx, l.lake, t.bronze, t.indexDir); err != nil {
		return nil, err
	}
	l.onClose(t.Close)
	t.writer, err = t.Derive(ctx, t.silver, silver.Live{})
	return t, err
}

func (t *silverTable) build(ctx context.Context) error {
	err := t.Merge(ctx, t.writer, true)
	slog.Info("loaded", "table", t.silver.String(), "rows", t.rows)
	return err
}

// changes is how many a merge has.
func (t *silverTable) changes() int { return min(t.run.Scale(mergeChanges), t.rows) }

// stage leaves each key's last event beyond a __seq in a table of its own.
func (t *silverTable) stage(ctx context.Context, after int64) error {
	if _, err := t.trino(ctx, "DROP TABLE IF EXISTS lake.%s", t.staged); err != nil {
		return err
	}
	_, err := t.trino(ctx, `CREATE TABLE lake.%s AS SELECT %s, __op AS op FROM
		(SELECT *, row_number() OVER (PARTITION BY order_no, line_no ORDER BY __seq DESC) AS n FROM lake.%s WHERE __seq > %d) WHERE n = 1`,
		t.staged, orderList("?"), t.bronze, after)
	if err == nil {
		t.wanted, err = t.trino(ctx, "SELECT %s FROM lake.%s t WHERE op <> 'd'", orderSummary, t.staged)
	}
	return err
}

// changedRows sums up a table's rows for the staged keys, and checks that they are what those changes leave.
func (t *silverTable) changedRows(ctx context.Context, table lake.Name) (string, error) {
	got, err := t.trino(ctx, "SELECT %s FROM lake.%s t JOIN lake.%s s ON t.order_no = s.order_no AND t.line_no = s.line_no", orderSummary, table, t.staged)
	if err == nil && got != t.wanted {
		err = fmt.Errorf("for the keys that changed, %s has %s in place of %s", table, got, t.wanted)
	}
	return got, err
}

// timeSelf is Time for work in this process. It leaves out the descendants, which are the servers and the peers.
func timeSelf(t *Trial, work func() error) error {
	before, done, peak := usageOf(os.Getpid()), make(chan struct{}), make(chan float64)
	go func() {
		for highest := before.residency; ; highest = max(highest, usageOf(os.Getpid()).residency) {
			select {
			case <-done:
				peak <- highest
				return
			case <-time.After(25 * time.Millisecond):
			}
		}
	}()
	err := t.Time(work)
	close(done)
	t.CPUSeconds, t.PeakBytes = usageOf(os.Getpid()).cpu-before.cpu, <-peak
	return err
}
