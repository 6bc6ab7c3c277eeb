package lag

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
)

// stalledAfter is how long a change may wait for a table that has no SLA, on top of two of its intervals.
const stalledAfter = 5 * time.Minute

const onRead = string(lanes.OnRead)

// Input is what a report needs besides the recorders' files.
type Input struct {
	DataDir string
	Now     time.Time
	// Running tells whether a bridge holds the data folder.
	Running bool
	// Heartbeat is the bridge's last. Where that is old, the caller updates its positions if it can.
	Heartbeat progress.Heartbeat
}

// Read reports on one data folder. Finish completes the report.
func Read(input Input, options Options) (Report, error) {
	statuses, err := progress.ReadStatuses(input.DataDir)
	if err != nil {
		return Report{}, err
	}
	checks, err := progress.ReadChecks(input.DataDir)
	if err != nil {
		return Report{}, err
	}
	m := Report{
		At: input.Now.UTC(), Sample: options.sample(), History: newSpan(input.Now, options.History),
		Tables: []Table{}, Bridges: input.bridges(), Connectors: append([]progress.Connector{}, input.Heartbeat.Connectors...),
		Exports: []Export{}, Groups: []Group{}, Notes: []string{}, Retired: progress.Retired(input.DataDir),
	}
	for name := range checks {
		if statuses[name] == nil { // a table whose topic has gone
			statuses[name] = map[progress.Layer]progress.Status{}
		}
	}
	for _, name := range m.Retired {
		delete(statuses, name)
	}
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		r := row{Input: &input, report: &m, of: statuses[name]}
		table, err := r.summarize(name)
		if err != nil {
			return Report{}, err
		}
		r.addCheck(&table, checks[name])
		m.Tables = append(m.Tables, table)
	}
	err = m.addGroups(&input, statuses)
	return m, err
}

func (s *Input) bridges() []Bridge {
	bridge := Bridge{Name: s.Heartbeat.Bridge, State: Running, Seen: s.Heartbeat.At}
	switch never := s.Heartbeat.At.IsZero(); {
	case !s.Running && never:
		return []Bridge{}
	case !s.Running:
		bridge.State = Down
	case !never && !s.Heartbeat.Fresh(s.Now):
		bridge.State = Hung
	}
	return []Bridge{bridge}
}

// row makes one Table.
type row struct {
	*Input
	report    *Report
	of        map[progress.Layer]progress.Status
	placement progress.Placement
}

func (r *row) summarize(name string) (Table, error) {
	if placement := progress.LatestPlacement(r.of); placement != nil {
		r.placement = *placement
	}
	p := r.placement
	if _, model := r.of[progress.Gold]; model {
		p.Lane = string(progress.Gold)
	}
	t := NewTable(name, p.Lane, p.SLA)
	t.Engine, t.Topic, t.Tracks, t.Bridge = p.Engine, p.Topic, p.Tracks, r.Heartbeat.Bridge
	for _, layer := range progress.Layers {
		status, known := r.of[layer]
		if status.Problem != "" {
			t.Fail(Problem{layer, status.Stopped, status.Problem})
		}
		if status.Stopped {
			t.MarkLate(fmt.Sprintf("%s has stopped", layer))
		}
		if layer == progress.Source && known && r.Now.Sub(status.Waiting) > stalledAfter {
			t.MarkLate("it has been failing for " + Text(r.Now.Sub(status.Waiting)))
		}
		if healthy := status.Problem == ""; layer == progress.Source || !known || layer == progress.Silver && p.Lane == onRead && healthy {
			continue
		}
		stage, err := r.stage(&t, status)
		if err != nil {
			return t, err
		}
		t.Counts[layer] = status.Counts
		t.Set(layer, stage)
	}
	if bronze := t.Layers[progress.Bronze]; p.Lane == onRead && bronze != nil && t.Layers[progress.Silver] == nil {
		t.Silver = bronze.Delay // the view shows a change as soon as bronze has it
	}
	if stage := t.mainStage(); stage != nil {
		t.Job = stage.Job
	}
	r.addTrust(&t)
	t.Awaits = r.awaited()
	if p.Topic != "" && slices.ContainsFunc(r.report.Bridges, func(b Bridge) bool { return b.State != Running }) {
		t.worsen(Unknown)
	}
	if unpolled := r.Now.Sub(r.Heartbeat.Polled); p.Topic != "" && !r.Heartbeat.Polled.IsZero() && unpolled > max(r.maxWait(), progress.HeartbeatTimeout) {
		t.MarkLate("nothing has been known of its topic for " + Text(unpolled))
	}
	return t, nil
}

// maxWait is how long a change may wait.
func (r *row) maxWait() time.Duration {
	return cmp.Or(r.placement.SLA, stalledAfter+2*r.placement.Interval)
}

func (r *row) stage(t *Table, status progress.Status) (*Stage, error) {
	stage := &Stage{Load: status.Load, Committed: status.Committed, Totals: status.Totals, Backlog: r.backlog(status)}
	if status.Jobs != (progress.Percentiles{}) {
		job := pick(status.Jobs, r.report.Sample)
		stage.Job, stage.JobQueue = new(progress.Seconds(job.Work)), new(progress.Seconds(job.Queue))
	}
	delivered := pick(status.Delays, r.report.Sample)
	if delivered == (progress.Split{}) {
		delivered.Queue = status.Delay // all that an earlier release has kept
	}
	waiting, silent := r.waiting(status), r.silence()
	stage.Waiting = progress.Seconds(waiting)
	if shown := longest(delivered, progress.Split{Queue: waiting}, progress.Split{Source: silent}); shown.Total() > 0 || !status.Committed.IsZero() {
		stage.Delay, stage.Source = new(progress.Seconds(shown.Total())), new(progress.Seconds(shown.Source))
		stage.Queue, stage.Work = new(progress.Seconds(shown.Queue)), new(progress.Seconds(shown.Work))
	}
	if !status.Starting.IsZero() {
		t.Starting = true
		t.worsen(Starting)
	}
	if reason := r.verdict(status, delivered, waiting, silent); reason != "" {
		stage.Late = true
		t.MarkLate(reason)
	}
	if status.Skew != (progress.Skew{}) && r.Now.Sub(status.Committed) < progress.Window {
		t.Skew = &status.Skew
	}
	span := r.report.History
	if span == nil {
		return stage, nil
	}
	var err error
	stage.History, err = span.read(r.DataDir, status.Table, status.Layer)
	if max(waiting, silent) > 0 {
		span.Mark(stage.History, r.Now, max(waiting, silent))
	}
	return stage, err
}

func longest(splits ...progress.Split) progress.Split {
	return slices.MaxFunc(splits, func(a, b progress.Split) int { return cmp.Compare(a.Total(), b.Total()) })
}

// verdict says why a layer is late, if it is. A delay that is over counts only for a while, so a quiet table isn't late.
func (r *row) verdict(status progress.Status, delivered progress.Split, waiting, silent time.Duration) string {
	sla, quiet := r.placement.SLA, r.Now.Sub(status.Committed)
	// A load has a long queue by nature. It is late only if it makes no progress.
	loading := status.Load == progress.Snapshot && quiet < max(r.maxWait(), time.Minute)
	switch {
	case silent > 0:
		return "its connector has been silent for " + Text(silent)
	case waiting > r.maxWait() && !status.Starting.IsZero():
		return fmt.Sprintf("%s has not started, and a change has waited %s", status.Layer, Text(waiting))
	case waiting > r.maxWait() && !loading:
		return fmt.Sprintf("a change has waited %s for %s", Text(waiting), status.Layer)
	case sla > 0 && delivered.Total() > sla && status.Load == "" && quiet < LateFor(r.report.Sample, sla):
		return fmt.Sprintf("%s was %s after T0, most of it %s", status.Layer, Text(delivered.Total()), longestPart(delivered))
	}
	return ""
}

// LateFor is for how long after its commit a delay beyond the SLA keeps the table late.
func LateFor(sample string, sla time.Duration) time.Duration {
	if sample == Latest {
		return min(max(sla, time.Minute), progress.Window)
	}
	return progress.Window
}

func longestPart(s progress.Split) string {
	switch max(s.Source, s.Queue, s.Work) {
	case s.Source:
		return "before Kafka"
	case s.Queue:
		return "in the queue"
	}
	return "in its run"
}

// waiting is the age of the oldest change that a layer lacks, wherever on the way that is.
func (r *row) waiting(status progress.Status) time.Duration {
	since := r.since(status)
	if bronze := r.of[progress.Bronze]; status.Layer.Derived() {
		since = progress.Earliest(since, r.since(bronze))
		// A layer that hangs between two runs, or works off a backlog, can't tell what it lacks. One that is failing has said so.
		if status.Problem == "" && status.Through > 0 && bronze.Through > status.Through {
			since = progress.Earliest(since, bronze.Committed, progress.FirstChangeAfter(r.DataDir, status.Table, status.Through))
		}
	}
	if since.IsZero() {
		return 0
	}
	return max(r.Now.Sub(since), 0)
}

// since trusts the heartbeat only where the layer hasn't committed meanwhile, unless Kafka was asked after that.
func (r *row) since(status progress.Status) time.Time {
	position := r.Heartbeat.Topics[r.placement.Topic][status.Layer]
	if position.Behind == 0 || status.Committed.After(r.Heartbeat.Polled) {
		return progress.Earliest(status.Waiting, status.Starting)
	}
	return progress.Earliest(status.Waiting, status.Starting, position.Since)
}

func (r *row) backlog(status progress.Status) *int64 {
	sink, behind := status.Layer, int64(0)
	if bronze := r.of[progress.Bronze]; sink.Derived() {
		sink, behind = progress.Bronze, max(bronze.Through-status.Through, 0)
	}
	position, known := r.Heartbeat.Topics[r.placement.Topic][sink]
	if !known || r.Now.Sub(r.Heartbeat.Polled) > progress.HeartbeatTimeout {
		return nil
	}
	return new(behind + position.Behind)
}

// silence is for how long the table's connector has been silent, or 0 if it isn't.
func (r *row) silence() time.Duration {
	for _, c := range r.Heartbeat.Connectors {
		if c.Silent && c.Feeds(r.placement.Topic) && r.Now.Sub(r.Heartbeat.Polled) < progress.HeartbeatTimeout {
			return r.Heartbeat.Polled.Sub(c.Seen)
		}
	}
	return 0
}

// NewTable is a row with no layer yet.
func NewTable(name, lane string, sla time.Duration) Table {
	t := Table{
		Table: name, Lane: lane, State: OK, Problems: []Problem{}, Trust: Explain(name), SchemaChanges: []change.SchemaChange{},
		Counts: map[progress.Layer]change.Counts{}, Layers: map[progress.Layer]*Stage{},
	}
	if sla > 0 {
		t.SLA = new(progress.Seconds(sla))
	}
	return t
}

// Set adds a layer.
func (t *Table) Set(layer progress.Layer, stage *Stage) {
	t.Layers[layer] = stage
	if field := map[progress.Layer]**float64{progress.TrackA: &t.TrackA, progress.Bronze: &t.Bronze, progress.Silver: &t.Silver, progress.History: &t.History, progress.Export: &t.Export}[layer]; field != nil {
		*field = stage.Delay
	}
}

// Fail adds a problem.
func (t *Table) Fail(problem Problem) {
	t.Problems = append(t.Problems, problem)
	if problem.Stopped {
		t.worsen(Stopped)
	} else {
		t.worsen(Retrying)
	}
}

// MarkLate makes the table late. The first reason stays, since it is the one nearest to the source.
func (t *Table) MarkLate(reason string) { t.Late, t.Reason = true, cmp.Or(t.Reason, reason) }

// mainStage is the layer whose run is the table's job in its lane.
func (t *Table) mainStage() *Stage {
	return cmp.Or(t.Layers[progress.Silver], t.Layers[progress.Bronze], t.Layers[progress.TrackA], t.Layers[progress.Gold])
}
