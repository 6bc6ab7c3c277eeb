package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"lakegate/catalogs"
	"lakegate/gateway/access"
	"lakegate/internal/app/config"
	"lakegate/internal/app/doctor"
	"lakegate/internal/iceberg/catalog"
	"lakegate/internal/settings"
	"lakegate/internal/textfmt"
)

func catalogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "catalogs",
		Short:   "Check and render Trino's catalog files, and remove a metastore's stale lock",
		Example: "  lakegate catalogs check --trino 434\n  lakegate catalogs render --trino current --out trino-etc",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say what to do: check, render or unlock") },
	}
	cmd.AddCommand(catalogsCheckCommand(), catalogsRenderCommand(), catalogsUnlockCommand())
	return cmd
}

// trinoVersion is the flag --trino.
type trinoVersion int

func addTrinoVersion(cmd *cobra.Command) *trinoVersion {
	version := new(trinoVersion(catalogs.CurrentTrino))
	cmd.Flags().Var(version, "trino", "Trino's `VERSION`: a number from 434 on, or current")
	return version
}

func (v *trinoVersion) Type() string   { return "version" }
func (v *trinoVersion) String() string { return strconv.Itoa(int(*v)) }

func (v *trinoVersion) Set(text string) error {
	number, err := strconv.Atoi(text)
	if text == "current" {
		number, err = catalogs.CurrentTrino, nil
	}
	if err != nil || number < catalogs.OldestTrino {
		return errors.New("give a number from 434 on, or current")
	}
	*v = trinoVersion(number)
	return nil
}

var errNoCatalogs = errors.New("the config names no catalog file for Trino: set catalogs.lake or catalogs.tracka, or start with lakegate init")

func catalogsCheckCommand() *cobra.Command {
	var flags lakeFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Check catalog files for lakegate and for a version of Trino, without contacting a server",
		Long: `Check reads the catalog files that the config names, or the ones given, as lakegate does. It also looks for keys
that would keep Trino from starting, settings that hide columns, and secrets written in plain text.

It exits with 1 if a check fails. To try the servers too, use lakegate doctor.`,
		Example: "  lakegate catalogs check\n  lakegate catalogs check /etc/trino/catalog/lake.properties --trino 434 --json",
	}
	version := addTrinoVersion(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		var source string
		if len(files) == 0 {
			cfg, err := flags.config()
			if err != nil {
				return err
			}
			files, source = cfg.Catalogs.ForTrino(), cfg.Catalogs.Source
			if len(files) == 0 && source == "" {
				return errNoCatalogs
			}
		}
		return printFindings(cmd.Context(), cmd.OutOrStdout(), doctor.CheckCatalogFiles(cmd.Context(), files, source, int(*version)), asJSON)
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	return cmd
}

func catalogsRenderCommand() *cobra.Command {
	var flags lakeFlags
	var out string
	var roles access.Roles
	var force bool
	cmd := &cobra.Command{
		Use:   "render",
		Short: "Write Trino's catalog and access-control files, with secrets as references",
		Long: `Render writes, into a folder laid out like Trino's etc, the catalog files that the config names, with the keys that
the given Trino has and a ${ENV:NAME} in place of each secret. Beside them it writes the access rules.
It leaves out the source's file, so that nobody can query the source through Trino.

The rules make every user of that Trino read-only, but for lakegate's own under trino, the users of tokens and
principals that may write, and those named with --writer.`,
		Example: "  lakegate catalogs render --out trino-etc\n  lakegate catalogs render --trino 434 --writer admin --out /etc/trino --force",
		Args:    cobra.NoArgs,
	}
	version := addTrinoVersion(cmd)
	cmd.RunE = flags.withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		if len(cfg.Catalogs.ForTrino()) == 0 {
			return errNoCatalogs
		}
		rules, rulesErr := trinoRules(cfg, roles)
		files, notes, err := catalogs.Render(cfg.Catalogs.ForTrino(), int(*version), rules, out)
		if err := errors.Join(err, rulesErr); err != nil {
			return err
		}
		if err := settings.WriteFiles(out, files, force); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w. Nothing was written: choose another --out, or give --force", err)
		} else if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(append(writtenLines(out, files), notes...), "\n"))
		return err
	})
	flags.add(cmd)
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `DIR` to write to")
	addRoleFlags(cmd, &roles)
	cmd.Flags().BoolVar(&force, "force", false, "replace files that differ")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func catalogsUnlockCommand() *cobra.Command {
	var flags lakeFlags
	cmd := &cobra.Command{
		Use:   "unlock TABLE",
		Short: "Remove a Hive Metastore lock that a program left behind when it died",
		Long: `Unlock removes the table's locks that have had no heartbeat for five minutes, whoever took them. Make sure first that
their holder has died. lakegate removes its own without this command.`,
		Example: "  lakegate catalogs unlock silver.orders_tab_dedup",
		Args:    cobra.ExactArgs(1),
		RunE: flags.withConfig(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
			if _, err := cfg.TableName(args[0]); err != nil {
				return err
			}
			opened, err := cfg.OpenLake(cmd.Context(), false)
			if err != nil {
				return err
			}
			defer func() { _ = opened.Close() }()
			return eachInLake(cmd, cfg, opened, args[0], func(table string) error {
				name, err := cfg.TableName(table)
				if err != nil {
					return err
				}
				removed, err := catalog.Unlock(cmd.Context(), opened.Catalog, name)
				for _, lock := range removed {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: removed the lock of %s, silent for %s\n", name, textfmt.Printable(lock.Holder), textfmt.Span(lock.Silent))
				}
				if err == nil && len(removed) == 0 {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s has no lock that has been silent for five minutes\n", name)
				}
				return err
			})
		}),
	}
	flags.add(cmd)
	return cmd
}
