// Package sharing puts Delta Sharing behind the gateway's port, tokens and audit log: beside SQL, or alone for one recipient.
package sharing

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"lakegate/exporters/share"
	"lakegate/gateway"
	"lakegate/gateway/audit"
	"lakegate/gateway/wire"
	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/lake"
)

func mount(handler http.Handler) gateway.Mount {
	return gateway.Mount{Prefix: share.Prefix, Handler: handler}
}

// An audited server answers only while its audit log can take a record.
type audited struct {
	*share.Server
	log *audit.Log
}

func (a audited) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if a.log.Ready() != nil {
		share.WriteError(w, share.Errorf(http.StatusServiceUnavailable, "the server's disk has no room for the audit log: try again later"))
		return
	}
	a.Server.ServeHTTP(w, r)
}

// openShares completes a gate with the audit log and the server's address.
func openShares(cfg *config.Config, shares share.Config, folder string, gate share.Gate, publicURL string) (*audited, error) {
	log, err := cfg.Gateway.OpenAudit(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	gate.Record = func(r *http.Request, a share.Access) { log.Write(auditRecord(r, a)) }
	gate.Origin = func(r *http.Request) string {
		if publicURL != "" {
			return strings.TrimSuffix(publicURL, "/")
		}
		scheme, host := wire.Origin(r)
		return scheme + "://" + host
	}
	options := tableOptions(cfg, shares)
	options.Dir, options.Gate = filepath.Join(cfg.DataDir, "share", folder), gate
	options.OpenLake = func(ctx context.Context) (*lake.Lake, error) { return cfg.OpenLake(ctx, false) }
	server, err := share.Open(options)
	return &audited{server, log}, err
}

// tableOptions are those that say which tables are served, and how.
func tableOptions(cfg *config.Config, shares share.Config) share.Options {
	return share.Options{
		Shares: shares, Retention: cfg.Retention, Resolve: cfg.TableName, GroupOf: cfg.Bridge.CutGroupOf, Match: cfg.Bridge.MatchInLake,
		Key: cfg.RowKey,
	}
}

// Check reports the problems of a config's shares. It does no I/O.
func Check(cfg *config.Config) error { return tableOptions(cfg, cfg.Shares).Check() }

func auditRecord(r *http.Request, a share.Access) audit.Record {
	record := audit.Record{
		Time: a.Started.UTC(), Seconds: time.Since(a.Started).Seconds(), API: "delta-sharing", Address: wire.Address(r),
		User: a.Recipient.User, Account: a.Recipient.Account, SQL: a.What, Rows: a.Rows, Bytes: a.Bytes, Outcome: "finished",
	}
	if a.Error != nil {
		record.Outcome, record.Error = "failed", strings.ToLower(a.Error.Code)
		if a.Error.Status < http.StatusInternalServerError {
			record.Outcome = audit.Refused
		}
	}
	return record
}

// CheckOrigin refuses a URL that no profile can hold. flag is where it was given.
func CheckOrigin(flag, origin string) error {
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(origin, "?#") || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return fmt.Errorf("%s must be the URL by which the recipient reaches lakegate, such as https://gateway.example.com:8443", flag)
	}
	return nil
}
