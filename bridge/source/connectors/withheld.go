package connectors

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakegate/bridge/change"
)

// Withheld is what connectors keep out of one table's events.
type Withheld struct {
	// Omitted columns are in no event. Masked ones are there with other values than the source's.
	Omitted, Masked []string
	// RowFilter names a transform that may drop some rows' events, or is empty.
	RowFilter string
}

// connector is as Kafka Connect's REST API describes one.
type connector struct {
	Name, Type string
	Config     map[string]string
}

var notInTopics = regexp.MustCompile(`[^\w.-]`)

func (c connector) topic(table change.Origin) string {
	return c.Config["topic.prefix"] + "." + notInTopics.ReplaceAllString(table.String(), "_")
}

// capturing picks the connectors that may send a table. If it can't tell which of them feed lakegate, all of them count.
func capturing(all []connector, table change.Origin, follows func(topic string) bool) []connector {
	found := slices.DeleteFunc(slices.Clone(all), func(c connector) bool {
		omits, err := c.omits("table")
		return err == nil && omits(table.String())
	})
	ours := slices.DeleteFunc(slices.Clone(found), func(c connector) bool { return follows == nil || !follows(c.topic(table)) })
	if len(ours) > 0 {
		return ours
	}
	return found
}

func withheld(connectors []connector, table change.Origin, columns []string) (w Withheld, err error) {
	for _, c := range connectors {
		omits, err := c.omits("column")
		if err != nil {
			return w, err
		}
		masks, err := c.masks()
		if err != nil {
			return w, err
		}
		// Unlike the lists, a mask also matches a name that begins with the database.
		database := cmp.Or(c.Config["database.pdb.name"], c.Config["database.dbname"])
		for _, column := range columns {
			name := table.String() + "." + column
			matches := func(mask *regexp.Regexp) bool { return mask.MatchString(name) || mask.MatchString(database+"."+name) }
			w.note(column, omits(name), slices.ContainsFunc(masks, matches))
		}
		for _, transform := range names(c.Config["transforms"]) {
			if !c.spares(transform, table) {
				w.noteTransform(c, transform, columns)
			}
		}
	}
	return w, nil
}

func (w *Withheld) note(column string, omitted, masked bool) {
	switch {
	case omitted:
		w.Omitted = append(w.Omitted, column)
	case masked:
		w.Masked = append(w.Masked, column)
	}
}

// spares reports whether a transform is sure to leave a table's events alone, by its topic.regex or by a predicate on the topic.
// That is never sure after a router, which renames topics.
func (c connector) spares(transform string, table change.Origin) bool {
	all, key := names(c.Config["transforms"]), "transforms."+transform+"."
	routes := func(name string) bool { return strings.Contains(c.Config["transforms."+name+".type"], "Router") }
	if slices.ContainsFunc(all[:slices.Index(all, transform)], routes) || strings.Contains(c.topic(table), "${") || c.Config["topic.delimiter"] != "" {
		return false
	}
	misses := func(expression string, negate bool) bool {
		matches, err := regexp.MatchString("^(?:"+expression+")$", c.topic(table))
		return err == nil && expression != "" && !strings.Contains(expression, "${") && matches == negate
	}
	predicate := "predicates." + c.Config[key+"predicate"] + "."
	return misses(c.Config[key+"topic.regex"], false) || strings.HasSuffix(c.Config[predicate+"type"], ".TopicNameMatches") &&
		misses(c.Config[predicate+"pattern"], strings.EqualFold(c.Config[key+"negate"], "true"))
}

func (w *Withheld) noteTransform(c connector, name string, columns []string) {
	setting := func(key string) string { return c.Config["transforms."+name+"."+key] }
	lists := func(text, column string) bool {
		return slices.ContainsFunc(names(text), func(field string) bool { return field == column || strings.HasSuffix(field, "."+column) })
	}
	switch class := setting("type"); {
	case strings.HasSuffix(class, "MaskField$Value"):
		for _, column := range columns {
			w.note(column, false, lists(setting("fields"), column))
		}
	case strings.HasSuffix(class, "ReplaceField$Value"):
		dropped, kept := setting("exclude")+","+setting("blacklist"), setting("include")+","+setting("whitelist")
		for _, column := range columns {
			w.note(column, lists(dropped, column) || len(names(kept)) > 0 && !lists(kept, "after") && !lists(kept, column), false)
		}
	case class == "org.apache.kafka.connect.transforms.Filter", class == "io.debezium.transforms.SchemaChangeEventFilter":
		// These can't look at a row's values.
	case strings.Contains(class, "Filter"):
		w.RowFilter = fmt.Sprintf("the transform %q of the connector %q", name, c.Name)
	}
}

// omits returns the test that the include and exclude lists of a kind make, which is table or column.
func (c connector) omits(kind string) (func(name string) bool, error) {
	if key := kind + ".include.list"; strings.TrimSpace(c.Config[key]) != "" {
		included, err := c.patterns(key)
		return func(name string) bool { return !included.MatchString(name) }, err
	}
	excluded, err := c.patterns(kind + ".exclude.list")
	return excluded.MatchString, err
}

func (c connector) masks() (masks []*regexp.Regexp, err error) {
	for key := range c.Config {
		if strings.HasPrefix(key, "column.mask.") || strings.HasPrefix(key, "column.truncate.") {
			mask, err := c.patterns(key)
			if err != nil {
				return nil, err
			}
			masks = append(masks, mask)
		}
	}
	return masks, nil
}

// listEntry is one of Debezium's comma-separated patterns, in which a comma may be escaped.
var listEntry = regexp.MustCompile(`(?:\\.|\{[^}]*\}|[^,\\])+`)

// patterns reads a list that matches as Debezium's do: the whole name, in any letter case.
func (c connector) patterns(key string) (*regexp.Regexp, error) {
	entries := listEntry.FindAllString(c.Config[key], -1)
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	list, err := regexp.Compile("(?i)^(?:" + strings.Join(entries, "|") + ")$")
	if err != nil || strings.Contains(c.Config[key], "${") {
		setting, _, _ := strings.Cut(key, ".with.salt") // a salt is a secret
		return nil, fmt.Errorf("lakegate can't read %q of the connector %q, and so can't tell what it keeps back. "+
			"Write it without variables, lookarounds and back references; or list its columns under `exclude`, and remove source.connect", setting, c.Name)
	}
	return list, nil
}

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}
