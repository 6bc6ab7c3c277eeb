package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/txlog"
)

// discoverTable finds the table of a topic, and claims it. It returns nil if ctx ends first, as it does for a topic
// of heartbeats or transactions. It calls rowless if the topic is empty, or begins with something else than a row.
func discoverTable(ctx context.Context, deps dependencies, topic string, rowless func()) (table *bridge.Table) {
	b, cluster, topics := deps.bridge, deps.cluster, deps.topics
	recorder := progress.NewRecorder(b.DataDir, "(topic "+topic+")", progress.Source)
	defer recorder.Remove()
	retryForever(ctx, recorder, func(ctx context.Context) (err error) {
		source, known := topics.sourceOf(topic)
		if !known && b.HasSource() {
			source, known = sourceOfEmptyTopic(ctx, b, cluster, topic)
		}
		if !known {
			if source, err = readSource(ctx, cluster, b.NewDecoder(), topic, recorder, rowless); err != nil {
				return err
			}
		}
		claimed, err := topics.claim(topic, source)
		if err != nil {
			return err
		}
		if claimed.Group != "" && claimed.Group != b.Config.GroupOfTopic(topic) {
			return change.Stopf("%s is in the group %s, which the name of its topic doesn't show, so it could run apart from the others.\n"+
				"Nothing was lost. Set tables.%q.name to %s and start lakegate again", claimed.Name, claimed.Group, topic, claimed.Name)
		}
		table = claimed
		return nil
	})
	return table
}

// sourceOfEmptyTopic finds the table that has read a topic which now has no record, as when it was recreated. That table must
// be followed without one, or it wouldn't be checked against the source. After any error, it waits for a record like a new table.
func sourceOfEmptyTopic(ctx context.Context, b *bridge.Bridge, cluster *kafka.Cluster, topic string) (source change.Origin, found bool) {
	ctx, cancel := context.WithTimeout(ctx, optionalBronzeTimeout)
	defer cancel()
	t, err := b.TableOf(topic, bridge.OriginWithTopic(change.Origin{}, topic))
	if err != nil {
		return source, false
	}
	if has, err := cluster.HasRecords(ctx, topic); err != nil || has {
		return source, false
	}
	sink, err := b.OpenSink(ctx, t, t.Sinks()[0])
	if err != nil {
		return source, false
	}
	defer sink.Close()
	schema, checkpoint := sink.Stored()
	if _, read := checkpoint.Cursors[topic]; !read || schema == nil || schema.Source.Table == "" {
		return source, false
	}
	return bridge.OriginWithTopic(schema.Source, topic), true
}

// readSource reads a topic up to its first row, which names the source table. The topic's name is not enough:
// Debezium turns $ and # into _ there.
func readSource(ctx context.Context, cluster *kafka.Cluster, decoder *debezium.Decoder, topic string, recorder *progress.Recorder, rowless func()) (change.Origin, error) {
	reader, err := cluster.Read(ctx, topic, change.Cursor{})
	if err != nil {
		return change.Origin{}, err
	}
	defer reader.Close()
	recorder.Remove() // an earlier error is cleared now, since the topic may never get a row
	rowless = sync.OnceFunc(rowless)
	if has, err := cluster.HasRecords(ctx, topic); err != nil {
		return change.Origin{}, err
	} else if !has {
		rowless()
	}
	for warned := false; ; reader.Advance() {
		record, err := nextRecord(ctx, reader)
		if err != nil {
			return change.Origin{}, err
		}
		message, err := decoder.Decode(ctx, record)
		switch {
		case errors.As(err, new(change.Reject)) && !warned:
			// Which columns are excluded isn't known yet, so nothing of the record is quoted.
			warned, err = true, fmt.Errorf("%s: %s. It goes into the quarantine once a row has named the topic's table", record.Location, pump.Unquoted(err.Error()))
			recorder.Failed(err)
			slog.Warn("a topic begins with a bad record", "error", err)
		case errors.As(err, new(change.Reject)):
		case err != nil:
			return change.Origin{}, err
		case message.Op != "" && message.Op != change.Tombstone:
			return bridge.OriginWithTopic(message.Origin, topic), nil
		}
		rowless()
		if txlog.IsTopic(ctx, cluster.Config(), decoder, record) { // it has two records for each transaction, and never a row
			reader.Close()
			<-ctx.Done()
			return change.Origin{}, ctx.Err()
		}
	}
}

func nextRecord(ctx context.Context, reader *kafka.Reader) (*change.Record, error) {
	for {
		if _, err := reader.Wait(ctx, time.Hour); err != nil {
			return nil, err
		}
		if record, err := reader.Peek(ctx); record != nil || err != nil {
			return record, err
		}
	}
}
