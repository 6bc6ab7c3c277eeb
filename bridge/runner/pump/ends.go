package pump

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/txlog"
	"lakegate/bridge/whole"
)

const (
	// firstEndsMargin is how long before its first transaction a new group begins to read ENDs.
	firstEndsMargin = time.Minute
	// chaseTime is how long ENDs are read that are newer than the attempt to read them.
	chaseTime = 10 * time.Millisecond
	// maxForeign bounds the names of source tables that a step remembers.
	maxForeign = 20_000
)

// finder looks up a lone table's ENDs.
func (s *Step) finder(ctx context.Context) whole.Find {
	return func(id string, lastSent int64) (*whole.End, bool, error) {
		if s.plan.Recent == nil {
			return nil, false, nil
		}
		end, status, err := s.plan.Recent.Find(ctx, id, time.UnixMicro(lastSent))
		if err != nil || status != txlog.Found {
			return nil, status == txlog.Pending, err
		}
		s.noteOrigins()
		s.convert(end, time.Now())
		s.end.Previous = end.Previous(s.members[0].counted)
		return &s.end, false, nil
	}
}

func (s *Step) noteOrigins() {
	for _, m := range s.members {
		if origin := m.origin(); origin != m.counted {
			m.counted, s.foreign = origin, nil
		}
	}
}

func (s *Step) convert(end *txlog.End, seen time.Time) {
	e := &s.end
	*e = whole.End{
		ID: end.ID, Time: end.Time, Exact: end.Exact, Sent: end.Sent.UnixMicro(), Seen: seen.UnixMicro(), Offset: end.Offset,
		Again: end.Again, Counts: e.Counts[:0],
	}
	if !end.Restarted.IsZero() {
		e.Restarted = end.Restarted.UnixMicro()
	}
	for _, m := range s.members {
		e.Counts = append(e.Counts, end.Count(m.counted))
	}
	for i := 0; s.plan.Absent != nil && e.Absent == "" && i < len(end.Tables); i++ {
		if origin := s.foreignOrigin(end.Tables[i].Name); origin.Table != "" && end.Tables[i].Events > 0 {
			e.Absent = s.plan.Absent(origin)
		}
	}
}

// foreignOrigin returns the source table of a name that an END has, or the zero Origin if that is a member's.
func (s *Step) foreignOrigin(name string) change.Origin {
	origin, known := s.foreign[name]
	if known {
		return origin
	}
	sample := txlog.End{Tables: []txlog.Table{{Name: name, Events: 1}}}
	if !slices.ContainsFunc(s.members, func(m *member) bool { return sample.Count(m.counted) > 0 }) {
		parts := strings.Split("."+name, ".")
		origin = change.Origin{Schema: parts[len(parts)-2], Table: parts[len(parts)-1]}
	}
	if s.foreign == nil || len(s.foreign) == maxForeign {
		s.foreign = map[string]change.Origin{}
	}
	s.foreign[name] = origin
	return origin
}

// openEnds opens a group's transaction topic, once it is known where.
func (s *Step) openEnds(ctx context.Context) (err error) {
	if s.ends != nil {
		return nil
	}
	from, first := s.gate.Resume()
	since := time.UnixMicro(first)
	if len(from.Next) == 0 && first == 0 {
		if s.more { // the records to come may be of any age
			s.gate.Doubt("no transaction with metadata has been read yet")
			return nil
		}
		since = time.Now()
	}
	ends, err := s.plan.Open(ctx, from, since.Add(-firstEndsMargin))
	if err != nil {
		return s.endsFailed(err)
	}
	s.ends = ends
	s.gate.Opened(ends.Cursor())
	if ends.Gap() != nil {
		s.gate.Doubt("Kafka has dropped unread records of the transaction topic, so earlier transactions can't be checked")
	}
	_, err = s.readEnds(ctx)
	return err
}

func (s *Step) endsFailed(err error) error {
	if !errors.Is(err, txlog.ErrUnavailable) {
		return err
	}
	s.Close()
	s.ends = nil
	s.gate.Unavailable(err.Error())
	return nil
}

// readEnds reads ahead in a group's transaction topic, and reports whether that may have more.
func (s *Step) readEnds(ctx context.Context) (more bool, err error) {
	if s.ends == nil {
		return false, nil
	}
	s.noteOrigins()
	began := time.Now()
	for s.gate.WantsEnd() {
		end, err := s.ends.Next(ctx)
		if end == nil {
			return false, s.endsFailed(err)
		}
		now := time.Now()
		s.convert(end, now)
		s.gate.Ended(&s.end)
		if end.Sent.After(began) && now.Sub(began) > chaseTime {
			return false, nil
		}
	}
	return true, nil
}

// skipEnds takes a group past the transactions of other tables, before anything is written.
func (s *Step) skipEnds(ctx context.Context) error {
	if from, _ := s.gate.Resume(); s.isGroup() && len(from.Next) > 0 {
		if err := s.openEnds(ctx); err != nil {
			return err
		}
	}
	for {
		more, err := s.readEnds(ctx)
		skipped := s.gate.Skip(time.Now().Add(-s.plan.Limits.Patience).UnixMicro())
		if err != nil || !more || !skipped {
			return err
		}
		if time.Now().After(s.deadline) {
			s.more = true
			return nil
		}
	}
}

// tidy bounds the memory of a step that has many transactions.
func (s *Step) tidy(ctx context.Context) error {
	if _, first := s.gate.Resume(); s.isGroup() && first != 0 && !s.gate.IsUnavailable() {
		if err := s.openEnds(ctx); err != nil {
			return err
		}
	}
	for more := s.ends != nil; more; more = more && s.gate.Walk() {
		var err error
		if more, err = s.readEnds(ctx); err != nil {
			return err
		}
	}
	s.gate.Tidy()
	return nil
}
