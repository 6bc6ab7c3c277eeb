package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
)

func resetCommand() *cobra.Command {
	var flags bridgeFlags
	cmd := &cobra.Command{
		Use:     "reset TABLE",
		Short:   "Rebuild a table's silver and history from bronze",
		Long:    "Readers see the old rows until the new ones replace them, in one commit. Bronze and Track A stay as they are.",
		Example: "  lakegate reset orders_tab",
		Args:    cobra.ExactArgs(1),
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			return eachTable(cmd, b, args, func(table string) error {
				delegated, err := admin.Reset(cmd.Context(), b, table)
				if err == nil && delegated {
					fmt.Fprintln(cmd.OutOrStdout(), "the running bridge will rebuild", table+"; its log says when that is done")
				} else if err == nil {
					fmt.Fprintln(cmd.OutOrStdout(), table, "was rebuilt from bronze")
				}
				return err
			})
		}),
	}
	flags.add(cmd)
	return cmd
}
