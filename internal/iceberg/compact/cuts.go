package compact

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/snapshot"
)

// eraser takes excluded columns out of a table's cuts, which would otherwise keep them for good.
type eraser struct {
	task *task
	// clean has the snapshots of named cuts that hold none of the fields. The task owns all four while it runs.
	fields    fieldIDs
	clean     map[int64]bool
	notBefore time.Time
	// failure is that of the last task.
	failure error
}

// Erase rewrites a table's files and cuts that hold one of the columns which it has emptied, and returns when none is left.
func Erase(ctx context.Context, t *commit.Table, excluded []string, spillDir string) error {
	if len(excluded) == 0 {
		return nil
	}
	m := &Maintainer{Table: t, Outdated: HoldsDroppedColumn, Excluded: excluded, SpillDir: spillDir}
	defer m.Close()
	if err := m.Finish(ctx); err != nil {
		return err
	}
	return m.eraser.failure
}

// eraseFromCuts removes the step cuts and pins that show an excluded column, and has the named cuts rewritten in the background.
func (m *Maintainer) eraseFromCuts(ctx context.Context) error {
	if len(m.Excluded) == 0 {
		return nil
	}
	excluded := m.Excluded
	err := m.Table.Amend(ctx, func(metadata table.Metadata, _ int64) (updates []table.Update) {
		tags, _ := cut.Tags(metadata) // A later release's cuts are left for it to rewrite.
		erased := erasedFields(metadata, excluded)
		for _, tag := range tags {
			if tag.Kind != cut.Named && slices.ContainsFunc(cut.Schema(metadata, tag.Snapshot).Fields(), erased.has) {
				updates = append(updates, tag.Removal()...)
			}
		}
		return updates
	})
	e, view := &m.eraser, m.Table.View()
	if err != nil || e.task != nil && !e.task.finished() || time.Now().Before(e.notBefore) {
		return err
	}
	if fields := erasedFields(view.State.Metadata, excluded); e.clean == nil || !maps.Equal(fields, e.fields) {
		e.fields, e.clean = fields, map[int64]bool{}
	}
	if !slices.ContainsFunc(namedCuts(view), func(tag cut.Tag) bool { return !e.clean[tag.Snapshot] }) {
		return nil
	}
	e.task = start(ctx, rewriteSlots, func(ctx context.Context) error {
		// All cuts stop showing the columns before the long work on any one's files begins.
		e.failure = errors.Join(e.forEach(ctx, m.Table, e.hide), e.forEach(ctx, m.Table, e.rewrite))
		if e.failure != nil && ctx.Err() == nil {
			e.notBefore = time.Now().Add(failurePause)
			slog.Warn("erasing an excluded column from named cuts failed, and will be tried again", "table", view.Name.String(), "error", e.failure)
		}
		return nil
	})
	return nil
}

// fieldIDs is a set.
type fieldIDs map[int]bool

func (ids fieldIDs) has(field iceberg.NestedField) bool { return ids[field.ID] }

// erasedFields are those that the table no longer has, and that have ever had one of the names.
func erasedFields(metadata table.Metadata, names []string) fieldIDs {
	erased := fieldIDs{}
	for _, schema := range metadata.Schemas() {
		for _, field := range schema.Fields() {
			if slices.Contains(names, field.Name) {
				erased[field.ID] = true
			}
		}
	}
	for _, field := range metadata.CurrentSchema().Fields() {
		delete(erased, field.ID)
	}
	return erased
}

func namedCuts(view *snapshot.View) []cut.Tag {
	tags, _ := cut.Tags(view.State.Metadata)
	return slices.DeleteFunc(slices.Collect(maps.Values(tags)), func(tag cut.Tag) bool { return tag.Kind != cut.Named || tag.Snapshot == 0 })
}

// forEach visits the named cuts that the table has now, unless they are clean. One that fails doesn't keep the others from their turn.
func (e *eraser) forEach(ctx context.Context, t *commit.Table, visit func(context.Context, *commit.Table, string, *snapshot.View) error) error {
	view := t.View()
	state, err := t.Lake().Catalog.Load(ctx, view.Name, view.State)
	if err != nil {
		return err
	}
	var failures []error
	for _, tag := range namedCuts(view.In(state)) {
		if e.clean[tag.Snapshot] {
			continue
		}
		tagged, err := cut.ViewOf(ctx, view, state, tag.Snapshot)
		if err == nil {
			err = visit(ctx, t, tag.Name, tagged)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// hide gives a cut the same files under a schema in which the excluded columns are null, as they are in the table.
func (e *eraser) hide(ctx context.Context, t *commit.Table, name string, view *snapshot.View) error {
	if !slices.ContainsFunc(view.Schema.Fields(), e.fields.has) {
		return nil
	}
	var fields []iceberg.NestedField
	for _, field := range view.Schema.Fields() {
		emptied, found := view.State.Metadata.CurrentSchema().FindFieldByName(field.Name)
		_, taken := view.Schema.FindFieldByID(emptied.ID)
		if !e.fields.has(field) {
			fields = append(fields, field)
		} else if found && !taken {
			fields = append(fields, emptied)
		}
	}
	return t.Detach(ctx, view, commit.Change{Schema: iceberg.NewSchema(0, fields...), Amend: moveTag(name, view.ID)})
}

// rewrite gives a cut files of its own, if those that it has hold more columns than it shows.
func (e *eraser) rewrite(ctx context.Context, t *commit.Table, name string, view *snapshot.View) error {
	if slices.ContainsFunc(view.Schema.Fields(), e.fields.has) {
		return nil // It could not be hidden, or has only just been made. The next run starts with that.
	}
	if !slices.ContainsFunc(view.Files, func(file *snapshot.File) bool { return HoldsDroppedColumn(view, file, 0) }) {
		e.clean[view.ID] = true
		return nil
	}
	j := &job{base: view, sources: view.Files}
	if err := j.run(ctx, t); err != nil {
		return err
	}
	return t.Detach(ctx, view, commit.Change{Files: j.added, ReplaceAll: true, Amend: moveTag(name, view.ID)})
}

// moveTag has no updates if the cut has been deleted or made anew meanwhile.
func moveTag(name string, from int64) commit.Amendment {
	return func(metadata table.Metadata, to int64) []table.Update {
		if tagged := metadata.SnapshotByName(name); tagged == nil || tagged.SnapshotID != from {
			return nil
		}
		return []table.Update{table.NewSetSnapshotRefUpdate(name, to, table.TagRef, 0, 0, 0)}
	}
}
