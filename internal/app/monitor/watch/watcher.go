package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/iceberg/lake"
)

const tablesAtOnce = 8

// Watcher remembers what it has read, so that a report costs one request to the catalog for each table that hasn't changed.
// Its zero value is ready, and it is safe for concurrent use.
type Watcher struct {
	mu      sync.Mutex
	lake    *lake.Lake
	cluster *kafka.Cluster
	tables  map[string]*watched
}

// Sources say how to reach what is watched.
type Sources struct {
	OpenLake func(context.Context) (*lake.Lake, error)
	Kafka    kafka.Config
}

type watched struct {
	Table
	name          string
	table, bronze log
}

// Report adds a row for each table of a valid config. A table that can't be measured has a problem, and is late.
func (w *Watcher) Report(ctx context.Context, config Config, sources Sources, m *lag.Report) {
	if len(config) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	openErr := w.open(ctx, sources)
	var unmatched map[string]error
	if openErr == nil {
		config, unmatched = config.expand(ctx, w.lake)
	}
	maps.DeleteFunc(w.tables, func(name string, _ *watched) bool { return config[name] == Table{} })
	names := slices.Sorted(maps.Keys(config))
	rows := make([]row, len(names))
	var measuring errgroup.Group
	measuring.SetLimit(tablesAtOnce)
	for i, name := range names {
		if known := w.tables[name]; known == nil || known.Table != config[name] {
			w.tables[name] = &watched{Table: config[name], name: name}
		}
		r := &rows[i]
		*r = row{watched: w.tables[name], matrix: m, result: lag.NewTable(name, Lane, config[name].SLA)}
		measuring.Go(func() error {
			err := cmp.Or(openErr, unmatched[name])
			if err == nil {
				err = r.measure(ctx, w.lake, w.cluster)
			}
			if err != nil {
				r.result.Fail(lag.Problem{Layer: progress.Source, Message: err.Error()})
				r.result.MarkLate("it can't be measured")
			}
			return nil
		})
	}
	_ = measuring.Wait() // each failure is in its row
	for _, r := range rows {
		m.Tables, m.Notes = append(m.Tables, r.result), append(m.Notes, r.notes...)
	}
}

func (w *Watcher) open(ctx context.Context, sources Sources) (err error) {
	if w.tables == nil {
		w.tables = map[string]*watched{}
	}
	if w.lake == nil {
		w.lake, err = sources.OpenLake(ctx)
	}
	if err == nil && w.cluster == nil && len(sources.Kafka.Brokers) > 0 {
		w.cluster, err = kafka.NewCluster(sources.Kafka)
	}
	return err
}

// Close drops the connections.
func (w *Watcher) Close() {
	if w.lake != nil {
		_ = w.lake.Close() // it has only been read
	}
	if w.cluster != nil {
		w.cluster.Close()
	}
}

// row makes one table's line of the report.
type row struct {
	*watched
	matrix *lag.Report
	result lag.Table
	notes  []string
}

func (r *row) measure(ctx context.Context, opened *lake.Lake, cluster *kafka.Cluster) error {
	update := func(l *log, table, column string) error {
		name, _ := lake.ParseName(table)
		zone, _ := time.LoadLocation(r.TimeZone)
		return l.update(ctx, opened, name, column, zone)
	}
	first, err := &r.table, update(&r.table, r.name, r.SourceTime)
	if err == nil && r.Bronze != "" {
		first, err = &r.bronze, update(&r.bronze, r.Bronze, cmp.Or(r.BronzeSourceTime, r.SourceTime))
	}
	var since time.Time
	var backlog *int64
	r.result.Topic = r.Topic
	if err == nil && r.Topic != "" {
		backlog = new(int64)
		*backlog, since, err = cluster.After(ctx, r.Topic, cmp.Or(first.wrote, time.Unix(0, 0)))
	}
	if err != nil {
		return err
	}
	if r.Bronze != "" {
		r.add(progress.Bronze, &r.bronze, since, backlog)
		lacked, err := r.bronze.lackedBy(ctx, &r.table)
		if err != nil {
			return err
		}
		since, backlog = earlierAfter(time.Time{}, since, lacked), nil
	} else if r.Topic == "" {
		r.notes = append(r.notes, r.name+": a stall looks like a quiet table; name its bronze or its topic to tell them apart.")
	}
	r.add(progress.Silver, &r.table, since, backlog)
	return nil
}

// add fills in one layer, given the time of the oldest change that it lacks.
func (r *row) add(layer progress.Layer, l *log, since time.Time, backlog *int64) {
	now, stage := r.matrix.At, &lag.Stage{Backlog: backlog, Committed: l.wrote.UTC()}
	var waiting time.Duration
	if !since.IsZero() {
		waiting = max(now.Sub(since), 0)
		stage.Waiting, stage.Delay = progress.Seconds(waiting), new(progress.Seconds(waiting))
	}
	var reason string
	if waiting > cmp.Or(r.SLA, stalledAfter) {
		reason = fmt.Sprintf("a change has waited %s for %s", lag.Text(waiting), layer)
	}
	if len(l.commits) > 0 {
		c, last := pick(l.commits, r.matrix.Sample), l.commits[len(l.commits)-1]
		stage.Delay = new(progress.Seconds(max(c.delay(), waiting)))
		if ahead := last.newest.Sub(last.at); ahead > progress.SkewTolerance {
			r.result.Skew = &progress.Skew{Clock: "source", Seconds: progress.Seconds(ahead)}
		}
		switch {
		case c.first:
			stage.Load = progress.Snapshot
		case r.SLA > 0 && c.delay() > r.SLA && now.Sub(last.at) < lag.LateFor(r.matrix.Sample, r.SLA):
			reason = cmp.Or(reason, fmt.Sprintf("%s was %s after T0", layer, lag.Text(c.delay())))
		}
		if c.approximate {
			r.notes = append(r.notes, fmt.Sprintf("%s: a commit rewrote more rows than are read for a report, so the delay of %s may be longer than shown.", r.name, layer))
		}
	}
	stage.Late = reason != ""
	if stage.Late {
		r.result.MarkLate(reason)
	}
	stage.History = history(r.matrix, l.commits, waiting)
	r.result.Set(layer, stage)
}

// stalledAfter is how long a change may wait for a table without an SLA. It leaves room for a job that runs each night.
const stalledAfter = 26 * time.Hour

// pick takes the last commit, or a percentile of the commits by their longest delays.
func pick(commits []commit, sample string) commit {
	share, ok := map[string]float64{lag.P50: 0.50, lag.P95: 0.95, lag.P99: 0.99}[sample]
	sorted := slices.DeleteFunc(slices.Clone(commits), func(c commit) bool { return c.first })
	if !ok || len(sorted) == 0 {
		return commits[len(commits)-1]
	}
	slices.SortFunc(sorted, func(a, b commit) int { return cmp.Compare(a.delay(), b.delay()) })
	return sorted[int(math.Ceil(share*float64(len(sorted))))-1]
}

func history(m *lag.Report, commits []commit, waiting time.Duration) []*float64 {
	if m.History == nil {
		return nil
	}
	cells := make([]*float64, m.History.Cells)
	for _, c := range commits {
		if !c.first {
			m.History.Mark(cells, c.at, c.delay())
		}
	}
	if waiting > 0 {
		m.History.Mark(cells, m.At, waiting)
	}
	return cells
}
