package pump

import (
	"context"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/whole"
)

// recordOverhead is what any record counts towards a batch, so that a run of heartbeats ends one too.
const recordOverhead = 64

// member is a table's part in a step. The step's goroutine fills its batches, while a goroutine of its own writes them.
type member struct {
	Member
	index      int
	batchBytes int
	// scout decodes the records that are only looked at.
	scout *debezium.Decoder
	// counted is the source table whose events the ENDs in hand count.
	counted change.Origin

	// record is the topic's next, if it has been peeked. idle is set once the topic has no more in this pass.
	record *change.Record
	head   whole.Head
	idle   bool

	batch *change.Batch
	size  int
	began time.Time

	// changed is set once the step must commit the table.
	changed bool
	batches chan *change.Batch
	// stored, revision and seq are the sink's schema, evidence and last event before the step.
	stored        *change.Schema
	revision, seq int64
	// result is the writer's until that has ended.
	result Result
}

func (m *member) begin(always bool) {
	schema, checkpoint := m.Pump.sink.Stored()
	m.stored, m.revision, m.changed, m.result = schema, checkpoint.Evidence.Revision, always && m.Topic != nil, Result{}
	m.seq = checkpoint.Seq
	m.newBatch(0)
}

func (m *member) newBatch(room int) {
	m.batch, m.size, m.began = &change.Batch{Events: make([]change.Event, 0, room)}, 0, time.Now()
}

func (m *member) blame(err error) error {
	if err == nil {
		return nil
	}
	return memberError{err, m.index}
}

// full leaves room for the other half of a key change.
func (m *member) full() bool {
	return m.size >= m.batchBytes && (!m.Pump.table.KeyChangePending() || m.size >= MaxBatchBytes)
}

// flush hands a member's batch to its writer, unless there is nothing to commit so far.
func (s *Step) flush(m *member, drained bool) {
	p, batch := m.Pump, m.batch
	if m.Topic != nil {
		m.Topic.SaveCursor(p.cursors)
	}
	p.seal(batch, drained)
	m.newBatch(0)
	m.changed = m.changed || len(batch.Events)+len(batch.Bad) > 0 || m.stored != nil && batch.Schema != m.stored ||
		batch.Checkpoint.Evidence.Revision != m.revision
	if !m.changed {
		return
	}
	if m.batches == nil {
		batches, ctx := make(chan *change.Batch), s.writing
		m.batches = batches
		s.writers.Go(func() error {
			err := m.blame(m.write(ctx, batches))
			if err != nil {
				s.abort(err)
			}
			return err
		})
	}
	select {
	case m.batches <- batch:
	case <-s.writing.Done():
	}
}

// flushLast ends a member's step. Its checkpoint then includes every record that was consumed.
func (s *Step) flushLast(m *member, proven bool) {
	if lost := s.gate.Lost(m.index); lost != "" {
		m.Pump.table.DoubtSince(m.seq, change.CauseGap, lost)
	}
	m.Pump.table.SetWhole(s.gate.Stored(m.index))
	s.flush(m, proven && !s.more && s.refusal == nil && !s.gate.Paused(m.index))
}

func (m *member) write(ctx context.Context, batches <-chan *change.Batch) error {
	for batch := range batches {
		m.result.Committed = true
		m.result.note(batch)
		if err := m.Pump.sink.Write(ctx, batch, &m.result.Counts); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) end() {
	if m.Topic != nil {
		m.Topic.Release()
	}
	if m.batches != nil {
		close(m.batches)
	}
	m.batches, m.batch, m.record = nil, nil, nil
}

// origin is the source's table, as far as it is known.
func (m *member) origin() change.Origin {
	origin := m.Pump.table.Schema().Source
	if origin.Table == "" {
		origin = m.Origin
	}
	if m.Topic != nil && (origin.Table == "" || origin.Schema == "") {
		origin = origin.WithTopic(m.Topic.Name())
	}
	return origin
}
