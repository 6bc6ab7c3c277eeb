package publish

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
	"lakegate/exporters/rowindex"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// followsRows reports whether a table's copy keeps the rows that the source only moves. That is worth an index for the bridge's
// tables, which are compacted all day, and for sorted ones, whose new rows the export must put in order.
func followsRows(view *snapshot.View) bool {
	_, ofBridge := view.Schema.FindFieldByName("__seq")
	return ofBridge || len(sortorder.Of(view.State.Metadata, view.Schema).Columns) > 0
}

func rowIndex(dataDir, location string) rowindex.Index {
	if dataDir == "" {
		return rowindex.Index{}
	}
	return rowindex.Index{Root: filepath.Join(dataDir, "export-index"), Name: delta.Digest([]byte(location))}
}

// makePlan compares the copy's files with the sources. It holds the row index meanwhile.
func (p *publication) makePlan(ctx context.Context, source Source, limits plan.Limits, sources []*plan.Source, unusable func(path string) bool) error {
	p.order = sortorder.Of(p.view.State.Metadata, p.view.Schema)
	p.plan = plan.Plan{
		Limits: limits, Vectors: p.deletes() == DeletesVectors, Order: datafile.OrderDigest(p.order), InOrder: p.inOrder,
		Dropped: len(p.layout.Retired()),
	}
	if followsRows(p.view) {
		p.index = rowIndex(source.DataDir, p.Location)
		p.indexIsNew = !p.index.Exists()
		switch fleeting, err := p.indexIsFleeting(ctx); {
		case err != nil:
			return err
		case fleeting:
			slog.Info("the data folder is new at each export, so rows that the source has compacted are sent again; keep it to spare the link", "table", p.Table)
		default:
			finder := p.index.Finder(p.view, p.layout, p.store)
			defer finder.Close()
			p.plan.Moves = finder
		}
	}
	return p.plan.Compare(ctx, p.target.Files, sources, unusable)
}

// indexIsFleeting reports whether the last export had no index either, as in a container without a volume. To make it anew each
// time would cost more than to send each rewritten file once.
func (p *publication) indexIsFleeting(ctx context.Context) (bool, error) {
	if !p.indexIsNew || p.target.Version < 0 {
		return false, nil
	}
	last, err := readOrigin(ctx, p.target)
	if errors.Is(err, errExpired) {
		return false, nil
	}
	return last.newIndex, err
}

func (p *publication) inOrder(file *snapshot.File) bool {
	id := file.Data.SortOrderID()
	return id != nil && p.order.ID != 0 && *id == p.order.ID
}
