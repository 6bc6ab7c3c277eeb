package share

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/preflight"
	"lakegate/internal/diskspace"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	// outageRetry is the longest pause after the lake was found to be down.
	outageRetry = 10 * time.Second
	// A table pauses at least as long as it has worked, up to longestPause, so that it can't keep a core to itself.
	longestPause = 10 * time.Minute
)

// follow repeats the step of a lone table, or of a group's tables, until ctx ends.
func follow(ctx context.Context, from *source, step func(context.Context, *source) error, tables ...*table) {
	for first := true; ; first = false {
		started := time.Now()
		err := step(ctx, from)
		if first {
			for _, t := range tables {
				close(t.tried)
			}
		}
		pause := tables[0].share.Every
		if errors.Is(err, lake.ErrUnavailable) {
			pause = min(pause, outageRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-tables[0].repair:
		case <-time.After(max(pause, min(time.Since(started), longestPause))):
		}
	}
}

// step is one advance. Unused pieces are evicted before and after it.
func (t *table) step(ctx context.Context, from *source) error {
	t.evict()
	return t.finish(ctx, t.advance(ctx, from))
}

// finish records the outcome of an advance.
func (t *table) finish(ctx context.Context, err error) error {
	if errors.Is(err, diskspace.ErrFull) || errors.Is(err, errCacheFull) {
		t.retained = nil // or half a version would crowd out the share's other tables
		t.evictTo(0)
	}
	if errors.Is(err, errCacheFull) {
		err = fmt.Errorf("%w: share %s may keep %s. Raise cache_bytes or every, lower url_lifetime or history, or compact the table", errCacheFull, t.share.name, t.share.CacheBytes)
	}
	t.evict()
	switch {
	case err == nil || ctx.Err() != nil || fmt.Sprint(err) == fmt.Sprint(t.problem):
	case errors.Is(err, lake.ErrNoTable) && t.newest() == nil:
		slog.Info("share: the table doesn't exist yet, and is served once it does", "table", t.String(), "source", t.source.String())
	case errors.Is(err, preflight.ErrLoading):
		slog.Info("share: the table is loading, and advances once it is complete", "table", t.String(), "source", t.source.String())
	case errors.Is(err, errNoCutYet):
		slog.Info("share: the table advances once its group has a cut", "table", t.String(), "group", t.group.Name)
	default:
		slog.Error("share: the table can't advance, and recipients see no newer rows", "table", t.String(), "error", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	failed := err != nil && !errors.Is(err, errBehind)
	t.problem, t.dropped = err, errors.Is(err, lake.ErrNoTable) || errors.Is(err, errCutGone) || (t.dropped && failed && t.newest() != nil)
	return err
}

// advance makes the current snapshot the newest version. Nothing of it shows until every piece has passed its audit.
func (t *table) advance(ctx context.Context, from *source) error {
	opened, err := from.lake(ctx)
	if err != nil {
		return err
	}
	checked, known := time.Now(), cmp.Or(t.view, snapshot.Blank(opened.Store, t.source))
	state, err := opened.Catalog.Load(ctx, t.source, known.State)
	if err != nil {
		return err
	}
	if t.view != nil && state.Location == t.view.State.Location {
		if _, intact := t.intact(t.newest()); intact {
			t.confirm(checked)
			return nil
		}
	}
	view, err := known.Current(ctx, state)
	if err != nil {
		return err
	}
	next, err := t.prepare(ctx, from, opened.Store, view)
	if err != nil {
		return err
	}
	next.Checked = checked
	if next.same(t.newest()) {
		t.confirm(checked)
	} else if err := t.publishAlone(ctx, from, opened, part{t, view, next}); err != nil {
		return err
	}
	t.view, t.retained = view, nil
	return nil
}

func (t *table) publishAlone(ctx context.Context, from *source, opened *lake.Lake, p part) error {
	if err := p.link(ctx, from, opened); err != nil {
		return err
	}
	p.next.Number = nextNumber([]*table{t}, p)
	return t.publish(p.next)
}

// nextNumber is the time of the tables' last commit, in milliseconds, unless one of them has had that number. So numbers rise
// through a rollback, the loss of the cache, and a move to another replica. A change feed counts on from such a time.
func nextNumber(tables []*table, parts ...part) int64 {
	var highest int64
	for _, t := range tables {
		if newest := t.newest(); newest != nil {
			highest = max(highest, newest.Number)
		}
	}
	if tables[0].share.ChangeFeed {
		return numberFeeds(highest, parts...)
	}
	number := highest + 1
	for _, p := range parts {
		number = max(number, p.view.State.Metadata.LastUpdatedMillis())
	}
	return number
}

func (v *version) same(other *version) bool {
	return other != nil && v.UUID == other.UUID && v.Snapshot == other.Snapshot && v.Schema == other.Schema &&
		slices.Equal(v.Pieces, other.Pieces) && v.Feed.same(other.Feed)
}

func (t *table) confirm(checked time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current().Checked = checked
}

// prepare checks a view, and makes the pieces that it lacks. Those that are done outlast a failure or a crash.
func (t *table) prepare(ctx context.Context, from *source, store lake.Store, view *snapshot.View) (*version, error) {
	err := preflight.Check(ctx, view, func() (int64, error) {
		if newest := t.newest(); newest != nil && newest.UUID == view.UUID {
			return newest.Snapshot, nil
		}
		return 0, nil
	})
	if err != nil {
		return nil, err
	}
	served := t.servedNames()
	plain, err := plainWithTombstones(view, served)
	if err != nil {
		return nil, err
	}
	var metadata delta.Metadata
	if err := metadata.SetFields(plain.Fields); err != nil {
		return nil, err
	}
	var sources []datafile.Live
	for _, file := range view.Files {
		live, err := plain.Live(ctx, file)
		if err != nil {
			return nil, err
		}
		sources = append(sources, live)
	}
	b := builder{table: t, plain: plain, store: store, slots: from.builders, inPlace: t.share.InPlace || view.Properties[ownedProperty] != ""}
	kept, groups := planPieces(sources, b.reusable(), from.sizes, plain.Order)
	t.retained = kept
	for _, group := range groups {
		id, err := b.build(ctx, group)
		if err != nil {
			return nil, err
		}
		t.retained = append(t.retained, id)
	}
	return &version{
		UUID: view.UUID, Snapshot: view.ID, Feed: t.newFeed(view),
		Schema: metadata.SchemaString, Pieces: slices.Sorted(slices.Values(t.retained)), EarlierNames: served,
	}, nil
}

// ownedProperty marks lakegate's own tables, whose files stay for the grace after they have left the table.
const ownedProperty = "lakegate.format"

// reusable lists the pieces that fit the schema, those of the newest version first.
func (b builder) reusable() (pieces []*piece) {
	ids := slices.Sorted(maps.Keys(b.table.pieces))
	if newest := b.table.newest(); newest != nil {
		ids = slices.Concat(newest.Pieces, ids)
	}
	for _, id := range ids {
		if p := b.table.pieces[id]; p != nil && p.Layout == b.plain.Digest && !p.broken.Load() && (p.Path == "" || b.inPlace) {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

func (t *table) publish(next *version) error {
	if err := replaceJSON(t.versionPath(next), next); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if current := t.current(); current != nil && next.Feed != nil {
		t.storeAgain(current) // with when it was last checked, from which its time in the history counts
	}
	t.versions = append(t.versions, next)
	slog.Info("share: advanced", "table", t.String(), "version", next.Number, "snapshot", next.Snapshot,
		"files", len(next.Pieces), "cache", Bytes(t.share.cache.used.Load()).String())
	return nil
}
