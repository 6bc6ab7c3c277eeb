package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/datadir"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
)

// Read makes the plan for the tables that the data folder's bridge follows, and for those that the config names.
func Read(c *bridge.Config, dataDir string, hasPostgres bool) (Plan, error) {
	if err := c.Validate(hasPostgres); err != nil {
		return Plan{}, err
	}
	replica, err := datadir.LoadReplica(dataDir)
	if err != nil {
		return Plan{}, err
	}
	site := Site{
		Assign:  func(own lanes.Policy) lanes.Placement { return c.Lanes.Assign(own, c.Defaults, hasPostgres) },
		Workers: c.WorkersOf,
	}
	used := map[string]bool{}
	for _, topic := range slices.Sorted(maps.Keys(replica.Topics)) {
		source := replica.Topics[topic]
		key, entry := c.EntryOf(topic, source)
		t := Table{Name: strings.ToLower(cmp.Or(entry.Name, source.Table)), Own: entry.Policy}
		if t.Runs, err = progress.Runs(dataDir, t.Name); err != nil {
			return Plan{}, err
		}
		t.Key, used[key] = cmp.Or(key, t.Name), true
		site.Tables = append(site.Tables, t)
	}
	for _, key := range c.OwnKeys() {
		name := c.NameOf(key)
		if !used[key] && !slices.ContainsFunc(site.Tables, func(t Table) bool { return t.Name == name }) {
			site.Tables = append(site.Tables, Table{Name: name, Key: key, Own: c.Combined(key, c.Tables[key]).Policy})
		}
	}
	return Make(site), nil
}
