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
// tables, which are compacted all day, for sorted ones, whose new rows the export must put in order, and for a copy that another
// writer has optimised.
func (p *publication) followsRows() bool {
	for path := range p.target.Files {
		if !delta.IsOwnDataFile(path) {
			return true
		}
	}
	_, ofBridge := p.view.Schema.FindFieldByName("__seq")
	return ofBridge || len(p.order.Columns) > 0
}

// showsSameRows reports whether the plan replaces files although the source has at most been compacted since the last export.
// A resend doesn't count, since it is for a copy that may be wrong.
func (p *publication) showsSameRows(ctx context.Context) (bool, error) {
	if len(p.plan.Remove) == 0 || p.layout.Resend || p.config.Resend || p.restored() || p.target.Rows() != p.Rows {
		return false, nil
	}
	last, err := p.lastExported(ctx)
	if last == 0 || last == p.view.ID {
		return last != 0, err
	}
	metadata := p.view.State.Metadata
	for s := range snapshot.Ancestry(metadata, metadata.SnapshotByID(p.view.ID)) {
		if !snapshot.Rewrites(s) {
			break
		}
		if s.ParentSnapshotID != nil && *s.ParentSnapshotID == last {
			return true, nil
		}
	}
	return false, nil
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
		Dropped: len(p.layout.Retired()), Schema: p.layout.Files,
	}
	if p.followsRows() {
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
			finder.Rewrites, p.plan.Moves = p.rewrites, finder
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
