// Package readout formats the reports of lag and plan for a terminal.
package readout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/bridge/progress"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/textfmt"
)

// shownLayers are the report's columns.
var shownLayers = []progress.Layer{progress.TrackA, progress.Bronze, progress.Silver, progress.History, progress.Export}

// Lag has a line for each table. The view is propagation or backlog, and inDetail adds a line for each layer and schema change.
func Lag(m lag.Report, view string, inDetail bool) string {
	rows := [][]string{{"TABLE", "STATE", "TRACK A", "BRONZE", "SILVER", "HISTORY", "EXPORT", "SLA", "LANE", "LANE JOB", "PROVEN"}}
	loads := false
	for _, t := range m.Tables {
		row := []string{t.Table, t.State}
		if t.Late && slices.Contains([]string{lag.OK, lag.Unknown, lag.Starting}, t.State) {
			row[1] = "late"
		}
		for i, delay := range []*float64{t.TrackA, t.Bronze, t.Silver, t.History, t.Export} {
			stage := cmp.Or(t.Layers[shownLayers[i]], &lag.Stage{})
			switch {
			case view == "backlog":
				row = append(row, backlogText(t.Layers[shownLayers[i]]))
			case stage.Load != "" && !stage.Late && delay != nil:
				row, loads = append(row, delayText(delay)+"*"), true
			default:
				row = append(row, delayText(delay))
			}
		}
		rows = append(rows, append(row, settingText(t.SLA), cmp.Or(t.Lane, "-"), delayText(t.LaneJob), provenText(t, m.At)))
	}
	text := textfmt.Columns(rows)
	if loads {
		text += "\n* The last commit was a load (a snapshot, a file or a rebuild): the figure is the age of its rows, and makes no table late.\n"
	}
	text += groupsText(m)
	if inDetail {
		text += "\n" + layersText(m.Tables) + schemaChangesText(m.Tables) + checksText(m.Tables)
	}
	text += textfmt.Paragraph(m.Breaches...) + textfmt.Paragraph(waits(m)...)
	for _, t := range m.Tables {
		for _, problem := range t.Problems {
			text += textfmt.Paragraph(fmt.Sprintf("%s, %s: %s", t.Table, problem.Layer, problem.Message))
		}
		text += textfmt.Paragraph(Doubts(t.Table, t.Trust)...)
	}
	return text + textfmt.Paragraph(failedChecks(m.Tables)...) + textfmt.Paragraph(remarks(m)...)
}

// remarks names a wrong clock once, however many tables show it.
func remarks(m lag.Report) (notes []string) {
	said := map[string]bool{}
	skewed := func(where string, skew *progress.Skew) {
		if skew == nil {
			return
		}
		if kind := fmt.Sprint(skew.Clock, skew.Seconds > 0); !said[kind] {
			said[kind], notes = true, append(notes, fmt.Sprintf("Clock skew, seen at %s: %s.", where, skewText(skew)))
		}
	}
	for _, c := range m.Connectors {
		skewed("connector "+c.Name, c.Skew)
		if c.Silent {
			notes = append(notes, fmt.Sprintf("The connector %s has sent nothing since %s: see its status in Kafka Connect.", c.Name, c.Seen.Local().Format(time.DateTime)))
		}
	}
	for _, t := range m.Tables {
		skewed(t.Table, t.Skew)
	}
	if len(m.Bridges) == 0 && !slices.ContainsFunc(m.Tables, func(t lag.Table) bool { return t.Lane != "" }) {
		notes = append(notes, "No bridge is running on this data folder, so changes may wait in Kafka unseen.")
	}
	if len(m.Retired) > 0 {
		notes = append(notes, "Retired, and not followed: "+strings.Join(m.Retired, ", ")+".")
	}
	return append(notes, m.Notes...)
}

func layersText(tables []lag.Table) string {
	rows := [][]string{{"TABLE", "LAYER", "AFTER T0", "SOURCE", "QUEUE", "WORK", "BACKLOG", "JOB", "JOB'S WAIT", "LAST COMMIT"}}
	for _, t := range tables {
		for _, layer := range append(slices.Clone(shownLayers), progress.Gold) {
			s := t.Layers[layer]
			if s == nil {
				continue
			}
			committed := "-"
			if !s.Committed.IsZero() {
				committed = s.Committed.Local().Format(time.DateTime)
			}
			rows = append(rows, []string{
				t.Table, string(layer), delayText(s.Delay), delayText(s.Source), delayText(s.Queue), delayText(s.Work),
				backlogText(s), delayText(s.Job), delayText(s.JobQueue), committed,
			})
		}
	}
	return textfmt.Columns(rows)
}

// backlogText has the age of the oldest change that waits, and their number.
func backlogText(s *lag.Stage) string {
	switch {
	case s == nil:
		return "-"
	case s.Waiting > 0 && s.Backlog != nil && *s.Backlog > 0:
		return fmt.Sprintf("%s (%d)", delayText(&s.Waiting), *s.Backlog)
	case s.Waiting > 0:
		return delayText(&s.Waiting)
	case s.Backlog == nil:
		return "?"
	case *s.Backlog > 0:
		return fmt.Sprintf("? (%d)", *s.Backlog)
	}
	return "none"
}

// Runs has a line for each run.
func Runs(runs []progress.Record) string {
	rows := [][]string{{"BEGAN", "LAYER", "LANE", "QUEUE", "RUN TIME", "ROWS", "BRONZE __SEQ", "AFTER T0", "OUTCOME"}}
	for _, r := range runs {
		covered, outcome := "-", cmp.Or(string(r.Load), "ok")
		if r.Through > r.After {
			covered = fmt.Sprintf("%d-%d", r.After+1, r.Through)
		}
		if r.Error != "" {
			outcome, _, _ = strings.Cut("failed: "+r.Error, "\n")
		}
		rows = append(rows, []string{
			r.Began.Local().Format(time.DateTime), string(r.Layer), cmp.Or(r.Lane, "-"), fmt.Sprintf("%.3fs", r.QueueSeconds), fmt.Sprintf("%.3fs", r.RunSeconds),
			strconv.FormatInt(r.Rows, 10), covered, delayText(r.DelaySeconds), outcome,
		})
	}
	return textfmt.Columns(rows)
}

// delayText writes a delay roughly, or a dash if there is none.
func delayText(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return lag.Text(progress.Duration(*seconds))
}

// settingText writes a duration as a config would have it.
func settingText(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(progress.Duration(*seconds).String())
}

func skewText(s *progress.Skew) string {
	by := lag.Text(progress.Duration(s.Seconds).Abs())
	switch {
	case s.Clock == "kafka" && s.Seconds > 0:
		return "the clock that stamps Kafka's records is at least " + by + " ahead of lakegate's, so delays read too short: check NTP on both"
	case s.Clock == "kafka":
		return "the clock that stamps Kafka's records seems " + by + " behind lakegate's, so delays read too long: check NTP on both"
	case s.Seconds > 0:
		return "the source's clock is at least " + by + " ahead, so delays count from when Kafka got a change: check its NTP and time zone"
	}
	return fmt.Sprintf("every change reaches Kafka %s after its commit, as if the source's time zone were wrong", by)
}
