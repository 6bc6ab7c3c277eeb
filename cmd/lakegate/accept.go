package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/change"
	"lakegate/internal/textfmt"
)

func acceptCommand() *cobra.Command {
	var flags bridgeFlags
	var deleteUnnamed bool
	cmd := &cobra.Command{
		Use:   "accept TABLE",
		Short: "Accept an unconfirmed table as correct",
		Long: "A table is unconfirmed when its events may not reflect every change at the source; `lakegate lag TABLE` says why.\n" +
			"This clears that status without checking the source, and marks a loading table as complete. It can't be undone.\n" +
			"If lakegate can read the source, run `lakegate repair TABLE` instead: that compares the table, and corrects it.\n" +
			"Quarantined records keep the table unconfirmed until they are replayed or discarded. The bridge can keep running.",
		Example: "  lakegate accept orders_tab\n  lakegate accept orders_tab --delete-unnamed",
		Args:    cobra.ExactArgs(1),
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			return eachTable(cmd, b, args, func(table string) error {
				accepted, err := admin.Accept(cmd.Context(), b, table, deleteUnnamed)
				if err != nil {
					return err
				}
				printAccepted(cmd.OutOrStdout(), table, accepted, deleteUnnamed)
				return admin.Quarantined(cmd.Context(), b, table, func(*change.Bad) error { return fmt.Errorf("%s: %w", table, errStillQuarantined) })
			})
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&deleteUnnamed, "delete-unnamed", false, "first delete the rows that the last snapshot didn't include; use it only if that snapshot is complete and unfiltered")
	return cmd
}

var errStillQuarantined = errors.New("the table stays unconfirmed while records wait in its quarantine: see lakegate quarantine list, and replay or discard them")

func leavesRowsUnnamed(d change.Doubt) bool {
	return d.Cause == change.CauseSnapshot || d.Cause == change.CauseGap || d.Cause == change.CausePosition
}

func printAccepted(out io.Writer, table string, accepted change.Trust, deleteUnnamed bool) {
	say := func(text string) { fmt.Fprintln(out, textfmt.Printable(table+": "+text)) }
	for _, d := range accepted.Doubts {
		say(fmt.Sprintf("accepted (%s): %s", d.Cause, d.Detail))
	}
	if accepted.Loading {
		say("accepted as complete, although its snapshot has not ended")
	} else if len(accepted.Doubts) == 0 {
		say("there was nothing to accept")
	}
	if deleteUnnamed && slices.ContainsFunc(accepted.Doubts, leavesRowsUnnamed) {
		say("any rows that its last snapshot didn't name are deleted")
	}
	if len(accepted.Doubts) > 0 {
		say("the source was not compared. To do that, and correct what differs, run: lakegate repair " + textfmt.ShellWord(table))
	}
}
