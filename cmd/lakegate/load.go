package main

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/bridge/datadir"
	"lakegate/bridge/load"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/app/monitor/readout"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
	"lakegate/internal/textfmt"
)

const (
	// loadProgressInterval is how often a load says how many rows it has.
	loadProgressInterval = 5 * time.Second
	// loadGCPercent trades memory for speed: a load keeps little, and allocates for every row.
	loadGCPercent = 200
)

func loadCommand() *cobra.Command {
	flags := bridgeFlags{loads: true}
	var options load.Options
	var sourceURL, from, sourceTable string
	var abandon, asJSON bool
	cmd := &cobra.Command{
		Use:   "load TABLE",
		Short: "Fill or reload a table in bulk, from its source or from another Iceberg table",
		Long: "Reads the table in parallel key ranges, with no pass through Kafka, and joins the stream. The bridge can keep running.\n" +
			"Readers see the old rows until the load is whole, and the table's changes wait in Kafka meanwhile.\n" +
			"If it is interrupted, the same command resumes it. With neither --source nor --from, it reads catalogs.source.",
		Example: "  lakegate load orders_tab\n" +
			"  lakegate load orders_tab --source postgres://reader@erp/ifs --source-table ifsapp.orders_tab\n" +
			"  lakegate load orders_tab --from silver.orders_tab_dedup --key order_no,line_no",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error { return completeLoad(&options, from, sourceTable) },
		RunE: flags.withConfig(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
			cfg.UseSource(sourceURL)
			b, err := cfg.NewBridge(flags.postgres, !abandon)
			if err != nil {
				return err
			}
			defer b.Close()
			if abandon {
				return eachTable(cmd, b, args, func(table string) error { return abandonLoad(cmd, b, table) })
			}
			if from == "" && !b.HasSource() {
				return usagef("there is nothing to load from: give --source URL or --from NAMESPACE.TABLE, or set catalogs.source")
			}
			if pattern.Is(args[0]) && from+sourceTable != "" {
				return usagef("--from and --source-table are for one table: name it, and not a pattern")
			}
			if datadir.Running(b.DataDir) {
				lowerPriority()
			}
			if os.Getenv("GOGC") == "" {
				defer debug.SetGCPercent(debug.SetGCPercent(loadGCPercent))
			}
			return eachTable(cmd, b, args, func(table string) error {
				options.Progress = loadProgress(cmd.ErrOrStderr(), table)
				result, err := load.Run(cmd.Context(), b, table, options)
				if err != nil {
					return err
				}
				report := loadReport{result, lag.Explain(result.Table, result.Trust)}
				return printReport(cmd.OutOrStdout(), asJSON, report, report.String())
			})
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&sourceURL, "source", "", "the `URL` of the source database, in place of the config's")
	cmd.Flags().StringVar(&from, "from", "", "read the Iceberg table `NAMESPACE.TABLE` instead of the source")
	cmd.Flags().StringVar(&sourceTable, "source-table", "", "the table's name at the source, `SCHEMA.TABLE`, if neither its events nor its own name tell")
	cmd.Flags().StringSliceVar(&options.Key, "key", nil, "the columns that identify a row, `COL,COL`, if no primary key or event names them")
	cmd.Flags().BoolVar(&options.AllowDeletes, "allow-deletes", false, "go on even if the load deletes a large share of the table's rows")
	cmd.Flags().DurationVar(&options.Wait, "wait", compare.DefaultWait, "how long to wait for the stream, or a standby, to catch up")
	cmd.Flags().BoolVar(&options.AssumeIdle, "assume-idle", false, "don't wait for the stream: the connector has sent all that it will")
	cmd.Flags().BoolVar(&abandon, "abandon", false, "end an interrupted load, and keep the old rows")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON")
	cmd.MarkFlagsMutuallyExclusive("source", "from")
	return cmd
}

func completeLoad(options *load.Options, from, sourceTable string) (err error) {
	if from != "" {
		if options.From, err = lake.ParseName(from); err != nil {
			return usagef("--from: %w", err)
		}
	}
	options.SourceTable = change.Origin{Table: sourceTable}
	if schema, table, qualified := strings.Cut(sourceTable, "."); qualified {
		options.SourceTable = change.Origin{Schema: schema, Table: table}
	}
	if sourceTable != "" && options.SourceTable.Table == "" {
		return usagef("--source-table %s: write it as SCHEMA.TABLE", sourceTable)
	}
	for i := range options.Key {
		options.Key[i] = strings.TrimSpace(options.Key[i])
	}
	if options.Wait <= 0 {
		return usagef("--wait must be more than 0; not to wait at all, use --assume-idle")
	}
	entry := bridge.TableConfig{Key: options.Key}
	return asUsage(entry.Validate(true))
}

func abandonLoad(cmd *cobra.Command, b *bridge.Bridge, table string) error {
	abandoned, err := load.Abandon(cmd.Context(), b, table)
	if err != nil {
		return err
	}
	outcome := map[load.Abandoned]string{
		load.NoLoad:       "has no unfinished load",
		load.OldRows:      "keeps its old rows: the load is abandoned",
		load.TrackALoaded: "had the loaded rows on Track A already. The lake keeps its old ones, and is unconfirmed until it is repaired or loaded again",
	}[abandoned]
	_, err = fmt.Fprintln(cmd.OutOrStdout(), textfmt.Printable(table), outcome)
	return err
}

// loadProgress prints each new step, and now and then the rows so far.
func loadProgress(out io.Writer, table string) func(load.Progress) {
	var last load.Progress
	var printed time.Time
	return func(p load.Progress) {
		counting := p.Rows != last.Rows
		if p.Step == last.Step && (!counting || time.Since(printed) < loadProgressInterval) {
			return
		}
		line := table + ": " + p.Step
		if p.Step == last.Step {
			line += ", " + textfmt.Count(p.Rows, "row")
			if p.Estimate > p.Rows {
				line += fmt.Sprintf(" of about %d", p.Estimate)
			}
		}
		last, printed = p, time.Now()
		fmt.Fprintln(out, textfmt.Printable(line))
	}
}

type loadReport struct {
	load.Result
	lag.Trust
}

func (r loadReport) String() string {
	summary := fmt.Sprintf("loaded %s from %s", textfmt.Count(r.Rows, "row"), r.From)
	if r.Resumed > 0 {
		summary += fmt.Sprintf(", %d of them before it was interrupted", r.Resumed)
	}
	if r.Changes > 0 {
		summary += ", and then " + textfmt.Count(r.Changes, "event") + " from Kafka"
	}
	var text strings.Builder
	for _, line := range append([]string{summary}, r.Notes...) {
		fmt.Fprintln(&text, textfmt.Printable(r.Table+": "+line))
	}
	for _, line := range readout.Trust(r.Table, r.Trust) {
		fmt.Fprintln(&text, line)
	}
	return text.String()
}
