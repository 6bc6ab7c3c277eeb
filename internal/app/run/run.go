// Package run starts the parts of a long-running process: the bridge, gold, the gateway and the exporter.
// It gives them each new config that it has checked.
package run

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge"
	"lakegate/bridge/layers"
	"lakegate/bridge/runner"
	"lakegate/exporters/publish"
	"lakegate/gateway"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor"
	"lakegate/internal/app/pins"
	"lakegate/internal/app/sharing"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/latest"
)

// retryDelay is the pause before a part tries again to start.
const retryDelay = 10 * time.Second

// process is the running parts. Each follows the values that it needs, which only a reload sets.
type process struct {
	Reload
	monitor *monitor.Monitor
	setups  *latest.Value[*setup]
	configs *latest.Value[*config.Config]
	bridges *latest.Value[*bridge.Bridge]
}

// Parts runs until ctx ends, and ends all parts when one fails.
func Parts(ctx context.Context, cfg *config.Config, parts []string, reload Reload) error {
	slog.SetDefault(cfg.Log.Logger(os.Stderr))
	first, err := prepare(cfg, parts, &setup{})
	if err != nil {
		return err
	}
	p := &process{Reload: reload, setups: latest.Of(first), configs: latest.Of(cfg), bridges: latest.Of(first.bridge)}
	defer func() { p.setups.Get().close() }()
	return monitor.Serve(ctx, cfg, parts, func(m *monitor.Monitor) error {
		p.monitor = m
		running, ctx := errgroup.WithContext(ctx)
		if slices.Contains(parts, config.Bridge) {
			running.Go(func() error { return runner.RunLatest(ctx, p.bridges) })
		}
		if slices.Contains(parts, config.Gateway) {
			running.Go(func() error { return p.runGateway(ctx) })
		}
		// These two wait for a config that turns them on.
		running.Go(func() error { return p.runGold(ctx, first) })
		running.Go(func() error { return p.runExports(ctx, first) })
		running.Go(func() error { return p.reloadOnRequest(ctx) })
		return running.Wait()
	})
}

// await returns the first setup that is wanted, or nil if ctx ends first.
func (p *process) await(ctx context.Context, wanted func(*setup) bool) *setup {
	for ctx.Err() == nil {
		s, replaced := p.setups.Watch()
		if wanted(s) {
			return s
		}
		select {
		case <-ctx.Done():
		case <-replaced:
		}
	}
	return nil
}

// runGold starts afresh when its section or the groups change. It is always ready: a failing model shows in the lag report,
// as a stopped table does.
func (p *process) runGold(ctx context.Context, first *setup) error {
	for {
		s := p.await(ctx, func(s *setup) bool { return s.runs(config.Gold) })
		if s == nil {
			return nil
		}
		round, roundCtx := errgroup.WithContext(ctx)
		roundCtx, stop := context.WithCancel(roundCtx)
		round.Go(func() error { return runner.RunGold(roundCtx, s.gold) })
		next := p.await(roundCtx, func(next *setup) bool {
			before, after := &s.config.Bridge, &next.config.Bridge
			return !reflect.DeepEqual(before.Gold, after.Gold) || !reflect.DeepEqual(before.Groups, after.Groups)
		})
		stop()
		switch err := round.Wait(); {
		case err != nil && s == first:
			return err
		case err != nil:
			slog.Error("gold can't start, and tries again", "error", err)
			_ = backoff.Sleep(ctx, retryDelay) // await notices the end
		case next != nil && !next.runs(config.Gold):
			layers.NewGoldStatus(s.config.DataDir).KeepOnly(nil)
		}
	}
}

func (p *process) runGateway(ctx context.Context) error {
	cfg := p.configs.Get()
	return sharing.WithGateway(p.configs, func(mounts ...gateway.Mount) error {
		server, err := gateway.Listen(cfg.Gateway, cfg.DataDir, mounts...)
		if err != nil {
			return fmt.Errorf("gateway: %w", err)
		}
		cuts := pins.New(p.configs)
		defer cuts.Close()
		server.Tables = cuts.Tables()
		if cfg.Catalogs.Lake != "" {
			server.Cuts = cuts
		}
		p.monitor.Join(server)
		fmt.Println("listening on", server.URL())
		return server.Serve(ctx)
	})
}

func (p *process) runExports(ctx context.Context, first *setup) error {
	s := p.await(ctx, func(s *setup) bool { return s.runs(config.Exporter) })
	if s == nil {
		return nil
	}
	// The bridge may be about to create the embedded lake. An exporter that a reload has added must not end the other parts.
	opened, err := s.config.OpenLake(ctx, true)
	for err != nil && (errors.Is(err, lake.ErrUnavailable) || s != first) && ctx.Err() == nil {
		p.monitor.Waiting(config.Exporter, true)
		slog.Error("the exporter is waiting for the lake", "error", err)
		if backoff.Sleep(ctx, retryDelay) == nil {
			opened, err = s.config.OpenLake(ctx, true)
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	p.monitor.Waiting(config.Exporter, false)
	publish.RunLatest(ctx, func() (publish.Source, []*publish.Exporter, <-chan struct{}) {
		s, replaced := p.setups.Watch()
		return s.config.ExportSource(opened), s.exporters, replaced
	})
	return opened.Close()
}
