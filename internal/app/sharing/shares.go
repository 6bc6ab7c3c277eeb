package sharing

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakegate/exporters/share"
	"lakegate/gateway"
	"lakegate/gateway/replicas"
	"lakegate/internal/app/config"
	"lakegate/internal/latest"
	"lakegate/internal/tlsconfig"
)

// openRetry is the pause after a config's first shares couldn't be opened in a running gateway.
const openRetry = 10 * time.Second

// WithGateway keeps the latest config's shares current while serve runs, and gives it their routes.
// One replica serves them all, so that a table has one sequence of versions and is rewritten once. The others forward to it.
func WithGateway(configs *latest.Value[*config.Config], serve func(...gateway.Mount) error) error {
	ctx, stop := context.WithCancel(context.Background())
	s := &gatewayShares{}
	defer s.close()
	defer stop()
	cfg, replaced := configs.Watch()
	if err := s.use(ctx, cfg); err != nil {
		return err
	}
	s.running.Go(func() {
		for retry := (<-chan time.Time)(nil); ; {
			select {
			case <-ctx.Done():
				return
			case <-replaced:
			case <-retry:
			}
			cfg, replaced = configs.Watch()
			if err := s.use(ctx, cfg); err != nil {
				slog.Error("share: the shares can't be opened, and will be tried again", "error", err)
				retry = time.After(openRetry)
			}
		}
	})
	served := mount(s)
	served.Status = s.status
	return serve(served)
}

// gatewayShares opens nothing until a config has a share.
type gatewayShares struct {
	// forwarding is set on a replica that doesn't serve the shares, and server on the one that does.
	forwarding atomic.Pointer[http.HandlerFunc]
	server     atomic.Pointer[audited]

	running sync.WaitGroup
	closers []func()
}

func (s *gatewayShares) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if server := s.server.Load(); server != nil {
		server.ServeHTTP(w, r)
	} else if forward := s.forwarding.Load(); forward != nil {
		forward.ServeHTTP(w, r)
	} else {
		share.WriteError(w, share.Errorf(http.StatusNotFound, "this gateway has no shares"))
	}
}

func (s *gatewayShares) status() any {
	if server := s.server.Load(); server != nil {
		return server.Status()
	}
	return nil
}

func (s *gatewayShares) use(ctx context.Context, cfg *config.Config) error {
	if server := s.server.Load(); server != nil {
		server.Use(tableOptions(cfg, cfg.Shares))
		return nil
	}
	if len(cfg.Shares) == 0 || s.forwarding.Load() != nil {
		return nil
	}
	trusted, err := tlsconfig.Files{CA: cfg.Gateway.ReplicaCA}.Load()
	if err != nil {
		return err
	}
	peers, err := replicas.New(cfg.Gateway.Replica, cfg.Gateway.Replicas, trusted)
	if err != nil {
		return err
	}
	if owner := peers.KeyOwner(&http.Request{}, "", share.Prefix); owner != "" {
		slog.Info("share: forwarding to the replica that serves the shares", "replica", owner)
		s.closers = append(s.closers, peers.Close)
		s.forwarding.Store(new(forward(peers, owner)))
		return nil
	}
	peers.Close()
	return s.open(ctx, cfg)
}

func (s *gatewayShares) open(ctx context.Context, cfg *config.Config) error {
	gate, err := tokenGate(cfg)
	if err != nil {
		return err
	}
	server, err := openShares(cfg, cfg.Shares, "gateway", gate, cfg.Gateway.PublicURL)
	if err != nil {
		return err
	}
	closeServer := func() {
		if err := server.Close(); err != nil {
			slog.Warn("share: closing", "error", err)
		}
	}
	if err := prometheus.Register(server); err != nil {
		closeServer()
		return err
	}
	s.closers = append(s.closers, closeServer, func() { prometheus.Unregister(server) })
	s.running.Go(func() { server.Run(ctx) })
	s.server.Store(server)
	return nil
}

func (s *gatewayShares) close() {
	s.running.Wait()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
