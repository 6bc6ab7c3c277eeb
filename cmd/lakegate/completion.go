package main

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lakegate/exporters/publish"
	"lakegate/gateway/client"
	"lakegate/internal/app/config"
	"lakegate/internal/app/verify"
)

// completionTimeout is how long a Tab waits for the lake.
const completionTimeout = 3 * time.Second

// flagChoices has the flags that take one of a few words, as "COMMAND --FLAG".
var flagChoices = map[string][]string{
	"catalogs check --trino":  {"434", "current"},
	"catalogs render --trino": {"434", "current"},
	"compact --engine":        {"native", "trino"},
	"doctor --only":           config.Parts,
	"dump --layer":            {"silver", "bronze", "history", "track-a", "quarantine"},
	"export --auth":           publish.Auths,
	"export --deletes":        {"vectors", "rewrite"},
	"export --format":         {"delta", "autoloader"},
	"gateway --auth":          {"auto", "token", "none"},
	"init --lake":             {"jdbc", "hive", "rest", "embedded"},
	"lag --sample":            {"latest", "p50", "p95", "p99"},
	"lag --view":              {"propagation", "backlog"},
	"query --format":          client.Outputs,
	"register --auth":         publish.Auths,
	"run --only":              config.Parts,
	"verify --auth":           publish.Auths,
	"verify --only":           verify.Checks,
}

// argumentNames has the commands whose argument is the name of something other than a table.
var argumentNames = map[string]lister{
	"gateway drain": clusterNames,
	"token resume":  tokenNames,
	"token revoke":  tokenNames,
}

// A lister finds names that may complete what has been typed.
type lister func(ctx context.Context, cfg *config.Config, typed string) ([]string, error)

// addCompletion adds the command `completion`, and sets up completion of every command's arguments and flags. It reads
// their kinds from the upper-case placeholders in the usage line and in each flag's help.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"completion":            "  lakegate completion bash > /etc/bash_completion.d/lakegate",
		"completion bash":       "  lakegate completion bash > /etc/bash_completion.d/lakegate",
		"completion fish":       "  lakegate completion fish > ~/.config/fish/completions/lakegate.fish",
		"completion powershell": "  lakegate completion powershell | Out-String | Invoke-Expression",
		"completion zsh":        "  lakegate completion zsh > /usr/local/share/zsh/site-functions/_lakegate",
	}
	for _, cmd := range commandsUnder(root) {
		if example, ok := examples[shortPath(cmd)]; ok {
			cmd.Example = example
		}
		if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil {
			cmd.ValidArgsFunction = completeArgument
		}
		for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) { completeFlag(cmd, flag) })
		}
	}
}

// commandsUnder lists cmd and all below it.
func commandsUnder(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, commandsUnder(child)...)
	}
	return all
}

func shortPath(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

func completeFlag(cmd *cobra.Command, flag *pflag.Flag) {
	complete := cobra.NoFileCompletions
	placeholder, _ := pflag.UnquoteUsage(flag)
	switch words := flagChoices[shortPath(cmd)+" --"+flag.Name]; {
	case words != nil:
		complete = oneOf(words, flag.Value.Type() == "stringSlice")
	case placeholder == "FILE":
		return // the shell offers files by itself
	case placeholder == "DIR":
		complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case flag.Name == "table":
		complete = func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return offer(cmd, tableNames, nil, typed)
		}
	}
	_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // a command that has registered its own keeps it
}

// oneOf completes a word, or the last of a list of them with commas between.
func oneOf(words []string, list bool) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
		head := ""
		if list {
			head = typed[:strings.LastIndexByte(typed, ',')+1]
		}
		for _, word := range words {
			if strings.HasPrefix(head+word, typed) && !slices.Contains(strings.Split(head, ","), word) {
				found = append(found, head+word)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeArgument(cmd *cobra.Command, before []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch kind, list := argumentKind(cmd.Use, len(before)), argumentNames[shortPath(cmd)]; {
	case kind == "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	case kind == "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case kind == "TABLE":
		return offer(cmd, tableNames, before, typed)
	case kind != "" && list != nil:
		return offer(cmd, list, before, typed)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// argumentKind returns the word that stands for the nth argument in a usage line such as "replay TABLE [ID...]".
func argumentKind(use string, n int) string {
	for i, word := range strings.Fields(use)[1:] {
		kind := strings.Trim(word, "[].")
		if strings.HasPrefix(kind, "-") {
			break
		}
		if i == n || strings.Contains(word, "...") {
			return kind
		}
	}
	return ""
}

// offer lists names by the --config and --data-dir typed so far. A failure offers nothing: an error would garble
// the prompt, and the command itself will report it.
func offer(cmd *cobra.Command, list lister, taken []string, typed string) ([]string, cobra.ShellCompDirective) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	var flags lakeFlags
	flags.file, _ = cmd.Flags().GetString("config")
	flags.dataDir, _ = cmd.Flags().GetString("data-dir")
	cfg, err := flags.config()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	names, _ := list(ctx, cfg, typed)
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || slices.Contains(taken, name)
	}), cobra.ShellCompDirectiveNoFileComp
}

// tableNames gives the short names, or after "namespace." the tables of that namespace.
func tableNames(ctx context.Context, cfg *config.Config, typed string) (names []string, err error) {
	dot := strings.LastIndexByte(typed, '.')
	if dot <= 0 {
		b, err := cfg.NewBridge("", false)
		if err != nil {
			return nil, err
		}
		defer b.Close()
		return b.Tables(ctx)
	}
	opened, err := cfg.OpenLake(ctx, false)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	tables, err := opened.Catalog.Tables(ctx, typed[:dot])
	for _, table := range tables {
		names = append(names, table.String())
	}
	return names, err
}

func tokenNames(_ context.Context, cfg *config.Config, _ string) (names []string, err error) {
	tokens, err := cfg.Gateway.Tokens(cfg.DataDir).List()
	for _, token := range tokens {
		names = append(names, token.Name)
	}
	return names, err
}

func clusterNames(_ context.Context, cfg *config.Config, _ string) ([]string, error) {
	return slices.Sorted(maps.Keys(cfg.Gateway.AllClusters())), nil
}
