package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/changefeed"
	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/rewrite"
)

// hasFeed reports whether the next version has a change feed. Unless the config says, that is as whoever came last has left it.
func (p *publication) hasFeed() bool {
	if p.config.ChangeFeed != nil {
		return *p.config.ChangeFeed
	}
	return p.target.Metadata.HasChangeFeed()
}

func (p *publication) checkFeed() error {
	if err := changefeed.CheckColumns(p.layout); err != nil && p.hasFeed() {
		return status.Stopf("%w, or run lakegate export once with --change-feed=false; nothing was changed", err)
	}
	return nil
}

func (p *publication) markFeed(properties delta.Properties) {
	if p.hasFeed() != p.target.Metadata.HasChangeFeed() {
		properties[delta.ChangeFeedProperty] = fmt.Sprint(p.hasFeed())
	}
}

// sendFeed puts the commit's change files in place, if it needs any. It takes the old rows from the lake while that has them.
func (p *publication) sendFeed(ctx context.Context, source Source) error {
	if !p.hasFeed() {
		return nil
	}
	err := p.findAndSendChanges(ctx, source)
	if errors.Is(err, changefeed.ErrUnreadable) {
		return status.Stopf("the change feed needs rows that the lake no longer has, and the copy's file %w; nothing was changed. "+
			"Run lakegate export once with --resend --change-feed=false, and then with --change-feed. The feed's readers must then start afresh", err)
	}
	return err
}

func (p *publication) findAndSendChanges(ctx context.Context, source Source) error {
	evident, err := p.feedIsEvident(ctx)
	if evident || err != nil {
		return err
	}
	var key []string
	if source.Key != nil {
		if key, err = source.Key(ctx, p.view); err != nil {
			return err
		}
	}
	err = p.changesFromLake(ctx, key)
	if errors.Is(err, errExpired) || errors.Is(err, fs.ErrNotExist) {
		slog.Info("the lake no longer has the rows of the last export, so the change feed downloads those that have changed", "table", p.Table)
		return p.changesFromCopy(ctx, key)
	}
	return err
}

// feedIsEvident reports whether the commit only adds rows, only removes some, or changes none. Readers then find the feed in
// its data files, so a first load isn't sent twice.
func (p *publication) feedIsEvident(ctx context.Context) (bool, error) {
	switch {
	case p.onlyMoves || len(p.plan.Remove)+len(p.plan.UpdateVectors) == 0:
		return true, nil
	case len(p.plan.Send) > 0 || p.layout.Resend || p.config.Resend:
		return false, nil
	}
	_, revived, err := p.turnover(ctx)
	if errors.Is(err, changefeed.ErrUnreadable) {
		return false, nil
	}
	return len(revived) == 0, err
}

func (p *publication) changesFromLake(ctx context.Context, key []string) error {
	if p.startOver || p.restored() {
		return errExpired
	}
	last, err := readOrigin(ctx, p.target)
	if err != nil {
		return err
	}
	view, err := last.view(ctx, p.view)
	if err != nil {
		return err
	}
	var before changefeed.State
	if before.View, before.Layout = asExported(view, p.target.Metadata); before.Layout == nil {
		return errExpired
	}
	changes, err := changefeed.Between(ctx, before, changefeed.State{View: p.view, Layout: p.layout}, key)
	if err != nil {
		return err
	}
	return p.sendChanges(ctx, changes)
}

// sendChanges sends a file even if it has no rows, since readers would otherwise show the commit's data files as changes.
func (p *publication) sendChanges(ctx context.Context, changes *changefeed.Changes) error {
	rows := changes.Rows()
	count := max(1, min(rows, 1+changes.Bytes/p.plan.MergedBytes))
	p.Changes, p.changeFiles = &changes.Counts, nil
	var splitter datafile.Splitter
	defer splitter.Close()
	splitter.Start(changes.Read(ctx), rows)
	for i := range count {
		if err := p.sendChangeFile(ctx, changes.Schema, splitter.Take(rows*(i+1)/count-rows*i/count)); err != nil {
			return fmt.Errorf("the change feed: %w", err)
		}
	}
	return nil
}

func (p *publication) sendChangeFile(ctx context.Context, schema *arrow.Schema, rows rewrite.Rows) error {
	scratch, err := datafile.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	draft, err := datafile.Write(ctx, schema, scratch, rows)
	if err != nil {
		return err
	}
	if _, err := draft.Audit(ctx); err != nil {
		return err
	}
	// Two files may have equal rows.
	digest, err := fileDigest(fmt.Sprint(len(p.changeFiles)), draft.Content)
	if err != nil {
		return err
	}
	file := &delta.CDC{Path: delta.ChangeFileName(p.target.Version+1, digest), Size: draft.Content.Size()}
	sent, err := p.store.Upload(ctx, file.Path, draft.Content, func() error { return nil })
	p.changeFiles, p.BytesSent = append(p.changeFiles, delta.Action{CDC: file}), p.BytesSent+sent
	return err
}
