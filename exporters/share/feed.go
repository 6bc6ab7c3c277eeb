package share

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"lakegate/exporters/changefeed"
	"lakegate/exporters/datafile"
	deltalayout "lakegate/exporters/layout"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// changesLayout marks a piece of changed rows, which no version may list among its own.
const changesLayout = "changes"

// A feed is what a version keeps in a share with a change feed. Its changes are made when it is, while the lake has both snapshots.
type feed struct {
	// Time is when the version was published, in Unix milliseconds.
	Time int64 `json:"time"`
	// Previous is the version that it changes, or 0 if the feed begins here, with all of the table's rows as inserts.
	Previous     int64 `json:"previous,omitempty"`
	PreviousTime int64 `json:"previous_time,omitempty"`
	// Removed are the pieces with its deletes and preimages, and Added those with its inserts and postimages.
	Removed []string `json:"removed,omitempty"`
	Added   []string `json:"added,omitempty"`
	// Reshaped is set if it lacks a column of the previous version. That column may be excluded, so nothing earlier is served.
	Reshaped bool `json:"reshaped,omitempty"`
	// Trimmed is set once the version has given up its own pieces, and kept only its changes.
	Trimmed bool `json:"trimmed,omitempty"`

	// The next version's changes start from these. The manifest list lets a snapshot be read for the grace after its expiry.
	Columns      []string `json:"columns,omitempty"`
	Lineage      string   `json:"lineage,omitempty"`
	ManifestList string   `json:"manifest_list,omitempty"`
}

// newFeed describes a view, or returns nil if the share has no change feed.
func (t *table) newFeed(view *snapshot.View) *feed {
	if !t.share.ChangeFeed {
		return nil
	}
	f := &feed{Lineage: view.Lineage()}
	for _, column := range view.Schema.Fields() {
		f.Columns = append(f.Columns, deltalayout.TypeDigest(&iceberg.StructType{FieldList: []iceberg.NestedField{column}}))
	}
	if s := view.State.Metadata.SnapshotByID(view.ID); s != nil {
		f.ManifestList = s.ManifestList
	}
	return f
}

func (f *feed) same(other *feed) bool {
	if f == nil || other == nil {
		return f == other
	}
	return f.Lineage == other.Lineage && slices.Equal(f.Columns, other.Columns)
}

// link gives a part its changes from the current version. Where they can't be known any more, the feed begins anew.
func (p part) link(ctx context.Context, from *source, opened *lake.Lake) error {
	t, f, before := p.table, p.next.Feed, p.table.current()
	if f == nil {
		return nil
	}
	laidOut, err := deltalayout.Plain(p.view.Schema)
	if err != nil {
		return err
	}
	if err := changefeed.CheckColumns(laidOut); err != nil || before == nil || before.Feed == nil {
		return err
	}
	if before.Feed.Lineage != f.Lineage {
		slog.Warn("share: the table was replaced or restored, so its change feed begins anew", "table", t.String())
		return nil
	}
	if t.withdrawn() {
		slog.Warn("share: the config no longer serves the group's last cut, so the change feed begins anew", "table", t.String())
		return nil
	}
	removed, added, err := p.buildChanges(ctx, from, opened, before, laidOut)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, lake.ErrDamaged) {
		slog.Warn("share: the last version's snapshot can't be read any more, so the change feed begins anew", "table", t.String(), "error", err)
		return nil
	} else if err != nil {
		return fmt.Errorf("finding the changes since version %d: %w", before.Number, err)
	}
	f.Previous, f.PreviousTime, f.Removed, f.Added = before.Number, before.Feed.Time, removed, added
	f.Reshaped = slices.ContainsFunc(before.Feed.Columns, func(column string) bool { return !slices.Contains(f.Columns, column) })
	return nil
}

// withdrawn reports whether another config stored a later version than the current one, so that recipients may have its rows.
// One that a crash kept from some of the group's tables was never served.
func (t *table) withdrawn() bool {
	newest := t.newest()
	return newest != t.current() && (!t.group.wants(newest.Cut) || newest.Cut.Tables > len(t.group.tables))
}

func (p part) buildChanges(ctx context.Context, from *source, opened *lake.Lake, before *version, laidOut *deltalayout.Layout) (removed, added []string, err error) {
	if before.Snapshot == p.view.ID {
		return nil, nil, nil
	}
	release, err := acquire(ctx, from.builders)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	earlier, err := p.viewOf(ctx, before)
	if err != nil {
		return nil, nil, err
	}
	key, err := from.key(ctx, opened, p.view)
	if err != nil {
		return nil, nil, err
	}
	changes, err := changefeed.Between(ctx, changefeed.State{View: earlier, Layout: laidOut}, changefeed.State{View: p.view, Layout: laidOut}, key)
	if err != nil || changes.Rows() == 0 {
		return nil, nil, err
	}
	files := changeFiles{table: p.table, changes: changes, since: before.Number}
	files.limit = max(1, changes.Rows()/(1+changes.Bytes/from.sizes.merged))
	files.rows.Start(changes.Read(ctx), changes.Rows())
	defer files.rows.Close()
	if removed, err = files.write(ctx, changes.Deletes+changes.Updates); err != nil {
		return nil, nil, err
	}
	added, err = files.write(ctx, changes.Inserts+changes.Updates)
	return removed, added, err
}

// viewOf reads an earlier version's snapshot in the part's own columns, so that a preimage holds nothing of an excluded one.
func (p part) viewOf(ctx context.Context, v *version) (*snapshot.View, error) {
	known, state := p.view, p.view.State
	if p.table.view != nil {
		known = p.table.view
	}
	s := state.Metadata.SnapshotByID(v.Snapshot)
	if s == nil && v.Feed.ManifestList != "" {
		s = &icetable.Snapshot{SnapshotID: v.Snapshot, ManifestList: v.Feed.ManifestList}
	}
	view, err := known.At(ctx, state, s, nil)
	if err != nil {
		return nil, err
	}
	view.Schema = p.view.Schema
	return view, nil
}

// changeFiles cuts one version's changes into pieces of at most limit rows.
type changeFiles struct {
	table        *table
	changes      *changefeed.Changes
	rows         datafile.Splitter
	since, limit int64
}

// write makes pieces of the next rows.
func (c *changeFiles) write(ctx context.Context, count int64) (ids []string, _ error) {
	for ; count > 0; count -= c.limit {
		p := &piece{Layout: changesLayout, Sources: []string{fmt.Sprint(c.since)}, Rows: min(count, c.limit)}
		err := c.table.makePiece(p, func(d *draft) error {
			written, err := datafile.Write(ctx, c.changes.Schema, d, c.rows.Take(p.Rows))
			if err == nil {
				_, err = written.Audit(ctx)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		ids, c.table.retained = append(ids, p.ID), append(c.table.retained, p.ID)
	}
	return ids, nil
}

// numberFeeds gives the next versions one time, and returns their number. Clients visit every number of a range, so that
// follows the highest so far. Where a feed begins anew, a number is left out: whoever asks for what follows their last version
// then gets an error, and not the whole table as inserts.
func numberFeeds(highest int64, parts ...part) int64 {
	now, linked := time.Now().UnixMilli(), 0
	at := now
	for _, p := range parts {
		if p.next.Feed.Previous != 0 {
			at, linked = max(at, p.next.Feed.PreviousTime+1), linked+1
		}
	}
	for _, p := range parts {
		p.next.Feed.Time = at
	}
	switch linked {
	case 0:
		return max(highest+2, now)
	case len(parts):
		return highest + 1
	}
	return highest + 2
}
