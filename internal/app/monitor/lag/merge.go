package lag

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
)

// Missing stands in for the report of a process that gave none.
func Missing(url string, err error) Report {
	return Report{Bridges: []Bridge{{URL: url, State: Unreachable, Error: err.Error()}}}
}

// Merge makes one finished report of several processes', which were asked with the same sample and history.
// The first sets the time. A process may be among them twice. The reports stay as they are.
func Merge(options Options, first Report, others ...Report) Report {
	m := Report{At: first.At, Sample: options.sample(), History: first.History, Bridges: []Bridge{}, Notes: []string{}, Retired: []string{}}
	tables, connectors, exports := map[string]Table{}, map[string]progress.Connector{}, map[string]Export{}
	// A topic that has moved is still in the files of the replica that had it, if that one is down.
	alive, groups := map[string]bool{}, map[string]Group{}
	for _, part := range append([]Report{first}, others...) {
		for _, b := range part.Bridges {
			if !slices.ContainsFunc(m.Bridges, func(known Bridge) bool { return known.Name == b.Name && known.URL == b.URL }) {
				m.Bridges, alive[b.Name] = append(m.Bridges, b), b.State == Running
			}
		}
		for _, t := range part.Tables {
			if known, ok := tables[t.Table]; !ok || t.supersedes(&known, alive) {
				tables[t.Table] = t.aligned(part.History, m.History)
			}
		}
		for _, g := range part.Groups {
			if known, ok := groups[g.Group]; !ok || g.supersedes(&known, alive) {
				groups[g.Group] = g
			}
		}
		for _, c := range part.Connectors {
			if !c.Seen.Before(connectors[c.Topic].Seen) {
				connectors[c.Topic] = c
			}
		}
		for _, c := range part.Exports {
			if key := c.Table + " " + c.Location; !c.Checked.Before(exports[key].Checked) {
				exports[key] = c
			}
		}
		m.Notes, m.Retired = append(m.Notes, part.Notes...), append(m.Retired, part.Retired...)
	}
	// The replica that follows a table knows best. Another may still have the mark of a command that ran there.
	slices.Sort(m.Retired)
	m.Retired = slices.DeleteFunc(slices.Compact(m.Retired), func(name string) bool { return tables[name].Topic != "" })
	slices.Sort(m.Notes)
	m.Tables, m.Connectors, m.Exports, m.Notes = sortedByName(tables), sortedByName(connectors), sortedByName(exports), slices.Compact(m.Notes)
	m.Groups = sortedByName(groups)
	m.Finish(options)
	return m
}

func sortedByName[T any](byName map[string]T) []T {
	values := []T{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}

// supersedes prefers the row of a bridge that runs, and then the one that has committed last.
func (t *Table) supersedes(other *Table, alive map[string]bool) bool {
	if alive[t.Bridge] != alive[other.Bridge] {
		return alive[t.Bridge]
	}
	committed := func(t *Table) time.Time { return cmp.Or(t.mainStage(), &Stage{}).Committed }
	return committed(t).After(committed(other)) || other.mainStage() == nil && t.mainStage() != nil
}

// aligned copies a row, and lines its history up with another span: the two may have been made either side of a step.
func (t Table) aligned(from, to *Span) Table {
	stages := map[progress.Layer]*Stage{}
	for layer, stage := range t.Layers {
		copied := *stage
		copied.History = nil
		if from != nil && to != nil && from.StepSeconds == to.StepSeconds && stage.History != nil {
			copied.History = make([]*float64, to.Cells)
			shift := int(from.Start.Sub(to.Start) / progress.Duration(to.StepSeconds))
			for i, cell := range stage.History {
				if i+shift >= 0 && i+shift < to.Cells {
					copied.History[i+shift] = cell
				}
			}
		}
		stages[layer] = &copied
	}
	t.Layers, t.Problems = stages, append([]Problem{}, t.Problems...)
	t.Unconfirmed, t.SchemaChanges = append([]Doubt{}, t.Unconfirmed...), append([]change.SchemaChange{}, t.SchemaChanges...)
	return t
}
