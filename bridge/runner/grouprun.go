package runner

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// groupStatusInterval is how often a group's status is renewed.
const groupStatusInterval = 500 * time.Millisecond

// groupRunner is a group's goroutine.
type groupRunner struct {
	dependencies
	*group
	status progress.Group
	// written is the status as its file has it.
	written progress.Group
}

func runGroup(ctx context.Context, deps dependencies, g *group) {
	r := &groupRunner{dependencies: deps, group: g, status: progress.ReadGroup(deps.bridge.DataDir, g.name)}
	r.status.Entries = deps.bridge.Config.Groups[g.name].Tables
	ticker := time.NewTicker(groupStatusInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		r.runOnce(ctx, ticker.C)
		select {
		case <-g.changed:
		case <-ticker.C:
			r.status.Building = progress.Wait{}
			if g.vacant() {
				r.status.Members, r.status.Latest, r.status.Complete = nil, nil, nil
				r.topics.setTopicless(r.name, nil)
			}
			r.writeStatus()
		case <-ctx.Done():
		}
	}
}

// runOnce runs the members that the group has now, if it can, until they change.
func (r *groupRunner) runOnce(ctx context.Context, ticks <-chan time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan struct{})
	defer close(ended)
	followed := r.begin(func() {
		cancel()
		<-ended
	})
	if len(followed) == 0 {
		return
	}
	stored, err := r.topicless(ctx, followed)
	listed, members := time.Now(), slices.Clone(followed)
	for _, t := range stored {
		members = append(members, newMember(r.bridge.DataDir, t, "", cancel))
	}
	r.topics.setTopicless(r.name, namesOf(stored))
	r.status.Members = nil
	for _, m := range members {
		r.repairs.Interrupt(m.table.Name)
		r.status.Members = append(r.status.Members, m.table.Name)
	}
	slices.Sort(r.status.Members)
	slog.Info("a group's tables advance together", "group", r.name, "tables", r.status.Members)

	run := startRun(ctx, r.dependencies, members)
	defer run.goroutines.Wait()
	defer cancel()
	for {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		r.noteCuts(run.cutter.status())
		r.writeStatus()
		if err != nil || time.Since(listed) > pollsPerRetirementCheck*r.bridge.Limits.Idle {
			var now []*bridge.Table
			now, err = r.topicless(ctx, followed)
			if err == nil && !slices.Equal(namesOf(now), namesOf(stored)) {
				return
			}
			listed = time.Now()
		}
	}
}

// topicless finds the members that have a bronze and no follower. They belong in each cut too.
// It gives up soon, so that an outage of the lake doesn't keep Track A from starting.
func (r *groupRunner) topicless(ctx context.Context, followed []*member) (tables []*bridge.Table, err error) {
	if !slices.ContainsFunc(followed, func(m *member) bool { return m.table.Has(progress.Bronze) }) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, optionalBronzeTimeout)
	defer cancel()
	names, err := r.bridge.BronzeTables(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if r.bridge.Config.GroupOf(name) != r.name || slices.ContainsFunc(followed, func(m *member) bool { return m.table.Name == name }) {
			continue
		}
		t, err := r.bridge.TableNamed(name)
		if err != nil {
			return nil, err
		}
		// Any other error is the table's, which its consumer reports.
		if t.Has(progress.Bronze) && !errors.Is(r.bridge.CheckRetiredIn(ctx, t, progress.Bronze), lake.ErrRetired) {
			tables = append(tables, t)
		}
	}
	return tables, ctx.Err()
}

func namesOf(tables []*bridge.Table) (names []string) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

// noteCuts keeps the cuts of an earlier run until this one has its own.
func (r *groupRunner) noteCuts(now cutStatus) {
	recorded := func(d cut.Description, earlier *progress.Cut) *progress.Cut {
		if d.Name == "" {
			return earlier
		}
		return &progress.Cut{Name: d.Name, Made: d.Made, SourceTime: d.Time, Doubts: append([]string{}, d.Doubts...)}
	}
	s := &r.status
	s.Latest, s.Complete, s.Building = recorded(now.latest, s.Latest), recorded(now.complete, s.Complete), progress.Wait{}
	if len(now.waitingFor) > 0 {
		s.Building = progress.Wait{Table: now.waitingFor[0], Since: now.since}
	}
}

func (r *groupRunner) writeStatus() {
	if r.status.Unread = r.unread(); len(r.status.Unread) == 0 {
		r.status.UnreadSince = time.Time{}
	} else if r.status.UnreadSince.IsZero() {
		r.status.UnreadSince = time.Now()
	}
	if !reflect.DeepEqual(r.status, r.written) && r.status.Write(r.bridge.DataDir) == nil { // the tables' recorders log a full disk
		r.written = r.status
	}
}
