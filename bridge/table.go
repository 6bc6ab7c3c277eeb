package bridge

import (
	"cmp"
	"slices"
	"strings"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/bridge/silver"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/settings"
)

// Table is a table with all its settings resolved.
type Table struct {
	Name string
	// Schema is Track A's, or empty for whichever holds the table.
	Schema  string
	Options change.Options
	Sorting silver.Sorting
	lanes.Placement
	// Group is empty for a table that advances by itself.
	Group string

	// suffix ends the names of silver and history.
	suffix string
}

// OriginWithTopic fills in what a flattened record doesn't say from its topic, which Debezium names PREFIX.SCHEMA.TABLE.
func OriginWithTopic(source change.Origin, topic string) change.Origin {
	return source.WithTopic(topic)
}

// TableOf resolves the table that a topic feeds, given the source table of one of its events.
func (b *Bridge) TableOf(topic string, source change.Origin) (*Table, error) {
	key, entry := b.Config.EntryOf(topic, source)
	if entry.MergeSources {
		// Which shard's row comes first is chance, so nothing may depend on it.
		if !strings.EqualFold(key, topic) || entry.Name == "" {
			return nil, change.Stopf("tables.%s has merge_sources, so its key must be the topic, %q, and it needs a `name`", key, topic)
		}
		source = OriginWithTopic(change.Origin{}, topic)
	}
	if err := b.Config.checkCombined(cmp.Or(key, source.Table), entry, b.HasPostgres()); err != nil {
		return nil, change.Stopf("%w.\nNothing was lost. Settle it in an entry of the table's own, and reload the config", err)
	}
	t, err := b.NewTable(cmp.Or(entry.Name, source.Table), key, entry)
	if err != nil {
		return nil, change.Stopf("%s: %w.\nNothing was lost. Set tables.%q.name and start lakegate again", source, err, source.String())
	}
	t.Schema = cmp.Or(t.Schema, strings.ToLower(source.Schema), "public")
	return t, nil
}

// TableNamed resolves the short name that a user gives. The table need not exist.
func (b *Bridge) TableNamed(name string) (*Table, error) {
	key, entry := b.Config.EntryNamed(name)
	if err := b.Config.checkCombined(cmp.Or(key, name), entry, b.HasPostgres()); err != nil {
		return nil, err
	}
	return b.NewTable(name, key, entry)
}

// NewTable resolves an entry against the defaults. The key is the entry's in `tables`, which error messages name, or empty.
func (b *Bridge) NewTable(name, key string, entry TableConfig) (*Table, error) {
	if b.withTrackA && entry.Tracks == nil && b.Config.Defaults.Tracks == nil {
		entry.Tracks = []string{"a", "b"}
	}
	t := &Table{
		Name: strings.ToLower(name), Schema: b.Config.TrackA.Schema, Sorting: silver.Sorting{By: entry.SortBy, Configured: true},
		Placement: b.Config.place(name, entry.Policy, b.HasPostgres()), Group: b.Config.GroupOf(name),
	}
	types, err := entry.Types()
	t.Options = change.Options{
		Name: cmp.Or(key, t.Name), Key: entry.Key, Types: types, Exclude: entry.Exclude, Rename: entry.Rename,
		Keyless: !t.On("a") && !t.On("b"), MergeSources: entry.MergeSources, Nearest: settings.Nearest,
		Uncounted: entry.WholeTransactions != nil && !*entry.WholeTransactions,
	}
	return t, cmp.Or(checkName(t.Name), err)
}

// Sinks are the layers that read the source themselves, each at its own pace: bronze and Track A.
func (t *Table) Sinks() []progress.Layer {
	var layers []progress.Layer
	if t.On("b") || t.On("bronze") {
		layers = append(layers, progress.Bronze)
	}
	if t.On("a") {
		layers = append(layers, progress.TrackA)
	}
	return layers
}

// Derived are the layers that are built from bronze: silver and history.
func (t *Table) Derived() []progress.Layer {
	switch {
	case !t.On("b"):
		return nil
	case t.History:
		return []progress.Layer{progress.Silver, progress.History}
	}
	return []progress.Layer{progress.Silver}
}

// Has reports whether the table is written to a layer.
func (t *Table) Has(layer progress.Layer) bool {
	return slices.Contains(t.Sinks(), layer) || slices.Contains(t.Derived(), layer)
}

// Inactive returns the same table, with silver and history under the names that they have while they are inactive.
func (t *Table) Inactive() *Table {
	inactive := *t
	inactive.suffix = change.InactiveSuffix
	return &inactive
}

// DerivedName names the table's silver or history.
func (c *Config) DerivedName(t *Table, layer progress.Layer) lake.Name {
	name := c.SilverName(t.Name)
	if layer == progress.History {
		name = c.HistoryName(t.Name)
	}
	name.Table += t.suffix
	return name
}
