package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"lakegate/internal/app/backup"
	"lakegate/internal/textfmt"
)

func restoreCommand() *cobra.Command {
	var flags backupFlags
	var id string
	var list, check, replace bool
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Bring back the lake, its catalog and the gateway's tokens from a backup",
		Long: "Stop every bridge first. The tables go back to the bucket or folder that they were in, and the bridge then goes on from Kafka.\n" +
			"It overwrites no table unless you add --replace. If it is interrupted, run it again.",
		Example: "  lakegate restore --from s3://backups/lakegate\n  lakegate restore --from /mnt/backups --list",
		Args:    cobra.NoArgs,
		RunE: flags.withRepository(func(cmd *cobra.Command, site backup.Site, repository *backup.Repository) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			if list {
				return listBackups(cmd, repository, flags.asJSON)
			}
			manifest, err := repository.Find(ctx, id)
			if err != nil {
				return err
			}
			if check {
				if err := repository.Check(ctx, manifest); err != nil {
					return err
				}
				return printReport(out, flags.asJSON, repository.Summary(manifest), "Every file of the backup "+manifest.ID+" matches its checksum.\n")
			}
			report, err := backup.Restore(ctx, site, repository, manifest, replace)
			if err != nil {
				return err
			}
			return flags.print(out, report, "Restored the backup")
		}),
	}
	flags.add(cmd, "from")
	cmd.Flags().StringVar(&id, "backup", "", "the `ID` of a backup other than the newest")
	cmd.Flags().BoolVar(&list, "list", false, "only list the backups")
	cmd.Flags().BoolVar(&check, "check", false, "only read the backup, and compare every file with its checksum")
	cmd.Flags().BoolVar(&replace, "replace", false, "give up what the lake's tables hold now, or take over the files of a catalog that is lost")
	cmd.MarkFlagsMutuallyExclusive("list", "check", "replace")
	return cmd
}

func listBackups(cmd *cobra.Command, repository *backup.Repository, asJSON bool) error {
	manifests, damaged, err := repository.List(cmd.Context())
	if err != nil {
		return err
	}
	reports, rows := []*backup.Report{}, [][]string{{"BACKUP", "AS OF", "TABLES", "SIZE"}}
	for _, m := range manifests {
		reports = append(reports, repository.Summary(m))
		rows = append(rows, []string{m.ID, m.Time.Local().Format(time.DateTime), strconv.Itoa(len(m.Tables)), sizeText(m.Bytes())})
	}
	if err := printReport(cmd.OutOrStdout(), asJSON, reports, textfmt.Columns(rows)); err != nil {
		return err
	}
	switch {
	case len(damaged) > 0:
		return fmt.Errorf("the manifests of these backups are damaged: %s", textfmt.Some(damaged))
	case len(manifests) == 0:
		return fmt.Errorf("there is no finished backup in %s: check the URL", repository)
	}
	return nil
}
