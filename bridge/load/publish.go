package load

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
)

// publish gives each track the staged rows. Track A comes first, since it reads them from the staging table. If the
// command dies between the two, the next run finishes bronze with the same offsets and doubts.
func (l *loader) publish(ctx context.Context) error {
	published, err := l.trackAPublished(ctx)
	if err != nil {
		return err
	}
	if !published && !l.plan.Sealed {
		if err := l.conclude(ctx); err != nil {
			return err
		}
		if err := l.publishTrackA(ctx); err != nil {
			return err
		}
	}
	if !l.table.Has(progress.Bronze) {
		return nil
	}
	return l.publishBronze(ctx)
}

// conclude checks the staged rows, and stores the load's doubts and how far the topic is to be replayed.
func (l *loader) conclude(ctx context.Context) (err error) {
	if l.plan.Doubts, err = l.input.doubts(ctx); err != nil {
		return err
	}
	if err := l.stream.find(ctx, l.plan.Layout.Origin); err != nil {
		return err
	}
	if err := l.checkKeys(ctx); err != nil {
		return err
	}
	if l.fromSource() && l.passedOverTopic() {
		detail := "the load began without the table's topic in its config, so older events may follow the loaded rows"
		l.plan.Doubts = append(l.plan.Doubts, change.Doubt{Cause: change.CauseGap, Detail: detail})
	}
	l.plan.Topic, l.plan.Ends = l.stream.topic, nil
	if l.plan.Topic != "" {
		end, err := l.stream.cluster.End(ctx, l.plan.Topic)
		if err != nil {
			return err
		}
		l.plan.Ends = l.boundary(ctx, end.Next)
	}
	return l.save(ctx)
}

// boundary returns offsets near the topic's ends that lie between two transactions, and that no track has passed.
func (l *loader) boundary(ctx context.Context, ends kafka.Offsets) kafka.Offsets {
	trial := writer{checkpoint: l.stage.checkpoint}
	trial.setCursor(l.plan.Topic, l.joinOf(l.lead(), &trial))
	ends = l.stream.boundary(ctx, l.stage.schema, trial.checkpoint, ends)
	for _, join := range l.plan.Join {
		for partition, next := range join.Next {
			ends[partition] = max(ends[partition], next)
		}
	}
	return ends
}

// joinOf is where the topic joins the loaded rows in a track.
func (l *loader) joinOf(layer progress.Layer, w *writer) change.Cursor {
	if join := l.plan.Join[layer]; len(join.Next) > 0 || !l.fromSource() {
		return join
	}
	return w.checkpoint.Cursors[l.plan.Topic] // the topic was unknown when the load began
}

// passedOverTopic reports whether the table has a topic that the load's config didn't let it drain.
func (l *loader) passedOverTopic() bool {
	if l.plan.WithoutKafka && l.stream.topic != "" {
		return true
	}
	for name := range l.stage.checkpoint.Cursors {
		if compare.IsTopic(name) && l.stream.topic == "" && (l.plan.WithoutKafka || !l.bridge.Config.Kafka.Matches(name)) {
			return true
		}
	}
	return false
}

// publishTrackA writes all in one transaction, so its readers see the old rows until it commits.
func (l *loader) publishTrackA(ctx context.Context) error {
	if !l.table.Has(progress.TrackA) {
		return nil
	}
	l.report("writing Track A")
	log, shape := l.stage.table.Log(), &change.Shape{}
	for _, c := range log.Schema.Columns {
		shape.Fields = append(shape.Fields, change.Field{})
		if !c.Dropped {
			shape.Fields[len(shape.Fields)-1] = change.Field{Name: c.Field, Type: c.Type}
		}
	}
	return l.withTrack(ctx, progress.TrackA, func(w *writer) error {
		if !l.holds(w) {
			return errHoldLost
		}
		if err := l.defineTrackA(ctx, w, log.Schema); err != nil {
			return err
		}
		start := w.checkpoint.Seq
		for events, err := range log.Events(ctx, l.stagedRows(false)) {
			rows := make([][]change.Value, len(events))
			for i := range events {
				rows[i] = events[i].Values
			}
			if err == nil {
				err = l.writeRows(ctx, w, shape, rows, nil)
			}
			if err != nil {
				return err
			}
			l.report("writing Track A")
		}
		delete(w.checkpoint.Cursors, bridge.BackfillCursor)
		if err := l.join(ctx, w, progress.TrackA, start); err != nil {
			return err
		}
		return w.commit(ctx, nil)
	})
}

// defineTrackA commits a change of columns by itself, since that locks readers out until its transaction ends.
// A new table has no readers, and appears with its rows.
func (l *loader) defineTrackA(ctx context.Context, w *writer, staged *change.Schema) error {
	if !hasColumns(w.schema) {
		w.schema, w.checkpoint.Seq = staged, max(w.checkpoint.Seq, l.plan.Start)
		return l.define(ctx, w)
	}
	if err := l.define(ctx, w); err != nil {
		return err
	}
	return w.commit(ctx, w.hold)
}

func (l *loader) stagedRows(keysOnly bool) bronze.Range {
	return bronze.Range{After: l.plan.Start, Through: l.plan.Start + l.plan.Rows, KeysOnly: keysOnly, Exact: !keysOnly, BatchBytes: l.bridge.Limits.BatchBytes}
}

// publishBronze completes the staging table with all else that bronze is to get, and has bronze adopt it.
func (l *loader) publishBronze(ctx context.Context) error {
	l.report("writing bronze")
	if !l.plan.Sealed {
		if err := l.join(ctx, l.stage.writer, progress.Bronze, l.plan.Start); err != nil {
			return err
		}
		l.plan.Sealed = true
		if err := l.save(ctx); err != nil {
			return err
		}
	}
	l.through = l.stage.checkpoint.Seq
	return l.withTrack(ctx, progress.Bronze, func(w *writer) error {
		if !l.holds(w) || w.checkpoint.Seq != l.plan.Start {
			return errHoldLost
		}
		return w.Sink.(*bronze.Writer).Adopt(ctx, l.stage.table)
	})
}

// join follows the loaded rows with the truncate of those up to start, the changes that have waited, and the load's doubts.
func (l *loader) join(ctx context.Context, w *writer, layer progress.Layer, start int64) error {
	err := w.edit(ctx, func(t *change.Table) ([]change.Event, error) {
		return t.EndLoadedRows(start, l.plan.Time, l.fromSource()), nil
	})
	if err != nil {
		return err
	}
	gaps, err := l.replay(ctx, w, layer)
	if err != nil {
		return err
	}
	if w.movedValues {
		gaps = append(gaps, "keys changed during the load, and may have taken large values from rows that were read later")
	}
	return w.edit(ctx, func(t *change.Table) ([]change.Event, error) {
		for _, d := range l.plan.Doubts {
			if d.Cause == change.CauseGap {
				gaps = append(gaps, d.Detail)
			} else {
				t.Doubt(d.Cause, d.Detail)
			}
		}
		if len(gaps) > 0 { // a table keeps only its latest
			t.Doubt(change.CauseGap, strings.Join(gaps, "; "))
		}
		t.EndLoad(l.hold.Began)
		return nil, nil
	})
}

// replay applies the topic from where it joins the rows to the plan's Ends, and describes what Kafka has lost of that.
func (l *loader) replay(ctx context.Context, w *writer, layer progress.Layer) (gaps []string, err error) {
	l.stream.topic = l.plan.Topic
	if l.plan.Topic == "" {
		return nil, nil
	}
	from := l.joinOf(layer, w)
	if len(from.Next) > 0 {
		from, err = l.stream.cluster.Resume(ctx, l.stream.topic, from)
	}
	if errors.As(err, new(kafka.Gap)) {
		gaps = append(gaps, fmt.Sprintf("during the load, %v", err))
	} else if err != nil {
		return nil, err
	}
	w.setCursor(l.stream.topic, from)
	l.result.Changes, err = l.stream.apply(ctx, w, from, l.plan.Ends, func() error { return nil })
	return gaps, err
}
