package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/app/dump"
)

func dumpCommand() *cobra.Command {
	layers := []string{"silver", "bronze", "history", "track-a", "quarantine"}
	var flags bridgeFlags
	var layer string
	cmd := &cobra.Command{
		Use:   "dump TABLE",
		Short: "Print a table's rows as JSON, one per line",
		Long: "Prints rows in key order: bronze and the quarantine in log order, and history by key and version.\n" +
			"Decimals are exact strings, dates and times ISO 8601, and binary values base64.",
		Example: "  lakegate dump orders_tab --layer history --data-dir lake",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains(layers, layer) {
				return usagef("--layer is %q: use one of %s", layer, strings.Join(layers, ", "))
			}
			return nil
		},
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			table, err := oneTable(cmd, b, args[0], "dump")
			if err != nil {
				return err
			}
			out := dump.NewWriter(cmd.OutOrStdout())
			if layer == "quarantine" {
				err = admin.Quarantined(cmd.Context(), b, table, func(bad *change.Bad) error { return out.Bad(strings.ToLower(table), bad) })
			} else {
				err = dump.Layer(cmd.Context(), b, table, progress.Layer(layer), out)
			}
			return errors.Join(err, out.Flush())
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&layer, "layer", layers[0], "the `LAYER`: "+strings.Join(layers, ", "))
	return cmd
}
