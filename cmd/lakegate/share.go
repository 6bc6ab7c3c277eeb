package main

import (
	"github.com/spf13/cobra"

	"lakegate/exporters/share"
	"lakegate/internal/app/config"
	"lakegate/internal/app/sharing"
)

func shareCommand() *cobra.Command {
	var where lakeFlags
	var lifetime string
	f := sharing.Standalone{Share: share.Share{CacheBytes: share.DefaultCacheBytes}}
	cmd := &cobra.Command{
		Use:   "share TABLE...",
		Short: "Serve tables by Delta Sharing, and write the recipient's profile",
		Long: `Serve tables by Delta Sharing, and write the profile file that Databricks and the delta-sharing client import.

The profile holds the token. A restart with the same file keeps it working; to revoke it, delete the file and restart.
Without TLS it listens on loopback only. For several recipients, put shares in the config and let the gateway serve them.`,
		Example: `  lakegate share orders_tab --listen 127.0.0.1:8471 --profile orders.share
  lakegate share orders_tab gold.margins --listen :8443 --tls-cert cert.pem --tls-key key.pem --public-url https://lake.example.com:8443 --profile finance.share`,
		Args: cobra.MinimumNArgs(1),
		RunE: where.withConfig(func(cmd *cobra.Command, cfg *config.Config, tables []string) (err error) {
			f.Share.Tables = tables
			if f.Lifetime, err = parseLifetime(lifetime); err != nil {
				return err
			}
			if err := f.Validate(cfg); err != nil {
				return usageError{err}
			}
			return f.Serve(cmd.Context(), cfg, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	where.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Profile, "profile", "", "the profile `FILE` to write, or that of an earlier run")
	flags.StringVar(&f.Port.Listen, "listen", "127.0.0.1:8471", "the `HOST:PORT` to serve on")
	flags.StringVar(&f.Port.PublicURL, "public-url", "", "the `URL` by which the recipient reaches this server, if not that of --listen")
	flags.StringVar(&f.Port.TLS.Cert, "tls-cert", "", "the certificate chain's PEM `FILE`; it is reloaded when it changes")
	flags.StringVar(&f.Port.TLS.Key, "tls-key", "", "the private key's PEM `FILE`")
	flags.BoolVar(&f.Port.TLS.AtProxy, "tls-at-proxy", false, "a proxy in front has the certificate, so plain HTTP is allowed beyond loopback; needs --public-url")
	flags.TextVar(&f.Port.Bandwidth, "bandwidth", f.Port.Bandwidth, "the `RATE` at which to send, such as 50Mbit; 0Mbit is no cap")
	flags.StringVar(&f.Name, "name", "lakegate", "the share's `NAME`")
	flags.StringVar(&lifetime, "expires", "90d", "how long a new profile lasts, as a `DURATION` such as 12h or 30d")
	flags.DurationVar(&f.Share.Every, "every", share.DefaultEvery, "how often to check a table for changes, as a `DURATION`")
	flags.DurationVar(&f.Share.URLLifetime, "url-lifetime", 0, "how long a file's signed URL works, as a `DURATION` (default 1h)")
	flags.TextVar(&f.Share.CacheBytes, "cache-bytes", f.Share.CacheBytes, "the `SIZE` that rewritten files may take on disk")
	flags.StringVar(&f.Share.Cut, "cut", "", "serve the cut of this `NAME`, and not the latest")
	flags.DurationVar(&f.Share.Hold, "hold", share.DefaultHold, "how long a reader may be silent and stay on its cut, as a `DURATION`")
	flags.BoolVar(&f.Share.ChangeFeed, "change-feed", false, "serve the changed rows and earlier versions too, deleted rows included")
	flags.DurationVar(&f.Share.History, "history", 0, "how long the change feed is kept, as a `DURATION` (default 168h)")
	flags.BoolVar(&f.Share.InPlace, "in-place", false, "serve other engines' clean files from the lake too: promise that they stay for retention.grace")
	cobra.CheckErr(cmd.MarkFlagRequired("profile"))
	return cmd
}
