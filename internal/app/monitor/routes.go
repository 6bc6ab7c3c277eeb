package monitor

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lakegate/bridge/progress"
	"lakegate/exporters/status"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor/lag"
)

const (
	lagRoute     = "/api/v1/lag"
	exportsRoute = "/api/v1/exports"
)

func (m *Monitor) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", m.metrics)
	mux.HandleFunc("GET /livez", m.live)
	mux.HandleFunc("GET /readyz", m.ready)
	mux.Handle("GET "+lagRoute, m.forPeers(func(r *http.Request) (any, error) {
		options, err := lag.ParseQuery(r.URL.Query())
		if err != nil {
			return nil, badQuery{err}
		}
		return m.reports.localLag(r.Context(), options)
	}))
	mux.Handle("GET "+exportsRoute, m.forPeers(func(*http.Request) (any, error) {
		exports, err := status.Read(m.config.DataDir)
		if len(exports) == 0 {
			return []status.Export{}, err
		}
		return exports, nil // one damaged file must not hide the rest
	}))
	return mux
}

func (m *Monitor) metrics(w http.ResponseWriter, r *http.Request) {
	all := prometheus.Gatherers{m.registry, prometheus.DefaultGatherer}
	m.mu.Lock()
	if m.gateway != nil {
		all = append(all, m.gateway.Metrics())
	}
	m.mu.Unlock()
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn)}
	promhttp.HandlerFor(all, options).ServeHTTP(w, r)
}

// live fails only for what a restart can cure, so never for another server's outage.
func (m *Monitor) live(w http.ResponseWriter, _ *http.Request) {
	if m.runs(config.Bridge) && time.Since(m.started) > stuckAfter {
		if heartbeat, err := progress.ReadHeartbeat(m.config.DataDir); err == nil && time.Since(heartbeat.At) > stuckAfter {
			http.Error(w, "bridge: it has shown no life for over "+stuckAfter.String()+": it is stuck, or can't write its data folder", http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

func (m *Monitor) ready(w http.ResponseWriter, _ *http.Request) {
	var unready []string
	for part, err := range m.readiness() {
		if err != nil {
			unready = append(unready, part+": "+err.Error())
		}
	}
	slices.Sort(unready)
	if len(unready) > 0 {
		http.Error(w, strings.Join(unready, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// badQuery is the peer's mistake.
type badQuery struct{ error }

// forPeers serves a report to those who have metrics.token. A table's problem can quote its values.
func (m *Monitor) forPeers(report func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := m.config.Metrics.Token
		if token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this route needs metrics.token as a bearer token, and is closed if none is set", http.StatusUnauthorized)
			return
		}
		switch value, err := report(r); {
		case errors.As(err, new(badQuery)):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			slog.Error("a peer's report can't be made", "error", err)
			http.Error(w, "the report can't be made; the log has the cause", http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // fails only if the peer has left
		}
	}
}
