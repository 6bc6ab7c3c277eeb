package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/app/monitor/readout"
	"lakegate/internal/textfmt"
)

func ingestCommand() *cobra.Command {
	flags := bridgeFlags{loads: true}
	var table bridge.TableConfig
	var columns, renames []string
	var history, asJSON bool
	cmd := &cobra.Command{
		Use:   "ingest FILE... --table NAME",
		Short: "Load files of Debezium events into a table",
		Long: "Sends files through the same path as Kafka, into bronze and silver, and into Track A if there is one.\n" +
			"A file that was loaded before adds nothing, and one that grew or was interrupted resumes. - is standard input.\n" +
			"The table remembers --key, --history, --column, --exclude, --rename and --sort-by.",
		Example: "  lakegate ingest orders.jsonl --table orders_tab --key order_no,line_no --data-dir lake\n" +
			"  kcat -C -e -J -b kafka:9092 -t ifs.IFSAPP.ORDERS_TAB | lakegate ingest - --table orders_tab",
		Args: cobra.MinimumNArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if history {
				table.History = &history
			}
			return completeTable(&table, columns, renames)
		},
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, paths []string) error {
			summary, err := admin.Ingest(cmd.Context(), b, table.Name, table, paths)
			if summary.Table == "" {
				return err
			}
			if err != nil {
				err = fmt.Errorf("%s: %w", summary.Table, err)
			}
			return errors.Join(printReport(cmd.OutOrStdout(), asJSON, summary, describeSummary(summary)), quarantineError(summary), err)
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&table.Name, "table", "", "the table's `NAME`")
	cmd.Flags().StringSliceVar(&table.Key, "key", nil, "the key's columns, `COL,COL`, if the records have no key")
	cmd.Flags().BoolVar(&history, "history", false, "also keep every version of every row")
	cmd.Flags().StringArrayVar(&columns, "column", nil, "override a column's type, as `NAME=TYPE`")
	cmd.Flags().StringSliceVar(&table.Exclude, "exclude", nil, "columns to leave out, `COL,COL`")
	cmd.Flags().StringArrayVar(&renames, "rename", nil, "rename a column, as `OLD=NEW`")
	cmd.Flags().StringSliceVar(&table.SortBy, "sort-by", nil, "keep the table's files clustered on these columns, `COL,COL`; '' for none")
	cmd.Flags().BoolVar(&table.MergeSources, "merge-sources", false, "accept events of several source tables, as shards of one")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON")
	cobra.CheckErr(cmd.MarkFlagRequired("table"))
	return cmd
}

func completeTable(table *bridge.TableConfig, columns, renames []string) error {
	var columnErr, renameErr error
	table.Columns, columnErr = pairs("column", "NAME=TYPE", columns)
	table.Rename, renameErr = pairs("rename", "OLD=NEW", renames)
	for _, names := range [][]string{table.Key, table.Exclude, table.SortBy} {
		for i := range names {
			names[i] = strings.TrimSpace(names[i])
		}
	}
	if table.Name == "" {
		return usagef("--table is empty")
	}
	return asUsage(errors.Join(columnErr, renameErr, table.Validate(true)))
}

func describeSummary(summary admin.Summary) string {
	var text strings.Builder
	for _, layer := range []progress.Layer{progress.Bronze, progress.Silver, progress.History, progress.TrackA} {
		if counts, ok := summary.Layers[layer]; ok {
			fmt.Fprintf(&text, "%s %-8s %s\n", summary.Table, layer+":", describeCounts(counts))
		}
	}
	for _, c := range summary.SchemaChanges {
		fmt.Fprintln(&text, textfmt.Printable(summary.Table+": "+c.String()))
	}
	for _, line := range readout.Trust(summary.Table, lag.Explain(summary.Table, summary.Trust)) {
		fmt.Fprintln(&text, line)
	}
	return text.String()
}

func describeCounts(c change.Counts) string {
	text := textfmt.Count(c.Events, "new event")
	add := func(n int64, phrase string) {
		if n > 0 {
			text += ", " + phrase
		}
	}
	add(c.Skipped, textfmt.Count(c.Skipped, "replay")+" skipped")
	add(c.Quarantined, textfmt.Count(c.Quarantined, "record")+" quarantined")
	add(c.Rounded, textfmt.Count(c.Rounded, "value")+" rounded or altered to fit")
	add(c.Unavailable, textfmt.Count(c.Unavailable, "unavailable value")+" left null")
	return text
}

func quarantineError(summary admin.Summary) error {
	n := max(summary.Layers[progress.Bronze].Quarantined, summary.Layers[progress.TrackA].Quarantined)
	if n == 0 {
		return nil
	}
	return fmt.Errorf("%s went into the quarantine. The first is %s\nSee: lakegate quarantine list %s", textfmt.Count(n, "record"), summary.FirstBad, summary.Table)
}
