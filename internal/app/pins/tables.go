package pins

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

const startAgain = "start again without since, or with a new checkpoint, and replace your copy with what that returns"

// Tables is a pages.Tables.
type Tables struct {
	cuts *Cuts

	once      sync.Once
	positions *cut.Positions
}

// Tables shares the lake of c, and ends with it.
func (c *Cuts) Tables() *Tables { return &Tables{cuts: c} }

// Resolve implements pages.Tables.
func (t *Tables) Resolve(schema, table string) pages.TableName {
	bridge := &t.cuts.configs.Get().Bridge
	catalog, name := bridge.Trino.LakeCatalog(), lake.Name{Namespace: strings.ToLower(schema), Table: strings.ToLower(table)}
	if schema == "" {
		name = bridge.SilverName(name.Table)
	}
	if short, layer, ours := bridge.Locate(name); ours && layer == progress.Silver && bridge.Placement(short, false).Lane == lanes.OnRead {
		catalog = cmp.Or(strings.ToLower(bridge.Trino.ViewCatalog), catalog)
	}
	return pages.TableName{Catalog: catalog, Schema: name.Namespace, Table: name.Table}
}

// A source is a table whose changes can be read.
type source struct {
	lake  *lake.Lake
	name  lake.Name
	state lake.State
	// bronze is the log of a silver table, and zero for history.
	bronze lake.Name
}

func (s source) silver() bool { return s.bronze != lake.Name{} }

// open takes only silver and history, whose writers remove expired positions and those that show an excluded column.
func (t *Tables) open(ctx context.Context, of pages.TableName) (s source, err error) {
	cfg := t.cuts.configs.Get()
	if cfg.Catalogs.Lake == "" {
		return s, fault.New(fault.NotFound, "this gateway serves no changes: its config needs catalogs.lake")
	}
	refused := fault.New(fault.BadRequest, "%.200s has no changes to read: only the bridge's silver and history tables have, and no view does. "+
		"Run the query again instead, which sends only its difference", of.Quoted())
	s.name = lake.Name{Namespace: strings.ToLower(of.Schema), Table: strings.ToLower(of.Table)}
	short, layer, ours := cfg.Bridge.Locate(s.name)
	if !ours || layer == progress.Bronze || strings.ToLower(of.Catalog) != cfg.Bridge.Trino.LakeCatalog() {
		return s, refused
	}
	if layer == progress.Silver {
		s.bronze = cfg.Bridge.BronzeName(short)
	}
	if s.lake, err = t.cuts.openLake(ctx); err != nil {
		return s, err
	}
	t.once.Do(func() { t.positions = cut.PositionsIn(s.lake) })
	s.state, err = t.positions.State(ctx, s.name)
	if errors.Is(err, lake.ErrNoTable) || err == nil && !commit.Owns(s.state.Metadata) {
		return s, refused
	}
	return s, err
}

// Advance implements pages.Tables.
func (t *Tables) Advance(ctx context.Context, caller access.Caller, asked pages.Advance) (pages.Position, error) {
	s, err := t.open(ctx, asked.TableName)
	if err != nil {
		return pages.Position{}, positionRefusal(asked.Reader, err)
	}
	advance := cut.Advance{Table: s.name, Holder: holderOf(caller), Since: asked.Since, Keep: time.Duration(asked.Seconds) * time.Second}
	switch metadata := s.state.Metadata; {
	case asked.Cut != nil:
		at, err := t.cuts.Find(ctx, caller, *asked.Cut)
		if err != nil {
			return pages.Position{}, err
		}
		if at.Members[s.name.Table] != s.name.Table {
			return pages.Position{}, fault.New(fault.BadRequest, "%s is not in the cut %s: read its changes without the cut", s.name, at.Name)
		}
		advance.At = at.Name
	case metadata.CurrentSnapshot() == nil || metadata.Properties()[lake.LoadingProperty] != "":
		return pages.Position{}, fault.New(fault.NotFound, "%s is still loading: read its changes once lakegate lag shows that it is done", s.name)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pinTimeout)
	defer cancel()
	next, err := t.positions.Advance(ctx, advance)
	return pages.Position{Name: next.Name, ExpiresAt: next.Expires}, positionRefusal(asked.Reader, err)
}

// Changes implements pages.Tables.
func (t *Tables) Changes(ctx context.Context, caller access.Caller, asked pages.Range, wanted, visible []pages.TableColumn) (string, error) {
	s, err := t.open(ctx, asked.TableName)
	if err != nil {
		return "", positionRefusal(asked.Reader, err)
	}
	d, err := s.difference(ctx, asked, wanted, visible)
	if err == nil {
		err = t.positions.Link(ctx, s.name, holderOf(caller), asked.Since, asked.Until)
	}
	if err != nil {
		return "", positionRefusal(asked.Reader, err)
	}
	return d.query(), nil
}

func positionRefusal(of pages.Reader, err error) error {
	switch {
	case errors.Is(err, cut.ErrNone):
		return fault.New(fault.Gone, "%.200s doesn't have that position: it has expired, was left behind, belongs to another table, or went with a restore "+
			"or an excluded column. The changes since then can't be told: %s", of.Quoted(), startAgain)
	case errors.Is(err, cut.ErrTooMany):
		return fault.New(fault.BadRequest, "%.200s has as many readers' positions as it may have: wait until one expires, or share a token", of.Quoted())
	case errors.Is(err, lake.ErrUnavailable) || errors.Is(err, lake.ErrConflict):
		slog.Warn("gateway: can't read or pin a position", "table", of.Table, "error", err)
		return fault.New(fault.Unavailable, "the lake is down or busy: try again")
	}
	return err
}
