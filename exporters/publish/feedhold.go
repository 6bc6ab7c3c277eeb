package publish

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// seldom is the pause between exports from which the lake may lose a snapshot before the next needs its rows. It is well within
// the default grace, and spares a frequent export two commits to the lake.
const seldom = time.Hour

// Hold is cut.Hold, for the source's lake.
type Hold func(ctx context.Context, table lake.Name, holder string, snapshots ...int64) error

// holdSnapshot keeps the view's snapshot in the lake for the next export's change feed, which would otherwise download the old rows.
// That is for silver and history, where the bridge removes a hold that is left behind. A named cut lasts anyway.
func (p *publication) holdSnapshot(ctx context.Context, source Source) {
	p.hold = source.Hold
	frequent := p.config.Window == "" && max(p.config.Every, p.sinceLastCommit()) < seldom
	if !p.hasFeed() || p.position == "" || frequent {
		return
	}
	// The commit reports an error in the definition.
	if definition, _ := p.definition(); !p.needsCommit(definition) {
		return
	}
	p.held = []int64{p.view.ID}
	// Without it, only this export has more to download.
	last, _ := p.lastExported(ctx)
	p.holdOnly(ctx, slices.Compact([]int64{p.view.ID, last}))
}

// releaseSnapshots follows a commit, after which no earlier snapshot is needed.
func (p *publication) releaseSnapshots(ctx context.Context) {
	if p.held != nil || cut.Holds(p.view.State.Metadata, p.holder()) {
		p.holdOnly(ctx, p.held)
	}
}

func (p *publication) holder() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(p.Location))) }

func (p *publication) holdOnly(ctx context.Context, snapshots []int64) {
	if p.hold == nil {
		return
	}
	if err := p.hold(ctx, p.view.Name, p.holder(), snapshots...); err != nil && ctx.Err() == nil {
		slog.Warn("an export couldn't tag its snapshot, so the next may download the change feed's old rows", "table", p.Table, "error", err)
	}
}
