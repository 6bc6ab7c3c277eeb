package pump

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/whole"
	"lakegate/internal/backoff"
)

const (
	// spareRecords is how many records that a closing step doesn't need it reads between two tries at a proof.
	spareRecords = 10_000
	// firstPoll and longestPoll space the tries while nothing comes.
	firstPoll, longestPoll = 4 * time.Millisecond, 60 * time.Millisecond
	// blockedPatiences is the time, in Patiences, after which a step that was given up is tried again although nothing has come.
	// For as long, a lone table's transaction waits for an earlier one.
	blockedPatiences = 20
)

// ErrRolledBack ends a Run that has begun a transaction which it can't finish. It is no failure: nothing was committed, and the
// next Step with the same Memory commits what precedes that transaction.
var ErrRolledBack = errors.New("the step was rolled back")

// Wait is a transaction that is overdue.
type Wait struct {
	whole.Obstacle
	Since time.Time
}

// Memory is what a Step that was rolled back leaves to the next. Its zero value is ready for use.
type Memory struct {
	gate whole.Memory
	// failure is the error to return once the transactions before the limit are committed.
	failure error
	wait    *Wait
	// tried is set once a step has run under the limit. It ends at retryAt, or when a stop offset of the awaited table changes.
	tried   bool
	retryAt time.Time
	stops   []int64
}

// unwatched stands for the stop offset of a partition that has shown a later transaction.
const unwatched = -1

// close reads the rest of the transactions that were begun, until they are proven whole. It gives up once none of that rest has
// come for the Patience. With exhausted, there is nothing to read at first.
func (s *Step) close(ctx context.Context, exhausted bool) error {
	deadline, delays := time.Now().Add(s.plan.Limits.Patience), backoff.Backoff{First: firstPoll, Longest: longestPoll}
	// Only a look at the topics after the deadline shows that nothing has come: the time may have gone on a slow write.
	overdue := false
	for spare := 0; ; spare, exhausted = spareRecords, false {
		taken, records := s.taken, s.records
		if !exhausted {
			s.reopen(spare)
			if _, err := s.pass(ctx, true); err != nil {
				return err
			}
		}
		obstacle, err := s.prove(ctx)
		switch {
		case obstacle == nil || err != nil:
			return err
		case obstacle.Kind == whole.Recount:
			return ErrRolledBack
		case obstacle.Kind == whole.Reading || s.taken > taken || s.records > records && s.hasUnread(obstacle):
			deadline = time.Now().Add(s.plan.Limits.Patience)
			delays.Reset()
		case overdue:
			return s.giveUp(obstacle)
		case s.records == records:
			err = delays.Wait(ctx)
		}
		if err == nil {
			overdue = time.Now().After(deadline)
			err = s.refresh(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// hasUnread reports whether what the step lacks may be in Kafka already, behind records of no transaction. Another try would
// have to read those again, and would get no further.
func (s *Step) hasUnread(obstacle *whole.Obstacle) bool {
	if !s.isGroup() {
		return s.gate.Paused(0)
	}
	return obstacle.Member >= 0 && s.gate.Paused(obstacle.Member)
}

// refresh reads the ENDs before it lists the topics, since Kafka gets a transaction's events first.
func (s *Step) refresh(ctx context.Context) error {
	for _, m := range s.members { // PostgreSQL ends a transaction that is idle for long
		if len(m.batch.Events) > 0 && time.Since(m.began) > 2*RoundTime {
			s.flush(m, false)
		}
	}
	if _, err := s.readEnds(ctx); err != nil {
		return err
	}
	return s.list(ctx)
}

func (s *Step) prove(ctx context.Context) (*whole.Obstacle, error) {
	now := time.Now()
	for _, m := range s.members {
		if m.Topic == nil {
			continue
		}
		cursors := map[string]change.Cursor{}
		m.Topic.SaveCursor(cursors)
		for partition := range int32(m.Topic.Partitions()) {
			if stop, reached := m.Topic.Stop(partition); reached {
				s.gate.Skipped(m.index, partition, stop, stop-cursors[m.Topic.Name()].Next[partition])
				s.gate.Drained(m.index, partition, now.UnixMicro())
			}
		}
	}
	switch {
	case s.plan.final:
		return nil, nil
	case !s.isGroup():
		late := func() bool { return time.Since(now) > s.plan.Limits.Quiet }
		return s.gate.ProveAlone(s.finder(ctx), now.Add(-blockedPatiences*s.plan.Limits.Patience).UnixMicro(), late)
	}
	if err := s.openEnds(ctx); err != nil {
		return nil, err
	}
	return s.gate.Prove(), nil
}

func (s *Step) giveUp(obstacle *whole.Obstacle) error {
	memory := s.plan.Memory
	if !s.gate.GiveUp() {
		return fmt.Errorf("Kafka doesn't send the records of table %s", obstacle.Table)
	}
	if s.refusal != nil {
		memory.failure = s.refusal
	}
	memory.note(obstacle, s.plan.Limits.Patience)
	memory.tried, memory.retryAt, memory.stops = false, time.Now().Add(blockedPatiences*s.plan.Limits.Patience), nil
	if obstacle.Member < 0 {
		return ErrRolledBack
	}
	m := s.members[obstacle.Member]
	memory.stops = m.stops()
	for partition := range memory.stops {
		if s.gate.Held(m.index, int32(partition)) {
			memory.stops[partition] = unwatched
		}
	}
	if !s.gate.AtRest(m.index) { // it has the records, or some of them
		memory.retryAt = time.Now()
	} else if s.gate.Tangled() {
		memory.retryAt = time.Now().Add(s.plan.Limits.Patience)
	}
	return ErrRolledBack
}

func (m *Memory) note(obstacle *whole.Obstacle, waited time.Duration) {
	wait := &Wait{Obstacle: *obstacle, Since: time.Now().Add(-waited)}
	if m.wait != nil && m.wait.Table == wait.Table && m.wait.Transaction == wait.Transaction {
		wait.Since = m.wait.Since
	}
	m.wait = wait
}

func (m *member) stops() (offsets []int64) {
	for partition := 0; m.Topic != nil && partition < m.Topic.Partitions(); partition++ {
		offset, _ := m.Topic.Stop(int32(partition))
		offsets = append(offsets, offset)
	}
	return offsets
}

// rollBack returns the error of a step that commits nothing. After a failure, another step commits what it can first.
func (s *Step) rollBack(err error) error {
	if errors.Is(err, ErrRolledBack) || !s.gate.GiveUp() {
		return err
	}
	s.plan.Memory.failure = err
	return ErrRolledBack
}

// failure returns the error that ends a step which has committed.
func (s *Step) failure(readErr error) (err error) {
	memory := s.plan.Memory
	switch {
	case readErr != nil:
		err = readErr
	case s.refusal != nil:
		err = s.refusal
	case !s.more:
		err = memory.failure
	}
	if err != nil && memory.failure != nil {
		*memory = Memory{}
	}
	return err
}

// reconsider lifts the limit if what the last try lacked may have come.
func (s *Step) reconsider(ctx context.Context) error {
	memory := s.plan.Memory
	if memory.gate.Limit.IsZero() || memory.failure != nil || !memory.tried {
		return nil
	}
	wait, lift := memory.wait, time.Now().After(memory.retryAt)
	switch {
	case lift:
	case wait.Kind != whole.Ending:
		lift = s.hasGrown(wait.Table, memory.stops)
	case s.isGroup():
		lift = s.gate.Arrived()
	default:
		_, pending, err := s.finder(ctx)(wait.Transaction, memory.gate.Limit.Sent)
		if err != nil {
			return err
		}
		lift = !pending
	}
	if lift {
		memory.gate.Lift()
	}
	return nil
}

func (s *Step) hasGrown(table string, before []int64) bool {
	for _, m := range s.members {
		if m.Name != table {
			continue
		}
		for partition, offset := range m.stops() {
			if partition >= len(before) || before[partition] != unwatched && before[partition] != offset {
				return true
			}
		}
	}
	return false
}

// schedule says when the next Run is due, and whom it waits for.
func (s *Step) schedule(out *Outcome) {
	const longestRetry = 2 * time.Second
	memory := s.plan.Memory
	out.Retry, memory.tried = s.retry, true
	if !s.more {
		s.gate.Slim()
	}
	if memory.gate.Limit.IsZero() {
		overdue := s.gate.Overdue(time.Now().Add(-s.plan.Limits.Patience).UnixMicro())
		if overdue == nil || s.retry > 0 || s.more {
			memory.wait = nil
			return
		}
		memory.note(overdue, s.plan.Limits.Patience)
	}
	if s.more {
		return
	}
	out.Wait = memory.wait
	out.Retry = min(time.Since(out.Wait.Since)/20+time.Millisecond, longestRetry)
}
