package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/trinomerge/staging"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	parallelLoads = 8
	// maxPins bounds how often tables are read again because they changed meanwhile.
	maxPins = 20
)

var errRestless = errors.New("tables kept changing in ways that one backup can't hold together, as by a rename or a trim: run it again")

// pinned is a table at the moment that the backup holds.
type pinned struct {
	name lake.Name
	lake.State
	// omitted are the tags that the backup leaves out, in order.
	omitted []string
}

// position is what the checkpoints of bronze, silver and history say of where they are.
type position struct {
	// Bronze is the UUID of the table that a silver or history is made of.
	Bronze  string
	Seq     int64
	Horizon struct{ Seq int64 }
}

// position is not ok for a table without such a checkpoint.
func (t *pinned) position() (at position, ok bool) {
	text, _ := snapshot.CheckpointAt(t.Metadata, t.Metadata.CurrentSnapshot())
	err := json.Unmarshal([]byte(text), &at)
	return at, err == nil
}

// pinner reads the catalog while it changes. No lock is needed, since a layer only ever follows the one before it: whatever
// is read later is not behind.
type pinner struct {
	catalog lake.Catalog
	config  *bridge.Config
}

// pinAll reads again if a trim has overtaken it, and taken from bronze events that a pinned layer has yet to apply.
// A layer that is found in the same place twice is that far behind in the lake too.
func (p pinner) pinAll(ctx context.Context) ([]*pinned, error) {
	var before map[lake.Name]int64
	for range maxPins {
		all, err := p.pinLayers(ctx)
		if err != nil {
			return nil, err
		}
		behind := p.behindHorizon(all)
		if len(behind) == 0 || maps.Equal(behind, before) {
			return all, nil
		}
		before = behind
	}
	return nil, errRestless
}

// behindHorizon returns the last event of each silver or history that is before its bronze's horizon.
func (p pinner) behindHorizon(all []*pinned) map[lake.Name]int64 {
	horizons, behind := map[string]int64{}, map[lake.Name]int64{}
	for _, t := range all {
		checkpoint, ok := t.position()
		if !ok {
			continue
		}
		horizons[t.Metadata.TableUUID().String()] = checkpoint.Horizon.Seq
		if checkpoint.Seq < horizons[checkpoint.Bronze] {
			behind[t.name] = checkpoint.Seq
		}
	}
	return behind
}

// pinLayers reads gold, then silver and history, then bronze. It returns them in the opposite order.
func (p pinner) pinLayers(ctx context.Context) (all []*pinned, err error) {
	gold, err := p.pinListed(ctx, p.config.Gold.Schema(), p.isGold, p.pinTable)
	if err != nil {
		return nil, err
	}
	derived, err := p.pinDerived(ctx)
	if err != nil {
		return nil, err
	}
	logs, err := p.pinListed(ctx, p.config.BronzeName("").Namespace, p.isLog, p.pinLog)
	return slices.Concat(logs, derived, gold), err
}

// pinDerived tries again while a group shows no whole step cut. It gives that up in the end, since a new group has none.
func (p pinner) pinDerived(ctx context.Context) (derived []*pinned, err error) {
	for range 5 {
		derived, err = p.pinListed(ctx, p.config.SilverName("").Namespace, p.isDerived, p.pinTable)
		if err != nil {
			return nil, err
		}
		if whole, err := chooseCuts(derived); whole || err != nil {
			return derived, err
		}
	}
	return derived, nil
}

func (p pinner) isGold(name lake.Name) bool {
	return name.Namespace != p.config.BronzeName("").Namespace && name.Namespace != p.config.SilverName("").Namespace
}

func (p pinner) isDerived(name lake.Name) bool {
	_, layer, ours := p.config.Locate(active(name))
	return ours && layer != progress.Bronze
}

func (p pinner) isLog(name lake.Name) bool {
	companion := strings.HasSuffix(name.Table, bronze.StageSuffix) || strings.HasSuffix(name.Table, bronze.QuarantineName(lake.Name{}).Table)
	return name == p.config.BronzeName(name.Table) && !companion && !p.isDerived(name)
}

func active(name lake.Name) lake.Name {
	name.Table = strings.TrimSuffix(name.Table, change.InactiveSuffix)
	return name
}

// pinListed pins some tables of a namespace. It starts again if one has gone meanwhile, since it may have been renamed.
// A group's members are read together, so that they share a step cut.
func (p pinner) pinListed(ctx context.Context, namespace string, wanted func(lake.Name) bool, pin func(context.Context, lake.Name) ([]*pinned, error)) ([]*pinned, error) {
	for range maxPins {
		names, err := p.catalog.Tables(ctx, namespace)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name lake.Name) bool { return staging.IsBuild(name) || !wanted(name) })
		groups := map[lake.Name]string{}
		for _, name := range names {
			group, _ := p.config.CutGroupOf(active(name))
			groups[name] = group.Name
		}
		slices.SortStableFunc(names, func(a, b lake.Name) int { return cmp.Compare(groups[a], groups[b]) })
		found := make([][]*pinned, len(names))
		loads, loadCtx := errgroup.WithContext(ctx)
		loads.SetLimit(parallelLoads)
		for i, name := range names {
			loads.Go(func() (err error) {
				found[i], err = pin(loadCtx, name)
				return err
			})
		}
		if err := loads.Wait(); !errors.Is(err, lake.ErrNoTable) {
			return slices.Concat(found...), err
		}
	}
	return nil, fmt.Errorf("reading the namespace %s: %w", namespace, errRestless)
}

// pinTable returns nothing for another program's table.
func (p pinner) pinTable(ctx context.Context, name lake.Name) ([]*pinned, error) {
	state, err := p.catalog.Load(ctx, name, lake.State{})
	if err != nil || !commit.Owns(state.Metadata) {
		return nil, err
	}
	return []*pinned{{name: name, State: state}}, nil
}

// pinLog pins bronze with its quarantine and its staged load. Records move between those in both directions, so no order
// of reading is safe. Bronze is read at a moment when the other two stand still.
func (p pinner) pinLog(ctx context.Context, name lake.Name) ([]*pinned, error) {
	companions := map[lake.Name]lake.State{
		bronze.QuarantineName(name):                                         {},
		{Namespace: name.Namespace, Table: name.Table + bronze.StageSuffix}: {},
	}
	if _, err := p.refresh(ctx, companions); err != nil {
		return nil, err
	}
	for range 5 * maxPins {
		found, err := p.pinTable(ctx, name)
		if len(found) == 0 {
			return nil, err
		}
		changed, err := p.refresh(ctx, companions)
		if err != nil {
			return nil, err
		}
		if !changed {
			for _, other := range slices.SortedFunc(maps.Keys(companions), func(a, b lake.Name) int { return cmp.Compare(a.Table, b.Table) }) {
				if state := companions[other]; state.Location != "" {
					found = slices.Insert(found, 0, &pinned{name: other, State: state})
				}
			}
			return found, nil
		}
		if err := backoff.Sleep(ctx, rand.N(20*time.Millisecond)); err != nil {
			return nil, err
		}
		if _, err := p.refresh(ctx, companions); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the quarantine or the load of %s never stood still for a moment: run the backup again", name)
}

// refresh gives a table that doesn't exist the zero state.
func (p pinner) refresh(ctx context.Context, states map[lake.Name]lake.State) (changed bool, err error) {
	for name, known := range states {
		state, err := p.catalog.Load(ctx, name, known)
		if err != nil && !errors.Is(err, lake.ErrNoTable) {
			return false, err
		}
		states[name], changed = state, changed || state.Location != known.Location
	}
	return changed, nil
}
