package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/runner/lanes"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
	"lakegate/internal/settings"
)

// GroupConfig is an entry of `groups`: tables that advance together, from one source commit to the next.
type GroupConfig struct {
	// Tables are names in our layers, or patterns.
	Tables []string `yaml:"tables"`
	// AllowIncomplete lets gold, shares and exports use a cut that isn't complete.
	AllowIncomplete bool `yaml:"allow_incomplete"`
	// Cuts are the named cuts that a running bridge makes by itself.
	Cuts []CutSchedule `yaml:"cuts"`

	SLA      time.Duration `yaml:"sla"`
	Lane     lanes.Lane    `yaml:"lane"`
	Interval time.Duration `yaml:"interval"`
}

// MaxGroupTables bounds the names and patterns of a group.
const MaxGroupTables = 64

// Has reports whether the table of that name is a member.
func (g GroupConfig) Has(table string) bool {
	return slices.ContainsFunc(g.Tables, func(entry string) bool { return pattern.Match(entry, table) })
}

// overlaps reports whether a pattern can match a table that one of the group's patterns does.
func (g GroupConfig) overlaps(key string) bool {
	return slices.ContainsFunc(g.Tables, func(entry string) bool { return pattern.Is(entry) && pattern.Overlap(entry, key) })
}

// mayHave is Has for a name or a pattern.
func (g GroupConfig) mayHave(table string) bool {
	if pattern.Is(table) {
		return g.overlaps(table)
	}
	return g.Has(table)
}

// Unmatched returns the entries of Tables that match none of the names.
func (g GroupConfig) Unmatched(names []string) []string {
	return slices.DeleteFunc(slices.Clone(g.Tables), func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return pattern.Match(entry, name) })
	})
}

// GroupOf names the group of the table that has the given name in our layers. It is empty for a table that is in none.
func (c *Config) GroupOf(table string) string {
	for name, group := range c.Groups {
		if group.Has(table) {
			return name
		}
	}
	return ""
}

// Group returns the group that a user has named.
func (c *Config) Group(name string) (GroupConfig, error) {
	group, ok := c.Groups[name]
	switch {
	case ok:
		return group, nil
	case len(c.Groups) == 0:
		return group, fmt.Errorf("there is no group %.80q: the config has no `groups`", name)
	}
	return group, fmt.Errorf("there is no group %.80q; the nearest is %s", name, settings.Nearest(name, slices.Sorted(maps.Keys(c.Groups))))
}

// GroupOfTopic tells a topic's group from its name alone, as replicas must before any of them reads it.
// Debezium turns $ and # into _ there.
func (c *Config) GroupOfTopic(topic string) string {
	source := OriginWithTopic(change.Origin{}, topic)
	spelled := strings.NewReplacer("$", "_", "#", "_").Replace
	name := source.Table
	for _, key := range slices.Sorted(maps.Keys(c.Tables)) {
		if c.Tables[key].Name != "" && hasName([]string{topic, source.String(), source.Table}, spelled(key)) {
			name = c.Tables[key].Name
		}
	}
	if group := c.GroupOf(name); group != "" {
		return group
	}
	for _, group := range slices.Sorted(maps.Keys(c.Groups)) {
		if slices.ContainsFunc(c.Groups[group].Tables, func(entry string) bool { return pattern.Match(spelled(entry), name) }) {
			return group
		}
	}
	return ""
}

// Members returns the group's tables that have a bronze or a Track A and aren't retired, in order of name.
func (b *Bridge) Members(ctx context.Context, group string) ([]*Table, error) {
	config, err := b.Config.Group(group)
	if err != nil {
		return nil, err
	}
	names, err := b.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var members []*Table
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !config.Has(name) }) {
		t, err := b.TableNamed(name)
		if err == nil {
			err = b.CheckRetired(ctx, t)
		}
		if err == nil {
			members = append(members, t)
		} else if !errors.Is(err, lake.ErrRetired) {
			return nil, err
		}
	}
	return members, nil
}

// sharedLanes are those that a group can have. It takes the first that any member has.
var sharedLanes = []lanes.Lane{lanes.Dedicated, lanes.Hot, lanes.Fleet, lanes.BronzeOnly}

// place resolves a table's policy. A member of a group keeps its own tracks, and takes the group's lane and interval.
func (c *Config) place(table string, own Policy, hasPostgres bool) lanes.Placement {
	name := c.GroupOf(table)
	if name == "" {
		return c.Lanes.Assign(own, c.Defaults, hasPostgres)
	}
	return c.placeIn(c.Groups[name], own, hasPostgres)
}

func (c *Config) placeIn(group GroupConfig, own Policy, hasPostgres bool) lanes.Placement {
	p := c.Lanes.Assign(group.over(own), c.Defaults, hasPostgres)
	p.Lane, p.Interval = c.pace(group)
	return p
}

// over gives a member the group's settings. A member that is bronze-only stays without silver.
func (g GroupConfig) over(own Policy) Policy {
	own.SLA, own.Interval = cmp.Or(own.SLA, g.SLA), cmp.Or(g.Interval, own.Interval)
	if own.Lane != lanes.BronzeOnly {
		own.Lane = cmp.Or(g.Lane, own.Lane)
	}
	return own
}

// policies has the settings that a member can have, by each name or pattern of the group or of `tables` that stands for some.
func (c *Config) policies(g GroupConfig) map[string]Policy {
	policies := map[string]Policy{}
	for _, entry := range g.Tables {
		_, settings := c.EntryNamed(entry)
		policies[entry] = g.over(settings.Policy)
	}
	for key, entry := range c.Tables {
		if g.mayHave(c.NameOf(key)) {
			policies[key] = g.over(c.Combined(key, entry).Policy)
		}
	}
	return policies
}

// pace is the lane and the interval of the most urgent member.
func (c *Config) pace(g GroupConfig) (lane lanes.Lane, interval time.Duration) {
	rank := len(sharedLanes) - 1
	for _, own := range c.policies(g) {
		p := c.Lanes.Assign(own, c.Defaults, false)
		if i := slices.Index(sharedLanes, p.Lane); i >= 0 {
			rank = min(rank, i)
		}
		interval = min(cmp.Or(interval, p.Interval), p.Interval)
	}
	return sharedLanes[rank], interval
}
