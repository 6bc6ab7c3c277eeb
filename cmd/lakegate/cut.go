package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/bridge/asof"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/textfmt"
)

func cutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cut",
		Short:   "Keep a group's tables as they are now, or as the source had them at a time",
		Example: "  lakegate cut create orders close_2026 --at 2026-12-31T23:59:59+01:00\n  lakegate cut list",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say what to do: create, list or delete") },
	}
	cmd.AddCommand(cutCreateCommand(), cutListCommand(), cutDeleteCommand())
	return cmd
}

func cutCreateCommand() *cobra.Command {
	var flags bridgeFlags
	var at string
	var keep, wait time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "create GROUP NAME",
		Short: "Make a named cut",
		Long: "Without --at it names the group's latest complete cut. With --at it builds the tables from bronze, with every transaction\n" +
			"that the source had committed by then. The bridge can keep running. Read the cut with FOR VERSION AS OF 'NAME'.",
		Example: "  lakegate cut create orders close_2026 --at 2026-12-31T23:59:59+01:00\n  lakegate cut create orders before_upgrade --keep 168h",
		Args:    cobra.ExactArgs(2),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("keep") && keep <= 0 || wait < 0 {
				return usagef("--keep and --wait take a length of time, such as 30d or 30s")
			}
			return asUsage(cut.CheckName(args[1]))
		},
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) (err error) {
			r := asof.Request{Group: args[0], Name: args[1], Wait: wait}
			if cmd.Flags().Changed("at") {
				if r.At, err = asof.ParseTime(at); err != nil {
					return usagef("--at: %w", err)
				}
			}
			if keep > 0 {
				r.Expires = time.Now().UTC().Add(keep)
			}
			made, err := asof.Create(cmd.Context(), b, r)
			if err != nil {
				return err
			}
			err = printReport(cmd.OutOrStdout(), asJSON, reportOfCut(made), madeText(made))
			if err == nil && !made.Complete() && !b.Config.Groups[r.Group].AllowIncomplete {
				err = fmt.Errorf("the cut %s is incomplete, so exports, shares and conn.cut refuse it. Remove the cause, delete the cut "+
					"and make it again, or set groups.%s.allow_incomplete", r.Name, r.Group)
			}
			return err
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&at, "at", "", "the source's commit `TIME`, with its offset from UTC; all of its last second counts")
	cmd.Flags().DurationVar(&keep, "keep", 0, "how long from now the cut lasts (default: until it is deleted)")
	cmd.Flags().DurationVar(&wait, "wait", 30*time.Second, "how long to wait for the stream to pass --at")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the cut as JSON")
	return cmd
}

func madeText(c *cut.Cut) string {
	text := fmt.Sprintf("made the cut %s of group %s: %s\n", c.Name, c.Group, textfmt.Printable(textfmt.Some(c.Members)))
	if !c.Time.IsZero() {
		text += fmt.Sprintf("Its last source commit is of %s.\n", c.Time.In(cmp.Or(c.AsOf, c.Time).Location()).Format(time.RFC3339Nano))
	}
	if c.Behind != "" {
		text += "It is not the newest state: " + textfmt.Printable(c.Behind) + "\n"
	}
	for _, doubt := range c.Doubts {
		text += "Incomplete: " + textfmt.Printable(doubt) + "\n"
	}
	return text
}

// cutReport is a cut in --json.
type cutReport struct {
	Name string `json:"name"`
	cut.Description
	Namespace string `json:"namespace"`
	Complete  bool   `json:"complete"`
}

func reportOfCut(c *cut.Cut) cutReport {
	return cutReport{c.Name, c.Description, c.Namespace, c.Complete()}
}

func cutListCommand() *cobra.Command {
	var flags bridgeFlags
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:     "list [GROUP]",
		Short:   "List the named cuts, and each group's latest cut",
		Example: "  lakegate cut list\n  lakegate cut list orders --all --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, groups []string) error {
			if len(groups) == 0 {
				groups = slices.Sorted(maps.Keys(b.Config.Groups))
			}
			reports := []cutReport{}
			for _, group := range groups {
				cuts, err := b.Cuts(cmd.Context(), group)
				if err != nil {
					return err
				}
				found, err := cuts.List(cmd.Context())
				if err != nil {
					return err
				}
				latest := slices.IndexFunc(found, func(c *cut.Cut) bool { return c.Kind == cut.Step })
				complete := slices.IndexFunc(found, func(c *cut.Cut) bool { return c.Kind == cut.Step && c.Complete() })
				for i, c := range found {
					if all || c.Kind == cut.Named || i == latest || i == complete {
						reports = append(reports, reportOfCut(c))
					}
				}
			}
			return printReport(cmd.OutOrStdout(), asJSON, reports, cutsText(reports))
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "also list the earlier step cuts, and readers' pins")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the cuts as JSON")
	return cmd
}

func cutsText(reports []cutReport) string {
	if len(reports) == 0 {
		return "there is no cut: lakegate run makes them for the config's groups\n"
	}
	shown := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return at.Format(time.RFC3339)
	}
	rows := [][]string{{"GROUP", "NAME", "KIND", "AS OF", "EXPIRES", "STATE"}}
	for _, c := range reports {
		state := "complete"
		if !c.Complete {
			state = "incomplete: " + c.Why()
		}
		if c.Kind == cut.Step { // the latest outlasts its time
			c.Expires = time.Time{}
		}
		rows = append(rows, []string{c.Group, c.Name, string(c.Kind), shown(cmp.Or(c.AsOf, c.Time)), shown(c.Expires), state})
	}
	return textfmt.Columns(rows)
}

func cutDeleteCommand() *cobra.Command {
	var flags bridgeFlags
	cmd := &cobra.Command{
		Use:     "delete GROUP NAME",
		Short:   "Delete a named cut or a pin",
		Long:    "The files that only this cut used are removed after retention.grace.",
		Example: "  lakegate cut delete orders close_2026",
		Args:    cobra.ExactArgs(2),
		RunE: flags.withBridge(func(cmd *cobra.Command, b *bridge.Bridge, args []string) error {
			cuts, err := b.Cuts(cmd.Context(), args[0])
			if err == nil {
				err = cuts.Delete(cmd.Context(), args[1])
			}
			if err == nil {
				printLines(cmd.OutOrStdout(), fmt.Sprintf("deleted the cut %s of group %s", args[1], args[0]))
			}
			return err
		}),
	}
	flags.add(cmd)
	return cmd
}
