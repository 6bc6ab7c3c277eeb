package cut

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/internal/iceberg/lake"
)

// parallelTables is how many members are read or written at once.
const parallelTables = 8

// Group says where a group's cuts are.
type Group struct {
	Name string
	// Namespace is that of silver and history.
	Namespace string
	// Holds reports whether a table of the namespace belongs to the group now. A cut itself names the members that it had.
	Holds func(table string) bool
	// Entries are the names and patterns that Holds goes by.
	Entries []string
	// InactiveSuffix ends the name of a table that is no longer written. It keeps its place in the cuts that it was in.
	InactiveSuffix string
	// AllowIncomplete lets Find and Latest return a cut that has doubts.
	AllowIncomplete bool
}

// Definition differs between two groups whose cuts are found differently, as before and after a change of the config.
func (g Group) Definition() string {
	return fmt.Sprintf("%s %q %t", g.Name, g.Entries, g.AllowIncomplete)
}

// Cuts reads and writes a group's cuts. It is safe for concurrent use, also by several processes. It remembers each member's
// metadata, so keep it if you ask often.
type Cuts struct {
	Group
	lake  *lake.Lake
	known sync.Map // by table, its last lake.State
}

// Of returns a group's cuts. It does no I/O.
func Of(opened *lake.Lake, group Group) *Cuts { return &Cuts{Group: group, lake: opened} }

// Find returns the cut that a reader is to use: the one of that name or, if the name is empty, the Latest.
// One that has doubts is ErrIncomplete, unless the group allows that.
func (g *Cuts) Find(ctx context.Context, name string) (*Cut, error) {
	if name == "" {
		return g.Latest(ctx)
	}
	c, err := g.Get(ctx, name)
	if err == nil && !g.usable(c) {
		return nil, fmt.Errorf("the cut %s of group %s is %w: %s.\n%s", name, g.Name, ErrIncomplete, c.Why(), g.remedy())
	}
	return c, err
}

// Latest returns the newest step cut that is complete or, if the group allows it, the newest of all.
func (g *Cuts) Latest(ctx context.Context) (*Cut, error) {
	all, err := g.List(ctx)
	if err != nil {
		return nil, err
	}
	steps := slices.DeleteFunc(all, func(c *Cut) bool { return c.Kind != Step })
	if len(steps) == 0 {
		return nil, fmt.Errorf("%w: group %s has none yet. lakegate run makes one when all its tables are loaded, and lakegate lag names the one that it waits for", ErrNone, g.Name)
	}
	at := slices.IndexFunc(steps, g.usable)
	if at < 0 {
		return nil, fmt.Errorf("every cut of group %s is %w: %s.\n%s", g.Name, ErrIncomplete, steps[0].Why(), g.remedy())
	}
	if at > 0 {
		steps[at].Behind = "the newer cuts are incomplete: " + steps[0].Why()
	}
	return steps[at], nil
}

func (g *Cuts) usable(c *Cut) bool { return c.Complete() || g.AllowIncomplete }

func (g *Cuts) remedy() string {
	return fmt.Sprintf("Remove the cause, which lakegate lag shows, or set groups.%s.allow_incomplete", g.Name)
}

// Get returns the cut of that name, complete or not.
func (g *Cuts) Get(ctx context.Context, name string) (*Cut, error) {
	found, err := g.load(ctx)
	if err != nil {
		return nil, err
	}
	return g.assemble(found, name)
}

// List returns the cuts of every kind, newest first.
func (g *Cuts) List(ctx context.Context) ([]*Cut, error) {
	found, err := g.load(ctx)
	if err != nil {
		return nil, err
	}
	return g.list(found), nil
}

func (g *Cuts) list(found []member) (cuts []*Cut) {
	seen := map[string]bool{}
	for _, m := range found {
		for name := range m.tags {
			if seen[name] {
				continue
			}
			seen[name] = true
			if c, err := g.assemble(found, name); err == nil {
				cuts = append(cuts, c)
			}
		}
	}
	slices.SortFunc(cuts, func(a, b *Cut) int { return cmp.Or(b.Made.Compare(a.Made), strings.Compare(b.Name, a.Name)) })
	return cuts
}

// assemble puts a cut together from its members' tags. Its error is ErrNone.
func (g *Cuts) assemble(found []member, name string) (*Cut, error) {
	c := &Cut{Namespace: g.Namespace, store: g.lake.Store, parts: map[string]part{}}
	for _, m := range found {
		if tag, has := m.tags[name]; has && (c.Name == "" || tag.Made.After(c.Made)) {
			c.Description = tag.Description
		}
	}
	switch {
	case c.Name == "":
		return nil, fmt.Errorf("%w: group %s has none named %.80q. See lakegate cut list", ErrNone, g.Name, name)
	case c.Kind != Step && c.Expired(time.Now()):
		return nil, fmt.Errorf("%w: %s of group %s expired at %s", ErrNone, name, g.Name, c.Expires.Format(time.RFC3339))
	}
	c.Doubts = nil
	for _, m := range found {
		tag, table := m.tags[name], g.active(m.name.Table)
		if tag.Snapshot == 0 || !tag.Made.Equal(c.Made) {
			continue
		}
		c.parts[table] = part{m.name, m.state, tag.Snapshot}
		for _, doubt := range tag.Doubts {
			if !slices.Contains(c.Doubts, doubt) {
				c.Doubts = append(c.Doubts, doubt)
			}
		}
	}
	for _, table := range c.Tables() {
		if !c.Has(table) {
			return nil, fmt.Errorf("%w: %s lacks the tag %s of group %s. The cut was never finished, or the table has been dropped since", ErrNone, table, name, g.Name)
		}
	}
	return c, nil
}

func (g *Cuts) active(table string) string { return strings.TrimSuffix(table, g.InactiveSuffix) }

// member is a table, with its tags of the group.
type member struct {
	name  lake.Name
	state lake.State
	tags  map[string]Tag
}

// load reads the tables that the group has now, and then any others that their cuts name.
func (g *Cuts) load(ctx context.Context) ([]member, error) {
	tables, err := g.lake.Catalog.Tables(ctx, g.Namespace)
	if err != nil {
		return nil, fmt.Errorf("looking for the cuts of group %s: %w", g.Name, err)
	}
	held := func(name lake.Name) bool { return g.Holds(g.active(name.Table)) }
	found, err := g.loadEach(ctx, slices.DeleteFunc(slices.Clone(tables), func(name lake.Name) bool { return !held(name) }))
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, m := range found {
		for _, tag := range m.tags {
			for _, table := range tag.Members {
				named[table] = true
			}
		}
	}
	former, err := g.loadEach(ctx, slices.DeleteFunc(tables, func(name lake.Name) bool { return held(name) || !named[g.active(name.Table)] }))
	return append(found, former...), err
}

func (g *Cuts) loadEach(ctx context.Context, names []lake.Name) ([]member, error) {
	found := make([]member, len(names))
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(parallelTables)
	for i, name := range names {
		loads.Go(func() error {
			state, err := g.state(ctx, name)
			if errors.Is(err, lake.ErrNoTable) {
				return nil
			} else if err != nil {
				return err
			}
			found[i] = member{name: name, state: state}
			found[i].tags, err = Tags(state.Metadata)
			maps.DeleteFunc(found[i].tags, func(_ string, tag Tag) bool { return tag.Group != g.Name })
			return err
		})
	}
	if err := loads.Wait(); err != nil {
		return nil, fmt.Errorf("reading the cuts of group %s: %w", g.Name, err)
	}
	return slices.DeleteFunc(found, func(m member) bool { return m.tags == nil }), nil
}

func (g *Cuts) state(ctx context.Context, name lake.Name) (lake.State, error) {
	last, _ := g.known.Load(name.Table)
	known, _ := last.(lake.State)
	state, err := g.lake.Catalog.Load(ctx, name, known)
	if err == nil {
		g.known.Store(name.Table, state)
	}
	return state, err
}
