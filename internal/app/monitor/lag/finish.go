package lag

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakegate/bridge/progress"
	"lakegate/internal/pattern"
)

// Finish adds the exports to their tables, puts those in order, sums up the lanes, keeps the tables that were asked for, and lists the breaches.
func (m *Report) Finish(options Options) {
	m.addExports()
	slices.SortStableFunc(m.Tables, func(a, b Table) int { return strings.Compare(a.Table, b.Table) })
	m.sumLanes()
	if len(options.Tables) > 0 {
		m.Tables = slices.DeleteFunc(m.Tables, func(t Table) bool {
			return !slices.ContainsFunc(options.Tables, func(name string) bool { return pattern.Match(name, t.Table) })
		})
		m.Groups = slices.DeleteFunc(m.Groups, func(g Group) bool {
			return !slices.ContainsFunc(m.Tables, func(t Table) bool { return t.Group == g.Group })
		})
	}
	m.Running, m.Breaches = len(m.Bridges) > 0, []string{}
	for _, b := range m.Bridges {
		if b.State != Running {
			m.Running, m.Breaches = false, append(m.Breaches, b.breach(m))
		}
	}
	for _, t := range m.Tables {
		m.Breaches = append(m.Breaches, t.breaches()...)
	}
}

func (b Bridge) breach(m *Report) string {
	switch name := strings.TrimSpace("bridge " + b.Name); {
	case b.State == Unreachable:
		return fmt.Sprintf("lakegate at %s gave no report, so its tables are missing here: %s", b.URL, b.Error)
	case b.Seen.IsZero():
		return name + " is not running"
	case b.State == Hung:
		return fmt.Sprintf("%s is hung: its process is there, but has shown no life for %s", name, Text(m.At.Sub(b.Seen)))
	default:
		return fmt.Sprintf("%s is not running; it was last seen %s ago", name, Text(m.At.Sub(b.Seen)))
	}
}

func (m *Report) sumLanes() {
	lanes := map[string]Lane{}
	for _, t := range m.Tables {
		lane := lanes[t.Lane]
		lane.Lane, lane.Tables = t.Lane, lane.Tables+1
		if t.Late {
			lane.Late++
		}
		lanes[t.Lane] = lane
	}
	delete(lanes, "")
	m.Lanes = []Lane{}
	for _, name := range slices.Sorted(maps.Keys(lanes)) {
		lane := lanes[name]
		lane.Job = m.laneJob(name)
		m.Lanes = append(m.Lanes, lane)
	}
	for i := range m.Tables {
		t := &m.Tables[i]
		if at := slices.IndexFunc(m.Lanes, func(l Lane) bool { return l.Lane == t.Lane }); at >= 0 {
			t.LaneJob = m.Lanes[at].Job
		}
		if t.Lane == "dedicated" { // each such table is a lane of its own
			t.LaneJob = t.turnaround()
		}
	}
}

// laneJob leaves out tables whose last run was long before the lane's: they took no part in its last round.
func (m *Report) laneJob(lane string) (job *float64) {
	tables := slices.DeleteFunc(slices.Clone(m.Tables), func(t Table) bool { return t.Lane != lane || t.turnaround() == nil })
	if len(tables) == 0 {
		return nil
	}
	last := slices.MaxFunc(tables, func(a, b Table) int { return a.mainStage().Committed.Compare(b.mainStage().Committed) })
	for _, t := range tables {
		if last.mainStage().Committed.Sub(t.mainStage().Committed) < progress.Window && (job == nil || *t.turnaround() > *job) {
			job = t.turnaround()
		}
	}
	return job
}

// turnaround is how long the table's run took from being due to being done.
func (t *Table) turnaround() *float64 {
	stage := t.mainStage()
	if stage == nil || stage.Job == nil || stage.JobQueue == nil {
		return nil
	}
	return new(progress.Seconds(progress.Duration(*stage.Job + *stage.JobQueue)))
}
