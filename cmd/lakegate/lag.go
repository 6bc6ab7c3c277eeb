package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakegate/bridge/progress"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/app/monitor/readout"
	"lakegate/internal/app/monitor/watch"
	"lakegate/internal/backoff"
	"lakegate/internal/pattern"
)

type lagFlags struct {
	lakeFlags
	options                    lag.Options
	view                       string
	asJSON, watch, check, runs bool
	every                      time.Duration
	other                      watch.Table

	reports *monitor.Reports
}

func lagCommand() *cobra.Command {
	var f lagFlags
	cmd := &cobra.Command{
		Use:   "lag [TABLE...]",
		Short: "Show each table's delay after T0, which table is late, and why",
		Long: "Delay after T0 is the time at which a change became visible in a layer, minus its commit time at the source.\n" +
			"The figure is the longest delay in the last commit, or a percentile. If a waiting change is older, its age is shown instead.\n" +
			"So a quiet table isn't late, and a stalled one is. Name a table to see each layer's delay split into source, queue and work,\n" +
			"and its schema changes. A table that may not equal its source is unconfirmed or loading, with the cause and the remedy.",
		Example: "  lakegate lag\n  lakegate lag --sample p95 --check\n  lakegate lag --view backlog --watch\n  lakegate lag orders_tab --runs\n" +
			"  lakegate lag spark.orders_dedup --source-time source_ts_ms --bronze raw.orders --sla 2h",
		RunE: func(cmd *cobra.Command, tables []string) error {
			f.options.Tables = tables
			cfg, err := f.prepare()
			if err != nil {
				return err
			}
			f.reports = monitor.NewReports(cfg)
			defer f.reports.Close()
			switch {
			case f.runs:
				return f.showRuns(cmd.Context(), cmd.OutOrStdout(), cfg.DataDir)
			case f.watch:
				return f.keepShowing(cmd.Context(), cmd.OutOrStdout())
			}
			return f.show(cmd.Context(), cmd.OutOrStdout())
		},
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.options.Sample, "sample", lag.Latest, "which delay to show: latest, or p50, p95 or p99 of the last 15 minutes' changes")
	flags.StringVar(&f.view, "view", "propagation", "propagation for how long changes took, or backlog for what waits now; JSON has both")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON; with --watch, a line each time")
	flags.DurationVar(&f.options.History, "history", 0, "add this much of each layer's history to the JSON, up to 24h")
	flags.BoolVar(&f.watch, "watch", false, "keep the report up to date until interrupted")
	flags.DurationVar(&f.every, "every", 2*time.Second, "how often --watch refreshes")
	flags.BoolVar(&f.check, "check", false, "exit 1 if a table is late, unconfirmed, loading or not yet started, or a bridge is down")
	flags.BoolVar(&f.runs, "runs", false, "list one table's recorded runs")
	flags.StringVar(&f.other.SourceTime, "source-time", "", "measure tables that another pipeline writes, by this `COLUMN` of commit times at the source")
	flags.StringVar(&f.other.TimeZone, "time-zone", "", "with --source-time: the `ZONE` of a timestamp that has none (default UTC)")
	flags.StringVar(&f.other.Bronze, "bronze", "", "with --source-time: the `NAMESPACE.TABLE` of events that the table is made of")
	flags.StringVar(&f.other.Topic, "topic", "", "with --source-time: the `TOPIC` that the pipeline reads")
	flags.DurationVar(&f.other.SLA, "sla", 0, "with --source-time: the longest delay that is acceptable")
	cmd.MarkFlagsMutuallyExclusive("runs", "watch", "check")
	cmd.MarkFlagsMutuallyExclusive("runs", "source-time")
	return cmd
}

func (f *lagFlags) validate() error {
	switch tables := len(f.options.Tables); {
	case f.view != "propagation" && f.view != "backlog":
		return fmt.Errorf("--view %s: choose propagation or backlog", f.view)
	case f.every < 100*time.Millisecond:
		return errors.New("--every must be at least 100ms")
	case f.options.History != 0 && !f.asJSON:
		return errors.New("--history needs --json; the status page draws it")
	case f.runs && tables != 1:
		return errors.New("--runs needs one TABLE")
	case f.other.SourceTime == "" && f.other != watch.Table{}:
		return errors.New("--bronze, --topic, --sla and --time-zone need --source-time; the SLA of lakegate's own tables is in the config")
	case f.other.SourceTime != "" && tables == 0:
		return errors.New("--source-time needs a TABLE, as namespace.table")
	case tables > 1 && (f.other.Bronze != "" || f.other.Topic != ""):
		return errors.New("--bronze and --topic are for one TABLE; list several under `watch` in the config")
	}
	return f.options.Validate()
}

// prepare returns the config, in which the flags may have replaced the watched tables.
func (f *lagFlags) prepare() (*config.Config, error) {
	if err := f.validate(); err != nil {
		return nil, usageError{err}
	}
	cfg, err := f.config()
	if err != nil {
		return nil, err
	}
	if f.other.SourceTime != "" {
		cfg.Watch, cfg.Metrics.Peers = watch.Config{}, nil
		for _, table := range f.options.Tables {
			cfg.Watch[table] = f.other
		}
		if err := cfg.Watch.Validate(len(cfg.Bridge.Kafka.Brokers) > 0); err != nil {
			return nil, usageError{err}
		}
	}
	if _, err := os.Stat(cfg.DataDir); err != nil && len(cfg.Watch)+len(cfg.Metrics.Peers) == 0 {
		return nil, fmt.Errorf("no bridge has used this data folder: %w. Start lakegate run first, or name its config with --config", err)
	}
	return cfg, nil
}

func (f *lagFlags) report(ctx context.Context) (lag.Report, error) {
	return f.reports.Lag(ctx, f.options, f.other.SourceTime != "")
}

func (f *lagFlags) show(ctx context.Context, out io.Writer) error {
	report, err := f.report(ctx)
	if err != nil {
		return err
	}
	err = printReport(out, f.asJSON, report, readout.Lag(report, f.view, len(f.options.Tables) > 0))
	switch {
	case err != nil || !f.check:
		return err
	case len(report.Breaches) > 1:
		return fmt.Errorf("%s, and %d more", report.Breaches[0], len(report.Breaches)-1)
	case len(report.Breaches) == 1:
		return errors.New(report.Breaches[0])
	case len(report.Tables)+len(report.Bridges) == 0:
		return errors.New("there is nothing to check: no bridge has run on this data folder, and no table is watched")
	}
	return nil
}

// keepShowing redraws a terminal, and appends to anything else.
func (f *lagFlags) keepShowing(ctx context.Context, out io.Writer) error {
	between := "\n"
	if isTerminal(out) {
		between = "\x1b[H\x1b[2J"
	}
	for {
		var frame strings.Builder
		if !f.asJSON {
			frame.WriteString(between + time.Now().Format(time.DateTime) + "\n")
		}
		err := f.show(ctx, &frame)
		if ctx.Err() != nil {
			return nil
		}
		if err == nil {
			_, err = io.WriteString(out, frame.String())
		}
		if err != nil || backoff.Sleep(ctx, f.every) != nil {
			return err
		}
	}
}

func (f *lagFlags) showRuns(ctx context.Context, out io.Writer, dataDir string) error {
	table := strings.ToLower(f.options.Tables[0])
	if pattern.Is(table) {
		return usagef("--runs is for one table: name it, and not a pattern")
	}
	runs, err := progress.Runs(dataDir, table)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		if _, err := f.report(ctx); err != nil {
			return err
		}
		return fmt.Errorf("this data folder has no run of %s: ask on the machine whose bridge follows it, once it has had a change", table)
	}
	return printReport(out, f.asJSON, map[string]any{"table": table, "runs": runs}, readout.Runs(runs))
}
