package gold

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

const (
	// pinAfter is how long a family that has built nothing yet goes without a pin. Its next model may wait for a worker,
	// or for another model, until the cut would have expired.
	pinAfter = 5 * time.Second
	// pinTimeout bounds the making or removal of a pin that is no part of a model's build.
	pinTimeout = 10 * time.Second
)

// A family is the models of one round that are made of a group's tables, and that read each other. They share one cut of
// each group. Until the last of them has begun, no later round builds any of them, or a fast model could keep
// moving away from the cut that a slow one is at.
type family struct {
	builder *Builder
	models  map[lake.Name]*Model
	began   time.Time
	// busy is set if an earlier round still has some of the models.
	busy bool

	mu sync.Mutex
	// pending are the models that have yet to begin, and running counts those that have yet to end.
	pending map[lake.Name]bool
	running int
	// cuts and pins are by group. A cut is looked up when it is first needed, and pinned when a build begins or after pinAfter.
	cuts, pins map[*group]*cut.Cut
}

// families finds the family of each model that has one. Each model comes after those that it needs.
func (k *Builder) families(models []*Model) map[*Model]*family {
	of := map[*Model]*family{}
	for _, m := range models {
		needs := slices.DeleteFunc(slices.Clone(m.needs), func(need *Model) bool { return of[need] == nil })
		if k.config.ignoresCuts(m) || len(needs) == 0 && !slices.ContainsFunc(m.references, k.isMember) {
			continue
		}
		joined := &family{builder: k, models: map[lake.Name]*Model{m.Name: m}}
		for _, need := range needs {
			maps.Copy(joined.models, of[need].models)
		}
		for _, relative := range joined.models {
			of[relative] = joined
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, f := range of {
		if f.began.IsZero() {
			f.claim()
		}
	}
	return of
}

func (k *Builder) isMember(r reference) bool {
	name, ours := inLake(r.Name, k.trino.Config.LakeCatalog())
	_, grouped := k.GroupOf(name)
	return ours && grouped && !r.Fixed
}

// claim needs the builder's lock.
func (f *family) claim() {
	f.began, f.running = time.Now(), len(f.models)
	f.pending, f.cuts, f.pins = map[lake.Name]bool{}, map[*group]*cut.Cut{}, map[*group]*cut.Cut{}
	for name := range f.models {
		f.busy = f.busy || f.builder.claimed[name]
	}
	if f.busy {
		return
	}
	for name := range f.models {
		f.pending[name], f.builder.claimed[name] = true, true
	}
}

// begin needs the family's lock.
func (f *family) begin(name lake.Name) {
	last := f.pending[name] && len(f.pending) == 1
	delete(f.pending, name)
	if last {
		f.builder.mu.Lock()
		defer f.builder.mu.Unlock()
		maps.DeleteFunc(f.builder.claimed, func(name lake.Name, _ bool) bool { return f.models[name] != nil })
	}
}

// cutOf returns the family's cut of a group.
func (f *family) cutOf(ctx context.Context, g *group) (*cut.Cut, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cuts[g] == nil {
		c, err := g.latest(ctx)
		if err != nil {
			return nil, err
		}
		f.cuts[g] = c
		time.AfterFunc(f.builder.pinAfter, func() { f.pinIfPending(context.WithoutCancel(ctx)) })
	}
	return f.cuts[g], nil
}

func (f *family) pinIfPending(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pending) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pinTimeout)
	defer cancel()
	if err := f.pin(ctx); err != nil {
		slog.Warn("gold can't pin its cut, and tries again when a build begins", "error", err)
	}
}

// beginBuild pins the cuts, which would otherwise expire within minutes.
func (f *family) beginBuild(ctx context.Context, name lake.Name) error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.pin(ctx); err != nil {
		return err
	}
	f.begin(name)
	return nil
}

// pin needs the family's lock. A group that has no pin to spare is read without one.
func (f *family) pin(ctx context.Context) error {
	timeout := min(cmp.Or(f.builder.config.Timeout, defaultTimeout), cut.MaxPinTime)
	for g, c := range f.cuts {
		if f.pins[g] != nil {
			continue
		}
		pin, err := g.Pin(ctx, c, "gold_"+strings.ToLower(rand.Text()[:8]), min(timeout*time.Duration(f.running), cut.MaxPinTime))
		if err == nil {
			f.pins[g] = pin
		} else if !errors.Is(err, cut.ErrTooMany) {
			return err
		}
	}
	return nil
}

// finish removes the pins after the family's last model.
func (f *family) finish(ctx context.Context, name lake.Name) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begin(name)
	f.running--
	if f.running > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pinTimeout)
	defer cancel()
	for g, pin := range f.pins {
		if err := g.Delete(ctx, pin.Name); err != nil {
			slog.Warn("removing gold's pin failed, so it stays until it expires", "group", g.Name, "pin", pin.Name, "error", err)
		}
	}
}

// overtaken reports whether another replica has built a model since this round began. This round's cut may be the older one.
func (f *family) overtaken(stored, next checkpoint) bool {
	return f != nil && stored.Model == next.Model && stored.Began.After(f.began) && stored.Began.Before(next.Began)
}
