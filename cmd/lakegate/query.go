package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"lakegate/gateway"
	"lakegate/gateway/client"
	"lakegate/gateway/pages"
	"lakegate/gateway/wire"
	"lakegate/internal/settings"
	"lakegate/internal/textfmt"
)

type queryFlags struct {
	client.Options
	submission      pages.Submission
	output          client.Output
	tokenFile, file string
}

func queryCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Run a statement through a gateway and print its result",
		Long: `Run a statement through a gateway and print its result. An SQL of - is read from stdin.

The token comes from LAKEGATE_TOKEN or --token-file. A broken connection is resumed. What has been printed is
the whole result only if the exit status is 0; a file named with -o appears only then.

CSV gets a ' before text that a spreadsheet would run as a formula, and "" for a null that is alone on its line.
A note on stderr says so, and --raw turns both off. For Excel, -o FILE.xlsx keeps text as it is.`,
		Example: `  lakegate query "SELECT * FROM lake.silver.orders_tab_dedup LIMIT 10"
  lakegate query - --url https://gateway.example.com:8443 -o orders.parquet < orders.sql`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.URL, "url", "", "the gateway's `URL` (default $LAKEGATE_URL, or http://"+gateway.DefaultListen+")")
	flags.StringVar(&f.tokenFile, "token-file", "", "a `FILE` that holds the token")
	flags.StringVar(&f.CA, "ca", "", "a PEM `FILE` with the gateway's CA (default $LAKEGATE_CA)")
	flags.DurationVar(&f.RetryFor, "retry-for", 30*time.Second, "how long to keep trying through an outage")
	flags.StringVar(&f.Cache, "cache", "", "keep the result in this `DIR`, so that the same query next fetches only what has changed")
	flags.StringVar(&f.output.Format, "format", "", "table, csv, json (an object a line), parquet or xlsx (default: by -o's extension, or table)")
	flags.BoolVar(&f.output.Raw, "raw", false, "write CSV's values exactly, though a spreadsheet may run them as formulas")
	flags.StringVarP(&f.file, "output", "o", "", "write to this `FILE`")
	flags.StringVar(&f.submission.Catalog, "catalog", "", "the `CATALOG` of names that have none")
	flags.StringVar(&f.submission.Schema, "schema", "", "the `SCHEMA` of names that have none")
	flags.StringVar(&f.submission.TimeZone, "time-zone", "UTC", "the session's time `ZONE`")
	flags.StringToStringVar(&f.submission.Session, "session", nil, "a session property, as `NAME=VALUE`")
	return cmd
}

func (f *queryFlags) run(cmd *cobra.Command, sql string) (err error) {
	if err := f.chooseFormat(cmd.OutOrStdout()); err != nil {
		return err
	}
	if f.submission.SQL, err = statementText(sql, cmd.InOrStdin()); err != nil {
		return err
	}
	gateway, err := f.connect()
	if err != nil {
		return err
	}
	defer gateway.Close()
	report, err := f.print(cmd.Context(), gateway, cmd.OutOrStdout())
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", textfmt.Printable(warning))
	}
	for _, note := range report.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
	}
	if report.UpdateType != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), textfmt.Printable(report.UpdateType))
	} else if f.output.Format == "table" || f.file != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "rows:", report.Rows)
	}
	return nil
}

func (f *queryFlags) chooseFormat(stdout io.Writer) error {
	if f.output.Format == "" {
		extension := strings.TrimSuffix(strings.ToLower(strings.TrimPrefix(filepath.Ext(f.file), ".")), "l") // jsonl is json
		switch {
		case slices.Contains(client.Outputs, extension):
			f.output.Format = extension
		case slices.Contains([]string{"xls", "xlsb", "xlsm", "ods"}, extension):
			return usagef("the only workbook that can be written is .xlsx: name the file so")
		default:
			f.output.Format = "table"
		}
	}
	if !slices.Contains(client.Outputs, f.output.Format) {
		return usagef("--format must be one of %s", strings.Join(client.Outputs, ", "))
	}
	if f.output.Raw && f.output.Format != "csv" {
		return usagef("--raw is for CSV: give --format csv")
	}
	f.output.Terminal = (f.file == "" || f.file == "-") && isTerminal(stdout)
	if f.output.Terminal && (f.output.Format == "parquet" || f.output.Format == "xlsx") {
		return usagef("%s is not for a terminal: give -o FILE", f.output.Format)
	}
	return nil
}

func statementText(argument string, stdin io.Reader) (string, error) {
	sql := argument
	if argument == "-" {
		data, err := io.ReadAll(io.LimitReader(stdin, wire.MaxBodyBytes+1))
		if err != nil {
			return "", fmt.Errorf("reading the statement: %w", err)
		}
		if len(data) > wire.MaxBodyBytes {
			return "", fmt.Errorf("the statement is larger than %d MiB", wire.MaxBodyBytes>>20)
		}
		// Text in UTF-8 is taken as it is, since a line end inside a string is part of its value.
		sql = string(data)
		if !utf8.Valid(data) || strings.Contains(sql, "\x00") {
			sql, err = settings.Text(data)
		}
		if err != nil {
			return "", fmt.Errorf("reading the statement: %w", err)
		}
	}
	if !utf8.ValidString(sql) {
		return "", errors.New("the statement is not UTF-8: save it in that encoding")
	}
	return sql, nil
}

func (f *queryFlags) connect() (*client.Client, error) {
	f.URL = cmp.Or(f.URL, os.Getenv("LAKEGATE_URL"), "http://"+gateway.DefaultListen)
	f.CA, f.Token = cmp.Or(f.CA, os.Getenv("LAKEGATE_CA")), os.Getenv("LAKEGATE_TOKEN")
	if f.tokenFile != "" {
		data, err := settings.ReadFile(f.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("reading the token: %w", err)
		}
		if f.Token, err = settings.Text(data); err != nil {
			return nil, fmt.Errorf("%s: %w", f.tokenFile, err)
		}
	}
	connected, err := client.New(f.Options)
	if err != nil {
		return nil, usageError{err}
	}
	return connected, nil
}

// print replaces the file of -o only with a complete result.
func (f *queryFlags) print(ctx context.Context, gateway *client.Client, stdout io.Writer) (client.Printed, error) {
	if f.file == "" || f.file == "-" {
		return gateway.Print(ctx, stdout, f.submission, f.output)
	}
	path := fmt.Sprintf("%s.%d.part", f.file, os.Getpid())
	if info, err := os.Lstat(f.file); err == nil && !info.Mode().IsRegular() {
		path = f.file // a device, a pipe or a link is written through, never replaced
	} else {
		defer os.Remove(path)
	}
	file, err := os.Create(path)
	if err != nil {
		return client.Printed{}, fmt.Errorf("can't write %s: %w", f.file, errors.Unwrap(err))
	}
	report, err := gateway.Print(ctx, file, f.submission, f.output)
	err = errors.Join(err, file.Close())
	if err == nil && path != f.file {
		err = os.Rename(path, f.file)
	}
	return report, err
}
