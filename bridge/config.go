package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/gold"
	"lakegate/bridge/kafka"
	"lakegate/bridge/runner/lanes"
	"lakegate/bridge/source"
	"lakegate/catalogs/connect"
	"lakegate/internal/pattern"
)

// Config is the bridge's part of lakegate.yaml.
type Config struct {
	Kafka      kafka.Config            `yaml:"kafka"`
	Registry   debezium.RegistryConfig `yaml:"schema_registry"`
	Source     source.Config           `yaml:"source"`
	TrackA     TrackAConfig            `yaml:"track_a"`
	Namespaces Namespaces              `yaml:"namespaces"`
	// Workers is how many tables each layer of a lane writes at once, unless the lane says.
	Workers  int                 `yaml:"workers"`
	Lanes    lanes.Config        `yaml:"lanes"`
	Trino    connect.TrinoConfig `yaml:"trino"`
	Gold     gold.Config         `yaml:"gold"`
	Defaults Policy              `yaml:"defaults"`
	// Tables are by topic, or by the source table's name with or without its schema, in any letter case, or by a pattern of names.
	Tables map[string]TableConfig `yaml:"tables"`
	Groups map[string]GroupConfig `yaml:"groups"`
}

// TrackAConfig names the role that writes Track A. Trino's catalog file says where the database is.
type TrackAConfig struct {
	User     string `yaml:"user"`
	Password string `yaml:"password"`
	// Schema holds every table. By default each goes into one named like its source's.
	Schema string `yaml:"schema"`
}

// Namespaces are those of the Iceberg tables.
type Namespaces struct {
	Bronze string `yaml:"bronze"`
	Silver string `yaml:"silver"`
}

// Policy is what can be set for all tables, and for one.
type Policy = lanes.Policy

// TableConfig is an entry of `tables`.
type TableConfig struct {
	Policy       `yaml:",inline"`
	Name         string            `yaml:"name"`
	Key          []string          `yaml:"key"`
	Columns      map[string]string `yaml:"columns"`
	Exclude      []string          `yaml:"exclude"`
	Rename       map[string]string `yaml:"rename"`
	SortBy       []string          `yaml:"sort_by"`
	MergeSources bool              `yaml:"merge_sources"`
	// WholeTransactions is true if it is unset.
	WholeTransactions *bool `yaml:"whole_transactions"`
}

const defaultWorkers = 4

// WorkersOf is how many tables each layer of a lane writes at once. Each dedicated table is a lane by itself.
func (c *Config) WorkersOf(lane lanes.Lane) int {
	if lane == lanes.Dedicated {
		return 1
	}
	return cmp.Or(c.Lanes[lane].Workers, c.Workers, defaultWorkers)
}

// TrackAConnections has room for the workers of the lanes that have tables on Track A, and for a table that is being opened.
func (c *Config) TrackAConnections() int {
	workers, counted := 0, map[lanes.Lane]bool{}
	count := func(own Policy, tables int) {
		if p := c.Lanes.Assign(own, c.Defaults, true); p.On("a") && p.Lane == lanes.Dedicated {
			workers += tables
		} else if p.On("a") && !counted[p.Lane] {
			workers, counted[p.Lane] = workers+c.WorkersOf(p.Lane), true
		}
	}
	count(Policy{}, 1)
	for key, entry := range c.Tables {
		if pattern.Is(key) { // how many tables it will match isn't known
			count(c.Combined(key, entry).Policy, c.WorkersOf(lanes.Fleet))
		} else {
			count(c.Combined(key, entry).Policy, 1)
		}
	}
	for _, group := range c.Groups {
		if lane, _ := c.pace(group); !counted[lane] || lane == lanes.Dedicated {
			workers, counted[lane] = workers+c.WorkersOf(lane), true
		}
	}
	return max(workers, c.WorkersOf(lanes.Fleet)) + 1
}

// Placement returns the lane, tracks and interval of the table that has the given name in our layers.
func (c *Config) Placement(table string, hasPostgres bool) lanes.Placement {
	_, settings := c.EntryNamed(table)
	return c.place(table, settings.Policy, hasPostgres)
}

// Validate reports every problem but those of the section `kafka`, which only a running bridge needs.
func (c *Config) Validate(hasPostgres bool) error {
	problems := []error{
		c.Registry.Validate(), c.Source.Validate(), c.Trino.Validate(), c.Gold.Validate(c.Trino.Configured()),
		prefixed("defaults", errors.Join(c.Defaults.ValidateDefaults(hasPostgres), c.checkTrino(c.Defaults))), prefixed("lanes", c.Lanes.Validate()),
		prefixed("defaults", c.Lanes.Check(Policy{}, c.Defaults)), c.ValidateGroups(),
	}
	if c.Workers < 0 || c.Workers > lanes.MaxWorkers {
		problems = append(problems, fmt.Errorf("workers is %d: choose 1 to %d", c.Workers, lanes.MaxWorkers))
	}
	for key, name := range map[string]string{"namespaces.bronze": c.Namespaces.Bronze, "namespaces.silver": c.Namespaces.Silver, "track_a.schema": c.TrackA.Schema} {
		if name != "" {
			problems = append(problems, prefixed(key, checkName(name)))
		}
	}
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(c.Tables)) {
		problems = append(problems, c.checkEntry(key, hasPostgres))
		if other, ok := seen[strings.ToLower(key)]; ok && c.Tables[key].Name == c.Tables[other].Name {
			problems = append(problems, fmt.Errorf("tables.%s and tables.%s would be one table: give one of them a `name`", other, key))
		}
		seen[strings.ToLower(key)] = key
	}
	return errors.Join(problems...)
}

func (c *Config) checkTrino(p Policy) error {
	if (p.Lane == lanes.OnRead || p.Engine == lanes.Trino) && !c.Trino.Configured() {
		return errors.New("the lane on-read and the engine trino need Trino: set trino.url")
	}
	return nil
}

// prefixed puts a config key before each line of an error.
func prefixed(key string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(key + ": " + strings.ReplaceAll(err.Error(), "\n", "\n"+key+": "))
}

// Validate reports every problem.
func (t TableConfig) Validate(hasPostgres bool) error {
	_, err := t.Types()
	problems := []error{t.Policy.Validate(hasPostgres), err}
	if t.Name != "" {
		problems = append(problems, checkName(strings.ToLower(t.Name)))
	}
	if slices.Contains(t.Key, "") || slices.Contains(t.Exclude, "") || slices.Contains(t.SortBy, "") || slices.Contains(slices.Collect(maps.Values(t.Rename)), "") {
		problems = append(problems, errors.New("a column's name is empty"))
	}
	for _, column := range t.Key {
		if slices.ContainsFunc(t.Exclude, func(excluded string) bool { return strings.EqualFold(excluded, column) }) {
			problems = append(problems, fmt.Errorf("column %s is in the key, and can't be excluded", column))
		}
	}
	for i, column := range t.SortBy {
		same := func(other string) bool { return strings.EqualFold(other, column) }
		switch {
		case slices.ContainsFunc(t.Exclude, same):
			problems = append(problems, fmt.Errorf("column %s is excluded, so the table can't be sorted by it", column))
		case slices.ContainsFunc(t.SortBy[:i], same):
			problems = append(problems, fmt.Errorf("the sort order names column %s twice", column))
		}
	}
	return errors.Join(problems...)
}

// Types parses the overrides of `columns`.
func (t TableConfig) Types() (map[string]change.Type, error) {
	types := map[string]change.Type{}
	var problems []error
	for _, column := range slices.Sorted(maps.Keys(t.Columns)) {
		var err error
		types[column], err = change.ParseType(t.Columns[column])
		problems = append(problems, prefixed("column "+column, err))
	}
	return types, errors.Join(problems...)
}
