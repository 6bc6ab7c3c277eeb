package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/trim"
	"lakegate/internal/textfmt"
)

func trimCommand() *cobra.Command {
	var flags bridgeFlags
	var keep time.Duration
	cmd := &cobra.Command{
		Use:   "trim TABLE... --keep DURATION",
		Short: "Collapse a table's older events in bronze into each key's last state",
		Long: "Every layer can still be rebuilt, and history and named cuts keep what they have. " +
			"The events themselves are gone, and no cut can be made as of a time among them. A running bridge goes on meanwhile.",
		Example: "  lakegate trim orders_tab --keep 90d",
		Args:    cobra.MinimumNArgs(1),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("keep") || keep < 0 {
				return usagef("--keep must say how old the events are that stay, such as 90d, or 0s for none")
			}
			return nil
		},
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			return eachTable(cmd, b, args, func(table string) error {
				result, err := admin.Trim(cmd.Context(), b, table, keep)
				if err == nil {
					printTrim(cmd.OutOrStdout(), table, result)
				}
				return err
			})
		}),
	}
	flags.add(cmd)
	cmd.Flags().DurationVar(&keep, "keep", 0, "keep the events that were received within this `DURATION`, such as 90d")
	return cmd
}

func printTrim(out io.Writer, table string, r trim.Result) {
	if r.Events == 0 {
		fmt.Fprintf(out, "%s: nothing to trim\n", table)
	} else {
		fmt.Fprintf(out, "%s: trimmed %s; bronze has %s up to __seq %d, and %s after that\n", table,
			textfmt.Count(r.Events, "event"), textfmt.Count(r.Horizon.Rows, "row"), r.Horizon.Seq, textfmt.Count(r.Left, "event"))
	}
	if r.HeldBy != "" {
		fmt.Fprintf(out, "%s: older events stay for %s\n", table, r.HeldBy)
	}
}
