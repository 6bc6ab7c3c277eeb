package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lakegate/bridge/admin"
	"lakegate/internal/app/config"
	"lakegate/internal/pattern"
	"lakegate/internal/textfmt"
)

func retireCommand() *cobra.Command {
	var flags bridgeFlags
	var purge, undo bool
	cmd := &cobra.Command{
		Use:   "retire TABLE",
		Short: "End a table in every layer, so that nobody reads its rows as current",
		Long: "Track A, silver and history get names that end in __old, and the table's views refuse every query. Bronze stays.\n" +
			"The table is no longer followed, checked, exported or shared. Later events wait in Kafka, unread. The bridge can keep running.",
		Example: "  lakegate retire orders_tab\n  lakegate retire orders_tab --undo",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if purge && pattern.Is(args[0]) {
				return usagef("--purge deletes rows for good: name the table, and not a pattern")
			}
			return nil
		},
		RunE: flags.withConfig(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
			b, err := cfg.NewBridge(flags.postgres, false)
			if err != nil {
				return err
			}
			defer b.Close()
			expand := b.Expand
			if undo {
				expand = b.ExpandRetired
			}
			tables, err := expand(cmd.Context(), args)
			if err != nil {
				return err
			}
			return forEach(cmd, tables, func(table string) error {
				if undo {
					comeback, err := admin.Unretire(cmd.Context(), b, table)
					if err == nil {
						printLines(cmd.OutOrStdout(), table+" "+comebacks[comeback])
					}
					return err
				}
				retired, err := admin.Retire(cmd.Context(), b, table, purge)
				if err == nil {
					printLines(cmd.OutOrStdout(), slices.Concat(retiredLines(retired), leftoverLines(cfg, retired.Table))...)
				}
				return err
			})
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete the table's rows from Track A, bronze, silver, history and the quarantine, for good")
	cmd.Flags().BoolVar(&undo, "undo", false, "bring a retired table back")
	cmd.MarkFlagsMutuallyExclusive("purge", "undo")
	return cmd
}

var comebacks = map[admin.Comeback]string{
	admin.NotRetired: "is not retired",
	admin.Readable:   "is back, with the rows that it had",
	admin.CatchingUp: "is followed again, and gets its names back once the bridge has caught up with its topic",
	admin.Forgotten:  "had been purged, so it starts as a new table: from what Kafka still has, or from lakegate load",
}

func printLines(out io.Writer, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(out, textfmt.Printable(line))
	}
}

func retiredLines(r admin.Retired) []string {
	lines := []string{r.Table + " is retired: it is no longer followed, checked, exported or shared, and can't be read by its usual names."}
	if r.Earlier {
		lines[0] = fmt.Sprintf("%s has been retired since %s.", r.Table, r.At.Local().Format(time.DateTime))
	}
	if r.OnRead {
		lines = append(lines, "Its view in Trino is dropped.")
	}
	if r.Purged {
		return append(lines, "Its rows are deleted.")
	}
	lines = append(lines, "Its rows are kept in:")
	for _, kept := range r.Kept {
		lines = append(lines, "  "+kept)
	}
	return append(lines, "To bring it back: lakegate retire "+textfmt.ShellWord(r.Table)+" --undo")
}

// leftoverLines list what the config still says of a retired table, and the copies that lakegate leaves alone.
func leftoverLines(cfg *config.Config, table string) (lines []string) {
	isIt := func(written string) bool {
		name, err := cfg.TableName(written)
		short, _, ours := cfg.Bridge.Locate(name)
		return err == nil && ours && pattern.Match(short, table)
	}
	if key, _ := cfg.Bridge.EntryNamed(table); key != "" {
		lines = append(lines, fmt.Sprintf("  tables.%s is still in the config. Keep it for as long as the table's topic exists", key))
	}
	for i, export := range cfg.Exports {
		if slices.ContainsFunc(export.Tables, isIt) {
			lines = append(lines, fmt.Sprintf("  exports[%d] names it. Its copy there keeps the last rows, and stays readable: drop it in Databricks", i))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Shares)) {
		if slices.ContainsFunc(cfg.Shares[name].Tables, func(written string) bool { return !pattern.Is(written) && isIt(written) }) {
			lines = append(lines, fmt.Sprintf("  shares.%s names it. Recipients get an error for it until you take it out", name))
		}
	}
	if cfg.Bridge.Gold.Configured() {
		lines = append(lines, "  A gold model that reads it keeps its last rows, and fails until you change it")
	}
	return slices.Concat([]string{"Left to you:"}, lines, []string{"  Any copy that `lakegate export` has made stays as it is"})
}
