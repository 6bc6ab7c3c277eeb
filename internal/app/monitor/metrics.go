package monitor

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/exporters/status"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor/lag"
)

// A metric is read afresh from the data folder at each scrape, so a table that has gone leaves no series behind.
// Labels are names from the config or the source, never users, keys or messages.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func newMetric(name, help string, labels ...string) metric {
	m := metric{prometheus.NewDesc("lakegate_"+name, help, labels, nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		m.kind = prometheus.CounterValue
	}
	return m
}

var (
	partReady     = newMetric("ready", "1 if the part passes /readyz.", "part")
	reportFailed  = newMetric("report_failed", "1 if the part's status couldn't be read, so that its metrics are missing.", "part")
	configRefused = newMetric("config_refused", "1 if the last reload was refused, so that an older config is in force.")

	tableInfo    = newMetric("table_info", "Always 1: where the table runs.", "table", "lane", "engine")
	tableSLA     = newMetric("table_sla_seconds", "The table's SLA, if it has one.", "table")
	tableLate    = newMetric("table_late", "1 if the table is late.", "table")
	tableState   = newMetric("table_state", "1 for the state that the table is in, else 0.", "table", "state")
	tableDoubt   = newMetric("table_unconfirmed", "1 if the table may differ from its source for this cause.", "table", "cause")
	tableLoading = newMetric("table_loading", "1 while the table's first snapshot is under way, or a model waits for one.", "table")
	tableProven  = newMetric("table_proven_timestamp_seconds", "When the table was last proven equal to its source, or 0 for never.", "table")
	tableSkew    = newMetric("table_clock_skew_seconds", "By how much a clock is ahead, where one is found to be wrong.", "table", "clock")
	laneJob      = newMetric("lane_job_seconds", "The wall time of the lane's last round.", "lane")
	layerDelay   = newMetric("table_delay_seconds", "Delay after T0: of the last commit, or of a change that still waits.", "table", "layer")
	layerWaiting = newMetric("table_backlog_seconds", "The age of the oldest change that the layer lacks, or 0.", "table", "layer")
	layerBacklog = newMetric("table_backlog_records", "The records that the layer lacks.", "table", "layer")
	layerRuns    = newMetric("table_runs_total", "Runs that held a change or failed.", "table", "layer")
	layerFailed  = newMetric("table_failed_runs_total", "Runs that failed.", "table", "layer")
	layerQueue   = newMetric("table_queue_seconds_total", "Time that runs waited for a worker.", "table", "layer")
	layerWork    = newMetric("table_run_seconds_total", "Time that runs took.", "table", "layer")
	layerRows    = newMetric("table_rows_total", "Events that the layer has taken.", "table", "layer")
	layerRefused = newMetric("table_quarantined_total", "Records that the layer has put into the quarantine.", "table", "layer")

	checkEvery    = newMetric("table_check_interval_seconds", "How often the table is to be compared with its source.", "table")
	checkUnproven = newMetric("table_unproven_seconds", "The time since the table's last proof, or since it joined the schedule.", "table")
	checkFailing  = newMetric("table_check_failing", "1 if the last attempt to check the table against its source failed.", "table")
	checkRepaired = newMetric("table_repaired_rows_total", "Rows that have been repaired from the source.", "table")

	tableAwaits = newMetric("table_transaction_wait_seconds", "For how long a table outside a group has waited for the rest of a source transaction, or 0.", "table")

	groupHeld        = newMetric("group_held_seconds", "For how long the table has held back its group, or 0.", "group", "table")
	groupUnmatched   = newMetric("group_unmatched_entries", "The group's names and patterns that match no table.", "group")
	groupComplete    = newMetric("group_cut_complete", "1 if the group's latest cut is complete.", "group")
	groupCut         = newMetric("group_cut_timestamp_seconds", "When the group's latest cut was made.", "group")
	groupCompleteCut = newMetric("group_complete_cut_timestamp_seconds", "When its latest complete cut was made.", "group")

	connectorSilent = newMetric("connector_silent", "1 if the connector's heartbeats have stopped.", "connector")
	connectorSeen   = newMetric("connector_seen_timestamp_seconds", "When the connector was last heard from.", "connector")

	exportFailing   = newMetric("export_failing", "1 if the export's last run failed.", "table", "destination")
	exportWaiting   = newMetric("export_backlog_seconds", "The age of the oldest change that the copy is known to lack, or 0.", "table", "destination")
	exportOverdue   = newMetric("export_overdue_seconds", "For how long the export's next run has been due.", "table", "destination")
	exportEvery     = newMetric("export_interval_seconds", "How often the export is to run.", "table", "destination")
	exportPublished = newMetric("export_published_timestamp_seconds", "When the copy last got a change.", "table", "destination")
	exportTook      = newMetric("export_run_seconds", "The wall time of the last run that published something.", "table", "destination")
	exportRows      = newMetric("export_rows", "The rows of the copy.", "table", "destination")
	exportSent      = newMetric("export_sent_bytes_total", "Bytes sent to the destination.", "table", "destination")
)

type scrape chan<- prometheus.Metric

func (s scrape) put(m metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	s <- sample
}

func (s scrape) known(m metric, value *float64, labels ...string) {
	if value != nil {
		s.put(m, *value, labels...)
	}
}

func (s scrape) flag(m metric, set bool, labels ...string) {
	if set {
		s.put(m, 1, labels...)
	} else {
		s.put(m, 0, labels...)
	}
}

// Describe names nothing, which Prometheus takes for a collector whose series come and go.
func (m *Monitor) Describe(chan<- *prometheus.Desc) {}

// Collect reports only on the parts that run here, so that processes which share a data folder repeat no series.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	s := scrape(out)
	s.flag(configRefused, m.refused.Load())
	for part, err := range m.readiness() {
		s.flag(partReady, err == nil, part)
	}
	if m.runs(config.Bridge) || m.runs(config.Gold) {
		report, err := m.reports.localLag(context.Background(), lag.Options{})
		s.flag(reportFailed, err != nil, config.Bridge)
		s.bridge(report)
	}
	if m.runs(config.Exporter) {
		exports, err := status.Read(m.config.DataDir)
		s.flag(reportFailed, err != nil, config.Exporter)
		for _, export := range exports {
			// No alert may fire for an export that was run by hand, or has left the config: this process hasn't scheduled it.
			if export.NextRun.After(m.started) {
				s.export(export)
			}
		}
	}
}

func (s scrape) bridge(report lag.Report) {
	for _, t := range report.Tables {
		s.table(t)
	}
	for _, g := range report.Groups {
		if g.Bridge != "" {
			s.group(g)
		}
	}
	for _, lane := range report.Lanes {
		s.known(laneJob, lane.Job, lane.Lane)
	}
	for _, connector := range report.Connectors {
		s.flag(connectorSilent, connector.Silent, connector.Name)
		s.put(connectorSeen, float64(connector.Seen.Unix()), connector.Name)
	}
}

func (s scrape) table(t lag.Table) {
	s.put(tableInfo, 1, t.Table, t.Lane, t.Engine)
	s.known(tableSLA, t.SLA, t.Table)
	s.flag(tableLate, t.Late, t.Table)
	for _, state := range lag.States {
		s.flag(tableState, t.State == state, t.Table, state)
	}
	for _, cause := range slices.Concat(change.Causes, progress.SourceCauses) {
		s.flag(tableDoubt, t.Has(cause), t.Table, string(cause))
	}
	s.flag(tableLoading, t.Loading, t.Table)
	s.proof(t)
	if t.Group == "" && t.Provable() {
		s.put(tableAwaits, longestHolds(t.Awaits)[t.Table], t.Table)
	}
	if t.Skew != nil {
		s.put(tableSkew, t.Skew.Seconds, t.Table, t.Skew.Clock)
	}
	for layer, stage := range t.Layers {
		labels := []string{t.Table, string(layer)}
		s.known(layerDelay, stage.Delay, labels...)
		s.put(layerWaiting, stage.Waiting, labels...)
		if stage.Backlog != nil {
			s.put(layerBacklog, float64(*stage.Backlog), labels...)
		}
		if counts, written := t.Counts[layer]; written {
			s.put(layerRuns, float64(stage.Totals.Runs), labels...)
			s.put(layerFailed, float64(stage.Totals.Failed), labels...)
			s.put(layerQueue, stage.Totals.QueueSeconds, labels...)
			s.put(layerWork, stage.Totals.RunSeconds, labels...)
			s.put(layerRows, float64(counts.Events), labels...)
			s.put(layerRefused, float64(counts.Quarantined), labels...)
		}
	}
}

// longestHolds has the longest for each table, whatever its layer.
func longestHolds(holds []lag.Hold) map[string]float64 {
	longest := map[string]float64{}
	for _, hold := range holds {
		longest[hold.Table] = max(longest[hold.Table], hold.Seconds)
	}
	return longest
}

func (s scrape) group(g lag.Group) {
	held := longestHolds(g.HeldBy)
	for _, table := range g.Tables {
		s.put(groupHeld, held[table], g.Group, table)
		delete(held, table)
	}
	for table, seconds := range held { // those that have no topic yet
		s.put(groupHeld, seconds, g.Group, table)
	}
	s.put(groupUnmatched, float64(len(g.Unmatched)), g.Group)
	if g.Latest != nil {
		s.flag(groupComplete, len(g.Latest.Doubts) == 0, g.Group)
		s.put(groupCut, float64(g.Latest.Made.Unix()), g.Group)
	}
	if g.Complete != nil {
		s.put(groupCompleteCut, float64(g.Complete.Made.Unix()), g.Group)
	}
}

func (s scrape) proof(t lag.Table) {
	switch {
	case t.Proven != nil:
		s.put(tableProven, float64(t.Proven.Unix()), t.Table)
	case t.Provable():
		s.put(tableProven, 0, t.Table)
	}
	if c := t.Check; c != nil {
		s.put(checkEvery, c.Every, t.Table)
		s.put(checkUnproven, c.Unproven, t.Table)
		s.flag(checkFailing, c.Problem != "", t.Table)
		s.put(checkRepaired, float64(c.Repaired), t.Table)
	}
}

func (s scrape) export(e status.Export) {
	age := func(since time.Time) float64 {
		if since.IsZero() {
			return 0
		}
		return max(time.Since(since).Seconds(), 0)
	}
	labels := []string{e.Table, e.Location}
	s.flag(exportFailing, e.Problem != "", labels...)
	s.put(exportWaiting, age(e.Waiting), labels...)
	s.put(exportOverdue, age(e.NextRun), labels...)
	s.put(exportEvery, e.Every.Seconds(), labels...)
	s.put(exportRows, float64(e.Rows), labels...)
	s.put(exportSent, float64(e.TotalBytesSent), labels...)
	if !e.Published.IsZero() {
		s.put(exportPublished, float64(e.Published.Unix()), labels...)
		s.put(exportTook, e.Took.Seconds(), labels...)
	}
}
