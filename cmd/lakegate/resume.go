package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
)

func resumeCommand() *cobra.Command {
	var flags bridgeFlags
	var truncate bool
	cmd := &cobra.Command{
		Use:   "resume TABLE",
		Short: "Resume a table after Kafka has deleted records that it never read",
		Long: "A table stops when its stored offsets are no longer in its topic, or the topic was recreated.\n" +
			"This moves the offsets to the start of what Kafka has. The table is then unconfirmed, until you take a new snapshot.\n" +
			"Rows that were deleted during the gap are missing from that snapshot. With --truncate they are deleted when a full\n" +
			"snapshot is complete, and until then readers see the old rows. Otherwise, or after an incremental one, see lakegate accept.",
		Example: "  lakegate resume orders_tab\n  lakegate resume orders_tab --truncate",
		Args:    cobra.ExactArgs(1),
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			return eachTable(cmd, b, args, func(table string) error {
				gaps, err := admin.Resume(cmd.Context(), b, table, truncate)
				for _, gap := range gaps {
					fmt.Fprintln(cmd.OutOrStdout(), "skipped a gap in", gap)
				}
				if err == nil && len(gaps) == 0 {
					fmt.Fprintln(cmd.OutOrStdout(), table, "has no gap: its offsets stay as they are")
				} else if err == nil {
					fmt.Fprintln(cmd.OutOrStdout(), "The table is unconfirmed. Now have Debezium take a new snapshot of it.")
				}
				return err
			})
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&truncate, "truncate", false, "when the next full snapshot is complete, delete the rows that it didn't include, on each track that has a gap")
	return cmd
}
