package asof

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/silver"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/textfmt"
)

// findings are the signs in a log that the chosen events aren't what the source had.
type findings struct {
	// begins is the time of the log's first event, and beginsEmpty tells whether that needs no earlier row.
	begins      int64
	beginsEmpty bool
	// filled is set once a full snapshot or a load counts. loading is set if a load was reading at the time.
	filled, loading bool
	// refilled is set if a later snapshot or load may have rows that the log lacked at the time.
	refilled bool
	repairs  int64
	// unplaced is set if a change beside the horizon doesn't show its commit.
	unplaced bool
	// setBack is how long before the time a change beyond the horizon is dated, at most.
	setBack time.Duration
	// quarantined has, for each partition, the Seq that its first waiting record came after.
	quarantined map[partitionID]int64

	doubts []string
}

func (c *chooser) note(e *change.Event, chosen bool) {
	if e.Seq == 1 {
		c.begins, c.beginsEmpty = e.When(), e.Op == change.Create || e.Op == change.Truncate
	}
	switch kind := kindOf(e); {
	case chosen:
		c.filled = c.filled || kind == snapshotRead || kind == loaded
	case kind == streamed:
		c.unplaced = c.unplaced || !e.Position.ShowsCommit() && e.Seq == c.passed
		c.setBack = max(c.setBack, time.Duration(c.horizon.Last-min(e.When(), c.horizon.Last))*time.Microsecond)
	case kind == repair:
		c.repairs++
	case kind == incrementalRead:
		c.refilled = c.refilled || !c.filled
	case kind == snapshotRead, kind == loaded:
		// A stream that had not passed the time may have been given up for the snapshot.
		c.refilled = c.refilled || !c.filled || c.passed == 0
		c.loading = c.loading || kind == loaded && e.Time <= c.horizon.Last
	}
}

// refusal says why the log can't show the table at the time at all.
func (c *chooser) refusal() error {
	switch {
	case c.loading:
		return fmt.Errorf("%w: %s was being loaded then. Choose a time after that load", ErrUnknowable, c.table.Name)
	case c.log.Seq > 0 && c.chosen.IsEmpty() && !c.beginsEmpty:
		return fmt.Errorf("%w: the log of %s begins at %s. Choose a later time", ErrUnknowable, c.table.Name, time.UnixMicro(c.begins).UTC().Format(time.RFC3339))
	}
	return nil
}

func (c *chooser) doubt(holds bool, format string, args ...any) {
	if holds {
		c.doubts = append(c.doubts, fmt.Sprintf(format, args...))
	}
}

// findDoubts must follow the last take.
func (c *chooser) findDoubts(ctx context.Context, b *bridge.Bridge) error {
	trust := c.log.Evidence.Trust(c.log.Seq, nil, 0)
	view, err := b.View(ctx, b.Config.SilverName(c.table.Name))
	switch {
	case errors.Is(err, lake.ErrNoTable):
		return errNotBuilt(b.Config.SilverName(c.table.Name))
	case err != nil:
		return err
	}
	if seq, counts := silver.CountsOf(view, c.log); counts != nil {
		trust = c.log.Evidence.Trust(seq, counts, 0)
	}
	c.doubt(c.quarantineTouches(), "a record in the quarantine may be from before that time")
	c.doubtLosses(trust)
	c.doubt(c.repairs > 0, "%s since then may concern rows that were already wrong", textfmt.Count(c.repairs, "repair"))
	c.doubt(c.repairs == 0 && c.log.Evidence.Repairs.Open, "a repair has not ended in a proof")
	c.doubt(c.refilled, "a later snapshot or load may have rows that the log lacked then")
	undated := 0
	for _, p := range c.partitions {
		undated += int(p.undated.GetCardinality())
	}
	c.doubt(undated > 0, "%s without a delete event may be from before that time or after it", textfmt.Count(undated, "tombstone"))
	c.doubt(c.unplaced || c.newest.Time != 0 && !c.newest.Position.ShowsCommit(),
		"its events don't show their commits, so they were chosen by their own times, which may split a transaction")
	c.doubt(c.setBack > change.ClockSlack, "changes dated up to %s before that time were committed after one that is dated later, and are left out", textfmt.Span(c.setBack))
	return nil
}

// doubtLosses names a gap or the like, unless it began after the stream had passed the time, or was settled before that.
func (c *chooser) doubtLosses(trust change.Trust) {
	touches := func(seq int64) bool { return c.passed == 0 || seq <= c.passed }
	for _, d := range trust.Doubts {
		if d.LosesRows() && touches(d.Seq) {
			c.doubt(true, "%s", d.Detail)
			return
		}
	}
	for _, lapse := range c.log.Evidence.Lapses {
		if touches(lapse.Seq) && (lapse.Until.IsZero() || lapse.Until.UnixMicro() > c.horizon.Last) {
			c.doubt(true, "it may have lacked changes at that time, and was unconfirmed (%s)", lapse.Cause)
			return
		}
	}
}

// readQuarantine must follow the reading of the log at once, since a record may move from the one to the other.
func (c *chooser) readQuarantine(ctx context.Context, b *bridge.Bridge) error {
	w, err := b.OpenBronze(ctx, c.table)
	if err != nil {
		return err
	}
	defer w.Close()
	c.quarantined = map[partitionID]int64{}
	return w.Quarantined(ctx, func(bad *change.Bad) error {
		if _, known := c.quarantined[partitionOf(bad.Location)]; !known {
			c.quarantined[partitionOf(bad.Location)] = bad.After
		}
		return nil
	})
}

// quarantineTouches reports whether a waiting record came before its partition had passed the horizon.
func (c *chooser) quarantineTouches() bool {
	for id, after := range c.quarantined {
		if p := c.partitions[id]; p == nil || p.passed == 0 || after < p.passed {
			return true
		}
	}
	return false
}
