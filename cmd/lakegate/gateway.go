package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakegate/gateway"
	"lakegate/gateway/access"
	"lakegate/gateway/clusters"
	"lakegate/internal/app/config"
	"lakegate/internal/app/run"
)

func gatewayCommand() *cobra.Command {
	var files lakeFlags
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Serve Trino on one port, to stock clients and as resumable pages",
		Long: `Serve Trino on one port, to stock clients and as resumable pages.

Flags override the gateway section of the config, which is optional. Tokens are required permanently once one has been
created, and whenever a proxy is named. Without both tokens and TLS, the gateway listens on loopback only.`,
		Example: `  lakegate gateway --trino http://trino:8080
  lakegate gateway --trino http://trino:8080 --listen :8443 --tls-cert cert.pem --tls-key key.pem --data-dir /var/lib/lakegate`,
		Args: cobra.NoArgs,
	}
	files.addForGateway(cmd)
	override := addGatewayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		parts := []string{config.Gateway}
		reload := run.Reload{Only: parts, Parts: func(*config.Config) ([]string, error) { return parts, nil }}
		return runReloading(cmd, &files, reload, func(cfg *config.Config) error {
			override(&cfg.Gateway)
			if cmd.Flags().Changed("metrics-listen") {
				cfg.Metrics.Listen = ""
			}
			if files.file == "" { // Without a file, any mistake is one in the flags.
				return asUsage(cfg.Gateway.Validate())
			}
			return nil
		})
	}
	cmd.AddCommand(gatewayRulesCommand(&files), gatewayDrainCommand(&files))
	return cmd
}

// addGatewayFlags returns a function that applies the flags that were given to a config.
func addGatewayFlags(cmd *cobra.Command) func(*gateway.Config) {
	given, flags := gateway.DefaultConfig(), cmd.Flags()
	flags.StringVar(&given.Trino, "trino", "", "Trino's `URL`")
	flags.StringVar(&given.Listen, "listen", given.Listen, "the `HOST:PORT` to serve on")
	flags.StringVar(&given.MetricsListen, "metrics-listen", "", "the `HOST:PORT` to serve /metrics, /livez and /readyz on")
	flags.StringVar(&given.PublicURL, "public-url", "", "the `URL` by which clients reach the gateway, if a proxy hides it")
	flags.StringVar(&given.TLS.Cert, "tls-cert", "", "the certificate chain's PEM `FILE`; it is reloaded when it changes")
	flags.StringVar(&given.TLS.Key, "tls-key", "", "the private key's PEM `FILE`")
	flags.BoolVar(&given.TLS.AtProxy, "tls-at-proxy", false, "a proxy in front has the certificate, so plain HTTP is allowed beyond loopback; tokens are then always needed")
	flags.StringVar((*string)(&given.Auth), "auth", string(given.Auth), "when a token is needed: `auto` (once one has existed, or a proxy is named), token (always) or none (on localhost only)")
	flags.TextVar(&given.Bandwidth, "bandwidth", given.Bandwidth, "the `RATE` that all clients share, such as 50Mbit; 0Mbit is no cap")
	return func(c *gateway.Config) {
		for name, apply := range map[string]func(){
			"trino":          func() { c.Trino, c.Clusters = given.Trino, nil },
			"listen":         func() { c.Listen = given.Listen },
			"metrics-listen": func() { c.MetricsListen = given.MetricsListen },
			"public-url":     func() { c.PublicURL = given.PublicURL },
			"tls-cert":       func() { c.TLS.Cert = given.TLS.Cert },
			"tls-key":        func() { c.TLS.Key = given.TLS.Key },
			"tls-at-proxy":   func() { c.TLS.AtProxy = given.TLS.AtProxy },
			"auth":           func() { c.Auth = given.Auth },
			"bandwidth":      func() { c.Bandwidth = given.Bandwidth },
		} {
			if flags.Changed(name) {
				apply()
			}
		}
	}
}

func gatewayRulesCommand(files *lakeFlags) *cobra.Command {
	var roles access.Roles
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Print the access rules that make Trino read-only",
		Long: `Print the rules for Trino's file-based access control.

They make every user of that Trino read-only, and hide the quarantines and other users' queries. The exceptions are
lakegate's own user under trino, the users of tokens and principals by their rights, and those named with --writer
and --operator. Name there anyone who needs more rights and connects to Trino directly.`,
		Example: "  lakegate gateway rules --writer etl --writer admin --operator admin > /etc/trino/rules.json",
		Args:    cobra.NoArgs,
		RunE: files.withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			rules, err := trinoRules(cfg, roles)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(rules)
			}
			return err
		}),
	}
	addRoleFlags(cmd, &roles)
	return cmd
}

func addRoleFlags(cmd *cobra.Command, roles *access.Roles) {
	cmd.Flags().StringArrayVar(&roles.Writers, "writer", nil, "an additional Trino `USER` who may write")
	cmd.Flags().StringArrayVar(&roles.Operators, "operator", nil, "an additional Trino `USER` who may see and cancel everyone's queries, and read the quarantines")
}

// trinoRules counts lakegate's own user among the writers.
func trinoRules(cfg *config.Config, roles access.Roles) ([]byte, error) {
	if trino := cfg.Bridge.Trino; trino.Configured() {
		user, _ := trino.Login()
		roles.Writers = append(roles.Writers, user)
	}
	return cfg.Gateway.Rules(cfg.DataDir, roles)
}

func gatewayDrainCommand(files *lakeFlags) *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:     "drain CLUSTER",
		Short:   "Keep new queries away from a Trino cluster, while its queries and transactions continue",
		Example: "  lakegate gateway drain blue\n  lakegate gateway drain blue --undo",
		Args:    cobra.ExactArgs(1),
		RunE: files.withConfig(func(_ *cobra.Command, cfg *config.Config, args []string) error {
			if _, known := cfg.Gateway.AllClusters()[args[0]]; !known {
				return fmt.Errorf("gateway.clusters has no cluster %q: check the name, and --config", args[0])
			}
			return clusters.SetDrained(gateway.DrainDir(cfg.DataDir), args[0], !undo)
		}),
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "route queries to the cluster again")
	return cmd
}
