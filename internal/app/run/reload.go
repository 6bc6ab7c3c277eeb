package run

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/app/config"
	"lakegate/internal/settings"
)

// watchInterval is how often a watched config is read.
const watchInterval = 2 * time.Second

// Reload says when and how a process reads its config again. With the zero value it never does.
type Reload struct {
	// Signals asks for a reload.
	Signals <-chan os.Signal
	// Watch is a file whose every change asks for one, or empty.
	Watch string
	// Load reads the config, and applies the command's flags.
	Load func() (*config.Config, error)
	// Only is the command's choice of parts.
	Only config.Only
	// Parts says which of them a config turns on.
	Parts func(*config.Config) ([]string, error)
}

// reloadOnRequest keeps a refusal in the lag report until a config is accepted, or the process ends.
func (p *process) reloadOnRequest(ctx context.Context) error {
	// Processes that share a data folder differ in their parts.
	row := strings.Join(append([]string{"config"}, slices.Sorted(slices.Values(p.Only))...), " ")
	recorder := progress.NewRecorder(p.configs.Get().DataDir, "("+row+")", progress.Source)
	recorder.Remove()
	defer recorder.Remove()
	var ticks <-chan time.Time
	if p.Watch != "" {
		ticks = time.Tick(watchInterval)
	}
	for file := (watchedFile{path: p.Watch}); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-p.Signals:
		case <-ticks:
			if !file.changed() {
				continue
			}
		}
		err := p.reload()
		if err == nil {
			recorder.Remove()
		} else {
			recorder.Failed(change.Stopf("the new config was refused, and the old one stays in force: %w", err))
			slog.Error("the new config was refused, and the old one stays in force", "error", err)
		}
		p.monitor.Refused(err != nil)
	}
}

// reload hands a config to the parts only once all of them have accepted it.
func (p *process) reload() error {
	cfg, err := p.Load()
	if err != nil {
		return err
	}
	earlier := p.setups.Get()
	if keys := earlier.config.NeedRestart(cfg, p.Only); len(keys) > 0 {
		return fmt.Errorf("a change of %s needs a restart: restart lakegate, or undo it and reload", strings.Join(keys, ", "))
	}
	parts, err := p.Parts(cfg)
	if err != nil {
		return err
	}
	next, err := prepare(cfg, parts, earlier)
	if err != nil {
		return err
	}
	if cfg.Log != earlier.config.Log {
		slog.SetDefault(cfg.Log.Logger(os.Stderr))
	}
	p.monitor.Use(cfg, parts)
	p.bridges.Set(next.bridge)
	p.configs.Set(cfg)
	p.setups.Set(next)
	slog.Info("the config was reloaded")
	return nil
}

// watchedFile has what the last look found, and what the last reload was for.
type watchedFile struct {
	path         string
	seen, loaded []byte
}

// changed waits until two looks agree, so that it doesn't take a file that is being written. The first time it is true for any
// file, since that may have changed while the process started.
func (f *watchedFile) changed() bool {
	content, err := settings.ReadFile(f.path)
	if err != nil {
		content = []byte(err.Error())
	}
	settled := bytes.Equal(content, f.seen)
	f.seen = content
	if !settled || bytes.Equal(content, f.loaded) {
		return false
	}
	f.loaded = content
	return true
}
