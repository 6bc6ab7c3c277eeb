package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// invocation finds lakegate where a shell would run it: at a line's start, or after a pipe, $(, or kubectl's --.
	invocation = regexp.MustCompile(`(?m)(?:^\s*|\| |&& |; |\$\(| -- )(?:\w+=\S+ )*lakegate ((?:"[^"]*"|'[^']*'|[^|&;<>#)\n])+)`)
	shellWord  = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
)

// commandLines returns the arguments of each call of lakegate in a piece of shell.
func commandLines(script string) (lines [][]string) {
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		words := shellWord.FindAllString(match[1], -1)
		for i, word := range words {
			words[i] = strings.Trim(word, `"'`)
		}
		lines = append(lines, words)
	}
	return lines
}

// parse makes every check that comes before a command's work, and returns the command.
func parse(args []string) (*cobra.Command, error) {
	cmd, rest, err := newRoot().Find(args)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if errors.Is(err, pflag.ErrHelp) {
		return cmd, nil
	}
	if err != nil {
		return cmd, err
	}
	if !cmd.Runnable() {
		return cmd, fmt.Errorf("%s does nothing by itself", cmd.CommandPath())
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range commandsUnder(newRoot()) {
		shown := false
		for _, args := range commandLines(cmd.Example) {
			found, err := parse(args)
			assert.NoError(t, err, "the example of %s: %q", cmd.CommandPath(), args)
			shown = shown || strings.HasPrefix(found.CommandPath()+" ", cmd.CommandPath()+" ")
		}
		assert.True(t, shown, "%s --help has no example of it", cmd.CommandPath())
	}
}

func TestAWrongExampleDoesNotParse(t *testing.T) {
	for _, line := range []string{
		"lakegate dunp parts", "lakegate dump", "lakegate dump parts --level bronze", "cat x | lakegate export parts",
		"lakegate token make x", "lakegate query 'SELECT 1' --retry-for soon",
	} {
		lines := commandLines(line)
		require.Len(t, lines, 1, line)
		_, err := parse(lines[0])
		assert.Error(t, err, line)
	}
}
