package gold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/retain"
)

// minTakeoverWait is how long a replica leaves a model to another that has begun it, unless the last build took longer.
const minTakeoverWait = time.Minute

// checkpoint is stored in each snapshot of a model's table, and says what it was made of.
type checkpoint struct {
	Format int                    `json:"format"`
	Model  string                 `json:"model"`
	Inputs map[string]observation `json:"inputs"`
	// Members has the version of each group's table that it is made of, directly or through other models.
	Members map[string]string `json:"members,omitempty"`
	Began   time.Time         `json:"began"`
	Took    time.Duration     `json:"took_ns"`
}

func (c *checkpoint) equal(other *checkpoint) bool {
	return c.Model == other.Model && maps.Equal(c.Members, other.Members) &&
		maps.EqualFunc(c.Inputs, other.Inputs, func(a, b observation) bool { return a.Version == b.Version })
}

// open returns a model's table, or nil if there is none, and its checkpoint.
func (k *Builder) open(ctx context.Context, m *Model) (table *commit.Table, stored checkpoint, err error) {
	table, err = k.trino.Table(ctx, m.Name)
	if err != nil || table == nil {
		return nil, stored, err
	}
	if json.Unmarshal([]byte(table.Checkpoint()), &stored) != nil || stored.Format <= change.Format && stored.Model == "" {
		return nil, stored, fmt.Errorf("%s: %w", m.Name, commit.ErrForeign)
	}
	return table, stored, change.CheckFormat(m.Name.String(), stored.Format)
}

func (k *Builder) updateView(ctx context.Context, in *inputs) (State, error) {
	if _, _, err := k.open(ctx, in.model); err != nil {
		return Failed, err
	}
	basis := []string{in.definitions}
	for name, r := range in.tables {
		basis = append(basis, name.String()+r.view.Schema.String())
	}
	slices.Sort(basis)
	if changed, err := k.trino.EnsureView(ctx, in.model.Name, in.query(k.trino), digest(basis...)); err != nil || !changed {
		return Unchanged, err
	}
	return Built, nil
}

func (k *Builder) updateTable(ctx context.Context, in *inputs, cache *modelCache, o Options) (_ State, rows int64, err error) {
	m := in.model
	table, stored, err := k.open(ctx, m)
	if err == nil && table == nil {
		_, err = k.trino.Definition(ctx, m.Name) // another program's view is found now, not after the work
	}
	if err != nil {
		return Failed, 0, err
	}
	intact, err := cache.probe(ctx, table)
	if err != nil {
		return Failed, 0, err
	}
	cache.removeOrphans(ctx, table)
	// The versions are taken before the build, so that a change during it brings another.
	next := checkpoint{Format: change.Format, Model: in.definitions, Members: in.members, Began: time.Now().UTC()}
	next.Inputs, err = k.versions(ctx, in)
	if err != nil || intact && !o.Force && (next.equal(&stored) || in.family.overtaken(stored, next)) {
		return Unchanged, 0, err
	}
	if taken, err := k.taken(ctx, m, stored, o); err != nil || taken {
		return Busy, 0, err
	}
	if err := k.check(ctx, in, stored, next); err != nil {
		return Failed, 0, err
	}
	if err := in.family.beginBuild(ctx, m.Name); err != nil {
		return Failed, 0, err
	}
	o.Building(m)
	build, err := k.trino.Build(ctx, m.Name, table, in.query(k.trino), nil)
	if err == nil {
		defer build.Discard(ctx)
		err = k.checkAgain(ctx, in)
	}
	if err == nil {
		next.Took = time.Since(next.Began)
		text, _ := json.Marshal(next) // it has nothing that JSON can't hold
		_, err = build.Publish(ctx, string(text))
	}
	if err == nil {
		return Built, build.Rows, nil
	}
	// The build of a replica that came first also takes this one's away.
	if _, now, lookErr := k.open(ctx, m); lookErr == nil && !now.Began.Equal(stored.Began) && now.Model == next.Model {
		return Unchanged, 0, nil
	}
	return Failed, 0, err
}

// taken reports whether another replica seems to be building the model.
func (k *Builder) taken(ctx context.Context, m *Model, stored checkpoint, o Options) (bool, error) {
	if !o.SkipBusy {
		return false, nil
	}
	builds, err := k.trino.Builds(ctx, m.Name)
	return slices.ContainsFunc(slices.Collect(maps.Values(builds)), func(began time.Time) bool {
		return time.Since(began).Abs() < max(minTakeoverWait, 2*stored.Took)
	}), err
}

// check settles on a sound snapshot of each input, and notes it in the next checkpoint.
func (k *Builder) check(ctx context.Context, in *inputs, stored, next checkpoint) error {
	for name, found := range in.tables {
		if found.atCut {
			continue
		}
		checked, err := k.source(name).check(ctx, stored.Inputs[name.String()].Snapshot)
		if err == nil && in.indirect && checked.Snapshot != checked.view.ID {
			err = errAltered(name)
		}
		if err != nil {
			return err
		}
		in.tables[name], next.Inputs[name.String()] = checked, checked
	}
	return nil
}

// checkAgain verifies, after the build, the inputs that the query couldn't be pinned to a snapshot of.
func (k *Builder) checkAgain(ctx context.Context, in *inputs) error {
	for name, before := range in.tables {
		if !before.atCut && (in.indirect || before.Snapshot == 0) {
			if err := k.source(name).checkSince(ctx, before); err != nil {
				return err
			}
		}
	}
	return nil
}

// probe reports whether a model's table exists, and has the rows that it was built with.
func (cache *modelCache) probe(ctx context.Context, table *commit.Table) (bool, error) {
	if table == nil || table.View().ID == cache.probed {
		return table != nil, nil
	}
	finding, err := compact.Probe(ctx, table)
	if finding.Altered || errors.Is(err, compact.ErrAudit) {
		return false, nil
	}
	if err == nil {
		cache.probed = table.View().ID
	}
	return err == nil, err
}

// removeOrphans only logs a failure, which costs space but loses no row.
func (cache *modelCache) removeOrphans(ctx context.Context, table *commit.Table) {
	if table == nil || time.Now().Before(cache.nextOrphanRemoval) {
		return
	}
	outcome, err := retain.RemoveOrphans(ctx, table.Lake(), table.View(), table.Uncommitted, time.Now())
	cache.nextOrphanRemoval = outcome.Next
	if err != nil && ctx.Err() == nil {
		slog.Warn("removing orphan files failed, and will be tried again", "table", table.View().Name.String(), "error", err)
	}
}
