package silver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// CompleteSinceProperty is set on a history that lacks versions, since bronze was trimmed before it had read them.
// It is the source time from which none is missing.
const CompleteSinceProperty = "lakegate.complete-since"

// olderVersions carries the versions from before bronze's horizon into a pass that starts afresh, since only the table
// itself still has them. It works in three steps:
//
//  1. findLast notes each key's last version up to the horizon.
//  2. As bronze's kept rows arrive, resume makes that version current again, for the later events to close.
//  3. copyTo writes all the other versions as they were.
//
// A nil olderVersions has none.
type olderVersions struct {
	layout  Versioning
	schema  *change.Schema
	horizon bronze.Horizon
	// view is the table as lakegate last wrote it, with the events up to through.
	view    *snapshot.View
	through int64
	notes   *keyindex.Rows
	pause   func()
}

// lastVersion is what is noted of a key.
type lastVersion struct {
	own []change.Value
	// resumed is set once the version has been written anew. Otherwise ended is when the key next changed, or null.
	resumed bool
	ended   change.Value
}

// findOlder returns nil unless the table is versioned, and was built from a log that has been trimmed.
func (w *Writer) findOlder(ctx context.Context, log *bronze.Log) (*olderVersions, error) {
	layout, versioned := w.layout.(Versioning)
	if !versioned || log.Horizon.Seq == 0 {
		return nil, nil
	}
	view, text, err := lastWritten(ctx, w.table)
	var stored checkpoint
	if err != nil || json.Unmarshal([]byte(text), &stored) != nil || stored.Bronze != log.UUID() {
		return nil, explainLoss(err)
	}
	seq, _ := view.Schema.FindFieldByName("__seq")
	view.Files = slices.DeleteFunc(slices.Clone(view.Files), func(file *snapshot.File) bool {
		first, _, known := file.LongBounds(seq.ID)
		return known && first > log.Horizon.Seq
	})
	o := &olderVersions{layout: layout, schema: log.Schema, horizon: log.Horizon, view: view, through: stored.Seq, notes: w.index.Rows("older")}
	o.pause = func() {
		w.Throttle()
		w.Yield()
	}
	return o, explainLoss(o.findLast(ctx))
}

// lastWritten returns a view that the caller may alter, and its checkpoint. It passes over what other programs have done
// since, unless they have expired lakegate's snapshot too.
func lastWritten(ctx context.Context, table *commit.Table) (*snapshot.View, string, error) {
	current, last := table.View(), table.LastOwn()
	if last == nil {
		return current.In(current.State), table.Checkpoint(), nil
	}
	view, err := current.At(ctx, current.State, last, nil)
	if err != nil {
		return nil, "", err
	}
	view.Schema = commit.SchemaAt(current.State.Metadata, last)
	text, _ := snapshot.CheckpointAt(current.State.Metadata, last)
	return view, text, nil
}

func explainLoss(err error) error {
	if !errors.Is(err, lake.ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w.\nBronze has been trimmed, so only this table has the older versions. Restore a backup; "+
		"or drop or rename the table, and a new history begins at bronze's horizon", err)
}

func (o *olderVersions) findLast(ctx context.Context) error {
	if err := o.notes.Clear(ctx); err != nil {
		return err
	}
	key := o.schema.KeyOnly()
	positions := make([]int, len(key))
	for i := range positions {
		positions[i] = i
	}
	return o.each(ctx, key, positions, func(key string, row Row, last lastVersion) error {
		if last.own != nil && o.layout.Began(last.own) > o.layout.Began(row.Own) {
			return nil
		}
		return o.put(key, lastVersion{own: row.Own})
	})
}

// each visits some columns of the versions that began up to the horizon, with what is noted of their keys.
func (o *olderVersions) each(ctx context.Context, columns []change.Column, keyColumns []int, visit func(key string, row Row, last lastVersion) error) error {
	for row, err := range storedRows(ctx, o.view, columns, o.layout.Own(), o.pause) {
		if err != nil {
			return err
		}
		if o.layout.Began(row.Own) > o.horizon.Seq {
			continue
		}
		key := change.KeyOf(row.Values, keyColumns)
		last, err := o.get(key)
		if err != nil {
			return err
		}
		if err := visit(key, row, last); err != nil {
			return err
		}
	}
	return nil
}

func (o *olderVersions) put(key string, last lastVersion) error {
	return o.notes.Put(key, change.PackValues(nil, append([]change.Value{change.BooleanValue(last.resumed), last.ended}, last.own...)))
}

func (o *olderVersions) get(key string) (lastVersion, error) {
	packed, err := o.notes.Get(key)
	if err != nil || len(packed) == 0 {
		return lastVersion{}, err
	}
	values, err := change.UnpackValues(packed)
	if err != nil {
		return lastVersion{}, err
	}
	return lastVersion{resumed: values[0].N != 0, ended: values[1], own: values[2:]}, nil
}

// resume returns the version that a row which bronze has kept belongs to, or nil if the table never had it. That version
// may have begun earlier than the row's event, which then changed nothing.
func (o *olderVersions) resume(c *change.Change) (*Row, error) {
	if o == nil || c.Last == nil || c.Last.Kept == nil || c.Was.Seen {
		return nil, nil
	}
	last, err := o.get(c.Key)
	if err != nil || last.own == nil {
		return nil, err
	}
	last.resumed = c.Now.Live && c.Last.Seq <= o.through && o.layout.Began(last.own) <= c.Last.Seq
	last.ended = change.Value{Kind: change.Timestamptz, N: c.Last.When()}
	if c.Op == change.Truncate { // The kept row is that of the key's event before it.
		last.ended.N = cmp.Or(c.Now.Time, o.horizon.Time)
	}
	if err := o.put(c.Key, last); err != nil || !last.resumed {
		return nil, err
	}
	o.layout.SetEnd(last.own, change.Value{})
	return &Row{c.Row, last.own}, nil
}

// copyTo writes the versions that weren't resumed, of the keys that are wanted. One that is still current in a table that
// was behind the horizon ends at its key's last change before that.
func (o *olderVersions) copyTo(ctx context.Context, p *pass, wanted func(key string) (bool, error)) error {
	if o == nil {
		return nil
	}
	err := o.each(ctx, o.schema.Columns, o.schema.KeyColumns(), func(key string, row Row, last lastVersion) error {
		if last.resumed && o.layout.Began(last.own) == o.layout.Began(row.Own) {
			return nil
		}
		if ok, err := wanted(key); !ok || err != nil {
			return err
		}
		if o.layout.Current(row.Own) {
			o.layout.SetEnd(row.Own, cmp.Or(last.ended, change.Value{Kind: change.Timestamptz, N: o.horizon.Time}))
		}
		p.next.Rows++
		p.draft.Append(row.Values, row.Own)
		if p.draft.Full() {
			return p.flushRows()
		}
		return nil
	})
	if err == nil {
		err = p.flushRows()
	}
	return cmp.Or(explainLoss(err), o.notes.Clear(ctx))
}

func everyKey(string) (bool, error) { return true, nil }

// noteMissing says, in the properties of a pass that has started afresh, whether versions are missing.
func (p *pass) noteMissing(log *bronze.Log, properties iceberg.Properties) {
	switch {
	case !p.layout.Versioned():
	case log.Horizon.Seq == 0:
		properties[CompleteSinceProperty] = ""
	case p.older == nil || p.older.through < log.Horizon.Seq:
		since := time.UnixMicro(log.Horizon.Time).UTC().Format(time.RFC3339Nano)
		properties[CompleteSinceProperty] = since
		slog.Warn("bronze was trimmed before history had read it, so history has every version only from the horizon on", "table", p.name, "horizon", since)
	}
}
