// Package watch measures the delay after T0 of Iceberg tables that another pipeline writes.
//
// A snapshot says when its rows became visible, and the statistics of its files say when the source committed them.
// What a table still lacks shows upstream: in the pipeline's bronze, or in its topic.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zoneinfo

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
)

// Lane is what the report has for the lane of a watched table.
const Lane = "watched"

// Config is the section `watch`. Its keys are tables, as namespace.table, or patterns of one namespace's tables.
type Config map[string]Table

// Table says how to measure one.
type Table struct {
	// SourceTime is the column with each row's commit time at the source: a timestamp, or a number since the epoch.
	SourceTime string `yaml:"source_time"`
	// TimeZone is that of a timestamp that has none. The default is UTC.
	TimeZone string        `yaml:"time_zone"`
	SLA      time.Duration `yaml:"sla"`
	// Bronze is the table of events that this one is made of. Its column is SourceTime, unless BronzeSourceTime is set.
	Bronze           string `yaml:"bronze"`
	BronzeSourceTime string `yaml:"bronze_source_time"`
	// Topic is the one that the pipeline reads.
	Topic string `yaml:"topic"`
}

// Has reports whether a table is watched.
func (c Config) Has(table string) bool {
	_, named := c[table]
	return named || len(pattern.Matching(maps.Keys(c), table)) > 0
}

// expand gives each table of the lake that a pattern matches the most specific entry. A pattern stays, with its problem,
// if it matches nothing.
func (c Config) expand(ctx context.Context, opened *lake.Lake) (expanded Config, unmatched map[string]error) {
	expanded, unmatched = maps.Clone(c), map[string]error{}
	for key := range c {
		if !pattern.Is(key) {
			continue
		}
		given, _ := lake.ParseName(key) // Validate has parsed it
		names, err := opened.Catalog.Tables(ctx, strings.ToLower(given.Namespace))
		unmatched[key] = cmp.Or(err, errors.New("the pattern matches no table: check it, and which lake this is"))
		for _, name := range names {
			table := name.String()
			if !pattern.Match(key, table) {
				continue
			}
			delete(expanded, key)
			if _, named := c[table]; !named {
				expanded[table] = c[pattern.Matching(maps.Keys(c), table)[0]]
			}
		}
	}
	return expanded, unmatched
}

// Validate reports every problem.
func (c Config) Validate(hasKafka bool) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(c)) {
		for _, err := range c[name].problems(name, hasKafka) {
			if err != nil {
				problems = append(problems, fmt.Errorf("watch.%s: %w", name, err))
			}
		}
	}
	return errors.Join(problems...)
}

func (t Table) problems(name string, hasKafka bool) []error {
	_, nameErr := lake.ParseName(name)
	_, zoneErr := time.LoadLocation(t.TimeZone)
	problems := []error{nameErr, zoneErr}
	if t.Bronze != "" {
		_, err := lake.ParseName(t.Bronze)
		problems = append(problems, err)
	}
	if pattern.Is(name) && (t.Bronze != "" || t.Topic != "") {
		problems = append(problems, errors.New("bronze and topic are for one table: give that an entry of its own"))
	}
	if t.SourceTime == "" {
		problems = append(problems, errors.New("source_time is missing: name the column that has each row's commit time at the source"))
	}
	if t.SLA < 0 {
		problems = append(problems, errors.New("sla is negative"))
	}
	if t.Topic != "" && !hasKafka {
		problems = append(problems, errors.New("topic needs kafka.brokers"))
	}
	return problems
}
