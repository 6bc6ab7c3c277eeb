package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"lakegate/exporters/cutrecord"
	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/cut"
)

// recordAttempts bounds how often a cut is offered to a record that other groups' exports keep changing.
const recordAttempts = 20

// delivery is one export of a group.
type delivery struct {
	*group
	fullCheck bool

	// record is nil until it is loaded. tableIDs are those of the copies that have been looked at, by table.
	record   *cutrecord.Table
	tableIDs map[string]string
	// trackers and shipments are those of the cut that is being sent. leftOut says why that lacks some members.
	trackers  map[string]*tracker
	shipments []shipment
	leftOut   error
}

// attempt uploads every table's files, then commits each table, and then records the versions. A crash before the last step
// leaves the earlier record, whose versions stay readable. The next export finds the tables as they are, and needs no other state.
func (d *delivery) attempt(ctx context.Context, c *cut.Cut) (result CutResult, err error) {
	began := time.Now()
	for _, m := range d.members {
		d.track(m)
	}
	if d.shipments, err = d.choose(ctx, c); err != nil {
		return result, err
	}
	before := d.record.Of(c.Group, recordName(c))
	d.shipments, d.leftOut = d.leaveOutAbsent(ctx)
	if len(d.shipments) == 0 {
		return result, nil
	}
	if err := d.upload(ctx, c); err != nil {
		return result, err
	}
	defer d.cleanUp(ctx, before)
	var rows []cutrecord.Row
	result = d.lead().newCutResult(c)
	for _, s := range d.shipments {
		if s.prepared != nil {
			if err := s.prepared.publish(ctx); err != nil {
				return CutResult{}, fmt.Errorf("%s: %w", s.table, err)
			}
			delete(d.tableIDs, s.prepared.Table)
		}
		rows, result.Tables = append(rows, s.row(c, began)), append(result.Tables, s.result(c))
	}
	if result.Committed, err = d.put(ctx, rows, before); err != nil {
		return CutResult{}, err
	}
	result.Version = d.record.Version()
	return result, nil
}

func (d *delivery) upload(ctx context.Context, c *cut.Cut) (err error) {
	defer keepPinned(ctx, d.cuts, c, d.lead().pinAfter)()
	for i := range d.shipments {
		s := &d.shipments[i]
		d.track(s.member)
		if s.kept != nil {
			continue
		}
		prepare := func(table string) (*publication, error) {
			s.table = table
			return s.exporter.prepare(ctx, d.source.at(c, s.name), table, d.fullCheck, d.track(s.member))
		}
		if d.bringAlong {
			s.prepared, err = inAnySpelling(s.table, prepare)
		} else {
			s.prepared, err = prepare(s.table)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.table, err)
		}
	}
	return nil
}

func (d *delivery) loadRecord(ctx context.Context) (err error) {
	if d.record == nil {
		d.record, err = cutrecord.Load(ctx, d.lead().store(cutrecord.Folder))
	}
	return d.aboutRecord(err)
}

func (d *delivery) aboutRecord(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the record of cuts in %s: %w", d.lead().destination.url(cutrecord.Folder), err)
}

// put records the rows. The ones before are those that the export began with. It never replaces a later step cut that another
// exporter has recorded meanwhile, and it returns delta.ErrConflict rather than drop a table that another has added.
func (d *delivery) put(ctx context.Context, rows, before []cutrecord.Row) (committed bool, err error) {
	for attempt := 1; ; attempt++ {
		committed, err := d.record.Put(ctx, rows)
		if !errors.Is(err, delta.ErrConflict) || attempt == recordAttempts {
			return committed, d.aboutRecord(err)
		}
		d.record = nil
		if err := d.loadRecord(ctx); err != nil {
			return false, err
		}
		theirs := d.record.Of(rows[0].Group, rows[0].Name())
		later := len(theirs) > 0 && !slices.Equal(theirs, before) && theirs[0].Made.After(rows[0].Made)
		switch {
		case later && hasTables(theirs, rows):
			return false, nil
		case later || d.bringAlong && !hasTables(slices.Concat(rows, before), theirs):
			return false, d.aboutRecord(delta.ErrConflict)
		}
	}
}

func hasTables(rows, wanted []cutrecord.Row) bool {
	return !slices.ContainsFunc(wanted, func(w cutrecord.Row) bool {
		return !slices.ContainsFunc(rows, func(row cutrecord.Row) bool { return row.Table == w.Table })
	})
}

// cleanUp counts a copy's retention from when the version that was recorded before was current. So that version stays readable
// for as long as nothing replaces its row, and then for the readers who still use it until the next export.
func (d *delivery) cleanUp(ctx context.Context, before []cutrecord.Row) {
	var problems []error
	for _, s := range d.shipments {
		if s.prepared == nil {
			continue
		}
		now := time.Now()
		if at := slices.IndexFunc(before, s.is); at >= 0 && before[at].Version != s.prepared.target.Version && before[at].Exported.Before(now) {
			now = before[at].Exported
		}
		problems = append(problems, s.prepared.checkpointAndVacuum(ctx, now, d.fullCheck))
	}
	if d.record != nil {
		problems = append(problems, d.aboutRecord(d.record.CleanUp(ctx, time.Now())))
	}
	if err := errors.Join(problems...); err != nil && ctx.Err() == nil {
		slog.Warn("a checkpoint or vacuum of a group's copies failed", "group", d.cuts.Name, "error", err)
	}
}

func (d *delivery) track(m member) *tracker {
	if d.trackers == nil {
		d.trackers = map[string]*tracker{}
	}
	if d.trackers[m.table] == nil {
		d.trackers[m.table] = m.exporter.startTracker(d.source, m.table)
	}
	return d.trackers[m.table]
}

// leaveOutAbsent ends the export of each table that the cut lacks. Those hold no other back.
func (d *delivery) leaveOutAbsent(ctx context.Context) (present []shipment, why error) {
	for _, s := range d.shipments {
		if s.absent == nil {
			present = append(present, s)
			continue
		}
		d.track(s.member).finish(ctx, Result{}, s.absent)
		delete(d.trackers, s.table)
		why = errors.Join(why, s.absent)
	}
	return present, why
}

// finish gives every table the outcome of the whole cut, since none has arrived before the record says so.
func (d *delivery) finish(ctx context.Context, c *cut.Cut, err error) {
	for table, progress := range d.trackers {
		switch at := slices.IndexFunc(d.shipments, func(s shipment) bool { return s.table == table }); {
		case err != nil:
			progress.finish(ctx, Result{}, err)
		case at < 0: // It went under another spelling, or only an earlier attempt had it.
			progress.abandon()
		default:
			progress.cut = c
			progress.finish(ctx, d.shipments[at].result(c), nil)
		}
	}
	d.trackers = nil
}
