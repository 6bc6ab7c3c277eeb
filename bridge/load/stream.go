package load

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/bridge/kafka"
)

const (
	// tailRecords are read of each partition, to learn the columns and the position that a topic has reached.
	tailRecords = 32
	// maxIdleRounds is how often in a row Kafka may send none of the records that it is known to have.
	maxIdleRounds = 10
)

// stream is the table's changes in Kafka.
type stream struct {
	bridge *bridge.Bridge
	table  *bridge.Table
	// cluster is nil if the config has no Kafka, and topic is empty until the table has one.
	cluster *kafka.Cluster
	topic   string
}

func openStream(b *bridge.Bridge, t *bridge.Table) (s *stream, err error) {
	s = &stream{bridge: b, table: t}
	if len(b.Config.Kafka.Brokers) > 0 {
		s.cluster, err = kafka.NewCluster(b.Config.Kafka)
	}
	return s, err
}

func (s *stream) close() {
	if s.cluster != nil {
		s.cluster.Close()
	}
}

// find looks for the table's topic, which appears with its first event.
func (s *stream) find(ctx context.Context, origin change.Origin) error {
	if s.cluster == nil {
		return nil
	}
	if err := s.cluster.Ping(ctx); err != nil {
		return err
	}
	topics, err := compare.Topics(ctx, s.bridge, s.table, origin)
	if len(topics) > 1 {
		return fmt.Errorf("the topics %s all seem to be its own. Say which with --source-table, or narrow kafka.topics", strings.Join(topics, " and "))
	}
	s.topic = strings.Join(topics, "")
	return err
}

// scan visits the messages from a cursor on. It passes over the records that can't be decoded.
func (s *stream) scan(ctx context.Context, from change.Cursor, visit func(*change.Message, change.Location) error) error {
	decoder := s.bridge.NewDecoder()
	return s.cluster.Scan(ctx, s.topic, from, func(record *change.Record) error {
		message, err := decoder.Decode(ctx, record)
		switch {
		case errors.As(err, new(change.Reject)):
			return nil
		case err != nil || message.Op == "":
			return err
		}
		return visit(message, record.Location)
	})
}

// tail visits the topic's latest messages.
func (s *stream) tail(ctx context.Context, visit func(*change.Message, change.Location)) error {
	if s.topic == "" {
		return nil
	}
	from, err := s.cluster.End(ctx, s.topic)
	if err != nil {
		return err
	}
	for partition, end := range from.Next {
		from.Next[partition] = max(end-tailRecords, 0)
	}
	return s.scan(ctx, from, func(m *change.Message, at change.Location) error {
		visit(m, at)
		return nil
	})
}

// schema returns the columns that the topic's latest rows would give a new table, or nil. Rows that are loaded with those
// types can't conflict with the events that follow.
func (s *stream) schema(ctx context.Context) (*change.Schema, error) {
	table, err := change.NewTable(s.table.Options, nil, change.Checkpoint{})
	if err != nil {
		return nil, err
	}
	err = s.tail(ctx, func(m *change.Message, at change.Location) {
		if m.Op.Writes() {
			_, _ = table.Admit(nil, m, at) // a refused record adds no column
		}
	})
	if err != nil || !hasColumns(table.Schema()) {
		return nil, err
	}
	return table.Schema(), nil
}

// bounded is a reader that never goes beyond its stop offsets.
type bounded struct{ *kafka.Reader }

func (b bounded) Peek(ctx context.Context) (*change.Record, error) {
	record, err := b.Reader.Peek(ctx)
	if b.Done() {
		return nil, err
	}
	return record, err
}

func (bounded) Linger(context.Context) (bool, error) { return false, nil }

// apply writes the records from a cursor up to some offsets, and counts the events.
// It calls afterRound every few seconds, and at the end.
func (s *stream) apply(ctx context.Context, w *writer, from change.Cursor, upto kafka.Offsets, afterRound func() error) (events int64, err error) {
	reader, err := s.cluster.Read(ctx, s.topic, from)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	if err := reader.StopAt(ctx, upto); err != nil {
		return 0, err
	}
	p, err := s.bridge.NewPump(s.table, w)
	if err != nil {
		return 0, err
	}
	for idle := 0; idle < maxIdleRounds; idle++ {
		before := w.checkpoint.Cursors[s.topic].Next
		result, err := p.Round(ctx, bounded{reader}, true)
		if err == nil {
			err = afterRound()
		}
		events += result.Events
		if err != nil || reader.Done() {
			return events, err
		}
		if kafka.Offsets(w.checkpoint.Cursors[s.topic].Next).Beyond(before) > 0 {
			idle = 0
		}
	}
	return events, fmt.Errorf("Kafka doesn't send the records of topic %s", s.topic)
}
