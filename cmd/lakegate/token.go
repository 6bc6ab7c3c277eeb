package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakegate/exporters/share"
	"lakegate/gateway/access"
	"lakegate/internal/app/config"
	"lakegate/internal/app/sharing"
	"lakegate/internal/settings"
	"lakegate/internal/textfmt"
)

func tokenCommand() *cobra.Command {
	var files lakeFlags
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Create, list and revoke the gateway's tokens",
		Long:    "Create, list and revoke the gateway's tokens. A running gateway applies a change at once.",
		Example: "  lakegate token create analysts\n  lakegate token list",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say which: create, list or revoke; or resume, after a restore")
		},
	}
	files.addForGateway(cmd)
	cmd.AddCommand(tokenCreateCommand(&files), tokenListCommand(&files), tokenRevokeCommand(&files), tokenResumeCommand(&files))
	return cmd
}

func tokenCreateCommand(files *lakeFlags) *cobra.Command {
	var token access.Token
	var lifetime, profile, url string
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a token and print it; it is shown only once",
		Example: `  lakegate token create analysts
  lakegate token create nightly-dbt --user dbt --write --expires 30d --concurrent-queries 16
  lakegate token create databricks --share finance --profile finance.share --url https://gateway.example.com:8443`,
		Args: cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) error {
			lasts, err := parseLifetime(lifetime)
			if err != nil {
				return err
			}
			token.Name, token.User, token.Expires = args[0], cmp.Or(token.User, args[0]), time.Now().UTC().Add(lasts).Round(time.Second)
			if url != "" && profile == "" {
				return usagef("--url goes into a profile: give --profile too")
			}
			if err := token.Validate(); err != nil {
				return usageError{err}
			}
			return nil
		},
		RunE: files.withConfig(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
			if err := checkShares(cfg, token.Shares); err != nil {
				return err
			}
			if profile != "" {
				return createProfile(cfg, token, profile, url, cmd.ErrOrStderr())
			}
			secret, err := cfg.Gateway.Tokens(cfg.DataDir).Create(token)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), describeToken(token), "It can't be shown again.")
			_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&token.User, "user", "", "the `USER` that Trino sees (default NAME)")
	flags.StringVar(&lifetime, "expires", "90d", "how long it lasts, as a `DURATION` such as 12h or 30d")
	flags.BoolVar(&token.Write, "write", false, "let through statements that change something, and connectors' table functions")
	flags.BoolVar(&token.Operator, "operator", false, "let it see and cancel everyone's queries, and read the quarantines and the messages of problems")
	flags.StringSliceVar(&token.Shares, "share", nil, "let it read this `SHARE` through Delta Sharing, and do nothing else; may be repeated")
	flags.BoolVar(&token.SQL, "sql", false, "with --share, let it run SQL too")
	flags.StringVar(&profile, "profile", "", "with --share, write the token into this new profile `FILE`, for Databricks to import, and don't print it")
	flags.StringVar(&url, "url", "", "with --profile, the `URL` by which the recipient reaches the gateway (default gateway.public_url)")
	flags.StringVar(&token.Group, "group", "", "restrict its queries to this routing `GROUP`")
	flags.Float64Var(&token.Limits.RequestsPerSecond, "requests-per-second", 0, "its own limit, in place of the gateway's")
	flags.IntVar(&token.Limits.ConcurrentQueries, "concurrent-queries", 0, "its own limit, in place of the gateway's")
	flags.IntVar(&token.Limits.QueuedQueries, "queued-queries", 0, "its own limit, in place of the gateway's")
	flags.TextVar(&token.Limits.SpoolBytes, "spool-bytes", token.Limits.SpoolBytes, "its own limit, a `SIZE` such as 2GiB, in place of the gateway's")
	return cmd
}

func parseLifetime(text string) (time.Duration, error) {
	const day, mostDays = 24 * time.Hour, 3650
	lasts, err := settings.ParseDuration(text)
	if err != nil || lasts < time.Second || lasts > mostDays*day {
		return 0, usagef("--expires must be a duration such as 12h or 30d, of at most %dd", mostDays)
	}
	return lasts, nil
}

func describeToken(token access.Token) string {
	var uses []string
	if token.MayQuery() {
		uses = append(uses, "the Trino user "+token.User)
	}
	for _, name := range token.Shares {
		uses = append(uses, "the share "+name)
	}
	return fmt.Sprintf("A %s token for %s, until %s.", rights(token), strings.Join(uses, " and "), token.Expires.Format(time.RFC3339))
}

func rights(token access.Token) string {
	text := "read-only"
	switch {
	case !token.MayQuery():
		text = "share-only"
	case token.Write:
		text = "read-write"
	}
	if token.Operator {
		text += ",operator"
	}
	return text
}

func tokenListCommand(files *lakeFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, without their secrets",
		Example: "  lakegate token list --json",
		Args:    cobra.NoArgs,
		RunE: files.withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			list, err := cfg.Gateway.Tokens(cfg.DataDir).List()
			if err != nil {
				return err
			}
			return printTokens(cmd.OutOrStdout(), list, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printTokens(out io.Writer, tokens []access.Token, asJSON bool) error {
	shown, lines := []access.Token{}, [][]string{{"NAME", "USER", "RIGHTS", "GROUP", "EXPIRES", "SHARES"}}
	for _, token := range tokens {
		expires := token.Expires.Format(time.RFC3339)
		if time.Now().After(token.Expires) {
			expires += " (expired)"
		} else if token.Suspended {
			expires += " (suspended)"
		}
		token.SHA256 = ""
		shown = append(shown, token)
		lines = append(lines, []string{token.Name, token.User, rights(token), cmp.Or(token.Group, "-"), expires, cmp.Or(strings.Join(token.Shares, ","), "-")})
	}
	return printReport(out, asJSON, map[string]any{"tokens": shown}, textfmt.Columns(lines))
}

func tokenRevokeCommand(files *lakeFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Make a token stop working",
		Example: "  lakegate token revoke analysts",
		Args:    cobra.ExactArgs(1),
		RunE: files.withConfig(func(_ *cobra.Command, cfg *config.Config, args []string) error {
			return cfg.Gateway.Tokens(cfg.DataDir).Revoke(args[0])
		}),
	}
}

func tokenResumeCommand(files *lakeFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "resume NAME...",
		Short:   "Make tokens that a restore has suspended work again",
		Long:    "A token that comes from a backup may have been revoked since, so it is suspended until you name it here.",
		Example: "  lakegate token resume analysts nightly-dbt",
		Args:    cobra.MinimumNArgs(1),
		RunE: files.withConfig(func(_ *cobra.Command, cfg *config.Config, args []string) error {
			return cfg.Gateway.Tokens(cfg.DataDir).Resume(args...)
		}),
	}
}

// checkShares catches a mistyped share, if the config has any to compare with.
func checkShares(cfg *config.Config, names []string) error {
	known := slices.Sorted(maps.Keys(cfg.Shares))
	for _, name := range names {
		if err := share.CheckName(name); err != nil {
			return usageError{err}
		}
		if len(known) > 0 && !slices.ContainsFunc(known, func(other string) bool { return strings.EqualFold(name, other) }) {
			return fmt.Errorf("the config has no share %s; the nearest is %s", name, settings.Nearest(name, known))
		}
	}
	return nil
}

// createProfile creates a token whose secret goes into a profile file and nowhere else.
func createProfile(cfg *config.Config, token access.Token, path, origin string, stderr io.Writer) error {
	if len(token.Shares) == 0 {
		return usagef("--profile is for Delta Sharing: name a share with --share")
	}
	if origin == "" {
		origin = cfg.Gateway.PublicURL
	}
	if err := sharing.CheckOrigin("--url, or else gateway.public_url,", origin); err != nil {
		return usageError{err}
	}
	if info, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Size() > 0) {
		return fmt.Errorf("%s exists or can't be examined: name a new file for the profile", path)
	}
	tokens := cfg.Gateway.Tokens(cfg.DataDir)
	secret, err := tokens.Create(token)
	if err != nil {
		return err
	}
	if err := (share.Profile{Token: secret, Expires: token.Expires}).Write(path, origin); err != nil {
		return errors.Join(err, tokens.Revoke(token.Name))
	}
	_, err = fmt.Fprintf(stderr, "%s It is in %s: hand that file over as you would a password.\n", describeToken(token), path)
	return err
}
