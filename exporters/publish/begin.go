package publish

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"lakegate/exporters/autoloader"
	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/exporters/plan"
	"lakegate/exporters/preflight"
	"lakegate/exporters/status"
)

// begin plans a publication, and writes nothing. Requests that don't depend on each other share a round trip.
func (e *Exporter) begin(ctx context.Context, source Source, table string, fullCheck bool) (p *publication, err error) {
	p = &publication{
		Result: Result{Table: table, Location: e.destination.url(table), SQL: e.registerSQL(table)},
		config: e.config, lake: source.Files, store: e.store(table), cut: source.cut,
	}
	if p.cut != nil {
		p.Cut = p.cut.Name
	}
	sources, err := p.readBothSides(ctx, source, fullCheck)
	if err != nil {
		return nil, err
	}
	p.position = source.position(p.view)
	if p.target.Version < 0 {
		if err := e.checkSpelling(ctx, table, p.view.UUID); err != nil {
			return nil, err
		}
	}
	if p.startOver, err = p.checkTarget(ctx); err != nil {
		return nil, err
	}
	if err := preflight.Check(ctx, p.view, func() (int64, error) { return p.lastExported(ctx) }); err != nil {
		return nil, err
	}
	var lost map[string]bool
	if fullCheck {
		lost = p.target.Lost(p.objects)
	}
	if len(lost) > 0 {
		slog.Warn("files have gone from the copy, and their rows will be sent again; check its lifecycle rules", "table", table, "files", len(lost))
	}
	regains, err := p.regainsColumn()
	if err != nil {
		return nil, err
	}
	if p.layout, err = layout.New(p.view.Schema, p.target.Metadata, p.startOver || regains); err != nil {
		return nil, err
	}
	err = p.makePlan(ctx, source, e.limits, sources, func(path string) bool { return p.layout.Resend || p.config.Resend || lost[path] })
	if err != nil {
		return nil, err
	}
	for _, s := range sources {
		p.Rows += s.LiveRows()
	}
	// If no file stays, the old physical names don't matter, and the copy can do without column mapping, which older readers
	// refuse.
	if len(p.plan.Remove) == len(p.target.Files) && p.layout.Mapped && p.target.Metadata.Configuration[delta.MappingModeProperty] != "name" {
		if p.layout, err = layout.New(p.view.Schema, p.target.Metadata, true); err != nil {
			return nil, err
		}
		p.plan.Dropped, p.plan.Schema = len(p.layout.Retired()), p.layout.Files
	}
	if p.onlyMoves, err = p.showsSameRows(ctx); err != nil {
		return nil, err
	}
	if planned := p.plan.Rows(); planned != p.Rows {
		return nil, fmt.Errorf("the copy would show %d rows in place of %d; nothing was changed. Run lakegate export once with --resend", planned, p.Rows)
	}
	if err := p.checkFeed(); err != nil {
		return nil, err
	}
	p.pinned, p.SourceSnapshot = pinOf(p.view), p.view.ID
	p.FilesSent, p.FilesRemoved = len(p.plan.Send), len(p.plan.Remove)
	return p, nil
}

// readBothSides reads both sides. It lists the copy's log before it pins the source. A commit that wins the next version
// therefore shows a snapshot no older than the one before it, however two exporters interleave. A cut is chosen earlier, so
// it needs checkOrder.
func (p *publication) readBothSides(ctx context.Context, source Source, fullCheck bool) (sources []*plan.Source, err error) {
	var log delta.Log
	var events bool
	listing, listCtx := errgroup.WithContext(ctx)
	listing.Go(func() (err error) {
		log, err = delta.ListLog(listCtx, p.store)
		return err
	})
	listing.Go(func() (err error) {
		events, err = autoloader.InUse(listCtx, p.store)
		return err
	})
	if err := listing.Wait(); err != nil {
		return nil, err
	}
	if events && log.Empty() {
		return nil, status.Stopf("%s holds events for Auto Loader, which would read a table's files too; nothing was changed. Export to another folder", p.Location)
	}

	if source.DataDir != "" {
		log = log.Keeping(filepath.Join(source.DataDir, "export-logs", delta.Digest([]byte(p.Location))))
	}
	reading, ctx := errgroup.WithContext(ctx)
	reading.Go(func() (err error) {
		p.target, err = log.Load(ctx)
		return err
	})
	if fullCheck && !log.Empty() {
		reading.Go(func() (err error) {
			p.objects, err = p.store.List(ctx, "")
			return err
		})
	}
	reading.Go(func() (err error) {
		p.view, err = source.Pin(ctx, p.Table)
		if err == nil {
			sources, err = rowIndex(source.DataDir, p.Location).LiveSources(ctx, p.view)
		}
		return err
	})
	err = reading.Wait()
	return sources, err
}
