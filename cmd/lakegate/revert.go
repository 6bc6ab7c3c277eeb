package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
)

func revertCommand() *cobra.Command {
	var flags bridgeFlags
	cmd := &cobra.Command{
		Use:     "revert TABLE",
		Short:   "Undo what another program has done to a table's bronze",
		Long:    "Bronze gets back the rows and columns of lakegate's last commit, and the table goes on from there.",
		Example: "  lakegate revert orders_tab",
		Args:    cobra.ExactArgs(1),
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			return eachTable(cmd, b, args, func(table string) error {
				edit, err := admin.Revert(cmd.Context(), b, table)
				if err != nil {
					return err
				}
				if edit == "" {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: bronze is as lakegate left it\n", table)
				} else {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: bronze is back at lakegate's last commit. Undone: %s\n", table, edit)
				}
				return err
			})
		}),
	}
	flags.add(cmd)
	return cmd
}
