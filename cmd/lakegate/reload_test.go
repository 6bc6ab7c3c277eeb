package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSIGHUPAppliesAGoodConfigAndRefusesABadOneWhole(t *testing.T) {
	t.Parallel()
	dir, trino := t.TempDir(), httptest.NewServer(http.NotFoundHandler())
	defer trino.Close()
	u := &gatewayUser{t: t, dir: dir}
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	base := fmt.Sprintf("metrics: {listen: '127.0.0.1:0'}\ngateway: {trino: %q, listen: '127.0.0.1:0'}\n", trino.URL)
	write("lakegate.yaml", base)
	write("events.jsonl", `{"op":"c","after":{"id":1},"source":{}}`+"\n")
	u.run(exitDone, "ingest", "events.jsonl", "--table", "order_head", "--key", "id")
	token := strings.TrimSpace(u.run(exitDone, "token", "create", "azure", "--share", "erp"))

	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	process := program(t, dir, "run")
	process.Stdout, process.Stderr = log, log
	require.NoError(t, process.Start())
	await := func(want string, read func() string) (match []string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			text := read()
			match = regexp.MustCompile(want).FindStringSubmatch(text)
			assert.NotNil(c, match, "%s is not in %s", want, text)
		}, time.Minute, 20*time.Millisecond)
		return match
	}
	file := func(name string) func() string {
		return func() string {
			text, _ := os.ReadFile(filepath.Join(dir, name)) // it may be yet to come
			return string(text)
		}
	}
	page := func(url string) func() string {
		return func() string {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
			request.Header.Set("Authorization", "Bearer "+token)
			reply, err := http.DefaultClient.Do(request)
			if err != nil {
				return err.Error()
			}
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body) // a short one matches nothing
			return string(body)
		}
	}
	tables := page(await(`listening on (\S+)\n`, file("log"))[1] + "/delta-sharing/shares/erp/all-tables")
	metrics := page("http://" + await(`"serving metrics" address=(\S+)\n`, file("log"))[1] + "/metrics")
	reload := func(text string) {
		write("lakegate.yaml", text)
		require.NoError(t, process.Process.Signal(syscall.SIGHUP))
	}
	await("no shares", tables)

	// The first share and the first export, which then take in a new table.
	good := base + fmt.Sprintf("shares: {erp: {tables: ['order_*'], every: 1s}}\nexports: [{tables: ['order_*'], to: 'file://%s/copy', every: 1s}]\n", dir)
	reload(good)
	await(`"order_head"`, tables)
	u.run(exitDone, "ingest", "events.jsonl", "--table", "order_line", "--key", "id")
	await(`"order_head".*"order_line"`, tables)
	await("metaData", file("copy/order_line/_delta_log/00000000000000000000.json"))

	fewer := strings.Replace(good, "order_*", "order_line", 1)
	for want, text := range map[string]string{
		`every is 1ms`: strings.Replace(fewer, "copy', every: 1s", "copy', every: 1ms", 1),
		`a change of retention.grace needs a restart`: fewer + "retention: {grace: 7h}\n",
	} {
		reload(text)
		await("level=ERROR.*refused.*"+want, file("log"))
		await("lakegate_config_refused 1", metrics)
		write("lakegate.yaml", good)
		require.Regexp(t, `(?s)\(config\).*`+want, u.run(exitDone, "lag"))
		require.Contains(t, tables(), "order_head")
	}
	reload(fewer)
	await(`^\{"items":\[\{[^{]*"order_line"[^{]*\]\}`, tables)
	await("lakegate_config_refused 0", metrics)
	require.NotContains(t, u.run(exitDone, "lag"), "(config)")

	require.NoError(t, process.Process.Signal(syscall.SIGTERM))
	require.NoError(t, process.Wait(), file("log")())
}
