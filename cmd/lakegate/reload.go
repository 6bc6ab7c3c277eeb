package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"lakegate/internal/app/config"
	"lakegate/internal/app/run"
)

// runReloading runs some parts, and reads the config again on SIGHUP. override applies the command's flags to each config.
func runReloading(cmd *cobra.Command, files *lakeFlags, reload run.Reload, override func(*config.Config) error) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	// A file that has gone is then an error, and not an empty config.
	files.file = files.path()
	reload.Signals = hangups
	reload.Load = func() (*config.Config, error) {
		cfg, err := files.config()
		if err != nil {
			return nil, err
		}
		return cfg, override(cfg)
	}
	cfg, err := reload.Load()
	if err != nil {
		return err
	}
	parts, err := reload.Parts(cfg)
	if err != nil {
		return err
	}
	return run.Parts(cmd.Context(), cfg, parts, reload)
}
