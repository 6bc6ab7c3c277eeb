package cut

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
)

const (
	// MaxPins and MaxNamed bound a group's cuts of those kinds. Each keeps a snapshot in every member's metadata.
	MaxPins  = 100
	MaxNamed = 500
	// MaxPinTime is the longest that a pin may be asked for.
	MaxPinTime = 24 * time.Hour
	// pinRounding lets the readers who pin one cut at about the same time share a pin.
	pinRounding = 10 * time.Minute

	// maxAttempts bounds how often a tag is offered to a table whose writer keeps coming first.
	maxAttempts = 30
	maxPause    = 100 * time.Millisecond
)

// Pin returns a cut with the rows of c that lasts for at least the given time. That is c itself, if it does.
// Readers who give the same holder may get the same pin. To Delete a pin early, make it with a holder of your own.
func (g *Cuts) Pin(ctx context.Context, c *Cut, holder string, keep time.Duration) (*Cut, error) {
	if keep <= 0 || keep > MaxPinTime {
		return nil, fmt.Errorf("a cut can be pinned for up to %s, not for %s. To keep it longer, run lakegate cut create", MaxPinTime, keep)
	}
	until := time.Now().UTC().Add(keep)
	if c.Kind != Step && (c.Expires.IsZero() || c.Expires.After(until)) {
		return c, nil
	}
	d := c.Description
	d.Kind, d.Of, d.Expires = Pinned, c.Origin(), until.Truncate(pinRounding).Add(pinRounding)
	// Two readers who make the same pin write the same tags. A pin is never extended, since a REST catalog would let that race with its expiry.
	d.Name = strings.TrimSuffix(fmt.Sprintf("%s_%s_until_%s_%s", Pinned, strings.TrimPrefix(d.Of, string(Step)+"_"), d.Expires.Format("0102_1504"), holder), "_")
	all, err := g.List(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(all, func(other *Cut) bool { return other.Name == d.Name && other.Made.Equal(d.Made) })
	if at >= 0 {
		all[at].Behind = c.Behind
		return all[at], nil
	}
	if count(all, Pinned) >= MaxPins {
		return nil, fmt.Errorf("%w: group %s has %d pins. Use one of them, wait until one expires, or run lakegate cut delete", ErrTooMany, g.Name, MaxPins)
	}
	return g.copy(ctx, c, d)
}

// Keep makes a named cut with the rows of c. A zero time keeps it until it is deleted.
func (g *Cuts) Keep(ctx context.Context, c *Cut, name string, expires time.Time) (*Cut, error) {
	if err := g.Reserve(ctx, name); err != nil {
		return nil, err
	}
	d := c.Description
	d.Name, d.Kind, d.Of, d.Made, d.Expires = name, Named, c.Origin(), time.Now().UTC(), expires
	return g.copy(ctx, c, d)
}

// copy tags the snapshots of c again. Each commit requires that the member still has c's tag, which keeps the snapshot from expiring.
func (g *Cuts) copy(ctx context.Context, c *Cut, d Description) (*Cut, error) {
	next := &Cut{Description: d, Namespace: c.Namespace, Behind: c.Behind, store: c.store, parts: c.parts}
	err := forEach(c.Members, func(member string) error {
		p := c.parts[member]
		return g.amend(ctx, p.name, func(metadata table.Metadata) ([]table.Update, error) {
			if source := metadata.SnapshotByName(c.Name); source == nil || source.SnapshotID != p.snapshot {
				return nil, fmt.Errorf("%w: %s of group %s has just expired or changed. Try again", ErrNone, c.Name, g.Name)
			}
			if d.Kind == Named && metadata.SnapshotByName(d.Name) != nil {
				return nil, fmt.Errorf("%w: another process is making the cut %s of group %s. See lakegate cut list", ErrExists, d.Name, g.Name)
			}
			return d.Updates(p.snapshot), nil
		})
	})
	if err != nil {
		return nil, err
	}
	return next, nil
}

// Reserve checks that a named cut may be made, and removes what an expired one or a failed attempt has left under its name.
func (g *Cuts) Reserve(ctx context.Context, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	found, err := g.load(ctx)
	if err != nil {
		return err
	}
	all := g.list(found)
	if slices.ContainsFunc(all, func(c *Cut) bool { return c.Name == name }) {
		return fmt.Errorf("%w: group %s already has a cut %s. Choose another, or run lakegate cut delete", ErrExists, g.Name, name)
	}
	if count(all, Named) >= MaxNamed {
		return fmt.Errorf("%w: group %s has %d named ones. Run lakegate cut delete, or let them expire", ErrTooMany, g.Name, MaxNamed)
	}
	for _, m := range found {
		if m.tags[name].Snapshot == 0 && m.state.Metadata.SnapshotByName(name) != nil {
			return fmt.Errorf("%w: %s has a tag or branch %s that is no cut of group %s. Choose another", ErrExists, m.name, name, g.Name)
		}
	}
	return g.remove(ctx, found, name)
}

// Delete removes a pin or a named cut, or what there is of one. Its files go as any others do, after the retention grace.
func (g *Cuts) Delete(ctx context.Context, name string) error {
	found, err := g.load(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(found, func(m member) bool { return m.tags[name].Name != "" })
	switch {
	case at < 0:
		_, err := g.assemble(found, name)
		return err
	case found[at].tags[name].Kind == Step:
		return fmt.Errorf("%s is a step cut of group %s, and those expire by themselves", name, g.Name)
	}
	return g.remove(ctx, found, name)
}

func (g *Cuts) remove(ctx context.Context, found []member, name string) error {
	tagged := slices.DeleteFunc(slices.Clone(found), func(m member) bool { return m.tags[name].Name == "" })
	return forEach(tagged, func(m member) error {
		return g.amend(ctx, m.name, func(metadata table.Metadata) ([]table.Update, error) {
			tags, err := Tags(metadata)
			if tag, has := tags[name]; has {
				return tag.Removal(), err
			}
			return nil, err
		})
	})
}

// amend commits to a table beside its writer. Whichever of the two comes second tries again on top of the other.
func (g *Cuts) amend(ctx context.Context, name lake.Name, plan func(table.Metadata) ([]table.Update, error)) error {
	for attempt := 1; ; attempt++ {
		state, err := g.state(ctx, name)
		if err != nil {
			return err
		}
		updates, err := plan(state.Metadata)
		if err != nil || len(updates) == 0 {
			return err
		}
		_, err = g.lake.Catalog.Commit(ctx, name, state, updates)
		if !errors.Is(err, lake.ErrConflict) || attempt == maxAttempts {
			return err
		}
		if err := backoff.Sleep(ctx, rand.N(maxPause)); err != nil {
			return err
		}
	}
}

func forEach[T any](items []T, do func(T) error) error {
	var all errgroup.Group
	all.SetLimit(parallelTables)
	for _, item := range items {
		all.Go(func() error { return do(item) })
	}
	return all.Wait()
}

func count(cuts []*Cut, kind Kind) (n int) {
	for _, c := range cuts {
		if c.Kind == kind {
			n++
		}
	}
	return n
}
