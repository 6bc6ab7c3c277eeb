package publish

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/exporters/cutrecord"
	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/cut"
)

// shipment is one member's part in the export of a cut. Just one of absent, kept and prepared gets set.
type shipment struct {
	member
	snapshot int64
	// absent says why the cut lacks the table.
	absent error
	// kept is the record's row, if the version in that has the member's rows at this cut too.
	kept     *cutrecord.Row
	prepared *publication
}

func (s shipment) is(row cutrecord.Row) bool { return strings.EqualFold(row.Table, s.table) }

// recordName is what the record has a cut under.
func recordName(c *cut.Cut) string {
	if c.Kind == cut.Named {
		return c.Name
	}
	return ""
}

// choose says which tables a cut's export has, and which of them need no visit.
func (d *delivery) choose(ctx context.Context, c *cut.Cut) (shipments []shipment, err error) {
	if err := d.loadRecord(ctx); err != nil {
		return nil, err
	}
	for _, m := range d.members {
		shipments = append(shipments, shipment{member: m})
	}
	recorded := d.record.Of(c.Group, recordName(c))
	for _, row := range recorded {
		along, err := d.comesAlong(ctx, c, row, shipments)
		if err != nil {
			return nil, err
		}
		shipments = append(shipments, along...)
	}
	for i := range shipments {
		s := &shipments[i]
		if _, s.snapshot, s.absent = c.Snapshot(s.name); s.absent != nil {
			// The lake has a better cause if the table is retired, or mistyped.
			if _, err := d.source.Pin(ctx, s.table); err != nil {
				s.absent = err
			}
		} else if at := slices.IndexFunc(recorded, s.is); at >= 0 && recorded[at].Shows(s.snapshot) {
			if s.kept, err = d.keep(ctx, s.exporter, recorded[at]); err != nil {
				return nil, err
			}
		}
	}
	return shipments, nil
}

// comesAlong returns a recorded table that wasn't asked for, if it is still in the group and its copy still exists.
func (d *delivery) comesAlong(ctx context.Context, c *cut.Cut, row cutrecord.Row, asked []shipment) ([]shipment, error) {
	if !d.bringAlong || slices.ContainsFunc(asked, func(s shipment) bool { return s.is(row) }) {
		return nil, nil
	}
	// The command's choices are for the tables that it names.
	plain := *d.lead()
	plain.config.Tables, plain.config.Deletes, plain.config.Retention = []string{row.Table}, "", 0
	plain.config.Replace, plain.config.Resend, plain.config.ChangeFeed = false, false, nil
	cuts, name := plain.groupOf(d.source, row.Table)
	if cuts == nil || !c.Has(name) || plain.config.checkTables() != nil {
		return nil, nil
	}
	exists, err := d.stillExists(ctx, row)
	if !exists {
		return nil, err
	}
	return []shipment{{member: member{&plain, row.Table, name}}}, nil
}

// keep returns a row whose snapshot is the cut's, unless the copy must be visited all the same.
// A named cut is never sent twice: others may have followed it.
func (d *delivery) keep(ctx context.Context, e *Exporter, row cutrecord.Row) (*cutrecord.Row, error) {
	if e.config.Resend || e.config.Replace || d.fullCheck && !row.Named {
		return nil, nil
	}
	if d.fullCheck {
		if exists, err := d.stillExists(ctx, row); !exists {
			return nil, err
		}
	}
	return &row, nil
}

// stillExists reports whether a row's folder holds the Delta table that it was recorded for.
func (d *delivery) stillExists(ctx context.Context, row cutrecord.Row) (bool, error) {
	if id, known := d.tableIDs[row.Table]; known {
		return id == row.TableID, nil
	}
	copied, err := delta.Load(ctx, d.lead().store(row.Table))
	if err != nil {
		return false, fmt.Errorf("%s: %w", row.Table, err)
	}
	if d.tableIDs == nil {
		d.tableIDs = map[string]string{}
	}
	d.tableIDs[row.Table] = copied.Metadata.ID
	return copied.Metadata.ID == row.TableID, nil
}

// row is for a shipment that has been committed, or kept.
func (s shipment) row(c *cut.Cut, began time.Time) (row cutrecord.Row) {
	if p := s.prepared; p != nil {
		row = cutrecord.Row{
			Table: p.Table, Path: p.Location, Version: p.Version, Rows: p.Rows, TableID: p.target.Metadata.ID,
			Snapshot: strconv.FormatInt(s.snapshot, 10), Exported: began,
		}
	} else {
		row = *s.kept
	}
	row.Group, row.Cut, row.Named, row.Made = c.Group, c.Name, c.Kind == cut.Named, c.Made
	row.SourceTime, row.Complete, row.Doubts = c.Time, c.Complete(), c.Why()
	return row
}

func (s shipment) result(c *cut.Cut) Result {
	if s.prepared != nil {
		return s.prepared.Result
	}
	return Result{
		Table: s.kept.Table, Location: s.kept.Path, Version: s.kept.Version, Cut: c.Name, SourceSnapshot: s.snapshot, Rows: s.kept.Rows,
		SQL: s.exporter.registerSQL(s.kept.Table),
	}
}
