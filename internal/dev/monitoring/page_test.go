//go:build system

package monitoring

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/exporters/status"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

const markup = `<img src=x onerror="document.title='run'"></td><script>document.title='run'</script>`

// startGateway starts one that has no config and no tokens.
func startGateway(t *testing.T, dir string) (gateway *stack.Process, address string) {
	address = stacktest.Address(t)
	cmd := exec.Command(stacktest.Binary(t), "gateway", "--trino", stacktest.Get(t).Trino, "--listen", address, "--data-dir", dir)
	gateway, err := stack.Spawn(cmd, filepath.Join(dir, "gateway.log"))
	require.NoError(t, err)
	t.Cleanup(gateway.Kill)
	require.NoError(t, gateway.Await(t.Context(), func(context.Context) error { return expect(http.StatusOK, "http://"+address+"/readyz", "") }))
	return gateway, address
}

func TestPageSaysWhatIsNotKnown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, address := startGateway(t, dir)
	record := func(table string) *progress.Recorder {
		r := progress.NewRecorder(dir, table, progress.Silver)
		r.SetPlacement(progress.Placement{Topic: "ifs." + table, Lane: "fleet", SLA: time.Hour, Tracks: []string{"b"}})
		return r
	}
	record("new")
	record("half").Ran(progress.Run{Trust: &change.Trust{Loading: true}})
	status.Open(dir, "sound", "file:///copy").Update(func(e *status.Export) {
		e.Version, e.Published, e.Checked = 0, time.Now().Add(-3*time.Hour), time.Now().Add(-3*time.Hour)
	})
	record("sound").Advanced(change.Counts{Events: 1}, time.Now().Add(-time.Second))
	b := visit(t, "http://"+address)
	b.shows("#verdict", "^2 tables not ready$")
	b.shows(".row", "^half Loading [^\n]*\nnew Starting [^\n]*\nsound On time fleet 1 h [0-9.]+ s 3 h")
	b.shows("#exports tbody", "^sound Behind ")

	record("doubtful").Ran(progress.Run{
		Trust:         &change.Trust{Doubts: []change.Doubt{{Cause: change.CauseColumn, Detail: markup}}},
		SchemaChanges: []change.SchemaChange{{Seq: 8, At: time.Now().Add(-2 * time.Hour), Column: "<b>site", What: "added"}},
	})
	require.NoError(t, progress.Heartbeat{Bridge: "gone", At: time.Now(), Polled: time.Now().Add(-time.Minute)}.Write(dir))
	b.shows(".row", "^doubtful Unconfirmed [^\n]*\nhalf Loading [^\n]*\nnew Starting [^\n]*\nsound Unknown ")
	b.shows("#tiles", "Tables on time 0 of 4 1 unconfirmed, 1 loading, 1 starting, 1 unknown")
	b.shows("#attention", `Unconfirmed doubtful [^\n]*\(column\): `+regexp.QuoteMeta(markup))
	b.shows("#attention .command", "^lakegate repair doubtful\nlakegate accept doubtful$")
	b.click(`#attention [data-name="doubtful"]`)
	b.shows(".changes", "^Schema changes <b>site was added 2 h ago, at __seq 8$")
	b.becomes(`(view.value = "backlog") && view.dispatchEvent(new Event("change"))`, "^true$")
	b.shows(`.row[data-key="sound"] .heat-unknown`, "^unknown\n3 h$")
	b.becomes(`document.querySelectorAll("main :is(img, script, b, .heat.heat-0)").length`, "^0$")
}

// At first the gateway has no tables. Then its folder gets the status of 300, as a bridge writes it.
func TestPageFromNoTableToThreeHundred(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	gateway, address := startGateway(t, dir)
	b := visit(t, "http://"+address)
	b.shows("#verdict", "^All is well$")
	b.shows("#matrix", "No bridge has used this gateway's data folder")
	b.shows("#servers", "Trino trino Up 0 queries · version "+stack.TrinoVersion)

	record := func(table string) *progress.Recorder {
		r := progress.NewRecorder(dir, table, progress.Silver)
		r.SetPlacement(progress.Placement{Lane: "fleet", SLA: time.Hour, Tracks: []string{"b"}})
		r.Advanced(change.Counts{Events: 1}, time.Now().Add(-time.Second))
		return r
	}
	for i := range 298 {
		record(fmt.Sprintf("table_%03d", i))
	}
	record("zz_late").Waiting(time.Now().Add(-2 * time.Hour))
	record("zz_<b>stopped").Failed(change.Stopf("%s", markup))
	b.shows("#shown", "^25 of 300 tables")
	b.shows(".row", "^zz_<b>stopped Stopped [^\n]*\nzz_late Late fleet 1 h late: 2 h[^\n]*\ntable_000 On time fleet 1 h [0-9.]+ s")
	b.shows("#verdict", "^2 problems$")
	b.shows("#attention", regexp.QuoteMeta(markup))
	b.becomes(`document.querySelectorAll("main :is(img, script, b)").length + " " + document.title`, "^0 2 problems")

	b.click("#matrix .more")
	b.shows("#shown", "^300 of 300")
	b.press("/\btable_29") // chromedp types the slash although the page has prevented that
	b.shows("button.name", "^table_290\n.*table_297$")

	// By keyboard alone: past the three lists to the first table, whose focus outlasts a change of the order.
	b.press("\t\t\t\t\r")
	b.shows(".pipeline", "^Silver [0-9.]+ s .*Events 1$")
	record("table_295").Failed(change.Stopf("it needs a person"))
	b.shows("button.name", "^table_295\ntable_290")
	b.becomes(`document.activeElement.textContent + " " + document.activeElement.ariaExpanded`, "^table_290 true$")

	b.becomes(`getComputedStyle(document.body).backgroundColor`, `rgb\(2\d\d,`)
	b.click("#theme")
	b.do(chromedp.Reload())
	b.becomes(`getComputedStyle(document.body).backgroundColor`, `rgb\(\d\d,`)
	b.shows("#verdict", "^3 problems$")
	b.becomes(`[...new Set(performance.getEntriesByType("resource").map((r) => new URL(r.name).host))]`, "^"+address+"$")

	// A gateway that hangs fails no request for a long time, and the page must not go on looking current.
	require.NoError(t, gateway.Signal(syscall.SIGSTOP))
	b.shows("#stale", "Out of date: .*slow to answer")
	b.shows("#verdict", "^State unknown$")
	require.NoError(t, gateway.Signal(syscall.SIGCONT))
	b.shows("#stale, #verdict", "^3 problems\n$")
	gateway.Kill()
	b.shows("#stale", "the gateway doesn't answer")
	b.shows("#shown", "of 300 tables")
}
