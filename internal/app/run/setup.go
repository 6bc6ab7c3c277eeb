package run

import (
	"errors"
	"fmt"
	"slices"

	"lakegate/bridge"
	"lakegate/bridge/runner"
	"lakegate/exporters/publish"
	"lakegate/internal/app/config"
	"lakegate/internal/app/sharing"
)

// A setup is a config that every part has accepted, with what those need of it. It never changes.
type setup struct {
	config *config.Config
	parts  []string
	// bridge and gold are nil until a config has had that part. From then on, each setup's shares the connections of the first.
	bridge, gold *bridge.Bridge
	exporters    []*publish.Exporter
}

func (s *setup) runs(part string) bool { return slices.Contains(s.parts, part) }

// prepare reports every problem that one of the parts has with a config. It connects to nothing, and changes nothing.
func prepare(cfg *config.Config, parts []string, earlier *setup) (*setup, error) {
	s := &setup{config: cfg, parts: parts, gold: earlier.gold}
	var bridgeErr, goldErr, exportsErr, sharesErr error
	if s.runs(config.Bridge) {
		s.bridge, bridgeErr = nextBridge(cfg, earlier.bridge, true)
		if bridgeErr == nil && earlier.bridge != nil {
			bridgeErr = runner.CheckReload(earlier.bridge, s.bridge)
		}
		bridgeErr = errors.Join(bridgeErr, cfg.Bridge.Kafka.Validate())
	}
	if s.runs(config.Gold) && bridgeErr == nil { // or it would say the same
		s.gold, goldErr = nextBridge(cfg, earlier.gold, false)
		if goldErr == nil {
			_, goldErr = s.gold.ReadGold()
		}
	}
	if s.runs(config.Exporter) {
		s.exporters, exportsErr = newExporters(cfg)
	}
	if s.runs(config.Gateway) {
		sharesErr = sharing.Check(cfg)
	}
	return s, errors.Join(bridgeErr, goldErr, exportsErr, sharesErr)
}

func nextBridge(cfg *config.Config, earlier *bridge.Bridge, create bool) (*bridge.Bridge, error) {
	if earlier == nil {
		return cfg.NewBridge("", create)
	}
	next, err := earlier.With(cfg.Bridge)
	if err == nil {
		next.Needs = cfg.ExportNeeds
	}
	return next, err
}

func newExporters(cfg *config.Config) ([]*publish.Exporter, error) {
	exporters, problems := make([]*publish.Exporter, len(cfg.Exports)), []error{cfg.ValidateExports(cfg.Exports)}
	for i, export := range cfg.Exports {
		var err error
		if exporters[i], err = publish.New(export); err != nil {
			problems = append(problems, fmt.Errorf("exports[%d]: %w", i, err))
		}
	}
	return exporters, errors.Join(problems...)
}

func (s *setup) close() {
	for _, b := range []*bridge.Bridge{s.bridge, s.gold} {
		if b != nil {
			b.Close()
		}
	}
}
