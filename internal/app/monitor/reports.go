package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"lakegate/bridge/progress"
	"lakegate/exporters/status"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/app/monitor/watch"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
	"lakegate/internal/settings"
)

// watchTimeout bounds how long a report reads the watched tables, unless its caller sets a deadline. What was read by then is kept for the next.
const watchTimeout = 4 * time.Second

// commandTimeout leaves time for the first reading of many watched tables.
const commandTimeout = 2 * time.Minute

// Reports join what the bridge, the exporter and the peers have recorded. They are safe for concurrent use.
type Reports struct {
	config *config.Config
	peers  peers
	// watched stands in for the config's, since a reload can change it.
	watched atomic.Pointer[watch.Config]
	// watcher keeps what has been read of the watched tables, from one report to the next.
	watcher watch.Watcher
}

// NewReports opens nothing until a report needs it.
func NewReports(cfg *config.Config) *Reports {
	r := &Reports{config: cfg, peers: newPeers(cfg.Metrics)}
	r.watched.Store(&cfg.Watch)
	return r
}

// Close releases what was opened to read the watched tables and the peers.
func (r *Reports) Close() {
	r.watcher.Close()
	r.peers.client.CloseIdleConnections()
}

// gatherLag is the report of this data folder and of the peers. One that gives none is in it as missing.
func (r *Reports) gatherLag(ctx context.Context, options lag.Options) (lag.Report, error) {
	local, err := r.localLag(ctx, options)
	if err != nil || len(r.config.Metrics.Peers) == 0 {
		return local, err
	}
	var reports []lag.Report
	for _, answer := range askPeers[lag.Report](ctx, r.peers, lagRoute+"?"+options.Query()) {
		if answer.Err != nil {
			answer.Value = lag.Missing(answer.URL, answer.Err)
		}
		reports = append(reports, answer.Value)
	}
	return lag.Merge(options, local, reports...), nil
}

// Lag is gatherLag for a command: it refuses a table of which nothing is known, and reports a bridge as down if the config expects one that has never run.
// With watchedOnly, it leaves the bridges out.
func (r *Reports) Lag(ctx context.Context, options lag.Options, watchedOnly bool) (lag.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	all := options
	all.Tables = nil
	report, err := r.gatherLag(ctx, all)
	if err != nil {
		return report, err
	}
	var known []string
	for _, t := range report.Tables {
		known = append(known, strings.ToLower(t.Table))
	}
	for _, table := range options.Tables {
		if !slices.ContainsFunc(known, func(name string) bool { return pattern.Match(table, name) }) {
			return report, unknownTableError(table, known, report)
		}
	}
	switch {
	case watchedOnly:
		report.Bridges = []lag.Bridge{}
	case len(report.Bridges) == 0 && r.config.Bridge.Kafka.Topics != "":
		report.Bridges = []lag.Bridge{{State: lag.Down}}
	}
	report.Finish(options)
	return report, nil
}

func unknownTableError(table string, known []string, report lag.Report) error {
	if slices.Contains(report.Retired, strings.ToLower(table)) {
		return fmt.Errorf("%s %w", table, lake.ErrRetired)
	}
	text := "nothing is recorded of " + table
	if len(known) > 0 {
		text += "; the nearest is " + settings.Nearest(table, known)
	}
	if strings.Contains(table, ".") {
		text += ". If another pipeline writes it, give --source-time"
	}
	if slices.ContainsFunc(report.Bridges, func(b lag.Bridge) bool { return b.State == lag.Unreachable }) {
		text += ". It may be with a peer that gave no report"
	}
	return errors.New(text)
}

// localLag covers this data folder's bridge and exports, and the watched tables.
func (r *Reports) localLag(ctx context.Context, options lag.Options) (lag.Report, error) {
	report, err := lag.Local(ctx, r.config.DataDir, r.config.Bridge.Kafka, options)
	if err != nil {
		return report, err
	}
	exports, err := status.Read(r.config.DataDir)
	if err != nil {
		report.Notes = append(report.Notes, "Some exports are missing here: "+err.Error())
	}
	for _, export := range exports {
		report.Exports = append(report.Exports, r.exportOf(export))
	}
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, watchTimeout)
		defer cancel()
	}
	open := func(ctx context.Context) (*lake.Lake, error) { return r.config.OpenLake(ctx, false) }
	r.watcher.Report(ctx, *r.watched.Load(), watch.Sources{OpenLake: open, Kafka: r.config.Bridge.Kafka}, &report)
	report.Finish(options)
	return report, nil
}

// exportOf puts an export under the row of the table that it copies: a silver table's is its short name.
func (r *Reports) exportOf(e status.Export) lag.Export {
	table := e.Table
	if name, err := lake.ParseName(e.Source); err == nil {
		table = e.Source
		short := strings.TrimSuffix(name.Table, r.config.Bridge.SilverName("").Table)
		if !r.watched.Load().Has(e.Source) && r.config.Bridge.SilverName(short) == name {
			table = short
		}
	}
	return lag.Export{
		Table: table, Location: e.Location, Published: e.Published, Oldest: e.OldestCommitted, Job: progress.Seconds(e.Took),
		Checked: e.Checked, Waiting: e.Waiting, Overtaken: progress.FirstCommitAfter(r.config.DataDir, table, e.Checked),
		Every: e.Every.Seconds(), Next: e.NextRun, Running: e.Progress != nil, Problem: e.Problem, Stopped: e.Stopped, Loading: e.Loading,
	}
}

// allExports gives the exports of this data folder and of the peers. An error hides none of those that could be read.
func (r *Reports) allExports(ctx context.Context) ([]status.Export, error) {
	exports, err := status.Read(r.config.DataDir)
	problems := []error{err}
	for _, answer := range askPeers[[]status.Export](ctx, r.peers, exportsRoute) {
		exports = append(exports, answer.Value...)
		if answer.Err != nil {
			problems = append(problems, fmt.Errorf("the exports of %s are unknown: %w", answer.URL, answer.Err))
		}
	}
	// A peer may be this process, or have left an older status of an export that has moved.
	slices.SortFunc(exports, func(a, b status.Export) int {
		return cmp.Or(strings.Compare(a.Table, b.Table), strings.Compare(a.Location, b.Location), b.Checked.Compare(a.Checked))
	})
	same := func(a, b status.Export) bool { return a.Table == b.Table && a.Location == b.Location }
	return slices.CompactFunc(exports, same), errors.Join(problems...)
}
