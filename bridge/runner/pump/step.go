package pump

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/change"
	"lakegate/bridge/whole"
)

// Limits are the times of a step.
type Limits struct {
	// Round is how long a step reads before it begins no more transactions.
	Round time.Duration
	// Quiet is how long a topic must be so for a transaction to count as ended, where no END proves that.
	Quiet time.Duration
	// Patience is how long a step waits for the rest of a transaction, while none of it comes, before it rolls back.
	Patience time.Duration
}

const (
	// quietTime is above Debezium's default poll.interval.ms, for which it may pause amid a transaction.
	quietTime = 600 * time.Millisecond
	patience  = 3 * time.Second
)

// DefaultLimits are those of a running bridge.
var DefaultLimits = Limits{Round: RoundTime, Quiet: quietTime, Patience: patience}

// Member is a table that takes part in a step.
type Member struct {
	Name string
	Pump *Pump
	// Topic is nil if the table has none yet.
	Topic Topic
	// Origin is the source's table, for as long as no event has named it.
	Origin change.Origin
}

// Plan says how steps are proven and committed.
type Plan struct {
	// Memory must outlive the Step.
	Memory *Memory
	Limits Limits
	// Recent serves a lone table, and may be nil.
	Recent Recent
	// Open makes the members a group. It reads their transaction topic from a cursor, or if that is empty from a time.
	Open func(ctx context.Context, from change.Cursor, since time.Time) (Ends, error)
	// Absent names the table that a source table would be, if that belongs to the group. It may be nil.
	Absent func(change.Origin) string
	// Commit commits the sinks that were written. If it is nil, they commit in turn.
	Commit func(ctx context.Context, changed []Sink) error

	// final is set if the topics won't grow.
	final bool
}

// Step makes the commits of one table, or of a group on one track. It belongs to one goroutine. After any error it must be
// discarded, with its pumps.
type Step struct {
	plan    Plan
	members []*member
	gate    *whole.Gate
	ends    Ends
	// end is the END in hand, and foreign tells by their names the source tables that are no member's.
	end     whole.End
	foreign map[string]change.Origin

	run
}

// run is the state of one Run.
type run struct {
	deadline time.Time
	writers  *errgroup.Group
	// writing is the writers' context. A failure of one ends it, but their return doesn't: uploads go on until the commit.
	writing context.Context
	abort   context.CancelCauseFunc
	// taken counts the events of transactions that have been read, and records all that have.
	taken, records int
	more           bool
	retry          time.Duration
	// refusal is the error of a record that can't be read.
	refusal error
	// horizon is a commit that every partition had shown when records was at scouted.
	horizon change.Commit
	scouted int
}

// NewStep resumes from the checkpoints of the members' sinks.
func NewStep(members []Member, plan Plan) *Step {
	s := &Step{plan: plan}
	var tables []whole.Table
	for i, m := range members {
		_, stored := m.Pump.sink.Stored()
		tables = append(tables, whole.Table{Name: m.Name, Uncounted: m.Pump.uncounted, Stored: stored.Wholeness()})
		const fullBatches = 4 // more members share the memory of that many
		s.members = append(s.members, &member{Member: m, index: i, batchBytes: m.Pump.BatchBytes * fullBatches / max(len(members), fullBatches)})
	}
	s.gate = whole.New(tables, s.isGroup(), plan.Limits.Quiet, &plan.Memory.gate)
	return s
}

func (s *Step) isGroup() bool { return s.plan.Open != nil }

// Close drops the connection to the transaction topic. The sinks and topics are the caller's.
func (s *Step) Close() {
	if s.ends != nil {
		s.ends.Close()
	}
}

// Settle is how old a record should be before a step is made for it.
func (s *Step) Settle() time.Duration {
	if s.gate.Counts() {
		return 0
	}
	return s.plan.Limits.Quiet + s.plan.Limits.Quiet/10
}

// Outcome tells what a Run committed, and when the next is due.
type Outcome struct {
	whole.Outcome
	// Members has a result for each, also with an error.
	Members []Result
	// More is set if the step ran out of time before it ran out of records.
	More bool
	// Retry is the time after which records that were left unread may be ready, or 0 if there are none.
	Retry time.Duration
	// Wait is nil unless a transaction is overdue.
	Wait *Wait
}

// Run reads whole transactions, until the topics have no more or the round's time is up, and commits them. A member whose
// cursors alone have moved commits if always is set.
//
// ErrRolledBack asks for a new Step at once, with the same Memory. When a record stops a table, the transactions before it are
// committed, and the outcome comes with the error.
func (s *Step) Run(ctx context.Context, always bool) (Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.run = run{deadline: time.Now().Add(s.plan.Limits.Round), scouted: -1}
	s.writers = &errgroup.Group{}
	s.writing, s.abort = context.WithCancelCause(ctx)
	for _, m := range s.members {
		m.begin(always)
	}
	out := Outcome{Members: make([]Result, len(s.members))}
	readErr := s.read(s.writing)
	commits := readErr == nil || !s.gate.Began() && !errors.Is(readErr, ErrRolledBack)
	if readErr == nil {
		out.Outcome = s.gate.Finish()
	}
	for _, m := range s.members {
		if commits {
			s.flushLast(m, readErr == nil)
		}
		m.end()
	}
	if err := cmp.Or(s.writers.Wait(), ctx.Err()); err != nil {
		return Outcome{Members: out.Members}, cmp.Or(context.Cause(s.writing), err)
	}
	if !commits {
		return out, s.rollBack(readErr)
	}
	if err := s.commit(ctx); err != nil {
		return Outcome{Members: out.Members}, err
	}
	out.More = s.more
	for i, m := range s.members {
		out.Members[i] = m.result
		out.Members[i].More = s.more
	}
	if err := s.failure(readErr); err != nil {
		return out, err
	}
	s.schedule(&out)
	return out, s.redactStored(ctx)
}

// read returns nil once what it has read is whole.
func (s *Step) read(ctx context.Context) error {
	s.gate.Begin()
	if err := s.skipEnds(ctx); err != nil {
		return err
	}
	if err := s.list(ctx); err != nil {
		return err
	}
	if err := s.reconsider(ctx); err != nil {
		return err
	}
	s.reopen(0)
	exhausted, err := s.pass(ctx, false)
	if err != nil {
		return err
	}
	s.gate.Close(!s.more)
	return s.close(ctx, exhausted)
}

func (s *Step) commit(ctx context.Context) error {
	var changed []Sink
	for _, m := range s.members {
		switch {
		case !m.result.Committed:
		case s.plan.Commit != nil:
			changed = append(changed, m.Pump.sink)
		default:
			if err := m.Pump.sink.Commit(ctx); err != nil {
				return m.blame(err)
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return s.plan.Commit(ctx, changed)
}

func (s *Step) redactStored(ctx context.Context) error {
	for _, m := range s.members {
		if err := m.Pump.redactStored(ctx); err != nil {
			return m.blame(err)
		}
	}
	return nil
}

type memberError struct {
	error
	index int
}

func (e memberError) Unwrap() error { return e.error }

// Blame returns the index of the member that an error of Run is about, or -1.
func Blame(err error) int {
	if e, ok := errors.AsType[memberError](err); ok {
		return e.index
	}
	return -1
}
