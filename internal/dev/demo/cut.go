package demo

import (
	"context"
	"fmt"
	"strings"
	"time"

	"lakegate/internal/backoff"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/workload"
)

// The group's tables come from one connector.
const group, cutName = "orders", "before_renumbering"

var members = []*workload.Table{workload.Orders, workload.Costs}

// A moment is a second in which the source had these rows.
type moment struct {
	at   time.Time
	rows map[*workload.Table]site.Rows
}

// remember needs a source that is at rest.
func (d *Demo) remember(ctx context.Context) (err error) {
	d.past = moment{time.Now().Truncate(time.Second), map[*workload.Table]site.Rows{}}
	for _, t := range members {
		if d.past.rows[t], err = d.source.Table(ctx, t.Name, t.Names()); err != nil {
			return err
		}
	}
	return backoff.Sleep(ctx, time.Until(d.past.at.Add(time.Second)))
}

func (d *Demo) cutAsOf(ctx context.Context) error {
	command := []string{"cut", "create", group, cutName, "--at", d.past.at.Format(time.RFC3339)}
	report, err := d.site.Lakegate(ctx, nil, command...)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, report)
	}
	d.say("lakegate %s\n%s", strings.Join(command, " "), report)
	for _, t := range members {
		rows, err := d.site.Trino(ctx, fmt.Sprintf("SELECT %s FROM lake.%s.%s_dedup FOR VERSION AS OF '%s'",
			strings.Join(t.Names(), ", "), d.site.Silver, t.Name, cutName))
		if err == nil {
			err = d.past.rows[t].Equal(rows)
		}
		if err != nil {
			return fmt.Errorf("%s in the cut: %w", t.Name, err)
		}
		d.say("%-20s %5d rows  the source then = FOR VERSION AS OF '%s'", t.Name, len(rows), cutName)
	}
	return nil
}
