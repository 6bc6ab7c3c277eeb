//go:build integration

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"lakegate/bridge/compare"
	"lakegate/internal/backoff"
	"lakegate/internal/dev/site"
)

// alterations are changes of columns after which no row is written, with the columns that each table then has.
var alterations = []struct{ table, sql, columns string }{
	{"defaulted", "ADD state text DEFAULT 'open'", "id qty note state"},
	{"renamed", "RENAME note TO remark", "id qty remark"},
	{"readded", "DROP note, ADD note text", "id qty note"},
}

var plainColumns = []string{"id", "qty", "note"}

// unaskedRun is a source with one connector, and a bridge that no operator helps.
type unaskedRun struct {
	*testing.T
	site      *site.Site
	source    *site.Source
	connector string
}

// Tables change in ways of which no event tells, and must end equal to the source all the same. So must a gold model.
func TestTheBridgeRepairsUnasked(t *testing.T) {
	t.Parallel()
	r := &unaskedRun{T: t, site: newSite(t)}
	r.setUp()

	// With the default schedule, only the doubt that the second snapshot raises can explain a repair.
	r.start(site.Map{})
	r.awaitEqual("snapshotted", plainColumns)
	r.exec(fill("outage"))
	r.awaitEqual("outage", plainColumns)
	for _, a := range alterations {
		r.awaitEqual(a.table, plainColumns)
	}
	require.NoError(t, r.source.Outage(t.Context(), r.connector, "DELETE FROM snapshotted WHERE id % 25 = 0; DELETE FROM outage WHERE id % 25 = 0"))
	r.awaitEqual("snapshotted", plainColumns)

	r.start(site.Map{"check_every": "3s"})
	for _, a := range alterations {
		r.exec("ALTER TABLE " + a.table + " " + a.sql)
	}
	require.NoError(t, r.source.Hide(t.Context(), "ALTER TABLE private ADD salary integer DEFAULT 9000; UPDATE private SET qty = 7 WHERE id = 1"))
	r.verifyWhileKeysShift()
	r.awaitEqual("outage", plainColumns)
	for _, a := range alterations {
		r.awaitEqual(a.table, strings.Fields(a.columns))
	}
	r.awaitEqual("shifting", plainColumns)
	r.awaitEqual("private", []string{"id", "qty"})
	r.awaitQuery("SELECT count(*) FROM lake."+r.site.Silver+".private_dedup WHERE note = '***'", 100)
	r.awaitQuery("SELECT count(*) FROM lake.information_schema.columns WHERE table_schema = '"+r.site.Silver+"' AND table_name = 'private_dedup' AND column_name = 'salary'", 0)
	r.awaitQuery("SELECT n FROM lake."+r.site.Gold+".counted", 96)
	r.awaitQuery("SELECT count(note) FROM lake."+r.site.Silver+".vacant_dedup", 0)
	r.awaitQuery("SELECT count(note) FROM tracka."+r.site.Schema+".vacant_live", 0)

	for table, repairs := range map[string]int{"snapshotted": 4, "outage": 4, "shifting": 0} {
		got, err := r.site.Trino(t.Context(), fmt.Sprintf("SELECT count(DISTINCT id) FROM lake.%s.%s WHERE __repair", r.site.Bronze, table))
		require.NoError(t, err)
		assert.NoError(t, site.RowsOf([][]any{{repairs}}).Equal(got), "the repaired keys of %s", table)
	}
	require.NoError(t, r.site.Await(t.Context(), func(ctx context.Context) error {
		printed, err := r.site.Lakegate(ctx, nil, "lag", "--check")
		if err != nil {
			return fmt.Errorf("%w\n%s", err, printed)
		}
		return nil
	}))
}

func fill(table string) string {
	return fmt.Sprintf("INSERT INTO %s SELECT n, n %% 3, 'note ' || n %% 2 FROM generate_series(1, 100) n;", table)
}

// setUp leaves the table `outage` out of every snapshot.
func (r *unaskedRun) setUp() {
	ctx, s := r.Context(), r.site
	filled := []string{"snapshotted", "shifting", "private"}
	for _, a := range alterations {
		filled = append(filled, a.table)
	}
	var ddl strings.Builder
	for _, table := range append([]string{"outage", "vacant"}, filled...) {
		fmt.Fprintf(&ddl, "CREATE TABLE %s (id integer PRIMARY KEY DEFERRABLE, qty integer, note text);", table)
	}
	for _, table := range filled {
		ddl.WriteString(fill(table))
	}
	var err error
	r.source, err = s.NewSource(ctx, ddl.String())
	require.NoError(r, err)
	r.connector, err = r.source.Capture(ctx, s.Stack.Connect, site.Connector{Tables: []string{".*"}, Settings: map[string]string{
		"heartbeat.interval.ms": "500", "poll.interval.ms": "100",
		"column.exclude.list": s.Schema + `\.private\.salary`, "column.mask.with.3.chars": s.Schema + `\.private\.note`,
		"snapshot.include.collection.list": fmt.Sprintf(`%s\.(%s)`, s.Schema, strings.Join(filled, "|")),
	}})
	require.NoError(r, err)

	require.NoError(r, os.Mkdir(filepath.Join(s.Dir, "gold"), 0o700))
	model := "SELECT count(*) AS n FROM " + s.Silver + ".outage_dedup"
	require.NoError(r, os.WriteFile(filepath.Join(s.Dir, "gold", "counted.sql"), []byte(model), 0o600))
}

func (r *unaskedRun) start(source site.Map) {
	source["connect"] = site.Map{"url": string(r.site.Stack.Connect)}
	require.NoError(r, r.site.Configure(site.Map{
		"catalogs": site.Map{"source": r.source.Catalog}, "source": source,
		"defaults": site.Map{"interval": "1s"},
		"trino":    site.Map{"url": r.site.Stack.Trino},
		"gold":     site.Map{"dir": "gold", "namespace": r.site.Gold, "interval": "2s"},
	}))
	restart(r.T, r.site)
}

func (r *unaskedRun) exec(sql string) {
	r.Helper()
	require.NoError(r, r.source.Execute(r.Context(), "SET search_path = "+r.site.Schema+"; "+sql))
}

func (r *unaskedRun) awaitEqual(table string, columns []string) {
	r.Helper()
	want, err := r.source.Table(r.Context(), table, columns)
	require.NoError(r, err)
	for _, read := range []site.Reader{r.site.TrackATable, r.site.SilverTable} {
		if err := r.site.AwaitRows(r.Context(), read, table, columns, want); err != nil {
			r.Fatal(errors.Join(err, r.source.Failures(r.Context())))
		}
	}
}

func (r *unaskedRun) awaitQuery(query string, want int) {
	r.Helper()
	read := func(ctx context.Context, _ string, _ []string) (site.Rows, error) { return r.site.Trino(ctx, query) }
	require.NoError(r, r.site.AwaitRows(r.Context(), read, query, nil, site.RowsOf([][]any{{want}})))
}

// verifyWhileKeysShift repeats verify while two writers move rows onto each other's keys, until it has met some in
// flight. It may never name one.
func (r *unaskedRun) verifyWhileKeysShift() {
	var writers errgroup.Group
	busy, rest := context.WithCancel(r.Context())
	defer func() {
		rest()
		require.NoError(r, writers.Wait())
	}()
	for _, statement := range []string{
		"UPDATE %s.shifting SET id = id + 1 WHERE id > 90",
		"UPDATE %s.shifting SET id = 11 - id, qty = qty + 1 WHERE id <= 10",
	} {
		writers.Go(func() (err error) {
			for err == nil && backoff.Sleep(busy, 200*time.Millisecond) == nil {
				err = r.source.Execute(r.Context(), fmt.Sprintf(statement, r.site.Schema))
			}
			return err
		})
	}
	require.NoError(r, r.site.Await(r.Context(), func(ctx context.Context) error {
		report, err := r.site.Verify(ctx, "shifting")
		require.NoError(r, err)
		var met int64
		for _, copied := range report.Source.Copies {
			require.Empty(r, copied.Differences, copied.Name)
			met += copied.InFlight + copied.CaughtUp
		}
		require.NotEqual(r, compare.Different, report.Source.Verdict)
		if met == 0 {
			return errors.New("verify met no key in flight")
		}
		return report.Equal()
	}))
}
