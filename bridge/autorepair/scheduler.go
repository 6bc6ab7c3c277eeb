// Package autorepair keeps a running bridge's tables equal to their source, with no operator.
//
// A Scheduler compares one table at a time: an unconfirmed one soon, and each on a rolling schedule. Beside that it reads the
// source's catalog, to notice what no event tells: changed columns, tables that have gone, and empty ones that have no topic.
//
// Run's goroutine owns all state but the set of followed tables. It starts one more for the comparison that is under way.
package autorepair

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
)

// tickInterval is how often the scheduler looks at the tables' statuses, which costs no I/O.
const tickInterval = time.Second

// Followed is a table whose topic this replica reads. The Topic is empty for one that the survey has adopted.
type Followed struct {
	Table  *bridge.Table
	Topic  string
	Origin change.Origin
	// Recorders are those of its layers.
	Recorders []*progress.Recorder
}

// Scheduler's exported methods are safe for concurrent use, and none of them waits for the source.
type Scheduler struct {
	bridge   *bridge.Bridge
	cluster  *kafka.Cluster
	throttle func()
	// work is runJob, unless a test has replaced it.
	work func(context.Context, *job)

	mu       sync.Mutex
	followed map[string]Followed
	// assigned is nil until the consumer group has answered.
	assigned kafka.Assignment
	// reserved has the work that is under way on tables without a topic.
	reserved map[*reservation]bool

	tables map[string]*table
	// stored are the checks of the last run of the bridge that no table has taken up yet.
	stored    map[string]progress.Check
	topicless map[string]*topicless
	running   *job
	catalog   catalogReads
}

// New makes a scheduler. It calls throttle often during a comparison.
func New(b *bridge.Bridge, cluster *kafka.Cluster, throttle func()) *Scheduler {
	s := &Scheduler{
		bridge: b, cluster: cluster, throttle: throttle,
		reserved: map[*reservation]bool{}, followed: map[string]Followed{}, tables: map[string]*table{}, topicless: map[string]*topicless{},
	}
	s.work = s.runJob
	return s
}

// Use makes the next Run work under another bridge's config, and go on from what is stored. No Run may be under way.
func (s *Scheduler) Use(b *bridge.Bridge) {
	s.bridge, s.tables, s.topicless, s.catalog = b, map[string]*table{}, map[string]*topicless{}, catalogReads{}
}

// Repairs reports whether a running bridge repairs the table by itself.
func Repairs(b *bridge.Bridge, t *bridge.Table) bool {
	return b.HasSource() && b.Config.Source.RepairsUnasked() && isCompared(t)
}

// isCompared is false for a table that has only a log, and for one that holds several of the source's.
func isCompared(t *bridge.Table) bool { return (t.On("a") || t.On("b")) && !t.Options.MergeSources }

// Follow adds a table, or renews it. It must return before the table's layers start.
func (s *Scheduler) Follow(f Followed) {
	s.mu.Lock()
	s.followed[f.Table.Name] = f
	s.mu.Unlock()
	s.Interrupt(f.Table.Name)
}

// Interrupt returns once the work that is under way on a table without a topic has ended.
func (s *Scheduler) Interrupt(table string) {
	s.mu.Lock()
	reserved := slices.Collect(maps.Keys(s.reserved))
	s.mu.Unlock()
	for _, r := range reserved {
		if r.table == table {
			r.cancel()
			<-r.done
		}
	}
}

// Unfollow removes a table.
func (s *Scheduler) Unfollow(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.followed, name)
}

// Assign tells which topics are this replica's, and removes the tables of all others.
func (s *Scheduler) Assign(assignment kafka.Assignment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.assigned = assignment
	maps.DeleteFunc(s.followed, func(_ string, f Followed) bool { return assignment[f.Topic] == 0 })
}

// Run works until ctx ends. Without a source, or with source.unasked off, it returns at once.
func (s *Scheduler) Run(ctx context.Context) {
	var err error
	if s.stored, err = progress.ReadChecks(s.bridge.DataDir); err != nil {
		slog.Error("no table will be checked against the source", "error", err)
		return
	}
	if !s.bridge.HasSource() || !s.bridge.Config.Source.ChecksUnasked() {
		for name := range s.stored {
			progress.ForgetCheck(s.bridge.DataDir, name)
		}
		return
	}
	s.restoreTopicless()
	defer s.interrupt()
	ticker := time.NewTicker(min(tickInterval, s.bridge.Limits.Idle))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.ended():
			s.finish()
		case <-ticker.C:
		}
		s.step(ctx)
	}
}

// ended is closed when the comparison that is under way has ended. It is nil while there is none.
func (s *Scheduler) ended() <-chan struct{} {
	if s.running == nil {
		return nil
	}
	return s.running.done
}

func (s *Scheduler) step(ctx context.Context) {
	s.refresh()
	// With one connection, the catalog can be read only between two comparisons.
	if s.catalogDue() && s.running != nil && s.oneConnection() && s.running.hasHadItsTurn() {
		s.interrupt()
	}
	if s.catalogDue() && (s.running == nil || !s.oneConnection()) {
		s.readCatalog(ctx)
	}
	if next := s.next(); next != nil && s.windowIsOpen(ctx) {
		s.start(ctx, next)
	}
	for _, t := range s.tables {
		t.publish()
	}
}

func (s *Scheduler) oneConnection() bool { return s.bridge.Config.Source.Connections == 1 }

// windowIsOpen is false also while the source is down, which readCatalog reports for all tables at once.
func (s *Scheduler) windowIsOpen(ctx context.Context) bool {
	if s.catalog.failing {
		return false
	}
	db, err := s.bridge.Source(ctx)
	return err == nil && db.CheckWindow() == nil
}

// refresh brings the tables in line with those that are followed, and with their statuses.
func (s *Scheduler) refresh() {
	s.mu.Lock()
	followed := maps.Clone(s.followed)
	s.mu.Unlock()
	for name, t := range s.topicless {
		if _, isFollowed := followed[name]; isFollowed {
			delete(s.topicless, name)
		} else if t.adopted != nil {
			followed[name] = *t.adopted
		}
	}
	for name, t := range s.tables {
		if _, still := followed[name]; still {
			continue
		}
		if s.running != nil && s.running.table == t {
			s.interrupt()
		}
		delete(s.tables, name)
		progress.ForgetCheck(s.bridge.DataDir, name)
	}
	for name, f := range followed {
		if f.Table.Options.MergeSources {
			continue
		}
		if s.tables[name] == nil {
			s.tables[name] = newTable(s.bridge, f.Table, s.stored[name])
			delete(s.stored, name)
			s.catalog.newTables = true
		}
		s.tables[name].refresh(f)
	}
}

// next returns the table to compare now, or nil. Unconfirmed tables go first, and among equals the one that has waited longest.
// A comparison that is under way gives way once it has had its turn, except that of an unconfirmed table to a routine one.
func (s *Scheduler) next() *table {
	now := time.Now()
	due := slices.DeleteFunc(slices.Collect(maps.Values(s.tables)), func(t *table) bool { return t.check.Running || !t.isDue(now) })
	if len(due) == 0 {
		return nil
	}
	next := slices.MinFunc(due, func(a, b *table) int {
		switch {
		case a.urgent == b.urgent:
			return a.waitingSince().Compare(b.waitingSince())
		case a.urgent:
			return -1
		}
		return 1
	})
	if j := s.running; j != nil && (!j.hasHadItsTurn() || j.urgent && !next.urgent) {
		return nil
	}
	return next
}
