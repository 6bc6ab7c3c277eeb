//go:build integration

package publish

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/plan"
)

func TestJoinedFilesAndTheLogDontCrossTheLinkAgain(t *testing.T) {
	w := newFixture(t).toAzurite()
	w.limits.JoinFiles = 3
	to, err := url.Parse(w.config.To)
	require.NoError(t, err)
	azurite := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: to.Scheme, Host: to.Host})
	var logReads, copies atomic.Int64
	relay := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "_delta_log/0") {
			logReads.Add(1)
		}
		if r.Header.Get("X-Ms-Copy-Source") != "" {
			copies.Add(1)
		}
		azurite.ServeHTTP(reply, r)
	}))
	defer relay.Close()
	w.config.To = relay.URL + to.Path

	for round := range int64(9) {
		w.put(fmt.Sprint("round ", round), span(40*round, 40*round+50)...)
		require.Zero(t, w.export().FilesRemoved)
	}
	require.Zero(t, logReads.Load())
	require.Positive(t, copies.Load())
	target := w.target()
	require.Less(t, target.SinceCheckpoint(), int64(5))
	var joined int
	for _, add := range target.Files {
		if plan.Joined(add) {
			joined++
		}
	}
	require.Positive(t, joined)
	w.exportAndCompare()
	for _, id := range []int64{0, 45, 199} {
		require.Equal(t, []string{w.model[id]}, w.copy.Query(t, fmt.Sprint("SELECT note FROM t WHERE id = ", id)), "statistics skip the row")
	}
}
