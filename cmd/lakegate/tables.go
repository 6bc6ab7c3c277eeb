package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"lakegate/bridge"
	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
)

// eachTable does a command's work for the tables that its arguments name or match.
func eachTable(cmd *cobra.Command, b *bridge.Bridge, args []string, work func(table string) error) error {
	tables, err := b.Expand(cmd.Context(), args)
	if err != nil {
		return err
	}
	return forEach(cmd, tables, work)
}

// eachInLake is eachTable for a command that takes any table of the lake, and needs no bridge.
func eachInLake(cmd *cobra.Command, cfg *config.Config, opened *lake.Lake, given string, work func(table string) error) (err error) {
	var known []string
	if pattern.Is(given) {
		if known, err = cfg.Bridge.MatchInLake(cmd.Context(), opened, given); err != nil {
			return err
		}
	}
	tables, err := pattern.Expand([]string{given}, known)
	if err != nil {
		return err
	}
	return forEach(cmd, tables, work)
}

// forEach goes on after a table that fails, but not after an interrupt.
func forEach(cmd *cobra.Command, tables []string, work func(table string) error) error {
	var problems []error
	for i, table := range tables {
		problems = append(problems, work(table))
		if left := tables[i+1:]; cmd.Context().Err() != nil && len(left) > 0 {
			return errors.Join(append(problems, errors.New("interrupted before "+strings.Join(left, ", ")))...)
		}
	}
	return errors.Join(problems...)
}

// oneTable resolves the argument of a command, or a flag, that is for one table.
func oneTable(cmd *cobra.Command, b *bridge.Bridge, given, what string) (string, error) {
	tables, err := b.Expand(cmd.Context(), []string{given})
	if err != nil {
		return "", err
	}
	return tables[0], needOne(tables, what)
}

func needOne(tables []string, what string) error {
	if len(tables) > 1 {
		return usagef("%s is for one table, and the pattern matches %d: %.400s", what, len(tables), strings.Join(tables, ", "))
	}
	return nil
}
