package runner

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/silver"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
)

// maxCutWait is how long a builder puts off its maintenance, so that the other members of its group can commit first.
const maxCutWait = time.Second

// lakeTable returns the builder's table. It is nil for a view, and until the table has been created.
func (b *builder) lakeTable() *commit.Table {
	if w, ok := b.state.writer.(interface{ Table() *commit.Table }); ok {
		return w.Table()
	}
	return nil
}

// join starts a member of a group, given its bronze as it is stored now.
func (b *builder) join(stored *bronze.Log) {
	if table := b.lakeTable(); table != nil && stored != nil {
		if seq, counts := silver.CountsOf(table.View(), stored); counts != nil {
			b.state.opened = bronzeEvent{stored.UUID(), seq}
		}
	}
	b.cutter.rejoin(b)
}

// bronzeEvent names an event, and the bronze that has it.
type bronzeEvent struct {
	uuid string
	seq  int64
}

// takeStep moves to the step that the cutter has released, and reports whether the table can be brought to it.
// A command such as `lakegate load` may have taken it further. The consumer then finds a later step too.
func (b *builder) takeStep() bool {
	s := &b.state
	s.release = nil
	b.takeLog()
	log, r := b.cutter.take(b)
	if log == nil || log.UUID() == s.opened.uuid && log.Seq < s.opened.seq {
		if r != nil {
			b.cutter.giveUp(r)
		}
		return false
	}
	s.log, s.release = log, r
	if native, ok := s.writer.(*silver.Writer); ok {
		native.Tagging = nil
		if r != nil {
			native.Tagging = func(trust change.Trust) commit.Amendment { return b.describe(trust).Tagging(b.cutter.keep()...) }
		}
	}
	return true
}

// describe adds to the release's doubts those that only the table's rows show.
func (b *builder) describe(trust change.Trust) cut.Description {
	d := b.state.release.cut
	d.Doubts = union(d.Doubts, doubtsOf(b.table.Name, trust))
	return d
}

// tag puts the release's tag on a table that has reached its step, unless the last commit of rows has done so.
func (b *builder) tag(ctx context.Context, trust change.Trust) (err error) {
	table, d := b.lakeTable(), b.describe(trust)
	if table == nil {
		return errors.New("the table is a view, which can't be in a cut")
	}
	view, tagging := table.View(), d.Tagging(b.cutter.keep()...)
	switch tagged := view.State.Metadata.SnapshotByName(d.Name); {
	case view.ID == 0:
		err = table.Commit(ctx, commit.Change{Amend: tagging, Strict: true})
	case tagged == nil || tagged.SnapshotID != view.ID:
		err = table.Amend(ctx, tagging)
	}
	if err == nil {
		b.cutter.tagged(b, b.state.release, d.Doubts)
	}
	return err
}

// awaitCut returns when the other members have reached the step too, or after a moment. The builder holds no worker meanwhile.
func (b *builder) awaitCut(ctx context.Context) {
	if r := b.state.release; r != nil {
		select {
		case <-r.done:
		case <-time.After(maxCutWait):
		case <-ctx.Done():
		}
	}
}

// expireCuts removes the tags that have expired, also from a table that has left its group. If there are none, it does no I/O.
func (b *builder) expireCuts(ctx context.Context) {
	table := b.lakeTable()
	if table == nil || time.Since(b.state.expired) < b.bridge.Limits.Idle {
		return
	}
	b.state.expired = time.Now()
	var keep []string
	if b.cutter != nil {
		keep = b.cutter.keep()
	}
	if err := table.Amend(ctx, cut.Expiry(time.Now(), keep...)); err != nil && ctx.Err() == nil && !layers.IsConflict(err) {
		slog.Warn("removing expired cuts failed, and will be tried again", "table", b.table.Name, "layer", b.layer, "error", err)
	}
}
