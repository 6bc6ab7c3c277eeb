package bench

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/site"
)

const (
	groupTables = 5
	// groupBacklog is in transactions, each of which changes every table about ten times.
	groupBacklog = 6000
)

func init() {
	register("groups-hot", withStreams(1+groupTables, hotRows, benchHotGroup))
	register("groups-backlog", withStreams(groupTables, fleetRows, benchGroupBacklog))
}

// withStreams gives a benchmark a fleet of tables, each with a snapshot in its topic.
func withStreams(tables, rows int, bench func(context.Context, *laneFixture) error) benchmark {
	return func(ctx context.Context, r *Run) error {
		return r.onSite(func(s *site.Site) error {
			p := &laneFixture{run: r, site: s}
			if err := p.open(ctx); err != nil {
				return err
			}
			defer p.close()
			for i := range tables {
				next, err := p.newStream(ctx, fmt.Sprint("part_", i), i, r.Scale(rows), true)
				if err != nil {
					return err
				}
				p.fleet = append(p.fleet, next)
			}
			return bench(ctx, p)
		})
	}
}

// config is for a bridge that has these tables and no other, with the default settings and a hot table's SLA.
func (u unit) config() site.Map {
	var names, topics []string
	for _, s := range u.streams {
		names, topics = append(names, s.table.Name), append(topics, s.topic)
	}
	config := site.Map{"kafka": site.Map{"topics": strings.Join(topics, "|")}, "defaults": site.Map{"sla": (5 * hotInterval).String()}}
	if u.grouped {
		config["groups"] = site.Map{"parts": site.Map{"tables": names}}
	}
	return config
}

// benchHotGroup changes each table of the group as fast as the one alone.
func benchHotGroup(ctx context.Context, p *laneFixture) error {
	alone, err := p.watchOnly(ctx, "one hot table", unit{streams: p.fleet[:1]})
	if err != nil {
		return err
	}
	together, err := p.watchOnly(ctx, "a hot group of five", unit{streams: p.fleet[1:], grouped: true})
	if err != nil {
		return err
	}
	p.run.Figure("one table, all windows: median delay", percentile(alone, 0.5), "s", Target{})
	p.run.Figure("one table, all windows: 99th percentile", percentile(alone, 0.99), "s", Target{})
	p.run.Figure("the group's cuts, all windows: median delay", percentile(together, 0.5), "s", Target{})
	p.run.Figure("the group's cuts, all windows: 99th percentile", percentile(together, 0.99), "s", Target{})
	p.run.Ratio("that against one table", percentile(together, 0.99), percentile(alone, 0.99), AtMost(1.5))
	return p.checkSilver(ctx, p.fleet)
}

func benchGroupBacklog(ctx context.Context, p *laneFixture) error {
	var outcome kgo.FirstErrPromise
	for range p.run.Scale(groupBacklog) {
		p.commit(ctx, unit{streams: p.fleet}, &outcome)
	}
	if err := outcome.Err(); err != nil {
		return err
	}
	draining := func(name string, grouped bool) Contender {
		return Contender{name, func(ctx context.Context, t *Trial) error {
			return p.run.onSite(func(s *site.Site) error { return p.drain(ctx, t, s, grouped) })
		}}
	}
	results, err := p.run.Compare(ctx, draining("five tables in a group", true), draining("the same without groups", false))
	if err != nil {
		return err
	}
	p.run.Figure("the group's rate", float64(unit{streams: p.fleet}.records())/results[0].Seconds, "records/s", Target{})
	p.run.Ratio("speed against no groups", results[1].Seconds, results[0].Seconds, AtLeast(0.8))
	return nil
}

// drain is timed from the start of the process until both tracks have everything: for a group, in a complete cut.
func (p *laneFixture) drain(ctx context.Context, t *Trial, s *site.Site, grouped bool) error {
	target, u := &laneFixture{site: s, lake: p.lake}, unit{grouped: grouped}
	for _, filled := range p.fleet {
		fresh := *filled // without what was known of another site's silver
		u.streams = append(u.streams, &fresh)
	}
	if err := s.Configure(u.config()); err != nil {
		return err
	}
	process, err := s.Start("--only", "bridge")
	if err != nil {
		return err
	}
	err = t.Time(func() error {
		err := until(ctx, u.records(), func() (int64, error) {
			time.Sleep(40 * time.Millisecond) // a look takes CPU from the bridge
			return target.visible(ctx, u)
		})
		if err != nil {
			return err
		}
		return until(ctx, 1, func() (int64, error) { return 1, inTrackA(ctx, s, u.streams) })
	}, process.PID())
	if err != nil {
		return err
	}
	t.Answer = fmt.Sprint(u.records(), " records")
	return target.checkSilver(ctx, u.streams[:1])
}

// inTrackA goes by the last event that changed a row, which a tombstone doesn't.
func inTrackA(ctx context.Context, s *site.Site, streams []*stream) error {
	var checks []string
	for _, st := range streams {
		checks = append(checks, fmt.Sprintf("(SELECT max(__seq) >= %d FROM %s.%s)", st.records-1, s.Schema, st.table.Name))
	}
	got, err := site.Postgres(ctx, s.Stack.TrackAReader, "SELECT "+strings.Join(checks, " AND "))
	if err != nil {
		return err
	}
	return site.RowsOf([][]any{{true}}).Equal(got)
}
