package pump

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/txlog"
	"lakegate/bridge/whole"
)

// list asks where the topics end now.
func (s *Step) list(ctx context.Context) error {
	asked := time.Now()
	var listings errgroup.Group
	for _, m := range s.members {
		if m.Topic != nil && !s.plan.final {
			listings.Go(func() error { return m.blame(m.Topic.SetStopOffsets(ctx)) })
		}
	}
	if err := listings.Wait(); err != nil {
		return err
	}
	for _, m := range s.members {
		partitions := 0
		if m.Topic != nil {
			partitions = m.Topic.Partitions()
		}
		s.gate.Listed(m.index, partitions, asked.UnixMicro())
	}
	return nil
}

func (s *Step) reopen(spare int) {
	s.gate.Reopen(spare)
	for _, m := range s.members {
		m.record, m.idle = nil, m.Topic == nil
		if m.Topic != nil {
			m.Topic.Release()
		}
	}
}

// pass reads the members in lockstep by Kafka's times, and reports whether it went on until none had a record to give.
// Unless the step is closing, it also ends when the time is up, and at a record that isn't ready or can't be read.
func (s *Step) pass(ctx context.Context, closing bool) (exhausted bool, err error) {
	for closing || s.retry == 0 && s.refusal == nil {
		m, err := s.earliest(ctx, closing)
		if m == nil || err != nil {
			return err == nil, err
		}
		if err := s.offer(ctx, m); err != nil {
			return false, err
		}
		if s.gate.Crowded() {
			if err := s.tidy(ctx); err != nil {
				return false, err
			}
		}
		if !m.full() && (closing || !s.gate.Full()) {
			continue
		}
		room := len(m.batch.Events) + len(m.batch.Events)/8
		s.flush(m, false)
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if !closing && (s.gate.Full() || !time.Now().Before(s.deadline)) {
			s.more = true
			break
		}
		m.newBatch(room)
	}
	return false, nil
}

// earliest returns the member whose next record is the oldest, or nil.
func (s *Step) earliest(ctx context.Context, closing bool) (first *member, err error) {
	for _, m := range s.members {
		if m.record == nil && !m.idle {
			if m.record, err = s.peek(ctx, m, !closing); err != nil {
				return nil, m.blame(err)
			}
			m.idle = m.record == nil
		}
		if !m.idle && (first == nil || m.record.Time.Before(first.record.Time)) {
			first = m
		}
	}
	return first, nil
}

// peek returns a member's next record. The rest of a key change, or of a snapshot, may be a moment behind in another partition.
func (s *Step) peek(ctx context.Context, m *member, linger bool) (*change.Record, error) {
	p := m.Pump
	for ; ; linger = false {
		record, err := m.Topic.Peek(ctx)
		for _, doubt := range m.Topic.Doubts() {
			p.table.DoubtSince(m.seq, doubt.Cause, doubt.Detail)
			s.gate.Blind(m.index, time.Now())
		}
		if err != nil || record != nil {
			return record, err
		}
		unfinished := p.table.KeyChangePending() && time.Since(m.began) < RoundTime || p.table.SnapshotEnds() && !p.lingeredForSnapshot
		if !unfinished || !linger {
			return nil, nil
		}
		p.lingeredForSnapshot = p.table.SnapshotEnds()
		more, err := m.Topic.Linger(ctx)
		s.gate.Grown(m.index, m.Topic.Partitions())
		if err != nil || !more {
			return nil, err
		}
	}
}

// offer decodes a member's next record, and takes it if the gate lets it through.
func (s *Step) offer(ctx context.Context, m *member) error {
	record, head := m.record, &m.head
	message, refusal := m.Pump.decode(ctx, record)
	s.describe(m, record, message, head)
	switch s.gate.Judge(head) {
	case whole.Hold:
		m.hold()
		return nil
	case whole.Young:
		if ready, err := s.ready(ctx, head); err != nil || !ready {
			s.putOff(head)
			return err
		}
	}
	first := len(m.batch.Events)
	if refusal == nil {
		refusal = m.Pump.admit(m.batch, record, message, m.began)
	}
	if refusal != nil && errors.As(refusal, new(change.Reject)) {
		refusal = m.Pump.quarantine(ctx, m.batch, record, refusal)
		m.size += len(record.Key) + len(record.Value)
	}
	if refusal != nil {
		return s.refuse(m, refusal)
	}
	for i := first; i < len(m.batch.Events); i++ {
		m.size += m.batch.Events[i].Size()
	}
	if s.gate.Take(head) {
		s.taken++
	}
	m.Topic.Advance()
	m.record, m.size = nil, m.size+recordOverhead
	s.records++
	if s.records%512 == 0 {
		m.Pump.Throttle()
	}
	return nil
}

func (s *Step) describe(m *member, record *change.Record, message *change.Message, head *whole.Head) {
	head.Member, head.Partition, head.Offset, head.Skipped, head.Message = m.index, record.Partition, record.Offset, record.Skipped, message
	if _, single := m.Topic.(*sequence); single {
		head.Partition = 0
	}
	head.Sent = m.began.UnixMicro()
	if !record.Time.IsZero() {
		head.Sent = record.Time.UnixMicro()
	}
}

func (m *member) hold() {
	m.Topic.Hold()
	m.record = nil
}

// refuse leaves a record that can't be read, and with it the rest of its partition.
func (s *Step) refuse(m *member, err error) error {
	if s.refusal == nil {
		s.refusal = m.blame(err)
	}
	if !s.gate.Refuse(&m.head) {
		s.plan.Memory.failure = m.blame(err)
		return ErrRolledBack
	}
	m.hold()
	return nil
}

// ready reports whether a young transaction has been sent in full: every partition has a later one, or it has its END.
func (s *Step) ready(ctx context.Context, head *whole.Head) (bool, error) {
	commit := head.Commit()
	if commit.Compare(&s.horizon) >= 0 && s.scouted != s.records {
		s.horizon, s.scouted = s.scout(ctx), s.records
	}
	if ready := commit.Compare(&s.horizon) < 0; ready || commit.ID == "" || s.isGroup() || s.plan.Recent == nil {
		return ready, nil
	}
	_, status, err := s.plan.Recent.Find(ctx, commit.ID, time.UnixMicro(commit.Sent))
	return status == txlog.Found, err
}

// scout returns the newest commit that every partition has reached among its unread records, or the zero Commit.
func (s *Step) scout(ctx context.Context) (horizon change.Commit) {
	for _, m := range s.members {
		if m.Topic == nil {
			return change.Commit{}
		}
		if m.scout == nil {
			m.scout = debezium.NewDecoder(m.Pump.registry)
		}
		for partition := range int32(m.Topic.Partitions()) {
			record := m.Topic.Last(partition)
			if record == nil {
				return change.Commit{}
			}
			message, err := m.scout.Decode(ctx, record)
			if err != nil || message.TransactionKey() == 0 { // the record is dealt with in its turn
				return change.Commit{}
			}
			commit := change.Commit{ID: message.Tx.ID, Position: message.Position, Time: message.Time, Sent: record.Time.UnixMicro()}
			if horizon.IsZero() || commit.Compare(&horizon) < 0 {
				horizon = commit
			}
		}
	}
	return horizon
}

// putOff ends the run before a young transaction. Its END may come at any moment.
func (s *Step) putOff(head *whole.Head) {
	const endPoll = 40 * time.Millisecond
	s.retry = max(time.Duration(s.gate.Defer(head))*time.Microsecond, time.Millisecond)
	if head.Commit().ID != "" {
		s.retry = min(s.retry, endPoll)
	}
}
