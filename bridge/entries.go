package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"lakegate/bridge/change"
	"lakegate/internal/pattern"
)

// OwnKeys lists the keys of `tables` that aren't patterns, in order.
func (c *Config) OwnKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Tables)), pattern.Is)
}

// OwnKey finds a table's own entry in `tables` under the first of the names that has one: as it is written, or in another letter case.
func (c *Config) OwnKey(names ...string) string {
	keys := c.OwnKeys()
	for _, name := range names {
		if slices.Contains(keys, name) {
			return name
		}
		if i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, name) }); i >= 0 {
			return keys[i]
		}
	}
	return ""
}

// EntryOf returns the settings of the table that a topic feeds, with those of the patterns that match it.
// The key is that of its own entry, or empty.
func (c *Config) EntryOf(topic string, source change.Origin) (key string, entry TableConfig) {
	key = c.OwnKey(topic, source.String(), source.Table)
	// A key that is a topic needn't show the table's name, which the patterns go by.
	entry = c.own(key)
	given := entry.Name
	entry.Name = cmp.Or(given, source.Table)
	entry = c.Combined(cmp.Or(key, source.Table), entry)
	entry.Name = given
	return key, entry
}

// EntryNamed is EntryOf for the table that has the given name in our layers.
func (c *Config) EntryNamed(name string) (key string, entry TableConfig) {
	keys := c.OwnKeys()
	if i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(c.NameOf(key), name) }); i >= 0 {
		key = keys[i]
	}
	return key, c.Combined(cmp.Or(key, name), c.own(key))
}

func (c *Config) own(key string) TableConfig {
	if key == "" {
		return TableConfig{}
	}
	return c.Tables[key]
}

// patternsOf lists the patterns that apply to a key of `tables`, or to a table without an entry, the most specific first.
// They go by what a command knows of a table too: its name in lakegate, and the name in its key.
func (c *Config) patternsOf(key string, entry TableConfig) []string {
	written := key[strings.LastIndexByte(key, '.')+1:]
	return pattern.Matching(maps.Keys(c.Tables), written, cmp.Or(entry.Name, written))
}

// Combined completes the entry of a key, or of a table's name, from the patterns that match it.
func (c *Config) Combined(key string, entry TableConfig) TableConfig {
	for _, matching := range c.patternsOf(key, entry) {
		entry = entry.over(c.Tables[matching])
	}
	return entry
}

// over takes from a less specific entry what t leaves unset. An exclusion is never overridden.
func (t TableConfig) over(under TableConfig) TableConfig {
	for _, column := range under.Exclude {
		if !hasName(t.Exclude, column) {
			t.Exclude = append(slices.Clip(t.Exclude), column)
		}
	}
	t.Columns, t.Rename = MergeByColumn(under.Columns, t.Columns), MergeByColumn(under.Rename, t.Rename)
	own, other := reflect.ValueOf(&t).Elem(), reflect.ValueOf(under)
	for _, field := range reflect.VisibleFields(own.Type()) {
		if value := own.FieldByIndex(field.Index); !field.Anonymous && value.IsZero() {
			value.Set(other.FieldByIndex(field.Index))
		}
	}
	return t
}

// MergeByColumn joins two settings by column. Where both have one, in any letter case, over wins.
func MergeByColumn(under, over map[string]string) map[string]string {
	if len(under) == 0 {
		return over
	}
	merged := maps.Clone(under)
	for column := range over {
		maps.DeleteFunc(merged, func(other, _ string) bool { return strings.EqualFold(other, column) })
	}
	maps.Copy(merged, over)
	return merged
}

// checkEntry reports the problems of an entry as it is written, and else those that the patterns give it.
func (c *Config) checkEntry(key string, hasPostgres bool) error {
	entry := c.Tables[key]
	problems := []error{c.checkSettings(entry, hasPostgres)}
	if pattern.Is(key) && strings.Contains(key, ".") {
		problems = append(problems, errors.New("a pattern matches a table's name, so leave out the schema and the topic's prefix"))
	}
	if pattern.Is(key) && (entry.Name != "" || entry.MergeSources) {
		problems = append(problems, errors.New("name and merge_sources are for one table: give that an entry of its own"))
	}
	if err := errors.Join(problems...); err != nil {
		return prefixed("tables."+key, err)
	}
	return c.checkCombined(key, c.Combined(key, entry), hasPostgres)
}

// checkCombined reports where the entries that apply to one table contradict each other.
func (c *Config) checkCombined(key string, combined TableConfig, hasPostgres bool) error {
	others := slices.DeleteFunc(c.patternsOf(key, combined), func(other string) bool { return other == key })
	if len(others) == 0 {
		return nil
	}
	return prefixed(fmt.Sprintf("tables.%s, with the settings of %s", key, strings.Join(others, " and ")), c.checkSettings(combined, hasPostgres))
}

func (c *Config) checkSettings(entry TableConfig, hasPostgres bool) error {
	return errors.Join(entry.Validate(hasPostgres), c.checkTrino(entry.Policy), c.Lanes.Check(entry.Policy, c.Defaults))
}
