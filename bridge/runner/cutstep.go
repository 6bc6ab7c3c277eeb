package runner

import (
	"maps"
	"slices"
	"time"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
)

// step is the bronzes of a group at one source commit.
type step struct {
	// members are by their tables' names.
	members map[string]stepMember
	// time and position are that commit's, where they are known.
	time     time.Time
	position string
	// doubts say why the step may not be a state that the source had. The cutter adds those that the members show.
	doubts []string
}

// stepMember is one table's part of a step.
type stepMember struct {
	// log is nil if the table has no bronze yet.
	log   *bronze.Log
	trust change.Trust
	// oldest is the source time of its first change since the last step, or zero.
	oldest time.Time
}

// judged returns a copy that has the members' doubts too.
func (s step) judged(reading incrementals) *step {
	s.members, s.doubts = maps.Clone(s.members), slices.Clone(s.doubts)
	for _, table := range slices.Sorted(maps.Keys(s.members)) {
		m := s.members[table]
		s.doubts = union(s.doubts, doubtsOf(table, m.trust))
		if m.log != nil && (reading.underWay(table, m.log) || m.log.Evidence.Snapshot.Open) {
			s.doubts = append(s.doubts, table+": a snapshot is under way")
		}
	}
	return &s
}

// doubtsOf returns the doubts that make a cut incomplete. Those about columns and placeholders don't: the rows are still
// those of whole transactions.
func doubtsOf(table string, trust change.Trust) (doubts []string) {
	for _, d := range trust.Doubts {
		if d.Cause != change.CauseColumn && d.Cause != change.CausePlaceholder {
			doubts = append(doubts, table+": "+d.Detail)
		}
	}
	return doubts
}

// loading reports whether a member lacks some of its first snapshot, or is held by a load. Such a step is no cut.
func (s *step) loading() bool {
	for _, m := range s.members {
		if m.trust.Loading {
			return true
		}
	}
	return false
}

// same reports whether the cut of an earlier step, which may be nil, serves for this one.
func (s *step) same(earlier *step) bool {
	return earlier != nil && slices.Equal(s.doubts, earlier.doubts) && maps.EqualFunc(s.members, earlier.members, func(a, b stepMember) bool {
		return a.trust.Loading == b.trust.Loading && sameEvents(a.log, b.log)
	})
}

// takeOver keeps the waiting times of an earlier step that was never released.
func (s *step) takeOver(earlier *step) {
	for table, m := range s.members {
		if oldest := earlier.members[table].oldest; !oldest.IsZero() {
			m.oldest = oldest
			s.members[table] = m
		}
	}
}

// repeated is the step for a second release, in which no change is new.
func (s step) repeated() *step {
	s.members = maps.Clone(s.members)
	for table, m := range s.members {
		s.members[table] = stepMember{log: m.log, trust: m.trust}
	}
	return &s
}

// incrementals has, by table, the latest read of an incremental snapshot.
type incrementals map[string]incrementalRead

type incrementalRead struct {
	seq  int64
	seen time.Time
}

// underWay reports whether a table has had such a read lately, or just before a restart. Debezium doesn't mark the last one.
func (all incrementals) underWay(table string, log *bronze.Log) bool {
	last, known := all[table]
	if seq := log.Evidence.Incremental; !known || seq != last.seq {
		last = incrementalRead{seq: seq}
		if seq > 0 && (known || log.Seq-seq < recentEvents) {
			last.seen = time.Now()
		}
		all[table] = last
	}
	return time.Since(last.seen) < change.IdleWait
}

// recentEvents is how many streamed events after an incremental read show that no further one is coming.
const recentEvents = 100_000

// union appends what a list lacks.
func union(list, more []string) []string {
	list = slices.Clip(list)
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
