package main

import (
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"lakegate/exporters/publish"
	"lakegate/internal/app/config"
	"lakegate/internal/app/export"
)

// exportMemory is a soft limit. Without it the heap grows to twice what is in use, which is a lot with another engine's large row groups.
const exportMemory = 320 << 20

func exportCommand() *cobra.Command {
	var where lakeFlags
	var job publish.Config
	var asJSON, dryRun, changeFeed bool
	cmd := &cobra.Command{
		Use:   "export TABLE... --to URL",
		Short: "Copy tables to ADLS or a folder as Delta tables, sending only what changed",
		Long: `Copy tables to ADLS or a folder as Delta tables, sending only what changed.

Each table lands in URL/TABLE, as one atomic commit, after every column has been read back.
The tables of a group are sent at its latest complete cut, with those that URL has of it already.
The Delta table URL/lakegate_cuts then says which versions belong together.
This changes no row in the lake, so it is safe while the bridge runs.`,
		Example: `  lakegate export orders_tab --to abfss://erp@acme.dfs.core.windows.net/silver --auth sas
  lakegate export orders_tab gold.margins --to file:///srv/delta --data-dir lake
  lakegate export orders_tab --to abfss://erp@acme.dfs.core.windows.net/silver --auth managed-identity --bandwidth 20Mbit/s --dry-run
  lakegate export 'order_*' --cut close_2026 --to file:///srv/closes
  lakegate export orders_tab --format autoloader --to abfss://erp@acme.dfs.core.windows.net/events --auth sas`,
		Args: cobra.MinimumNArgs(1),
		PreRunE: func(cmd *cobra.Command, tables []string) error {
			job.Tables = tables
			if cmd.Flags().Changed("change-feed") {
				job.ChangeFeed = &changeFeed
			}
			return asUsage(job.Validate())
		},
		RunE: where.withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			if job.Format == publish.FormatAutoLoader {
				if err := publish.ValidateAll(append(slices.Clone(cfg.Exports), job)); err != nil {
					return usageError{err}
				}
			}
			if err := cfg.ValidateExports([]publish.Config{job}); err != nil {
				return usageError{err}
			}
			if os.Getenv("GOMEMLIMIT") == "" {
				defer debug.SetMemoryLimit(debug.SetMemoryLimit(exportMemory))
			}
			return exportOnce(cmd, cfg, job, asJSON, dryRun)
		}),
	}
	where.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&job.To, "to", "", "the destination `URL`: abfss://, https:// or file://")
	flags.StringVar(&job.Auth, "auth", "", "the `KIND` of Azure credential: key (in $AZURE_STORAGE_KEY), sas (in $AZURE_STORAGE_SAS_TOKEN),\n"+
		"service-principal (with $AZURE_CLIENT_SECRET or --certificate), managed-identity or workload-identity")
	flags.StringVar(&job.TenantID, "tenant-id", "", "the `ID` of the identity's tenant (default $AZURE_TENANT_ID)")
	flags.StringVar(&job.ClientID, "client-id", "", "the identity's client `ID` (default $AZURE_CLIENT_ID)")
	flags.StringVar(&job.Certificate, "certificate", "", "a service principal's certificate and key, as a PEM or PKCS #12 `FILE`")
	flags.StringVar(&job.Format, "format", "", "the `FORM` of the copy: delta, or autoloader for one table's events as Parquet files (default delta)")
	flags.StringVar(&job.Cut, "cut", "", "send the named cut `NAME`, or all that a pattern matches, to a folder that has no live copy")
	flags.StringVar(&job.UnitySchema, "unity-schema", "", "the `CATALOG.SCHEMA` in the statement that registers a copy")
	flags.StringVar(&job.Window, "window", "", "wait for these local `HOURS`, such as 22:00-06:00, and stop when they end")
	flags.BoolVar(&job.Resend, "resend", false, "send every file again, which repairs a damaged copy")
	flags.BoolVar(&dryRun, "dry-run", false, "show the files, bytes and time that the export would take, and write nothing")
	flags.StringVar(&job.SecretEnv, "secret-env", "", "read the credential from the environment variable `NAME` instead")
	flags.StringVar(&job.Deletes, "deletes", "", "the `WAY` to delete rows: vectors, or rewrite for older readers (default: as before, at first vectors)")
	flags.BoolVar(&changeFeed, "change-feed", false, "let readers ask for the rows that each version changed (default: as before, at first off)")
	flags.DurationVar(&job.Retention, "retention", 0, "how long old versions stay readable (default: as before, at first 168h)")
	flags.StringVar(&job.Bandwidth, "bandwidth", "", "cap uploads at a `RATE` such as 20Mbit/s")
	flags.BoolVar(&job.Replace, "replace", false, "overwrite a copy that shows another table, or that another writer has changed")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

func exportOnce(cmd *cobra.Command, cfg *config.Config, job publish.Config, asJSON, dryRun bool) error {
	options := export.Options{DryRun: dryRun, Text: cmd.OutOrStdout()}
	if asJSON {
		options.Text = io.Discard
	}
	if isTerminal(os.Stderr) {
		options.Progress = os.Stderr
	}
	report, err := export.Once(cmd.Context(), cfg, job, options)
	if asJSON && report != nil {
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), report))
	}
	return err
}
