package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakegate/internal/app/backup"
	"lakegate/internal/app/config"
	"lakegate/internal/textfmt"
)

// backupFlags are those that backup and restore share.
type backupFlags struct {
	lakeFlags
	url, store, only string
	asJSON           bool
}

func (f *backupFlags) add(cmd *cobra.Command, urlFlag string) {
	f.lakeFlags.add(cmd)
	cmd.Flags().StringVar(&f.url, urlFlag, "", "the `URL` of the backups: a folder, or s3://BUCKET/PREFIX")
	cmd.Flags().StringVar(&f.store, "store", "", "a `FILE` with the s3.* keys of the backups' object store, if that is not the lake's")
	cmd.Flags().StringVar(&f.only, "only", "", "only this `PART`: lake, or tokens (which includes the audit log)")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the report as JSON")
	cobra.CheckErr(cmd.MarkFlagRequired(urlFlag))
}

func (f *backupFlags) withRepository(work func(*cobra.Command, backup.Site, *backup.Repository) error) action {
	return f.withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		site := backup.Site{Config: cfg, Only: backup.Part(f.only)}
		if err := site.Only.Validate(); err != nil {
			return usageError{err}
		}
		repository, err := backup.Open(f.url, cmp.Or(f.store, cfg.Catalogs.Lake))
		if errors.Is(err, backup.ErrURL) {
			return usageError{err}
		} else if err != nil {
			return err
		}
		return work(cmd, site, repository)
	})
}

func (f *backupFlags) print(out io.Writer, report *backup.Report, verb string) error {
	if f.asJSON {
		return printJSON(out, report)
	}
	printLines(out, fmt.Sprintf("%s %s: %s as of %s, %s in all. Copied %s, %s.", verb, report.ID, textfmt.Count(report.Tables, "table"),
		report.Time.Local().Format(time.DateTime), sizeText(report.Bytes), textfmt.Count(report.CopiedFiles, "file"), sizeText(report.CopiedBytes)))
	if len(report.Removed) > 0 {
		printLines(out, "Removed "+strings.Join(report.Removed, ", ")+".")
	}
	printLines(out, report.Notes...)
	return nil
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func backupCommand() *cobra.Command {
	var flags backupFlags
	var keep int
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Copy the lake, its catalog and the gateway's tokens to a bucket or a folder, while lakegate runs",
		Long: "Copies only the files that earlier backups at that URL lack, and then removes the oldest backups.\n" +
			"A backup exists only once it is complete. If it is interrupted, run it again.",
		Example: "  lakegate backup --to s3://backups/lakegate\n  lakegate backup --to /mnt/backups --keep 30",
		Args:    cobra.NoArgs,
		RunE: flags.withRepository(func(cmd *cobra.Command, site backup.Site, repository *backup.Repository) error {
			if keep < 1 || keep > backup.MaxKeep {
				return usagef("--keep is %d: choose 1 to %d", keep, backup.MaxKeep)
			}
			report, err := backup.Create(cmd.Context(), site, repository, keep)
			if report == nil {
				return err
			}
			return errors.Join(flags.print(cmd.OutOrStdout(), report, "Made the backup"), err)
		}),
	}
	flags.add(cmd, "to")
	cmd.Flags().IntVar(&keep, "keep", backup.DefaultKeep, "the `NUMBER` of backups to keep, this one included")
	return cmd
}
