package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"lakegate/exporters/publish"
	"lakegate/internal/app/config"
)

func registerCommand() *cobra.Command {
	var where lakeFlags
	given := publish.Config{Tables: []string{"*"}}
	cmd := &cobra.Command{
		Use:   "register",
		Short: "Print the SQL that registers all exported copies in Unity Catalog",
		Long: "Looks at the destinations of the config's exports, or at the one of --to, and prints two statements for each copy there.\n" +
			"Run them in Databricks, and again when a table or a column has come. This command changes nothing.",
		Example: "  lakegate register --unity-schema main.erp > register.sql\n" +
			"  lakegate register --to abfss://erp@acme.dfs.core.windows.net/silver --auth sas",
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if given.To == "" && given.Auth+given.SecretEnv != "" {
				return usagef("--auth and --secret-env need --to")
			}
			checked := given
			checked.To = cmp.Or(given.To, "file:///")
			return asUsage(checked.Validate())
		},
		RunE: where.withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			exporters, err := toRegister(cfg, given)
			if err != nil {
				return err
			}
			script, waiting, err := publish.RegisterScript(cmd.Context(), exporters)
			if err != nil {
				return err
			}
			for _, location := range waiting {
				printLines(cmd.ErrOrStderr(), "left out, since it has no copy yet: "+location)
			}
			if script == "" {
				return errors.New("there is no copy to register: check the destination, or export first")
			}
			_, err = io.WriteString(cmd.OutOrStdout(), script)
			return err
		}),
	}
	where.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&given.UnitySchema, "unity-schema", "", "the `CATALOG.SCHEMA` for the exports that have no unity_schema")
	flags.StringVar(&given.To, "to", "", "register all copies under this `URL`, in place of the config's exports")
	flags.StringVar(&given.Auth, "auth", "", "with --to, the `KIND` of Azure credential, as for export")
	flags.StringVar(&given.SecretEnv, "secret-env", "", "with --to, read the credential from the environment variable `NAME`")
	return cmd
}

func toRegister(cfg *config.Config, given publish.Config) (exporters []*publish.Exporter, err error) {
	if given.To != "" {
		e, err := publish.New(given)
		if err != nil {
			return nil, err
		}
		return []*publish.Exporter{e.Of(nil)}, nil
	}
	if len(cfg.Exports) == 0 {
		return nil, usagef("the config has no exports: give --to URL")
	}
	for i, export := range cfg.Exports {
		if export.Format == publish.FormatAutoLoader {
			continue
		}
		export.UnitySchema = cmp.Or(export.UnitySchema, given.UnitySchema)
		e, err := publish.New(export)
		if err != nil {
			return nil, fmt.Errorf("exports[%d]: %w", i, err)
		}
		exporters = append(exporters, e)
	}
	return exporters, nil
}
