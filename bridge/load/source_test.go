//go:build integration

package load_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/layers"
	"lakegate/bridge/load"
	"lakegate/bridge/progress"
	"lakegate/bridge/source"
	"lakegate/internal/dev/stack/stacktest"
)

// TestMain is a load that hangs in its fourth range, if this process was started to be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv("LOAD_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	s := &site{dir: dir, sourceURL: os.Getenv("LOAD_SOURCE"), postgresURL: os.Getenv("LOAD_TRACK_A")}
	s.config.TrackA.Schema = os.Getenv("LOAD_SCHEMA")
	if track := os.Getenv("LOAD_TRACK"); track != "" {
		s.config.Defaults.Tracks = []string{track}
	}
	options := inRanges(func() {})
	options.Progress = func(p load.Progress) {
		if p.Rows > 300 {
			fmt.Println("midway")
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
	}
	s.t = &testing.T{}
	_, err := load.Run(context.Background(), s.open(), "orders", options)
	fmt.Println(err)
}

// killMidway leaves a load that has committed 300 rows.
func (e *erp) killMidway() {
	cmd := exec.CommandContext(e.t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "LOAD_DIR="+e.dir, "LOAD_SOURCE="+e.sourceURL, "LOAD_TRACK_A="+e.postgresURL, "LOAD_SCHEMA="+e.config.TrackA.Schema)
	if tracks := e.config.Defaults.Tracks; tracks != nil {
		cmd.Env = append(cmd.Env, "LOAD_TRACK="+tracks[0])
	}
	_, err := cmd.StdinPipe()
	require.NoError(e.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(e.t, err)
	require.NoError(e.t, cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(e.t, err)
	require.Equal(e.t, "midway\n", line)
	_, err = e.tryLoad(load.Options{})
	require.ErrorIs(e.t, err, layers.ErrLoadRunning)
	require.NoError(e.t, cmd.Process.Kill())
	require.ErrorContains(e.t, cmd.Wait(), "killed")
}

// rowsRead counts what a load costs the source.
func (e *erp) rowsRead() (result load.Result, rows int64) {
	e.with(func(b *bridge.Bridge, _ *bridge.Table) {
		var err error
		result, err = load.Run(e.t.Context(), b, "orders", load.Options{})
		require.NoError(e.t, err)
		db, err := b.Source(e.t.Context())
		require.NoError(e.t, err)
		rows = db.Usage().Rows
	})
	return result, rows
}

func TestAKilledLoadResumesFromItsFinishedRangesOrIsAbandoned(t *testing.T) {
	t.Parallel()
	for name, tracks := range map[string][]string{"both tracks": nil, "Track A alone": {"a"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newERP(t, 500).withTrackA()
			e.config.Defaults = bridge.Policy{Tracks: tracks}
			_, whole := e.rowsRead()
			old := e.sourceRows()
			e.silently("UPDATE erp.orders SET note = 'new'; DELETE FROM erp.orders WHERE id = 7")

			e.killMidway()
			e.requireRows(old)
			require.True(t, e.trust().Loading)
			require.Equal(t, load.OldRows, e.abandon())
			require.False(t, e.trust().Loading)
			require.NoError(t, e.ingest(envelope("u", 1, 1, erpFields, `{"id":1,"version":0,"note":"old"}`)))
			e.requireRows(old)

			e.killMidway()
			result, rest := e.rowsRead()
			require.Equal(t, []int64{499, 300}, []int64{result.Rows, result.Resumed})
			require.Less(t, rest, whole/2)
			e.requireRows(e.sourceRows())
			require.NotContains(t, e.lakeTables(), "orders__load")
		})
	}
}

func TestTheBridgeResumesAKilledLoadOfItsOwnSource(t *testing.T) {
	t.Parallel()
	e := newERP(t, 500)
	e.killMidway()
	resume := func(delay time.Duration) (resumed bool) {
		e.with(func(b *bridge.Bridge, table *bridge.Table) {
			var err error
			resumed, err = load.ResumeAfter(t.Context(), b, table, func() {}, delay)
			require.NoError(t, err)
		})
		return resumed
	}
	require.False(t, resume(time.Hour))
	e.sourceURL = newERP(t, 1).sourceURL
	require.False(t, resume(0))
	e.sourceURL = e.database.URL
	require.True(t, resume(0))
	e.requireRows(e.sourceRows())
}

func TestALoadStartsOverIfTheColumnsHaveChangedAndDoubtsIfTheyChangeMeanwhile(t *testing.T) {
	t.Parallel()
	e := newERP(t, 500)
	e.killMidway()
	e.silently("ALTER TABLE erp.orders ADD site text DEFAULT 'PL01'")
	result := e.load(inRanges(func() { e.silently("ALTER TABLE erp.orders ADD region text DEFAULT 'EU'") }))
	require.Zero(t, result.Resumed)
	require.Equal(t, "PL01", e.rows(progress.Silver, "site")[0])
	require.Contains(t, fmt.Sprint(result.Trust.Doubts), "altered during the load")

	require.Empty(t, e.load(load.Options{}).Trust.Doubts)
	require.Equal(t, "EU", e.rows(progress.Silver, "region")[0])
}

func TestASourceThatIsDownRefusesOrLacksTheRowsChangesNothing(t *testing.T) {
	t.Parallel()
	e := newERP(t, 0).withTrackA()
	require.Zero(t, e.load(load.Options{}).Rows)
	e.requireRows(nil)
	e.silently("INSERT INTO erp.orders SELECT id, 0, 'old' FROM generate_series(1, 200) id")
	e.load(load.Options{})
	old, events := e.sourceRows(), len(e.rows(progress.Bronze))
	requireRefusal := func(words string) {
		t.Helper()
		_, err := e.tryLoad(load.Options{})
		require.ErrorContains(t, err, words)
		require.False(t, e.trust().Loading)
		require.Len(t, e.rows(progress.Bronze), events)
		require.Equal(t, []string{"orders"}, e.lakeTables())
		e.requireRows(old)
	}

	e.sourceURL = "postgres://reader@" + stacktest.Address(t) + "/erp"
	requireRefusal("refused")
	e.sourceURL = e.reader("id")
	requireRefusal("SELECT")
	e.sourceURL = e.database.URL
	e.silently("UPDATE erp.orders SET id = id + 1000")
	requireRefusal("would delete about 200 of its 200 rows")

	e.load(load.Options{Flags: load.Flags{AllowDeletes: true}})
	e.requireRows(e.sourceRows())
}

// reader returns the URL of a role that may read only some columns.
func (e *erp) reader(columns string) string {
	role := stacktest.Name("reader")
	e.silently(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'reader'; GRANT USAGE ON SCHEMA erp TO %[1]s; GRANT SELECT (%s) ON erp.orders TO %[1]s", role, columns))
	e.t.Cleanup(func() {
		require.NoError(e.t, e.database.Execute(context.Background(), "DROP OWNED BY "+role+"; DROP ROLE "+role))
	})
	address, err := url.Parse(e.database.URL)
	require.NoError(e.t, err)
	address.User = url.UserPassword(role, "reader")
	return address.String()
}

func TestAnExcludedColumnIsNeverReadAndTrackAGetsExactValues(t *testing.T) {
	t.Parallel()
	e := newERP(t, 1).withTrackA()
	e.silently("ALTER TABLE erp.orders ADD until date DEFAULT 'infinity', ADD third numeric DEFAULT 0.333333333333333333333333333333333333333333")
	e.sourceURL = e.reader("id, version, until, third")
	_, err := e.tryLoad(load.Options{})
	require.ErrorIs(t, err, source.ErrDenied)
	require.Empty(t, e.lakeTables())

	e.config.Tables = map[string]bridge.TableConfig{"orders": {Exclude: []string{"note"}}}
	e.load(load.Options{})
	require.Equal(t, []string{"1|<nil>|infinity|0.333333333333333333333333333333333333333333"}, e.rows(progress.TrackA, "id", "note", "until", "third"))
}

func TestAFirstLoadReadsNothingThatTheConnectorKeepsBack(t *testing.T) {
	t.Parallel()
	e := newERP(t, 1)
	e.silently("ALTER TABLE erp.orders ADD salary integer DEFAULT 9000")
	e.sourceURL = e.reader("id, version")
	connectorHas := func(settings string) {
		worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"erp": {"info": {"name": "erp", "config": {"connector.class": "io.debezium.X", `+settings+`}}}}`, http.StatusOK)
		}))
		t.Cleanup(worker.Close)
		e.config.Source.Connect.URL = worker.URL
	}
	connectorHas(`"transforms": "site", "transforms.site.type": "io.debezium.transforms.Filter"`)
	_, err := e.tryLoad(load.Options{})
	require.ErrorContains(t, err, `the rows that the transform "site" of the connector "erp" drops`)
	require.Empty(t, e.lakeTables())

	connectorHas(`"column.exclude.list": "erp.orders.salary", "column.mask.with.3.chars": "erp.orders.note"`)
	e.load(load.Options{})
	require.Equal(t, []string{"1|0|<nil>"}, e.rows(progress.Silver, erpColumns...))
}
