package asof

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/cut"
)

// survey is what a group's logs say about a time.
type survey struct {
	bridge  *bridge.Bridge
	group   string
	horizon change.Horizon
	members []*chooser
	// level has each member's last event at the commit that has passed the time, if that may be of no member. No log then
	// shows it, and a transaction after it may be dated earlier, and be in some logs only.
	level map[string]int64
	// doubts are those about the group as a whole.
	doubts []string
}

// newSurvey reads the members' logs, once they have every change up to the time. It reads no event.
func newSurvey(ctx context.Context, b *bridge.Bridge, cuts *cut.Cuts, at time.Time) (*survey, error) {
	// The proofs are read first, so the logs have at least what those speak of.
	passed := progress.ReadPassed(b.DataDir, cuts.Name)
	all, err := cuts.List(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := b.Members(ctx, cuts.Name)
	if err != nil {
		return nil, err
	}
	s := &survey{bridge: b, group: cuts.Name, horizon: change.Horizon{Last: at.UnixMicro()}}
	for _, t := range slices.DeleteFunc(tables, func(t *bridge.Table) bool { return !t.Has(progress.Silver) }) {
		log, err := b.ReadLog(ctx, t)
		switch {
		case err != nil:
			return nil, err
		case log == nil || log.Evidence.Loading(log.Seq):
			return nil, fmt.Errorf("%w: %s is still loading", ErrNotYet, t.Name)
		}
		if log.Horizon.Seq > 0 && log.Horizon.Time > s.horizon.Last {
			return nil, errTrimmed(t, log)
		}
		s.members = append(s.members, newChooser(t, log, &s.horizon))
	}
	if len(s.members) == 0 {
		return nil, fmt.Errorf("%w: none of its tables is in the lake yet. Check groups.%s.tables, and that lakegate run has started", ErrNotYet, s.group)
	}
	return s, s.prove(passed, all, at)
}

// prove looks for a commit after the time, up to which every member is known to have all its changes.
func (s *survey) prove(passed progress.Passed, cuts []*cut.Cut, at time.Time) error {
	var reached time.Time
	behind := func(m *chooser) bool {
		seq, known := passed.Seqs[m.table.Name]
		return !known || m.log.Seq < seq
	}
	if !slices.ContainsFunc(s.members, behind) {
		reached = passed.Time
	}
	var doubtful *cut.Cut
	stepped := false
	for _, c := range cuts {
		switch lacks := func(m *chooser) bool { return !c.Has(s.bridge.Config.SilverName(m.table.Name)) }; {
		case c.Kind != cut.Step || slices.ContainsFunc(s.members, lacks):
		case c.Complete() && c.Time.After(at):
			stepped = true
		case c.Complete() && c.Time.After(reached):
			reached = c.Time
		case c.Time.After(at) && doubtful == nil:
			doubtful = c
		}
	}
	const remedy = "Check lakegate lag. A quiet group needs the connector's transaction metadata and its heartbeat table"
	switch {
	case stepped:
		return nil
	case reached.After(at):
		s.level = passed.Seqs
		return nil
	case doubtful != nil:
		s.doubts = append(s.doubts, "nothing proves that the group has every change up to that time: "+doubtful.Why())
		return nil
	case reached.IsZero():
		return fmt.Errorf("%w: nothing shows yet how far the group has come. %s", ErrNotYet, remedy)
	}
	return fmt.Errorf("%w: the group is known to be whole only up to %s. %s", ErrNotYet, reached.In(at.Location()).Format(time.RFC3339), remedy)
}

// choose finds the horizon in all the logs, and then each member's events.
func (s *survey) choose(ctx context.Context) error {
	for _, m := range s.members {
		if err := m.readQuarantine(ctx, s.bridge); err != nil {
			return err
		}
	}
	for _, m := range s.members {
		if err := s.findHorizon(ctx, m.log); err != nil {
			return err
		}
	}
	for _, m := range s.members {
		if err := m.takeKept(); err != nil {
			return err
		}
		if err := s.each(ctx, m.log, m.log.Horizon.Seq, m.take); err != nil {
			return err
		}
		if seq, limited := s.level[m.table.Name]; limited && m.lastChange > seq {
			return fmt.Errorf("%w: %s has a change from before it that the other tables aren't yet known to have. Check lakegate lag", ErrNotYet, m.table.Name)
		}
		if err := m.refusal(); err != nil {
			return err
		}
		if err := m.findDoubts(ctx, s.bridge); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(s.members, func(m *chooser) bool { return !m.chosen.IsEmpty() }) {
		return fmt.Errorf("%w: every table's log begins after it", ErrUnknowable)
	}
	return nil
}

// findHorizon notes each partition's first late change. A replay of it may have another position.
func (s *survey) findHorizon(ctx context.Context, log *bronze.Log) error {
	noted := map[partitionID]bool{}
	return s.each(ctx, log, log.Before(s.horizon.Last), func(e *change.Event) {
		if kindOf(e) != streamed || e.Time <= s.horizon.Last {
			return
		}
		if e.Late() || !noted[partitionOf(e.Location)] {
			s.horizon.Note(e)
		}
		if !e.Late() {
			noted[partitionOf(e.Location)] = true
		}
	})
}

// each visits the events after a Seq, without their values.
func (s *survey) each(ctx context.Context, log *bronze.Log, after int64, visit func(*change.Event)) error {
	wanted := bronze.Range{After: after, Through: log.Seq, KeysOnly: true, WithoutFingerprints: true, BatchBytes: s.bridge.Limits.Silver.BatchBytes}
	for events, err := range log.Events(ctx, wanted) {
		if err != nil {
			return err
		}
		for i := range events {
			visit(&events[i])
		}
	}
	return nil
}

func (s *survey) describe(r Request) cut.Description {
	d := cut.Description{Name: r.Name, Group: r.Group, Kind: cut.Named, Made: time.Now().UTC(), Expires: r.Expires, AsOf: r.At}
	var newest change.Point
	for _, m := range s.members {
		for _, layer := range m.table.Derived() {
			d.Members = append(d.Members, s.bridge.Config.DerivedName(m.table, layer).Table)
		}
		for _, doubt := range m.doubts {
			d.Doubts = append(d.Doubts, m.table.Name+": "+doubt)
		}
		if m.newest.Time > newest.Time {
			newest = m.newest
		}
	}
	if newest.Time != 0 {
		d.Time, d.Position = time.UnixMicro(newest.Time).UTC(), newest.Position.String()
	}
	d.Doubts = append(d.Doubts, s.doubts...)
	return d
}
