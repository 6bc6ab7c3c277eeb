package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"lakegate/exporters/schedule"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// groupFollower remembers a group's last export, so that a group with no new cut costs no request to the destination.
type groupFollower struct {
	*group
	// sent has when each cut that was recorded was made, by its name. leftOut says why those lack some members.
	sent          map[string]time.Time
	leftOut       string
	lastFullCheck time.Time
}

// sameJob reports whether two entries' tables of a group share the rows of one record.
func (g *group) sameJob(other *group) bool {
	ours, theirs := g.lead(), other.lead()
	return g.cuts.Name == other.cuts.Name && ours.Location() == theirs.Location() && ours.config.Cut == theirs.config.Cut
}

func (g *group) add(members []member) {
	for _, m := range members {
		if !slices.ContainsFunc(g.members, func(known member) bool { return known.table == m.table }) {
			g.members = append(g.members, m)
		}
	}
}

func (f *groupFollower) refresh(ctx context.Context) error {
	started, fullCheck := time.Now(), time.Since(f.lastFullCheck) >= fullCheckEvery
	found, unfound := f.find(ctx)
	fresh := slices.DeleteFunc(slices.Clone(found), func(c *cut.Cut) bool { return !fullCheck && f.sent[c.Name].Equal(c.Made) })
	if len(fresh) == 0 && unfound == nil {
		for _, m := range f.members {
			if c := found[len(found)-1]; c.Has(m.name) {
				m.exporter.recorder(f.source, m.table).Update(func(x *status.Export) { noteChecked(x, c, started) })
			}
		}
		return nil
	}
	results, err := f.export(ctx, fresh, unfound, fullCheck)
	for _, result := range results {
		result.log()
	}
	sentAll := len(results) == len(fresh) && len(found) > 0
	f.sent = nil
	if sentAll {
		f.sent = map[string]time.Time{}
		for _, c := range found {
			f.sent[c.Name] = c.Made
		}
		if fullCheck {
			f.lastFullCheck = time.Now()
		}
	}
	return f.outcome(err, sentAll && unfound == nil)
}

// outcome keeps a member that isn't there yet, or any more, from hurrying the exports of the others. Its status shows it.
func (f *groupFollower) outcome(err error, sent bool) error {
	switch {
	case err == nil:
		return nil
	case sent:
		if f.leftOut != err.Error() {
			slog.Info("a cut was exported without a table", "reason", err)
		}
		f.leftOut = err.Error()
		return nil
	case waitsForSource(err) || errors.Is(err, lake.ErrNoTable) || errors.Is(err, lake.ErrRetired):
		return fmt.Errorf("%w: %w", schedule.ErrNotYet, err)
	}
	return err
}
