// Package monitor tells how the parts are doing: the probes, the metrics, and the reports on lag and exports,
// of this process and of its peers.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/netutil"

	"lakegate/bridge/progress"
	"lakegate/gateway"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor/lag"
)

const (
	maxConnections = 256
	// stuckAfter is the silence after which /livez asks for a restart. It is long, since a restart costs a heavy run its work.
	stuckAfter = 5 * time.Minute
	// kafkaSilenceLimit is for how long Kafka may leave the bridge without an answer before /readyz fails.
	kafkaSilenceLimit = 30 * time.Second
)

// A Monitor tells how the parts that run in this process are doing.
type Monitor struct {
	reports  *Reports
	config   *config.Config
	started  time.Time
	stopping <-chan struct{}
	registry *prometheus.Registry

	// refused is set from a refused reload until one is accepted.
	refused atomic.Bool

	mu    sync.Mutex
	parts []string
	// checks say why a part isn't ready.
	checks  map[string]func() error
	gateway *gateway.Server
}

// Serve opens the metrics listener, and calls run, which runs the named parts.
// The listener outlasts them, so that it answers while the gateway drains.
func Serve(ctx context.Context, cfg *config.Config, parts []string, run func(*Monitor) error) error {
	m := newMonitor(ctx, cfg, parts)
	// The gateway's own key is older, and works only where the gateway runs.
	addresses := []string{cfg.Metrics.Listen}
	if slices.Contains(parts, config.Gateway) {
		addresses = slices.Compact(append(addresses, cfg.Gateway.MetricsListen))
	}
	for _, address := range addresses {
		if address == "" {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("serving metrics: %w", err)
		}
		defer listener.Close()
		served, err := withPeerTLS(netutil.LimitListener(listener, maxConnections), cfg.Metrics.Token)
		if err != nil {
			return err
		}
		server := &http.Server{
			Handler: m.routes(), MaxHeaderBytes: 16 << 10, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
			ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		}
		defer server.Close()
		slog.Info("serving metrics", "address", listener.Addr().String())
		go func() {
			if err := server.Serve(served); !errors.Is(err, http.ErrServerClosed) {
				slog.Error("the metrics listener has failed", "error", err)
			}
		}()
	}
	return run(m)
}

func newMonitor(ctx context.Context, cfg *config.Config, parts []string) *Monitor {
	m := &Monitor{
		config: cfg, reports: NewReports(cfg), started: time.Now(), stopping: ctx.Done(),
		registry: prometheus.NewRegistry(), checks: map[string]func() error{},
	}
	m.Use(cfg, parts)
	m.registry.MustRegister(m)
	return m
}

// Use takes from a config what a reload can change: the watched tables, and which parts run.
func (m *Monitor) Use(cfg *config.Config, parts []string) {
	m.reports.watched.Store(&cfg.Watch)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.parts = parts
	for _, part := range parts {
		switch {
		case m.checks[part] != nil:
		case part == config.Bridge:
			m.checks[part] = m.bridgeReady
		case part == config.Gateway, part == config.Exporter: // these report when they have started
			m.checks[part] = func() error { return errors.New("it is starting") }
		default:
			m.checks[part] = func() error { return nil }
		}
	}
}

// Refused says whether the last reload was.
func (m *Monitor) Refused(refused bool) { m.refused.Store(refused) }

func (m *Monitor) runs(part string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Contains(m.parts, part)
}

// Join gives a gateway the reports to serve, and takes its metrics. It is ready without Trino, since it still serves the results that it holds.
func (m *Monitor) Join(server *gateway.Server) {
	server.Reports = m.reports.forGateway()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gateway, m.checks[config.Gateway] = server, func() error { return server.Ready(false) }
}

// Waiting says whether a part waits for a server. Which one is for the log alone, since /readyz has no authentication.
func (m *Monitor) Waiting(part string, waiting bool) {
	var cause error
	if waiting {
		cause = errors.New("it is waiting for a server, which the log names")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checks[part] = func() error { return cause }
}

// readiness has nil for each part that is ready.
func (m *Monitor) readiness() map[string]error {
	m.mu.Lock()
	checks := maps.Clone(m.checks)
	m.mu.Unlock()
	found := map[string]error{}
	maps.DeleteFunc(checks, func(part string, _ func() error) bool { return !m.runs(part) })
	for part, check := range checks {
		select {
		case <-m.stopping:
			found[part] = errors.New("it is stopping")
		default:
			found[part] = check()
		}
	}
	return found
}

func (m *Monitor) bridgeReady() error {
	switch heartbeat, err := progress.ReadHeartbeat(m.config.DataDir); {
	case err != nil:
		return errors.New("its data folder can't be read")
	case heartbeat.Polled.Before(m.started):
		return errors.New("Kafka hasn't answered it yet")
	case time.Since(heartbeat.Polled) > kafkaSilenceLimit:
		return fmt.Errorf("Kafka hasn't answered it for %s", lag.Text(time.Since(heartbeat.Polled)))
	}
	return nil
}
