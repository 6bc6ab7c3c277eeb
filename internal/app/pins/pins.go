// Package pins gives the gateway's callers the lake's cuts, and keeps one for as long as a notebook reads it. It also keeps
// the positions of those who read a table's changes, and writes the query for the changes between two.
package pins

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"lakegate/bridge/change"
	"lakegate/catalogs/connect"
	"lakegate/gateway/access"
	"lakegate/gateway/pages"
	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/latest"
	"lakegate/internal/sqltables"
)

const (
	// maxAccountPins is how many pins one account has in a group, so that it can't take them all.
	maxAccountPins = 20
	// pinTimeout bounds the commits of a pin, which go on if the caller leaves.
	pinTimeout = 30 * time.Second
)

// Cuts is a pages.Cuts. It opens the lake when it is first needed, so that a gateway starts while the lake is down.
type Cuts struct {
	configs *latest.Value[*config.Config]

	mu     sync.Mutex
	opened *lake.Lake
	groups map[string]*group
}

type group struct {
	*cut.Cuts
	// pinning lets one request at a time count an account's pins and add to them.
	pinning sync.Mutex
}

// New does no I/O.
func New(configs *latest.Value[*config.Config]) *Cuts {
	return &Cuts{configs: configs, groups: map[string]*group{}}
}

// Close must follow the end of all requests.
func (c *Cuts) Close() error {
	if c.opened == nil {
		return nil
	}
	return c.opened.Close()
}

// Schema implements pages.Cuts.
func (c *Cuts) Schema() (catalog, schema string) {
	cfg := c.configs.Get()
	return cfg.Bridge.Trino.LakeCatalog(), cfg.Bridge.SilverName("").Namespace
}

// GroupOf implements pages.Cuts. Trino names a catalog after its file.
func (c *Cuts) GroupOf(table sqltables.Name) string {
	cfg := c.configs.Get()
	bridge, trackA := &cfg.Bridge, "tracka"
	if file := cfg.Catalogs.TrackA; file != "" {
		trackA = connect.TrinoConfig{}.ForLake(file).LakeCatalog()
	}
	switch table.Catalog {
	case trackA:
		return cmp.Or(bridge.GroupOf(table.Table), bridge.GroupOf(strings.TrimSuffix(table.Table, "_live")))
	case bridge.Trino.LakeCatalog():
		name := lake.Name{Namespace: table.Schema, Table: strings.TrimSuffix(table.Table, change.InactiveSuffix)}
		if short, _, ours := bridge.Locate(name); ours {
			return bridge.GroupOf(short)
		}
	}
	return ""
}

func (c *Cuts) openLake(ctx context.Context) (_ *lake.Lake, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opened == nil {
		c.opened, err = c.configs.Get().OpenLake(context.WithoutCancel(ctx), false)
	}
	return c.opened, err
}

// holderOf names an account in its tags, which others can list.
func holderOf(caller access.Caller) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(caller.Account)))
}

func (c *Cuts) group(ctx context.Context, name string) (*group, error) {
	cfg := c.configs.Get()
	of, err := cfg.Bridge.CutGroup(name)
	if err != nil {
		return nil, err
	}
	opened, err := c.openLake(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.groups[name]; known == nil || known.Definition() != of.Definition() {
		c.groups[name] = &group{Cuts: cut.Of(opened, of)}
	}
	return c.groups[name], nil
}

// Find implements pages.Cuts.
func (c *Cuts) Find(ctx context.Context, caller access.Caller, of pages.CutName) (pages.Cut, error) {
	g, err := c.group(ctx, of.Group)
	var found *cut.Cut
	if err == nil {
		found, err = g.Find(ctx, of.Name)
	}
	if err != nil {
		return pages.Cut{}, refusal(caller, of, err)
	}
	return describe(caller, found)
}

// Pin implements pages.Cuts.
func (c *Cuts) Pin(ctx context.Context, caller access.Caller, of pages.CutName, keep time.Duration) (pages.Cut, error) {
	g, err := c.group(ctx, of.Group)
	var pinned *cut.Cut
	if err == nil {
		pinned, err = g.pin(ctx, of.Name, holderOf(caller), keep)
	}
	if err != nil {
		return pages.Cut{}, refusal(caller, of, err)
	}
	return describe(caller, pinned)
}

// pin first ends the holder's oldest pins if it has its fill. So it gets the latest cut even if the group has no pin to spare,
// and an older one fails loudly.
func (g *group) pin(ctx context.Context, name, holder string, keep time.Duration) (*cut.Cut, error) {
	g.pinning.Lock()
	defer g.pinning.Unlock()
	found, err := g.Find(ctx, name)
	if err != nil || found.Kind != cut.Step {
		return found, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pinTimeout)
	defer cancel()
	all, err := g.List(ctx)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(all, func(c *cut.Cut) bool { return c.Kind != cut.Pinned || !strings.HasSuffix(c.Name, "_"+holder) })
	for _, surplus := range own[min(len(own), maxAccountPins-1):] {
		if err := g.Delete(ctx, surplus.Name); err != nil && !errors.Is(err, cut.ErrNone) {
			return nil, err
		}
	}
	return g.Pin(ctx, found, holder, keep)
}
