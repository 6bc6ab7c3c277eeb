package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
)

var errOtherInput = errors.New("it has an unfinished load from elsewhere")

// start resumes the unfinished load if it can, and else begins one. If it fails, the table is as it was.
func (l *loader) start(ctx context.Context) error {
	schema, err := l.findUnfinished(ctx)
	if err != nil {
		return err
	}
	if !l.hold.Began.IsZero() {
		if resumed, err := l.resume(ctx, schema); resumed || err != nil {
			return err
		}
		if _, err := l.abandon(ctx); err != nil {
			return err
		}
		l.report("starting over, since the rows of the unfinished load can't be kept")
		l.hold.Began = time.Time{}
		return l.start(ctx)
	}
	if schema, err = l.prepare(ctx, schema); err != nil {
		return err
	}
	l.hold.Began, l.hold.Input = time.Now().UTC(), l.plan.Layout.Name
	err = l.placeHold(ctx, schema)
	if err == nil {
		err = l.begin(ctx, schema)
	}
	if err != nil {
		return l.fail(ctx, err)
	}
	return nil
}

func (l *loader) resume(ctx context.Context, schema *change.Schema) (bool, error) {
	now, err := l.input.describe(ctx, schema)
	switch {
	case err != nil:
		return false, err
	case now.Name != l.hold.Input:
		return false, fmt.Errorf("%w, %s. Finish that, or end it with --abandon, before you load from %s", errOtherInput, l.hold.Input, now.Name)
	case !slices.Equal(slices.Sorted(maps.Keys(l.plan.Join)), slices.Sorted(slices.Values(l.table.Sinks()))):
		return false, nil
	case l.stream.cluster == nil && !l.plan.WithoutKafka:
		return false, errors.New("its unfinished load must join the stream, and this config has no kafka section: use the config that it began with")
	case !l.plan.Copied && now.Fingerprint != l.plan.Layout.Fingerprint:
		return false, nil
	}
	if possible, err := l.input.resume(ctx, l.plan.Bookmark); err != nil || !possible && !l.plan.Copied {
		return false, err
	}
	l.plan.Layout.Shape, l.result.Notes = now.Shape, now.Notes
	return true, l.renewHold(ctx)
}

// prepare does all that may fail or take long without a hold, and returns the schema that the table will have.
func (l *loader) prepare(ctx context.Context, stored *change.Schema) (_ *change.Schema, err error) {
	origin := l.SourceTable
	if hasColumns(stored) {
		origin = stored.Source
	}
	source, fromSource := l.input.(*sourceInput)
	if !hasColumns(stored) && fromSource { // the topic is named after the source's table
		described, err := source.find(ctx, change.Origin{})
		if err != nil {
			return nil, err
		}
		origin = described.Origin
	}
	if err := l.stream.find(ctx, origin); err != nil {
		return nil, err
	}
	if !hasColumns(stored) {
		if stored, err = l.stream.schema(ctx); err != nil {
			return nil, err
		}
	}
	if l.plan.Layout, err = l.input.describe(ctx, stored); err != nil {
		return nil, err
	}
	if l.stream.topic != "" { // a new Track A goes where the bridge will look for it
		l.table.Schema = cmp.Or(l.table.Schema, strings.ToLower(bridge.OriginWithTopic(l.plan.Layout.Origin, l.stream.topic).Schema))
	}
	table, err := change.NewTable(l.table.Options, stored, change.Checkpoint{})
	if err == nil {
		err = table.Define(&l.plan.Layout.Definition)
	}
	if err != nil {
		return nil, err
	}
	l.plan.Time = l.plan.Layout.Definition.ReadAt
	if fromSource {
		if added := source.selection.New(); len(added) > 0 && hasColumns(stored) {
			l.report("adding columns that no event has had: " + strings.Join(added, ", "))
		}
		// An event that is still on its way may be older than a change that Debezium has missed, so it must not follow the rows.
		passed, err := source.awaitStream(ctx)
		if err != nil {
			return nil, err
		}
		l.plan.Lagged = !passed
	}
	return table.Schema(), nil
}

// begin fixes where the stream joins the rows, and creates the staging table. A table without columns gets the fallback's.
func (l *loader) begin(ctx context.Context, fallback *change.Schema) (err error) {
	if err := l.drain(ctx); err != nil {
		return err
	}
	if l.stage, err = l.openStage(ctx, true); err != nil {
		return err
	}
	err = l.withTrack(ctx, l.lead(), func(w *writer) error {
		l.stage.schema, l.stage.checkpoint, l.plan.Start = w.schema, w.checkpoint, w.checkpoint.Seq
		return nil
	})
	if err != nil {
		return err
	}
	if !hasColumns(l.stage.schema) {
		l.stage.schema = fallback
	}
	// The events that were drained may have had other columns.
	if l.plan.Layout, err = l.input.describe(ctx, l.stage.schema); err != nil {
		return err
	}
	l.result.Notes = l.plan.Layout.Notes
	if err := l.input.align(ctx); err != nil {
		return err
	}
	if err := l.define(ctx, l.stage.writer); err != nil {
		return err
	}
	return l.save(ctx)
}

func (l *loader) define(ctx context.Context, w *writer) error {
	return w.edit(ctx, func(t *change.Table) ([]change.Event, error) { return nil, t.Define(&l.plan.Layout.Definition) })
}

// drain applies what the topic has, so that the history before the load is whole. A track that is new, or has a gap,
// skips it instead: the rows that are read afterwards have all those changes. Rows from Iceberg may have none of them.
func (l *loader) drain(ctx context.Context) error {
	l.plan.Join, l.plan.WithoutKafka = map[progress.Layer]change.Cursor{}, l.stream.cluster == nil
	if err := l.stream.find(ctx, l.plan.Layout.Origin); err != nil {
		return err
	}
	var end change.Cursor
	l.plan.Topic = l.stream.topic
	if l.plan.Topic != "" && l.fromSource() {
		l.report("applying the changes that Kafka has")
		var err error
		if end, err = l.stream.cluster.End(ctx, l.plan.Topic); err != nil {
			return err
		}
	}
	for _, layer := range l.table.Sinks() {
		l.plan.Join[layer] = end
		err := l.withTrack(ctx, layer, func(w *writer) error {
			stored := w.checkpoint.Cursors[l.plan.Topic]
			if len(stored.Next) == 0 || len(end.Next) == 0 {
				return nil
			}
			upto := l.stream.boundary(ctx, w.schema, w.checkpoint, end.Next)
			_, err := l.stream.apply(ctx, w, stored, upto, func() error { return w.commit(ctx, w.hold) })
			if err == nil {
				l.plan.Join[layer] = w.checkpoint.Cursors[l.plan.Topic]
			}
			return err
		})
		if err != nil && !errors.As(err, new(kafka.Gap)) {
			return err
		}
	}
	return nil
}
