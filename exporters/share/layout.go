package share

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"lakegate/internal/pattern"
)

// A layout is the shares and their tables under one config, and with what its patterns have matched. It never changes.
type layout struct {
	shares []*share
	tables map[string]*table // by id
}

// Check reports what Open would refuse in the config. It does no I/O.
func (o Options) Check() error {
	_, err := newLayout(o, nil, layout{})
	return err
}

func (o Options) patterns() (patterns []string) {
	for _, share := range o.Shares {
		patterns = append(patterns, share.Tables...)
	}
	slices.Sort(patterns)
	return slices.DeleteFunc(slices.Compact(patterns), func(entry string) bool { return !pattern.Is(entry) })
}

// newLayout takes a pattern's tables from those that are known to exist, and from those that the same share has in a layout
// that stays in force until the lake has been asked.
func newLayout(o Options, known []string, meanwhile layout) (layout, error) {
	l := layout{tables: map[string]*table{}}
	if err := o.Shares.Validate(o.Retention); err != nil {
		return l, err
	}
	grace := o.Retention.OrDefaults().Grace
	for _, name := range slices.Sorted(maps.Keys(o.Shares)) {
		added := &share{Share: o.Shares[name].orDefaults(grace), name: name, id: objectID(name), grace: grace, groups: map[string]*group{}}
		added.cache = &cache{limit: added.CacheBytes}
		for _, written := range slices.DeleteFunc(slices.Clone(added.Tables), pattern.Is) {
			if err := l.add(added, written, o); err != nil {
				return l, fmt.Errorf("share %s: %w", name, err)
			}
		}
		candidates := slices.Clone(known)
		if was := meanwhile.share(name); was != nil {
			for _, t := range was.tables {
				candidates = append(candidates, t.written)
			}
		}
		slices.Sort(candidates)
		for _, found := range slices.Compact(candidates) {
			if slices.ContainsFunc(added.Tables, func(entry string) bool { return pattern.Is(entry) && pattern.MatchTable(entry, found) }) {
				_ = l.add(added, found, o) // a pattern passes over a table that the share has already, or can't have
			}
		}
		slices.SortFunc(added.tables, func(a, b *table) int { return strings.Compare(a.key(), b.key()) })
		l.shares = append(l.shares, added)
	}
	return l, nil
}

func (l layout) add(to *share, written string, o Options) error {
	source, err := o.Resolve(written)
	if err != nil {
		return err
	}
	t := newTable(to, written, source)
	if len(t.schema) > maxName || len(t.name) > maxName {
		return fmt.Errorf("%s has a name of more than %d characters, which Delta Sharing forbids", written, maxName)
	}
	if other := l.tables[t.id]; other != nil {
		return fmt.Errorf("%s and %s would both be shared as %s: leave one out", other.source, source, t)
	}
	if o.GroupOf != nil {
		if of, grouped := o.GroupOf(source); grouped {
			to.join(t, of)
		}
	}
	if to.Cut != "" && t.group == nil {
		return fmt.Errorf("%s is in no group, so the cut %s can't have it: add it to the group, or put it in another share", written, to.Cut)
	}
	l.tables[t.id], to.tables = t, append(to.tables, t)
	return nil
}

func (l layout) share(name string) *share {
	if at := slices.IndexFunc(l.shares, func(s *share) bool { return strings.EqualFold(s.name, name) }); at >= 0 {
		return l.shares[at]
	}
	return nil
}

// adopt takes over from an earlier layout each lone table, and each group, that is served in the same way in both.
func (l layout) adopt(earlier layout) {
	for _, s := range l.shares {
		was := earlier.share(s.name)
		if was == nil || was.name != s.name || !was.sameSettings(s.Share) {
			continue
		}
		s.cache = was.cache
		for name, g := range s.groups {
			if old := was.groups[name]; old != nil && old.Definition() == g.Definition() && slices.EqualFunc(old.tables, g.tables, (*table).servesAs) {
				s.groups[name] = old
			}
		}
		for i, t := range s.tables {
			old := earlier.tables[t.id]
			if old != nil && old.servesAs(t) && (t.group == nil && old.group == nil || t.group != nil && s.groups[t.group.Name] == old.group) {
				s.tables[i], l.tables[t.id] = old, old
			}
		}
	}
}

func (s Share) sameSettings(other Share) bool {
	s.Tables = other.Tables
	return reflect.DeepEqual(s, other)
}

// servesAs is false for a table whose folder couldn't be read, so that it is tried again.
func (t *table) servesAs(other *table) bool {
	return t.loaded && t.String() == other.String() && t.source == other.source
}
