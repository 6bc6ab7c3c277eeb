package gold

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// group is a group's cuts, and what was last logged about them.
type group struct {
	*cut.Cuts
	warned atomic.Value
}

// groupOf returns nil for a table that is in no group.
func (k *Builder) groupOf(name lake.Name) *group {
	of, grouped := k.GroupOf(name)
	if !grouped {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.groups[of.Name] == nil {
		k.groups[of.Name] = &group{Cuts: cut.Of(k.trino.Lake, of)}
	}
	return k.groups[of.Name]
}

func (g *group) latest(ctx context.Context) (*cut.Cut, error) {
	c, err := g.Latest(ctx)
	if err != nil {
		return nil, err
	}
	if why := c.Behind + c.Why(); g.warned.Swap(why) != why && why != "" {
		slog.Warn("gold reads a cut that is old or incomplete", "group", g.Name, "cut", c.Name, "source_time", c.Time, "cause", why)
	}
	return c, nil
}

// binds reports whether a table has to be read at the family's cut.
func (f *family) binds(name lake.Name) bool {
	return f.builder.groupOf(name) != nil || f.models[name] != nil && !f.models[name].View
}

// findAtCut adds a group's table to the inputs, or a model's table that is made of such.
func (f *family) findAtCut(ctx context.Context, in *inputs, name lake.Name) (err error) {
	if f.models[name] == nil {
		in.tables[name], err = f.member(ctx, name)
		in.members[name.String()] = in.tables[name].Version
		return err
	}
	now, err := f.builder.source(name).observe(ctx)
	if err != nil {
		return err
	}
	// Another replica may have built the model again, at a later cut.
	metadata := now.view.State.Metadata
	for build := range snapshot.Ancestry(metadata, metadata.CurrentSnapshot()) {
		text, _ := snapshot.CheckpointAt(metadata, build)
		members := membersIn(text)
		if !snapshot.Ours(build) || len(members) == 0 {
			continue
		}
		if agrees, err := f.agrees(ctx, members); err != nil {
			return err
		} else if agrees {
			view, err := cut.ViewOf(ctx, now.view, now.view.State, build.SnapshotID)
			if err == nil {
				in.tables[name] = observeAtCut(view)
				maps.Copy(in.members, members)
			}
			return err
		}
	}
	return fmt.Errorf("another replica has built %s at another cut than this model's other inputs. If that goes on, raise gold.interval, or run gold on one replica", name)
}

// membersIn reads a model's checkpoint. Any other text has none.
func membersIn(text string) map[string]string {
	var stored checkpoint
	if json.Unmarshal([]byte(text), &stored) != nil {
		return nil
	}
	return stored.Members
}

// agrees reports whether some tables have the given versions in the family's cuts. So a model whose own tables are quiet
// belongs to later cuts too.
func (f *family) agrees(ctx context.Context, members map[string]string) (bool, error) {
	for written, version := range members {
		name, err := lake.ParseName(written)
		if err != nil || f.builder.groupOf(name) == nil {
			return false, err
		}
		found, err := f.member(ctx, name)
		if err != nil || found.Version != version {
			return false, err
		}
	}
	return true, nil
}

// member observes a group's table in the family's cut.
func (f *family) member(ctx context.Context, name lake.Name) (observation, error) {
	c, err := f.cutOf(ctx, f.builder.groupOf(name))
	if err != nil {
		return observation{}, err
	}
	if now, _, err := c.Snapshot(name); err != nil {
		return observation{}, fmt.Errorf("%w. Check the name, and that the table has this layer", err)
	} else if now != name {
		return observation{}, fmt.Errorf("%s is no longer written, and has become %s", name, now)
	}
	s := f.builder.source(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	view, err := c.ViewFrom(ctx, cmp.Or(s.lastCut, snapshot.Blank(s.lake.Store, name)))
	if err == nil && (s.lastCut == nil || s.lastCut.ID != view.ID) {
		err = compact.CheckRewrites(ctx, view, 0)
	}
	if err != nil {
		return observation{}, err
	}
	s.lastCut = view
	return observeAtCut(view), nil
}

func observeAtCut(view *snapshot.View) observation {
	rows, found := snapshot.CheckpointAt(view.State.Metadata, view.State.Metadata.SnapshotByID(view.ID))
	if !found || rows == "" {
		rows = fmt.Sprint(view.ID)
	}
	return observation{Version: digest(view.UUID, view.Schema.String(), rows), Snapshot: view.ID, view: view, atCut: true}
}

// checkViews refuses a table whose query reaches a group's table through a view that isn't a model, since no cut can be put into that.
func (k *Builder) checkViews(ctx context.Context, in *inputs, read []relation) error {
	if in.model.View || len(in.opaque) == 0 || k.config.ignoresCuts(in.model) {
		return nil
	}
	if bound, err := k.firstBound(ctx, read); err != nil || bound == "" {
		return err
	}
	for _, view := range slices.Compact(slices.Sorted(slices.Values(in.opaque))) {
		beneath, err := k.plan(ctx, "SELECT * FROM "+view)
		if err != nil {
			return err
		}
		if bound, err := k.firstBound(ctx, beneath); err != nil {
			return err
		} else if bound != "" {
			return errUnpinned(in.model, bound+" through the view "+view)
		}
	}
	return nil
}

// firstBound names a table that is in a group, or that is a model made of such tables.
func (k *Builder) firstBound(ctx context.Context, read []relation) (string, error) {
	for _, r := range read {
		switch {
		case r.catalog != k.trino.Config.LakeCatalog():
		case k.groupOf(r.name) != nil:
			return r.name.String(), nil
		case r.name.Namespace == k.config.Schema():
			now, err := k.source(r.name).observe(ctx)
			if errors.Is(err, lake.ErrNoTable) {
				continue
			} else if err != nil {
				return "", err
			}
			metadata := now.view.State.Metadata
			if text, _ := snapshot.CheckpointAt(metadata, metadata.CurrentSnapshot()); len(membersIn(text)) > 0 {
				return r.name.String(), nil
			}
		}
	}
	return "", nil
}

func errUnpinned(m *Model, what string) error {
	return fmt.Errorf("it reads %s, which can't be held at a cut. Name the lake's table itself, or add %s to gold.ignore_cuts", what, m.Name.Table)
}
