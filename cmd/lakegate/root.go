package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"lakegate/internal/app/config"
	"lakegate/internal/textfmt"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake in how a command was called, as opposed to a failure of its work.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// asUsage leaves nil as it is.
func asUsage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "lakegate",
		Short:         "Fresh tables from a Debezium stream, served to Databricks across a slow link",
		Example:       "  lakegate run -c lakegate.yaml\n  lakegate lag\n  lakegate gateway --trino http://trino:8080",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		runCommand(),
		ingestCommand(),
		loadCommand(),
		dumpCommand(),
		lagCommand(),
		planCommand(),
		quarantineCommand(),
		resumeCommand(),
		acceptCommand(),
		resetCommand(),
		revertCommand(),
		trimCommand(),
		retireCommand(),
		cutCommand(),
		goldCommand(),
		exportCommand(),
		registerCommand(),
		shareCommand(),
		compactCommand(),
		verifyCommand(),
		repairCommand(),
		backupCommand(),
		restoreCommand(),
		gatewayCommand(),
		queryCommand(),
		tokenCommand(),
		initCommand(),
		doctorCommand(),
		catalogsCommand(),
		versionCommand(),
	)
	addCompletion(root)
	acceptDays(root)
	return root
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string) int {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	root := newRoot()
	root.SetArgs(args)

	// Whatever cobra refuses before a command starts (its name, flags or arguments) is wrong usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	reportFatal(slog.Default(), os.Stderr, err)
	if !started || errors.As(err, new(usageError)) || errors.As(err, new(config.BadName)) {
		fmt.Fprintf(os.Stderr, "See: %s --help\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// reportFatal prints the error that ends the process. If the log is JSON it goes there, so that every line parses.
func reportFatal(log *slog.Logger, stderr io.Writer, err error) {
	if _, isJSON := log.Handler().(*slog.JSONHandler); isJSON {
		log.Error("lakegate has failed", "error", err)
	} else {
		// A server's message can quote any value.
		fmt.Fprint(stderr, "lakegate: ", strings.TrimPrefix(textfmt.Paragraph(err.Error()), "\n"))
	}
}
