package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lakegate/internal/settings"
)

// acceptDays lets every duration flag of a command and its subcommands take days, as the config does.
func acceptDays(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() != "duration" {
			return
		}
		flag.Value = durationValue{flag.Value}
		if flag.DefValue == "0s" {
			flag.DefValue = "0" // which the help takes for no default
		}
	})
	for _, sub := range cmd.Commands() {
		acceptDays(sub)
	}
}

type durationValue struct{ pflag.Value }

func (d durationValue) Set(text string) error {
	span, err := settings.ParseDuration(text)
	if err != nil {
		return err
	}
	return d.Value.Set(span.String())
}
