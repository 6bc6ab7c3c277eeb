// Package doctor checks the servers that lakegate depends on, step by step, and gives a remedy for each fault.
// It leaves nothing behind, and every step ends within its timeout, whatever a server does.
package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"lakegate/bridge"
	"lakegate/catalogs"
	"lakegate/catalogs/connect"
	"lakegate/exporters/publish"
	"lakegate/internal/app/config"
	"lakegate/internal/pattern"
)

// Check runs the checks for what the chosen parts need. No step takes longer than timeout.
func Check(ctx context.Context, cfg *config.Config, only config.Only, timeout time.Duration) Report {
	c := newScope(cfg, only)
	return run(ctx, options{timeout: timeout, secrets: c.secrets()}, c.subjects()...)
}

// ConfigError reports a config that can't be read, in the same form as any other finding.
func ConfigError(ctx context.Context, err error) Report {
	return run(ctx, options{}, subject{"config", func(e *checker) {
		e.note("settings", "Correct the file, name another with --config, or write one with lakegate init", "", err)
	}})
}

// A scope works out from a config which subjects there are to check.
type scope struct {
	*config.Config
	// chosen has the parts that are to be checked, whether they are configured or not.
	chosen config.Only
	// lake is nil if the lake is embedded, and trackA and source if there is none. Each is also nil if its catalog file has a problem.
	lake     *catalogs.Iceberg
	trackA   *trackA
	source   *catalogs.Source
	use      lakeUse
	problems []error
}

func newScope(cfg *config.Config, only config.Only) *scope {
	c := &scope{Config: cfg, chosen: only}
	for _, part := range only {
		if key, set := cfg.Section(part); !set {
			c.problems = append(c.problems, warn("Set "+key+", if lakegate run is to run it",
				"the config doesn't set %s, so only a part of what --only %s needs can be checked", key, part))
		}
	}
	var tables []string
	if c.chosen.Has(config.Gold) {
		c.problems = append(c.problems, cfg.Bridge.Validate(cfg.Catalogs.TrackA != ""))
	}
	if c.runs(config.Gold) {
		c.use.Writes = []string{cfg.Bridge.Gold.Schema()}
	}
	if c.chosen.Has(config.Bridge) {
		// A config that runs nothing is meant for ingest, which writes where the bridge would.
		if c.runs(config.Bridge) || !slices.ContainsFunc(config.Parts, cfg.Configures) {
			c.use = bridgeUse(&cfg.Bridge)
		}
		tables = slices.Collect(maps.Keys(cfg.Watch))
		c.problems = append(c.problems, c.readTrackA(), c.readSource())
	}
	if c.runs(config.Exporter) {
		c.problems = append(c.problems, cfg.ValidateExports(cfg.Exports))
		for _, export := range cfg.Exports {
			if export.Format != publish.FormatAutoLoader { // Its short names are bronze's.
				tables = append(tables, export.Tables...)
			}
		}
	}
	if c.runs(config.Gateway) {
		for _, share := range cfg.Shares {
			tables = append(tables, share.Tables...)
		}
		c.problems = append(c.problems, cfg.Gateway.Validate(), cfg.Shares.Validate(cfg.Retention))
	}
	for _, table := range slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(tables))), pattern.Is) {
		if name, err := cfg.TableName(table); err == nil { // Its own section reports a bad name.
			c.use.Reads = append(c.use.Reads, name)
		}
	}
	if cfg.Catalogs.Lake != "" && c.usesLake() {
		catalog, err := catalogs.ReadIceberg(cfg.Catalogs.Lake)
		c.problems = append(c.problems, err)
		if err == nil {
			c.lake = &catalog
		}
	}
	return c
}

func (c *scope) runs(name string) bool {
	return c.chosen.Has(name) && c.Configures(name)
}

// usesLake counts an exporter that is asked for by name, since `lakegate export` needs no section of its own.
func (c *scope) usesLake() bool {
	return len(c.use.Writes)+len(c.use.Reads) > 0 || c.runs(config.Exporter) || slices.Contains(c.chosen, config.Exporter)
}

func (c *scope) readTrackA() error {
	if address, err := c.TrackAURL(); address == "" || err != nil {
		return err
	}
	database, err := catalogs.ReadPostgres(c.Catalogs.TrackA)
	reader, readerErr := catalogs.ReadPostgresReader(c.Catalogs.TrackA)
	if err := errors.Join(err, readerErr); err != nil {
		return err
	}
	c.trackA = &trackA{
		Database: database, Reader: reader,
		User: c.Bridge.TrackA.User, Password: c.Bridge.TrackA.Password, Schema: c.Bridge.TrackA.Schema, Connections: c.Bridge.TrackAConnections(),
	}
	return nil
}

func (c *scope) readSource() error {
	if c.Catalogs.Source == "" {
		return nil
	}
	source, err := catalogs.ReadSource(c.Catalogs.Source)
	if err == nil {
		c.source = &source
	}
	return err
}

func (c *scope) secrets() []string {
	b := c.Bridge
	secrets := append(b.Trino.Secrets(), b.Kafka.SASL.Password, b.Registry.Password, b.Registry.Token, b.TrackA.Password, c.Metrics.Token)
	for _, cluster := range c.Gateway.AllClusters() {
		secrets = append(secrets, connect.TrinoConfig{URL: cluster.URL, Password: cluster.Password}.Secrets()...)
	}
	if c.lake != nil {
		secrets = append(secrets, c.lake.Secrets()...)
	}
	if c.trackA != nil {
		secrets = append(secrets, c.trackA.Reader.Password)
	}
	if c.source != nil {
		secrets = append(secrets, c.source.Password)
	}
	return secrets
}

func (c *scope) subjects() (subjects []subject) {
	add := func(wanted bool, name string, check func(*checker)) {
		if wanted {
			subjects = append(subjects, subject{name, check})
		}
	}
	add(true, "config", func(e *checker) {
		e.note("settings", "Correct the config, or export the variable", "valid", errors.Join(c.problems...))
		e.checkFolder("data_dir", c.DataDir)
	})
	add(c.runs(config.Bridge), "kafka", c.checkKafka)
	add(c.runs(config.Bridge) && c.Catalogs.Source == "", "source", noSource)
	add(c.source != nil, "source", c.checkSource)
	add(c.chosen.Has(config.Bridge) && c.Bridge.Registry.URL != "", "schema registry", func(e *checker) { checkRegistry(e, c.Bridge.Registry) })
	if c.trackA != nil {
		add(true, "track a writer", c.trackA.checkWriter)
		add(true, "track a reader", c.trackA.checkReader)
	}
	if c.lake != nil {
		subjects = append(subjects, lakeSubject(*c.lake, c.use))
	}
	add(c.Catalogs.Lake == "" && c.usesLake(), "embedded lake", c.checkEmbedded)
	add(c.chosen.Has(config.Bridge) && len(c.Bridge.Tables) > 0, "table settings", c.checkEntries)
	add(c.chosen.Has(config.Gold) && c.Bridge.Trino.Configured() && c.Bridge.Trino.Validate() == nil, "trino", c.checkTrino)
	if c.runs(config.Gateway) {
		add(true, "gateway", c.checkGateway)
		for _, name := range slices.Sorted(maps.Keys(c.Gateway.AllClusters())) {
			add(true, "gateway cluster "+name, func(e *checker) { c.checkCluster(e, name) })
		}
	}
	for i, export := range c.Exports {
		add(c.chosen.Has(config.Exporter), "export "+strconv.Itoa(i+1), func(e *checker) { checkExport(e, export) })
	}
	return subjects
}

// bridgeUse names the namespaces that the bridge writes to.
func bridgeUse(c *bridge.Config) lakeUse {
	namespaces := []string{c.BronzeName("").Namespace, c.SilverName("").Namespace}
	if c.Gold.Configured() {
		namespaces = append(namespaces, c.Gold.Schema())
	}
	return lakeUse{Writes: slices.Compact(slices.Sorted(slices.Values(namespaces)))}
}
