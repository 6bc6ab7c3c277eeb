package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"lakegate/catalogs/connect"
	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
)

func compactCommand() *cobra.Command {
	var flags lakeFlags
	var asJSON bool
	var engine, trinoURL string
	cmd := &cobra.Command{
		Use:   "compact TABLE",
		Short: "Merge a table's small files and apply its deletes, with an audit before the commit",
		Long: `Compact merges the small files of any Iceberg table, and rewrites those that have deleted rows.

Every column of the new files is read back from storage and compared with the rows that they
replace. Only then does one commit publish them. Readers and other writers can continue meanwhile.

With --engine trino, Trino's workers write the new files, into a scratch table. The audit and
the commit are the same.

TABLE is a short name, which means its silver table, or any namespace.table, or a pattern of either.
The tables that lakegate loads are maintained as it runs, and don't need this command.`,
		Example: "  lakegate compact orders_tab --data-dir ./lake\n  lakegate compact sales.invoices -c lakegate.yaml --json\n" +
			"  lakegate compact sales.invoices --engine trino --trino http://trino:8080",
		Args: cobra.ExactArgs(1),
		RunE: flags.withConfig(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
			compactor, err := chooseCompactor(cfg, engine, trinoURL)
			if err != nil {
				return err
			}
			opened, err := cfg.OpenLake(cmd.Context(), false)
			if err != nil {
				return err
			}
			defer func() { _ = opened.Close() }()
			return eachInLake(cmd, cfg, opened, args[0], func(table string) error {
				view, err := cfg.LoadTable(cmd.Context(), opened, table)
				if err != nil {
					return err
				}
				slog.Info("compacting", "table", view.Name.String(), "data_files", len(view.Files), "delete_files", len(view.DeleteFiles))
				report, err := compactor(cmd.Context(), opened, view.Name)
				if err != nil {
					return err
				}
				return printReport(cmd.OutOrStdout(), asJSON, report, report.String()+"\n")
			})
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.Flags().StringVar(&engine, "engine", "native", "the `ENGINE` that rewrites the files: native or trino")
	cmd.Flags().StringVar(&trinoURL, "trino", "", "Trino's `URL`, in place of trino.url and its login")
	return cmd
}

type compactor func(context.Context, *lake.Lake, lake.Name) (compact.Report, error)

func chooseCompactor(cfg *config.Config, engine, trinoURL string) (compactor, error) {
	trino := cfg.Bridge.Trino
	if trinoURL != "" && trinoURL != trino.URL {
		// The configured login is for the configured server.
		trino = connect.TrinoConfig{URL: trinoURL, Catalog: trino.Catalog, CA: trino.CA}.ForLake(cfg.Catalogs.Lake)
	}
	switch {
	case engine != "native" && engine != "trino":
		return nil, usagef("--engine is %q: use native or trino", engine)
	case engine == "native" && trinoURL != "":
		return nil, usagef("--trino needs --engine trino")
	case engine == "native":
		return compact.Full, nil
	case !trino.Configured():
		return nil, usagef("--engine trino needs a Trino: give --trino URL, or set trino.url")
	case cfg.Catalogs.Lake == "":
		return nil, usagef("Trino can't see the embedded lake: set catalogs.lake, or use --engine native")
	}
	return func(ctx context.Context, opened *lake.Lake, name lake.Name) (compact.Report, error) {
		return compact.OnTrino(ctx, opened, name, trino)
	}, trino.Validate()
}
