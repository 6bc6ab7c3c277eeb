package readout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/bridge/progress"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/textfmt"
)

// groupsText has a line for each group.
func groupsText(m lag.Report) string {
	if len(m.Groups) == 0 {
		return ""
	}
	rows := [][]string{{"GROUP", "TABLES", "WAITS FOR", "LATEST CUT", "SOURCE TIME", "COMPLETE"}}
	for _, g := range m.Groups {
		var awaited []string
		for _, hold := range g.HeldBy {
			awaited = append(awaited, hold.Table)
		}
		slices.Sort(awaited)
		row := []string{g.Group, strconv.Itoa(len(g.Tables)), "-", "-", "-", "-"}
		if len(awaited) > 0 {
			row[2] = strings.Join(slices.Compact(awaited), ", ")
		}
		if c := g.Latest; c != nil {
			row[3], row[4], row[5] = c.Name, sourceTimeText(c), "yes"
			if len(c.Doubts) > 0 {
				row[5] = "no"
			}
		}
		rows = append(rows, row)
	}
	return "\n" + textfmt.Columns(rows)
}

func sourceTimeText(c *progress.Cut) string {
	if c.SourceTime.IsZero() {
		return "-"
	}
	return c.SourceTime.Local().Format(time.DateTime)
}

// waits say what each group, and each table that is in none, is waiting for, and why a cut isn't complete.
func waits(m lag.Report) (lines []string) {
	say := func(subject string, holds []lag.Hold) {
		for _, h := range holds {
			lines = append(lines, fmt.Sprintf("%s, %s: held back for %s: %s", subject, h.Layer, delayText(&h.Seconds), h.Reason))
		}
	}
	for _, t := range m.Tables {
		if t.Group == "" {
			say(t.Table, t.Awaits)
		}
	}
	for _, g := range m.Groups {
		say("group "+g.Group, g.HeldBy)
		if g.Latest != nil && len(g.Latest.Doubts) > 0 {
			last := "No cut is complete."
			if g.Complete != nil {
				last = fmt.Sprintf("The last complete one was made %s ago.", lag.Text(m.At.Sub(g.Complete.Made)))
			}
			lines = append(lines, fmt.Sprintf("group %s: its latest cut is not complete: %s. %s", g.Group, strings.Join(g.Latest.Doubts, "; "), last))
		}
		lines = append(lines, m.Typos(g)...)
	}
	return lines
}
