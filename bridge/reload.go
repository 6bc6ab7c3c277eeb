package bridge

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"lakegate/bridge/change"
	"lakegate/internal/pattern"
)

// With returns a bridge that has another config, and shares b's connections. Closing either closes both.
// The sections that say how to reach a server must be the same in both configs.
func (b *Bridge) With(config Config) (*Bridge, error) {
	if err := config.Validate(b.HasPostgres()); err != nil {
		return nil, err
	}
	next := *b
	next.Config, next.pool = config, b.postgres.atLeast(b.postgresURL, config.TrackAConnections())
	return &next, nil
}

// Same reports whether two tables are written alike, whichever entries of the config say so.
func (t *Table) Same(other *Table) bool {
	bare := func(t Table) Table {
		t.Options.Name, t.Options.Nearest = "", nil
		return t
	}
	return reflect.DeepEqual(bare(*t), bare(*other))
}

// SameGroup reports whether a group runs alike under two configs: with the same members, present and future, and the same
// settings for each. Its schedule of named cuts is no part of that.
func (c *Config) SameGroup(other *Config, name string) bool {
	ours, theirs := c.Groups[name], other.Groups[name]
	if !slices.Equal(ours.Tables, theirs.Tables) || ours.AllowIncomplete != theirs.AllowIncomplete || len(ours.Tables) == 0 {
		return false
	}
	// A key or an entry that is a pattern stands for the tables that only it matches.
	for _, key := range slices.Concat(ours.Tables, slices.Collect(maps.Keys(c.Tables)), slices.Collect(maps.Keys(other.Tables))) {
		for _, table := range []string{c.NameOf(key), other.NameOf(key)} {
			if ours.mayHave(table) && !reflect.DeepEqual(c.asMember(ours, table), other.asMember(theirs, table)) {
				return false
			}
		}
	}
	return true
}

func (c *Config) asMember(g GroupConfig, table string) []any {
	_, entry := c.EntryNamed(table)
	placement := c.placeIn(g, entry.Policy, true)
	entry.Policy = Policy{}
	return []any{entry, placement}
}

// CheckExclusions refuses a config in which a mistyped key would end an exclusion: a table that is followed now would get a
// column back, while a new entry excludes that column and matches no such table.
func (c *Config) CheckExclusions(before *Config, followed map[string]change.Origin) error {
	used, lostBy := map[string]bool{}, map[string]string{}
	column := func(entry string) string { return strings.ToLower(strings.TrimSuffix(entry, "?")) }
	for topic, source := range followed {
		key, now := c.EntryOf(topic, source)
		used[key] = true
		for _, matching := range pattern.Matching(maps.Keys(c.Tables), source.Table, now.Name) {
			used[matching] = true
		}
		_, was := before.EntryOf(topic, source)
		for _, entry := range was.Exclude {
			if !slices.ContainsFunc(now.Exclude, func(kept string) bool { return column(kept) == column(entry) }) {
				lostBy[column(entry)] = source.String()
			}
		}
	}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(c.Tables)) {
		_, old := before.Tables[key]
		for _, entry := range c.Tables[key].Exclude {
			if table := lostBy[column(entry)]; table != "" && !old && !used[key] {
				problems = append(problems, fmt.Errorf("%s would no longer exclude %s, and the new entry tables.%s, which does, matches no table: "+
					"correct its key, or make the two changes one after the other", table, entry, key))
			}
		}
	}
	return errors.Join(problems...)
}
