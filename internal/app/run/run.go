// Package run starts the parts of a long-running process: the bridge, gold, the gateway and the exporter.
package run

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/runner"
	"lakegate/exporters/publish"
	"lakegate/gateway"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor"
	"lakegate/internal/app/pins"
	"lakegate/internal/app/sharing"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
)

var runners = map[string]func(context.Context, *config.Config, *monitor.Monitor) error{
	config.Bridge: runBridge, config.Gold: runGold, config.Gateway: runGateway, config.Exporter: runExports,
}

// Parts runs until ctx ends, and ends all parts when one fails.
func Parts(ctx context.Context, cfg *config.Config, parts []string) error {
	slog.SetDefault(cfg.Log.Logger(os.Stderr))
	return monitor.Serve(ctx, cfg, parts, func(m *monitor.Monitor) error {
		running, ctx := errgroup.WithContext(ctx)
		for _, part := range parts {
			running.Go(func() error { return runners[part](ctx, cfg, m) })
		}
		return running.Wait()
	})
}

func runBridge(ctx context.Context, cfg *config.Config, _ *monitor.Monitor) error {
	b, err := cfg.NewBridge("", true)
	if err != nil {
		return errors.Join(err, cfg.Bridge.Kafka.Validate())
	}
	defer b.Close()
	return runner.Run(ctx, b)
}

// runGold is always ready: a failing model shows in the lag report, as a stopped table does.
func runGold(ctx context.Context, cfg *config.Config, _ *monitor.Monitor) error {
	b, err := cfg.NewBridge("", false)
	if err != nil {
		return err
	}
	defer b.Close()
	return runner.RunGold(ctx, b)
}

func runGateway(ctx context.Context, cfg *config.Config, m *monitor.Monitor) error {
	return sharing.WithGateway(cfg, func(mounts ...gateway.Mount) error {
		server, err := gateway.Listen(cfg.Gateway, cfg.DataDir, mounts...)
		if err != nil {
			return fmt.Errorf("gateway: %w", err)
		}
		if len(cfg.Bridge.Groups) > 0 && cfg.Catalogs.Lake != "" {
			cuts := pins.New(cfg)
			defer cuts.Close()
			server.Cuts = cuts
		}
		m.Join(server)
		fmt.Println("listening on", server.URL())
		return server.Serve(ctx)
	})
}

func runExports(ctx context.Context, cfg *config.Config, m *monitor.Monitor) error {
	exporters, problems := make([]*publish.Exporter, len(cfg.Exports)), []error{cfg.ValidateExports(cfg.Exports)}
	for i, export := range cfg.Exports {
		var err error
		if exporters[i], err = publish.New(export); err != nil {
			problems = append(problems, fmt.Errorf("exports[%d]: %w", i, err))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	// The bridge may be about to create the embedded lake.
	opened, err := cfg.OpenLake(ctx, true)
	for errors.Is(err, lake.ErrUnavailable) && ctx.Err() == nil {
		m.Waiting(config.Exporter, true)
		slog.Error("the exporter is waiting for the lake", "error", err)
		if backoff.Sleep(ctx, 10*time.Second) == nil {
			opened, err = cfg.OpenLake(ctx, true)
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	m.Waiting(config.Exporter, false)
	publish.Run(ctx, cfg.ExportSource(opened), exporters)
	return opened.Close()
}
