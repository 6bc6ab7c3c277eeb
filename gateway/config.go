package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"lakegate/gateway/access"
	"lakegate/gateway/audit"
	"lakegate/gateway/clusters"
	"lakegate/gateway/limits"
	"lakegate/gateway/port"
	"lakegate/gateway/wire"
	"lakegate/internal/settings"
)

// Config is the gateway section of lakegate.yaml. docs/reference/configuration.md explains each key.
type Config struct {
	Listen string `yaml:"listen"`
	// MetricsListen is for whoever serves the process's metrics, with those of Server.Metrics among them.
	MetricsListen string   `yaml:"metrics_listen"`
	PublicURL     string   `yaml:"public_url"`
	TLS           port.TLS `yaml:"tls"`

	// Trino is short for one cluster, named trino, with only a URL.
	Trino    string                     `yaml:"trino"`
	Clusters map[string]clusters.Config `yaml:"clusters"`

	Auth       access.Mode    `yaml:"auth"`
	TokensFile string         `yaml:"tokens_file" config:"path"`
	OIDC       access.OIDC    `yaml:"oidc"`
	AuditDays  int            `yaml:"audit_days"`
	AuditBytes settings.Bytes `yaml:"audit_bytes"`

	// Limits are each token's, unless it has its own.
	Limits     limits.Set       `yaml:"limits"`
	MaxQueries int              `yaml:"max_queries"`
	Bandwidth  limits.Bandwidth `yaml:"bandwidth"`
	Spool      Spool            `yaml:"spool"`

	Replica      string            `yaml:"replica"`
	Replicas     map[string]string `yaml:"replicas"`
	ReplicaCA    string            `yaml:"replica_ca" config:"path"`
	DrainTimeout time.Duration     `yaml:"drain_timeout"`
}

// Spool bounds the stored results.
type Spool struct {
	MaxBytes  settings.Bytes `yaml:"max_bytes"`
	TTL       time.Duration  `yaml:"ttl"`
	PageBytes settings.Bytes `yaml:"page_bytes"`
	// HashBytes bounds the row hashes that are kept for repeated queries, apart from MaxBytes.
	HashBytes settings.Bytes `yaml:"hash_bytes"`
}

// DefaultListen is where a gateway listens, and lakegate query looks, unless told otherwise.
const DefaultListen = "127.0.0.1:8470"

// DefaultConfig lacks only a Trino.
func DefaultConfig() Config {
	return Config{
		Listen: DefaultListen, Auth: access.Auto, AuditDays: 90, Limits: limits.Default, MaxQueries: 32,
		Spool: Spool{MaxBytes: 50 << 30, TTL: time.Hour, PageBytes: 4 << 20, HashBytes: 4 << 30}, DrainTimeout: 25 * time.Second,
	}
}

// AllClusters returns the clusters by name.
func (c Config) AllClusters() map[string]clusters.Config {
	if c.Trino != "" {
		return map[string]clusters.Config{"trino": {URL: c.Trino}}
	}
	return c.Clusters
}

// Tokens returns the gateway's token file.
func (c Config) Tokens(dataDir string) *access.Tokens {
	dir := filepath.Join(dataDir, "gateway")
	return access.NewTokens(cmp.Or(c.TokensFile, filepath.Join(dir, "tokens.json")), filepath.Join(dir, "needs-tokens"))
}

func (c Config) behindProxy() bool { return c.TLS.AtProxy || c.PublicURL != "" }

// takesPlainHTTPFromNetwork reports whether the proxy in front may reach the gateway unencrypted from another machine.
// Only then can plain HTTP between replicas expose nothing new. replicas.Set.Forward checks each request too.
func (c Config) takesPlainHTTPFromNetwork() bool {
	return c.TLS.AtProxy && c.TLS.Cert == "" && !wire.IsLocalhost(c.Listen)
}

// authMode always requires tokens, whatever files are on disk, if the config names a proxy or a tokens file.
func (c Config) authMode() access.Mode {
	if c.Auth == access.Auto && (c.behindProxy() || c.TokensFile != "") {
		return access.Always
	}
	return c.Auth
}

// OpenAudit opens the gateway's audit log.
func (c Config) OpenAudit(dataDir string) (*audit.Log, error) {
	return audit.Open(AuditDir(dataDir), c.AuditDays, int64(c.AuditBytes))
}

// AuditDir holds the audit log.
func AuditDir(dataDir string) string { return filepath.Join(dataDir, "gateway", "audit") }

// DrainDir holds the marker files of the clusters that are draining.
func DrainDir(dataDir string) string { return filepath.Join(dataDir, "gateway", "draining") }

// Validate reports every problem.
func (c Config) Validate() error {
	var problems []error
	check := func(ok bool, message string) {
		if !ok {
			problems = append(problems, errors.New(message))
		}
	}
	under := func(key string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", key, err))
		}
	}
	check(isHostPort(c.Listen), "listen must be HOST:PORT, such as "+DefaultListen)
	check(c.MetricsListen == "" || isHostPort(c.MetricsListen), "metrics_listen must be HOST:PORT")
	public, err := url.Parse(c.PublicURL)
	check(c.PublicURL == "" || (err == nil && public.Host != "" && (public.Scheme == "http" || public.Scheme == "https")), "public_url must be a URL, such as https://gateway.example.com")
	check((c.TLS.Cert == "") == (c.TLS.Key == ""), "TLS needs both a certificate and a key")
	check(c.Trino != "" || len(c.Clusters) > 0, "no Trino is named: give --trino URL, or set gateway.trino")
	check(c.Trino == "" || len(c.Clusters) == 0, "give either trino or clusters, not both")
	all := c.AllClusters()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		_, err := all[name].Endpoint()
		under("cluster "+name, errors.Join(clusters.CheckName(name), err))
	}
	check(slices.Contains([]access.Mode{access.Auto, access.Always, access.Never}, c.Auth), "auth must be auto, token or none")
	check(c.Auth != access.Never || c.OIDC.Issuer == "", "auth is none, but oidc is set: remove one of them")
	check(c.Auth != access.Never || !c.behindProxy(), "auth is none, but a proxy is named, by tls.at_proxy or public_url: anyone who reaches it could do anything. Remove one of them")
	under("limits", c.Limits.Validate())
	check(c.AuditDays > 0, "audit_days must be 1 or more")
	check(c.AuditBytes == 0 || c.AuditBytes >= 1<<20, "audit_bytes must be 1MiB or more, or 0 for no limit")
	check(c.MaxQueries > 0, "max_queries must be 1 or more")
	check(c.Spool.MaxBytes >= 64<<10, "spool.max_bytes must be 64KiB or more")
	check(c.Spool.PageBytes >= 1<<10 && c.Spool.PageBytes <= 256<<20, "spool.page_bytes must be from 1KiB to 256MiB")
	check(c.Spool.TTL >= time.Second, "spool.ttl must be 1s or more")
	check(c.DrainTimeout >= 0, "drain_timeout can't be negative")
	if c.Replica != "" || len(c.Replicas) > 0 {
		_, listed := c.Replicas[c.Replica]
		check(listed, "replica must be this gateway's name among replicas")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Replicas)) {
		under("replicas", clusters.CheckName(name))
		peer, err := url.Parse(c.Replicas[name])
		check(err != nil || peer.Scheme != "http" || wire.IsLocalhost(peer.Host) || c.takesPlainHTTPFromNetwork(),
			"replicas: "+name+" would be sent its callers' tokens unencrypted: write its URL with https")
	}
	return errors.Join(append(problems, c.OIDC.Validate())...)
}

func isHostPort(address string) bool {
	_, number, err := net.SplitHostPort(address)
	return err == nil && number != ""
}
