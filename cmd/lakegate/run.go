package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"lakegate/internal/app/config"
	"lakegate/internal/app/run"
)

func runCommand() *cobra.Command {
	var flags lakeFlags
	var only []string
	var metricsListen string
	var watch bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the bridge, the gateway and the exports that the config describes",
		Long: "Runs until it is interrupted. It retries while a server is down, and a table that stops leaves the others running.\n" +
			"It is safe to end it in any way, kill -9 included.\n" +
			"On SIGHUP it reads the config again, and restarts only the tables, exports and shares that have changed.",
		Example: "  lakegate run -c lakegate.yaml --only bridge",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			flags.file = cmp.Or(flags.file, config.DefaultFile)
			return asUsage(config.Only(only).Validate())
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			reload := run.Reload{Only: only, Parts: func(cfg *config.Config) ([]string, error) { return cfg.Runnable(only) }}
			if watch {
				reload.Watch = flags.file
			}
			return runReloading(cmd, &flags, reload, func(cfg *config.Config) error {
				cfg.Metrics.Listen = cmp.Or(metricsListen, cfg.Metrics.Listen)
				return nil
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringSliceVar(&only, "only", nil, "run only these `PARTS`: bridge (which includes gold), gold, gateway, exporter")
	cmd.Flags().StringVar(&metricsListen, "metrics-listen", "", "the `HOST:PORT` to serve /metrics, /livez and /readyz on, in place of metrics.listen")
	cmd.Flags().BoolVar(&watch, "watch-config", false, "reload the config whenever its file changes, as on SIGHUP")
	return cmd
}
