package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/pattern"
	"lakegate/internal/settings"
)

// storedTable is what a table's layers say of its source.
type storedTable struct {
	name   string
	schema *change.Schema
	// keys are the entries of `tables` that would apply to it.
	keys []string
}

// Unmatched describes each entry of `tables`, each column in one, and each member of a group, that matches nothing that has been loaded.
func (b *Bridge) Unmatched(ctx context.Context) (findings []string, err error) {
	if len(b.Config.Tables)+len(b.Config.Groups) == 0 {
		return nil, nil
	}
	tables, err := b.storedTables(ctx)
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	var known, names []string
	for _, t := range tables {
		known, names = append(known, t.keys...), append(names, t.name)
	}
	for _, group := range slices.Sorted(maps.Keys(b.Config.Groups)) {
		for _, entry := range b.Config.Groups[group].Unmatched(names) {
			findings = append(findings, fmt.Sprintf("groups.%s.tables names %s, which matches no table so far; the nearest is %s", group, entry, settings.Nearest(entry, names)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(b.Config.Tables)) {
		if pattern.Is(key) {
			findings = append(findings, b.Config.unmatchedPattern(key, tables, names)...)
			continue
		}
		i := slices.IndexFunc(tables, func(t storedTable) bool { return hasName(t.keys, key) })
		if i < 0 {
			findings = append(findings, fmt.Sprintf("tables.%s matches no table so far; the nearest is %s", key, settings.Nearest(key, known)))
			continue
		}
		findings = append(findings, unmatchedColumns(key, b.Config.Tables[key], tables[i].schema)...)
	}
	return findings, nil
}

// unmatchedPattern reports a column only if none of the pattern's tables has it.
func (c *Config) unmatchedPattern(key string, tables []storedTable, names []string) []string {
	var all *change.Schema
	for _, t := range tables {
		if !c.applies(key, t.name) {
			continue
		}
		all = cmp.Or(all, &change.Schema{})
		all.Fields, all.Columns = append(all.Fields, t.schema.Fields...), append(all.Columns, t.schema.Columns...)
		all.Exclude, all.Matched = append(all.Exclude, t.schema.Exclude...), append(all.Matched, t.schema.Matched...)
	}
	if all == nil {
		return []string{fmt.Sprintf("tables.%s matches no table so far; the nearest is %s", key, settings.Nearest(key, names))}
	}
	return unmatchedColumns(key, c.Tables[key], all)
}

// applies reports whether a pattern of `tables` applies to the table that has the given name in our layers.
func (c *Config) applies(key, table string) bool {
	own, entry := c.EntryNamed(table)
	return slices.Contains(c.patternsOf(cmp.Or(own, table), entry), key)
}

// UnappliedExclusions returns an error for each pattern that excludes columns and matches no table, once there are tables.
// If its key is mistyped, those columns are being stored. Optional columns don't count. It costs one listing of each track.
func (b *Bridge) UnappliedExclusions(ctx context.Context) (unapplied []error, err error) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(b.Config.Tables)), func(key string) bool {
		return !pattern.Is(key) || len(new(change.Schema).UnmatchedExclude(b.Config.Tables[key].Exclude)) == 0
	})
	if len(keys) == 0 {
		return nil, nil
	}
	names, err := b.Tables(ctx)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	for _, key := range keys {
		if !slices.ContainsFunc(names, func(name string) bool { return b.Config.applies(key, name) }) {
			unapplied = append(unapplied, fmt.Errorf("tables.%s excludes %s, but matches no table so far; the nearest is %s. If the key is mistyped, correct it and reload the config",
				key, strings.Join(b.Config.Tables[key].Exclude, ", "), settings.Nearest(key, names)))
		}
	}
	return unapplied, nil
}

func (b *Bridge) storedTables(ctx context.Context) (tables []storedTable, err error) {
	names, err := b.Tables(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		t, err := b.TableNamed(name)
		if err != nil {
			continue // no table of ours has such a name
		}
		sink, err := b.OpenSink(ctx, t, t.Sinks()[0])
		if errors.As(err, new(change.Stop)) {
			continue // it is another program's, or reports its own problem
		} else if err != nil {
			return nil, err
		}
		schema, checkpoint := sink.Stored()
		sink.Close()
		if schema != nil {
			tables = append(tables, storedTable{name, schema, b.keysOf(name, schema.Source, checkpoint)})
		}
	}
	return tables, nil
}

// keysOf follows TableOf for topics, and EntryNamed for files.
func (b *Bridge) keysOf(name string, source change.Origin, checkpoint change.Checkpoint) (keys []string) {
	for topic := range checkpoint.Cursors {
		if filepath.IsAbs(topic) {
			key, _ := b.Config.EntryNamed(name)
			keys = append(keys, cmp.Or(key, name))
		} else if topic != BackfillCursor {
			source := OriginWithTopic(source, topic)
			keys = append(keys, topic, source.String(), source.Table)
		}
	}
	return keys
}

func unmatchedColumns(key string, entry TableConfig, schema *change.Schema) (findings []string) {
	fields := schema.SourceNames()
	if len(fields) == 0 {
		return nil
	}
	report := func(setting, column string) {
		findings = append(findings, fmt.Sprintf("tables.%s.%s names %s, which matches no column; the nearest is %s", key, setting, column, settings.Nearest(column, fields)))
	}
	for _, column := range schema.UnmatchedExclude(entry.Exclude) {
		if !hasName(schema.Exclude, column) { // if it was in force already, the next row will show whether it matches
			report("exclude", column)
		}
	}
	for _, column := range slices.Sorted(maps.Keys(entry.Rename)) {
		if !hasName(fields, column) {
			report("rename", column)
		}
	}
	either := slices.Concat(fields, columnar.Names(schema.Columns), slices.Collect(maps.Values(entry.Rename)))
	for _, column := range slices.Sorted(maps.Keys(entry.Columns)) {
		if !hasName(either, column) {
			report("columns", column)
		}
	}
	for _, column := range entry.Key {
		if !hasName(either, column) {
			report("key", column)
		}
	}
	return findings
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
