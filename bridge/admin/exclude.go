package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/retain"
	"lakegate/internal/iceberg/snapshot"
)

// Exclusion tells what Exclude has found.
type Exclusion struct {
	// Erased is set if the table has ever stored a column that is excluded now, and Shown if a layer still showed one.
	Erased, Shown bool
	// Unstaged is set if an unfinished load has lost the rows that it had staged.
	Unstaged bool
}

// Exclude takes the columns that the config excludes out of all that the lake has of a table: its bronze and quarantine, its
// silver and history with their cuts, and their earlier snapshots. The table may be retired, or held by a load. No bridge may be running.
//
// A bronze that another program has edited keeps the columns, since a commit would hide the edit.
func Exclude(ctx context.Context, b *bridge.Bridge, name string) (found Exclusion, err error) {
	t, err := b.TableNamed(name)
	if err != nil || len(t.Options.Exclude) == 0 {
		return found, err
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return found, err
	}
	var blank []change.Column
	err = layers.WithBronze(ctx, b, t, func(w *bronze.Writer) (err error) {
		schema, checkpoint := w.Stored()
		if schema == nil || checkpoint.Retired.Purged {
			return nil
		}
		t.Options.Inherit(schema, true)
		var stores bool
		if blank, stores, err = blankColumns(t, w); err != nil {
			return err
		}
		found.Erased, found.Shown = len(blank) > 0, found.Shown || stores
		unstaged, err := unstage(ctx, t, w, stores)
		found.Unstaged = found.Unstaged || unstaged
		if err != nil || checkpoint.Evidence.Hold != nil && !stores { // Staged rows must go on fitting the table.
			return err
		}
		return excludeFromBronze(ctx, b, t, w)
	})
	if err != nil && !errors.Is(err, bronze.ErrEdited) {
		return found, err
	}
	if len(blank) == 0 {
		return found, nil
	}
	log := b.Config.BronzeName(t.Name)
	names := []lake.Name{log, bronze.QuarantineName(log)}
	for _, layer := range []progress.Layer{progress.Silver, progress.History} {
		for _, name := range []lake.Name{b.Config.DerivedName(t, layer), b.Config.DerivedName(t.Inactive(), layer)} {
			err := layers.RetryOnConflict(ctx, t, func() error {
				shown, err := excludeFromDerived(ctx, opened, name, blank, b.DataDir)
				found.Shown = found.Shown || shown
				return err
			})
			if err != nil {
				return found, err
			}
			names = append(names, name)
		}
	}
	for _, name := range names {
		if err := expireEarlier(ctx, opened, name); err != nil {
			return found, err
		}
	}
	return found, nil
}

// blankColumns returns the stored columns that are excluded, and whether one of them still has its values.
func blankColumns(t *bridge.Table, w *bronze.Writer) (blank []change.Column, stores bool, err error) {
	schema, checkpoint := w.Stored()
	if schema == nil {
		return nil, false, nil
	}
	next, err := change.NewTable(t.Options, schema, checkpoint)
	if err != nil {
		return nil, false, err
	}
	for i, c := range next.Schema().Columns {
		if c.Blank {
			blank, stores = append(blank, c), stores || !schema.Columns[i].Blank
		}
	}
	return blank, stores, nil
}

// unstage drops a load's staging table if that has an excluded column, or if bronze's columns are about to change.
// The load then reads its rows again.
func unstage(ctx context.Context, t *bridge.Table, w *bronze.Writer, changing bool) (bool, error) {
	stage, err := w.OpenStage(ctx)
	if err != nil {
		return false, err
	}
	defer stage.Close()
	_, stores, err := blankColumns(t, stage)
	if err != nil || !stage.Exists() || !stores && !changing {
		return false, err
	}
	_, own := w.Stored()
	_, staged := stage.Stored()
	unadopted := own.Evidence.Hold != nil && staged.Evidence.Hold != nil && own.Evidence.Hold.Began.Equal(staged.Evidence.Hold.Began)
	return unadopted, stage.Drop(ctx, unadopted)
}

// marked lets a pump write to a bronze that is retired or held, and keeps those marks.
type marked struct{ *bronze.Writer }

func (m marked) Stored() (*change.Schema, change.Checkpoint) {
	schema, checkpoint := m.Writer.Stored()
	checkpoint.Evidence.Hold = nil
	return schema, checkpoint
}

func (m marked) Write(ctx context.Context, batch *change.Batch, counts *change.Counts) error {
	_, stored := m.Writer.Stored()
	next := *batch
	next.Checkpoint.Evidence.Hold, next.Checkpoint.Retired = stored.Evidence.Hold, stored.Retired
	return m.Writer.Write(ctx, &next, counts)
}

func excludeFromBronze(ctx context.Context, b *bridge.Bridge, t *bridge.Table, w *bronze.Writer) error {
	if err := w.Probe(ctx); err != nil {
		return err
	}
	p, err := b.NewPump(t, marked{w})
	if err != nil {
		return err
	}
	if _, err := p.Round(ctx, &fileSource{}, false); err != nil {
		return err
	}
	return w.Maintain(ctx, true)
}

// openOwn returns nil unless lakegate has such a table. A commit to it doesn't make another program's edit pass for lakegate's.
func openOwn(ctx context.Context, opened *lake.Lake, name lake.Name) (*commit.Table, error) {
	own, err := commit.OpenAny(ctx, opened, name)
	if errors.Is(err, lake.ErrNoTable) || err == nil && !own.Owned() {
		return nil, nil
	}
	return own, err
}

// excludeFromDerived applies no event, so it needs neither the key index nor Trino.
func excludeFromDerived(ctx context.Context, opened *lake.Lake, name lake.Name, blank []change.Column, spillDir string) (shown bool, err error) {
	derived, err := openOwn(ctx, opened, name)
	if err != nil || derived == nil {
		return false, err
	}
	derived.Sortable = true
	if _, err := compact.Probe(ctx, derived); err != nil {
		return false, err
	}
	var names []string
	columns := columnar.Columns(derived.View())
	for i, c := range columns {
		if at := slices.IndexFunc(blank, func(other change.Column) bool { return other.ID() == c.ID() }); at >= 0 {
			shown, columns[i].Blank, names = shown || !c.Blank, true, append(names, c.ID(), c.Name, blank[at].Name)
		}
	}
	if shown {
		draft := columnar.NewDraft(derived, nil)
		defer draft.Abort(ctx)
		if err := draft.Fit(ctx, columns, false); err != nil {
			return shown, err
		}
		if err := draft.Commit(ctx, commit.Change{Strict: true}); err != nil {
			return shown, err
		}
	}
	return shown, compact.Erase(ctx, derived, names, spillDir)
}

// expireEarlier leaves a table only its current snapshot and those with a name, unless a revert may need the others.
func expireEarlier(ctx context.Context, opened *lake.Lake, name lake.Name) error {
	own, err := openOwn(ctx, opened, name)
	if err != nil || own == nil {
		return err
	}
	return own.Amend(ctx, func(metadata table.Metadata, _ int64) []table.Update {
		current, expired := metadata.CurrentSnapshot(), retain.Expired(metadata, 0)
		if current == nil || !snapshot.Ours(current) || own.RolledBack() || len(expired) == 0 {
			return nil
		}
		return []table.Update{table.NewRemoveSnapshotsUpdate(expired, false)}
	})
}
