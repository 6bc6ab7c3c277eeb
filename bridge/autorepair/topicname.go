package autorepair

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/source"
)

var (
	notInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)
	notInAvro  = regexp.MustCompile(`[^A-Za-z0-9_]`)
)

// topicSuffix is what Debezium puts after its topic.prefix.
func topicSuffix(origin change.Origin) string {
	return "." + notInTopic.ReplaceAllString(origin.String(), "_")
}

// avroName is a column's name in events, if the connector adjusts names for Avro.
func avroName(column string) string { return notInAvro.ReplaceAllString(column, "_") }

func withAvroNames(columns []string) (names []string) {
	for _, column := range columns {
		names = append(names, column, avroName(column))
	}
	return names
}

// topicPrefixes are those of the topics that are named after the source's tables. If there is none yet, it is what
// kafka.topics begins with, up to the first dot.
func topicPrefixes(pattern string, topics []string, tables []source.Listed) []string {
	suffixes, prefixes := map[string]bool{}, map[string]bool{}
	for _, t := range tables {
		suffixes[topicSuffix(t.Origin)] = true
	}
	for _, topic := range topics {
		for i := range len(topic) {
			if suffixes[topic[i:]] {
				prefixes[topic[:i]] = true
			}
		}
	}
	if len(prefixes) > 0 {
		return slices.Sorted(maps.Keys(prefixes))
	}
	literal, _ := regexp.MustCompile(pattern).LiteralPrefix()
	if prefix, _, found := strings.Cut(literal, "."); found {
		return []string{prefix}
	}
	return nil
}

// candidate is a table of the source that the config asks for.
type candidate struct {
	source.Listed
	table *bridge.Table
	// topic is the name that its topic has or would have, if that matches kafka.topics.
	topic string
}

// candidates finds the tables whose topics would match kafka.topics, or that `tables` names, by their names in our layers.
// It leaves out a name that several of them would get, unless only one of those has a matching topic.
func candidates(b *bridge.Bridge, topics []string, tables []source.Listed) map[string]candidate {
	prefixes, matches := topicPrefixes(b.Config.Kafka.Topics, topics, tables), regexp.MustCompile("^(?:"+b.Config.Kafka.Topics+")$")
	byName := map[string][]candidate{}
	for _, listed := range tables {
		c := candidate{Listed: listed}
		for _, prefix := range prefixes {
			if topic := prefix + topicSuffix(listed.Origin); matches.MatchString(topic) {
				c.topic = cmp.Or(c.topic, topic)
			}
		}
		if c.topic == "" && b.Config.OwnKey(listed.Origin.String(), listed.Origin.Table) == "" {
			continue
		}
		var err error
		if c.table, err = b.TableOf(c.topic, listed.Origin); err == nil && isCompared(c.table) {
			byName[c.table.Name] = append(byName[c.table.Name], c)
		}
	}
	found := map[string]candidate{}
	for name, all := range byName {
		if len(all) > 1 {
			all = slices.DeleteFunc(all, func(c candidate) bool { return c.topic == "" })
		}
		if len(all) == 1 {
			found[name] = all[0]
		}
	}
	return found
}
