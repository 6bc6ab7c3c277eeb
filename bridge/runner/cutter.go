package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/internal/iceberg/cut"
)

const (
	// spareTime is how long a cut that was the latest for long stays after it has been replaced. A reader may have just chosen it.
	spareTime = cut.StepTime / 2
	// maxReleaseAge is how long a builder that keeps failing stays with one step. It is less than the shortest retention
	// grace, after which bronze may have lost the files that the step's log names.
	maxReleaseAge = 5 * time.Minute
)

// cutter takes a group's silver and history from one step to the next. It releases a step to all builders at once, and each
// tags its own table when it has got there. The step is a cut when the last one has, and only then is the next released.
//
// It has no goroutine, and is safe for concurrent use.
type cutter struct {
	bridge *bridge.Bridge
	group  string
	// builders doesn't change once one of them runs.
	builders []*builder

	// recalling is held while one builder reads the lake for all.
	recalling sync.Mutex

	mu sync.Mutex
	// recalled is set once latest and complete have been read from the lake. No step is released before.
	recalled         bool
	latest, complete cut.Description
	// spared has, by name, until when cuts stay that have lately been one of those.
	spared map[string]time.Time
	// newest is the consumer's last step, and due is set until it has been released.
	newest       *step
	due          bool
	incrementals incrementals
	current      *release
}

// release is a step that the builders have been given.
type release struct {
	step *step
	// cut has no name if the step isn't to be one.
	cut   cut.Description
	began time.Time
	// done is closed when the cut has been made, or given up.
	done chan struct{}

	// waiting are the builders that have yet to tag their tables, and doubts those that all the tags have between them.
	// The cutter's mutex guards both.
	waiting []*builder
	doubts  []string
}

func newCutter(b *bridge.Bridge, group string) *cutter {
	return &cutter{bridge: b, group: group, spared: map[string]time.Time{}, incrementals: incrementals{}}
}

// add makes a builder follow the group's steps. All are added before any runs.
func (c *cutter) add(b *builder) {
	b.cutter, c.builders = c, append(c.builders, b)
}

// put takes the state of the members' bronzes at one source commit. It never blocks. Steps that come faster than the
// builders take them are merged, and one that changes nothing makes no cut.
func (c *cutter) put(s step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := s.judged(c.incrementals)
	if c.due {
		next.takeOver(c.newest)
	}
	c.due = c.due || !next.same(c.newest)
	c.newest = next
	if !c.due && c.current != nil {
		c.current.step = next // Compaction has moved its events to other files.
	}
	c.releaseDue()
}

func (c *cutter) releaseDue() {
	if !c.due || !c.recalled || c.current != nil && len(c.current.waiting) > 0 {
		return
	}
	r := &release{step: c.newest, began: time.Now(), done: make(chan struct{})}
	var members []string
	for _, b := range c.builders {
		if r.step.members[b.table.Name].log != nil && !r.step.loading() {
			r.waiting, members = append(r.waiting, b), append(members, b.name().Table)
		}
	}
	if len(members) > 0 {
		slices.Sort(members)
		r.cut = cut.NewStep(c.group, members, c.lastMade())
		r.cut.Time, r.cut.Position, r.cut.Doubts = r.step.time.UTC(), r.step.position, r.step.doubts
	} else {
		r.cut.Made = c.lastMade()
		close(r.done)
	}
	c.current, c.due = r, false
	for _, b := range c.builders {
		if m := r.step.members[b.table.Name]; m.log != nil {
			b.feed.put(m.log, m.oldest)
			b.feed.wake()
		}
	}
}

func (c *cutter) lastMade() time.Time {
	if c.current != nil {
		return c.current.cut.Made
	}
	return c.latest.Made
}

// recall reads which cuts must stay, before any builder expires one. Only the first call that succeeds does I/O.
func (c *cutter) recall(ctx context.Context) error {
	c.recalling.Lock()
	defer c.recalling.Unlock()
	if c.recalled {
		return nil
	}
	cuts, err := c.bridge.Cuts(ctx, c.group)
	if err != nil {
		return err
	}
	found, err := cuts.List(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, earlier := range slices.Backward(found) {
		if earlier.Kind == cut.Step {
			c.note(earlier.Description)
		}
	}
	clear(c.spared)
	c.recalled = true
	c.releaseDue()
	return nil
}

// note makes a cut the latest.
func (c *cutter) note(d cut.Description) {
	replaced := []cut.Description{c.latest}
	c.latest = d
	if d.Complete() {
		replaced, c.complete = append(replaced, c.complete), d
	}
	for _, old := range replaced {
		if old.Name != "" && time.Until(old.Expires) < spareTime {
			c.spared[old.Name] = time.Now().Add(spareTime)
		}
	}
}

// rejoin is for a builder that opens its table again. That may have lost its tags, or changed, so the group gets a new cut.
func (c *cutter) rejoin(b *builder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.current
	if r == nil || slices.Contains(r.waiting, b) && time.Since(r.began) < maxReleaseAge {
		return
	}
	if slices.Contains(r.waiting, b) {
		r.end()
	}
	if !c.due {
		c.newest, c.due = c.newest.repeated(), true
	}
	c.releaseDue()
}

// take returns the log that a builder's table is to be at, and the release if that waits for its tag.
// The log is nil if the table has no bronze.
func (c *cutter) take(b *builder) (*bronze.Log, *release) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.current
	if r == nil {
		return nil, nil
	}
	log := r.step.members[b.table.Name].log
	if !slices.Contains(r.waiting, b) {
		return log, nil
	}
	return log, r
}

// tagged notes that a builder's table has its tag, with the given doubts.
func (c *cutter) tagged(b *builder, r *release, doubts []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.Index(r.waiting, b)
	if at < 0 {
		return
	}
	r.doubts = union(r.doubts, doubts)
	if len(r.waiting) > 1 {
		r.waiting = slices.Delete(r.waiting, at, at+1)
		return
	}
	made := r.cut
	made.Doubts = r.doubts
	c.note(made)
	r.end()
	c.releaseDue()
}

// giveUp ends a release that can't become a cut. The tags that it has left expire.
func (c *cutter) giveUp(r *release) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.end()
	c.releaseDue()
}

func (r *release) end() {
	if len(r.waiting) > 0 {
		r.waiting = nil
		close(r.done)
	}
}

// keep names the step cuts that stay although they have expired.
func (c *cutter) keep() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := []string{c.latest.Name, c.complete.Name}
	if c.current != nil {
		names = append(names, c.current.cut.Name)
	}
	for name, until := range c.spared {
		if time.Now().Before(until) {
			names = append(names, name)
		} else {
			delete(c.spared, name)
		}
	}
	return names
}

// cutStatus says how a group's cuts stand. A description has no name where there is no such cut.
type cutStatus struct {
	latest, complete cut.Description
	// waitingFor are the tables that the next cut lacks, and since is when their builders were given its step.
	waitingFor []string
	since      time.Time
}

func (c *cutter) status() cutStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := cutStatus{latest: c.latest, complete: c.complete}
	if r := c.current; r != nil {
		for _, b := range r.waiting {
			status.waitingFor, status.since = union(status.waitingFor, []string{b.table.Name}), r.began
		}
	}
	return status
}
