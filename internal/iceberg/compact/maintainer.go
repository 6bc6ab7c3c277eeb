package compact

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/retain"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// failurePause keeps a rewrite that can't succeed from being tried after every commit.
const failurePause = time.Minute

// Maintainer keeps one of lakegate's tables fast to read and bounded in size. The table's one owner calls
// Maintain between its commits, so every commit, a rewrite's too, comes from that owner.
// If the Table is Sortable, its files follow its sort order.
//
// Maintain and Finish return the errors of Commit: after commit.ErrChanged, Reload and Probe.
// After ErrAudit or lake.ErrDamaged the table is as it was, and the owner may go on committing.
type Maintainer struct {
	Table *commit.Table
	// Order names a long column that ascends through the table, such as bronze's __seq. Only files that are
	// neighbours in it are then merged, so each stays sorted and their ranges stay apart.
	Order string
	// Moved, if set, is told where the rows went after each rewrite, once the Table's view is the new one.
	Moved func([]Move)
	// Outdated, if set, names the files that hold something which must go, and are rewritten whatever their size.
	Outdated func(view *snapshot.View, file *snapshot.File, deadRows int64) bool
	// Erase, if set, alters the rows that a rewrite copies. It may be called from another goroutine.
	Erase func(arrow.RecordBatch) (arrow.RecordBatch, error)
	// Excluded has the names of the columns that the table has emptied, and that none of its cuts may keep.
	Excluded []string
	// SpillDir takes the temporary files of a sort. By default that is the system's folder for them.
	SpillDir string

	eraser    eraser
	sorter    sorter
	idleView  *snapshot.View // nothing more was due in this view
	ready     []*job         // audited, but not yet published
	notBefore time.Time
	// crampedUntil is put off by crampedTime for each sort that runs out of disk.
	crampedUntil time.Time

	rewriteTask *task
	background  *job

	orphanTask *task
	orphanView *snapshot.View
	orphans    retain.Outcome // owned by orphanTask while that runs
}

// Maintain runs a small compaction inline, starts a larger one or orphan removal in the background if one is due, and
// publishes what has finished there. It makes at most one snapshot. Call it after each commit, and now and then on an idle
// table, where it does no I/O once all is done.
func (m *Maintainer) Maintain(ctx context.Context) error {
	m.removeOrphans(ctx)
	if time.Now().Before(m.notBefore) {
		return nil
	}
	err := m.eraseFromCuts(ctx)
	if err == nil {
		err = m.step(ctx)
	}
	if errors.Is(err, ErrAudit) || errors.Is(err, lake.ErrDamaged) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, sortorder.ErrNoRoom) {
		m.notBefore = time.Now().Add(failurePause)
	}
	return err
}

// Finish maintains until nothing is due or running.
func (m *Maintainer) Finish(ctx context.Context) error {
	m.removeOrphans(ctx)
	if err := m.eraseFromCuts(ctx); err != nil {
		return err
	}
	for {
		if err := m.step(ctx); err != nil {
			return err
		}
		if m.rewriteTask == nil && m.idleView == m.Table.View() {
			return cmp.Or(m.eraser.task.wait(ctx), m.orphanTask.wait(ctx))
		}
		if err := m.rewriteTask.wait(ctx); err != nil {
			return err
		}
	}
}

// Close stops the work in the background, and waits for it.
func (m *Maintainer) Close() {
	m.orphanTask.stop()
	m.eraser.task.stop()
	m.rewriteTask.stop()
	if m.rewriteTask != nil && m.rewriteTask.err == nil {
		m.Table.Discard(context.Background(), m.background.added)
	}
	m.abandon()
	m.orphanTask, m.rewriteTask, m.background, m.idleView = nil, nil, nil, nil
}

func (m *Maintainer) step(ctx context.Context) error {
	if m.rewriteTask.finished() {
		finished, err := m.background, m.rewriteTask.err
		m.rewriteTask, m.background, m.idleView = nil, nil, nil
		if errors.Is(err, sortorder.ErrNoRoom) {
			m.noteNoRoom()
		}
		if err != nil {
			return err
		}
		m.ready = append(m.ready, finished)
	}
	view := m.Table.View()
	if view == m.idleView {
		return nil
	}
	if err := m.runDue(ctx, view); err != nil {
		return err
	}
	return m.publish(ctx)
}

// plan is the groups of files that are due for a rewrite, and how to rewrite some of one.
type plan struct {
	groups [][]weightedFile
	sizes  sizes
	newJob func([]weightedFile) *job
}

func (m *Maintainer) plan(ctx context.Context, view *snapshot.View) (p plan, err error) {
	dead, busy := map[string]int64{}, map[string]bool{}
	if err := eachTarget(ctx, view, func(_ *snapshot.File, path string, count int64) { dead[path] += count }); err != nil {
		return p, err
	}
	for _, j := range append(m.ready, m.background) {
		for i := 0; j != nil && i < len(j.sources); i++ {
			busy[j.sources[i].Path] = true
		}
	}
	outdated := func(file *snapshot.File) bool { return m.Outdated != nil && m.Outdated(view, file, dead[file.Path]) }
	if order, sorted := orderOf(view); sorted && m.Table.Sortable {
		s := newSorting(view, order, view.Files, dead)
		s.halvings = m.halvings()
		return plan{s.due(busy, outdated), s.sizes, func(runs []weightedFile) *job { return s.newJob(view, runs, m.SpillDir) }}, nil
	}
	var order []*snapshot.File
	if m.Order != "" {
		if order, err = m.sorter.sort(view, m.Order); err != nil {
			return p, err
		}
	}
	newJob := func(files []weightedFile) *job { return &job{base: view, sources: filesOf(files), erase: m.Erase} }
	return plan{planData(view, order, dead, busy, outdated), sizesOf(view), newJob}, nil
}

func (m *Maintainer) runDue(ctx context.Context, view *snapshot.View) error {
	if m.Table.CheckLayout() != nil {
		return nil // The owner reports it, and no rewrite could be committed.
	}
	p, err := m.plan(ctx, view)
	if err != nil {
		return err
	}
	ranInline := false
	for _, run := range p.groups {
		switch inline := inlineSuffix(run, p.sizes); {
		case len(inline) < len(run) && m.rewriteTask == nil:
			j := p.newJob(run)
			m.background, m.rewriteTask = j, start(ctx, rewriteSlots, func(ctx context.Context) error { return j.run(ctx, m.Table) })
		case len(inline) >= min(len(run), minMergeFiles) && !ranInline:
			// While the background is busy, the lightest files of a heavy run are still merged inline.
			j := p.newJob(inline)
			if err := j.run(ctx, m.Table); err != nil {
				return err
			}
			m.ready, ranInline = append(m.ready, j), true
		}
	}
	return nil
}

func (m *Maintainer) publish(ctx context.Context) error {
	p, err := prepare(ctx, m.Table, m.ready)
	if err != nil {
		return err
	}
	merged, err := planDeletes(ctx, p)
	if err != nil {
		return err
	}
	if len(p.removed)+len(merged) == 0 {
		if m.ready == nil {
			m.idleView = p.view
		}
		m.ready = nil
		return nil
	}
	err = p.commit(ctx, m.Table, merged, iceberg.Properties{orderKey: m.Order})
	if errors.Is(err, ErrAudit) {
		m.abandon()
	}
	if err != nil {
		return err // The jobs stay ready, and the next call offers them again if they still fit.
	}
	m.ready = nil
	if m.Moved != nil {
		m.Moved(p.moves())
	}
	return nil
}

func (m *Maintainer) abandon() {
	for _, j := range m.ready {
		m.Table.Abandon(j.added)
	}
	m.ready = nil
}

// removeOrphans only logs a failure: that costs space, never a row, and the next run makes up for it.
func (m *Maintainer) removeOrphans(ctx context.Context) {
	view := m.Table.View()
	if (m.orphanTask != nil && !m.orphanTask.finished()) || !m.Table.Owned() ||
		time.Now().Before(m.orphans.Next) || (view == m.orphanView && !m.orphans.Pending) {
		return
	}
	m.orphanView = view
	m.orphanTask = start(ctx, orphanSlots, func(ctx context.Context) (err error) {
		m.orphans, err = retain.RemoveOrphans(ctx, m.Table.Lake(), view, m.Table.Uncommitted, time.Now())
		if err != nil && ctx.Err() == nil {
			m.orphans.Pending = true
			slog.Warn("removing orphan files failed, and will be tried again", "table", view.Name.String(), "error", err)
		}
		return nil
	})
}
