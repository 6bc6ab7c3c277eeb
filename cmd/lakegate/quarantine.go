package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/runner/pump"
	"lakegate/internal/app/dump"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/settings"
	"lakegate/internal/textfmt"
)

func quarantineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "quarantine",
		Short:   "List, show, replay or discard the records that couldn't be applied",
		Example: "  lakegate quarantine list\n  lakegate quarantine replay orders_tab",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say what to do: list, show, replay or discard") },
	}
	cmd.AddCommand(quarantineListCommand(), quarantineShowCommand(), releaseCommand(false), releaseCommand(true))
	return cmd
}

func quarantineListCommand() *cobra.Command {
	var flags bridgeFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [TABLE...]",
		Short:   "List the quarantined records of some tables, or of all",
		Example: "  lakegate quarantine list\n  lakegate quarantine list orders_tab --json",
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, tables []string) (err error) {
			all := len(tables) == 0
			if all {
				tables, err = b.Tables(cmd.Context())
			} else {
				tables, err = b.Expand(cmd.Context(), tables)
			}
			if err != nil {
				return err
			}
			out := dump.NewWriter(cmd.OutOrStdout())
			var failures []error
			for _, table := range tables {
				err := admin.Quarantined(cmd.Context(), b, table, func(bad *change.Bad) error {
					if asJSON {
						return out.Bad(table, bad)
					}
					_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s  %s  %s\n", table, bad.ID(), textfmt.Printable(bad.Location.String()+": "+bad.Reason))
					return err
				})
				// The bronze namespace may also hold other programs' tables.
				if !all || !errors.Is(err, commit.ErrForeign) {
					failures = append(failures, err)
				}
			}
			return errors.Join(append(failures, out.Flush())...)
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each record in full, as a line of JSON")
	return cmd
}

func quarantineShowCommand() *cobra.Command {
	var flags bridgeFlags
	var raw bool
	cmd := &cobra.Command{
		Use:     "show TABLE ID",
		Short:   "Print one quarantined record in full",
		Example: "  lakegate quarantine show orders_tab 5c1f0e8a9b3d7c21 --raw > event.json",
		Args:    cobra.ExactArgs(2),
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			table, err := oneTable(cmd, b, args[0], "a record's id")
			if err != nil {
				return err
			}
			var found *change.Bad
			err = admin.Quarantined(cmd.Context(), b, table, func(bad *change.Bad) error {
				if bad.ID() == args[1] {
					found = bad
				}
				return nil
			})
			if err != nil || found == nil {
				return cmp.Or(err, notQuarantined(table, args[1]))
			}
			if raw {
				_, err = cmd.OutOrStdout().Write(found.Value)
				return err
			}
			out := dump.NewWriter(cmd.OutOrStdout())
			return errors.Join(out.Bad(table, found), out.Flush())
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&raw, "raw", false, "print only the record's value, byte for byte")
	return cmd
}

func notQuarantined(table, id string) error {
	return fmt.Errorf("%s has no record %s in its quarantine. See: lakegate quarantine list %[1]s", table, id)
}

func releaseCommand(discard bool) *cobra.Command {
	var flags bridgeFlags
	var columns []string
	var valueFile string
	var all bool
	var types map[string]string
	release := pump.Release{Discard: discard}
	cmd := &cobra.Command{
		Use:   "replay TABLE [ID...]",
		Short: "Retry some quarantined records, or all of a table's",
		Long: "A record that can be applied now leaves the quarantine. It keeps its original position in the log, so it never\n" +
			"undoes a later change to its row. This is safe while the bridge runs.",
		Example: "  lakegate quarantine replay orders_tab --column qty=string\n" +
			"  lakegate quarantine replay orders_tab 5c1f0e8a9b3d7c21 --value fixed.json",
		Args: cobra.MinimumNArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			ids := args[1:]
			if discard && all == (len(ids) > 0) {
				return usagef("name the records to discard, or give --all")
			}
			release.Pick = func(id string) bool { return len(ids) == 0 || slices.Contains(ids, id) }
			types, err = pairs("column", "NAME=TYPE", columns)
			if err == nil && valueFile != "" {
				release.Value, err = readValue(valueFile, ids)
			}
			return err
		},
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			ids := args[1:]
			tables, err := b.Expand(cmd.Context(), args[:1])
			if err == nil && len(ids) > 0 {
				err = needOne(tables, "a record's id")
			}
			if err != nil {
				return err
			}
			return forEach(cmd, tables, func(table string) error {
				outcomes, err := admin.Release(cmd.Context(), b, table, types, release)
				if outcomes == nil {
					return err
				}
				return errors.Join(reportRelease(cmd.OutOrStdout(), table, ids, outcomes, discard), err)
			})
		}),
	}
	flags.add(cmd)
	if discard {
		cmd.Use, cmd.Short, cmd.Long = "discard TABLE ID...", "Remove quarantined records permanently, without applying them", ""
		cmd.Example = "  lakegate quarantine discard orders_tab 5c1f0e8a9b3d7c21\n  lakegate quarantine discard orders_tab --all"
		cmd.Flags().BoolVar(&all, "all", false, "discard every record of the table")
		return cmd
	}
	cmd.Flags().StringArrayVar(&columns, "column", nil, "first override a column's type, as `NAME=TYPE`")
	cmd.Flags().StringVar(&valueFile, "value", "", "apply the event in `FILE` in place of the record's value")
	return cmd
}

func readValue(path string, ids []string) ([]byte, error) {
	if len(ids) != 1 {
		return nil, usagef("--value replaces one record: give its id")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// One byte more lets the decoder say that the record is too large.
	value, err := io.ReadAll(io.LimitReader(file, debezium.MaxRecordBytes+1))
	if err == nil && len(value) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	// A value that isn't JSON text may be Avro, and is passed on as it is.
	if text, textErr := settings.Text(value); textErr == nil && !json.Valid(value) && json.Valid([]byte(text)) {
		value = []byte(text)
	}
	return value, err
}

func reportRelease(out io.Writer, table string, ids []string, outcomes map[string]error, discard bool) error {
	const maxReasons = 20
	var failures []error
	released, kept := int64(0), int64(0)
	for _, id := range slices.Sorted(maps.Keys(outcomes)) {
		if outcomes[id] == nil {
			released++
			continue
		}
		kept++
		if kept <= maxReasons {
			failures = append(failures, fmt.Errorf("%s stays in the quarantine: %w", id, outcomes[id]))
		}
	}
	for _, id := range ids {
		if _, found := outcomes[id]; !found {
			failures = append(failures, notQuarantined(table, id))
		}
	}
	verb := "replayed"
	if discard {
		verb = "discarded"
	}
	_, err := fmt.Fprintf(out, "%s: %s %s, %d refused again\n", table, textfmt.Count(released, "record"), verb, kept)
	return errors.Join(append(failures, err)...)
}
