package publish

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/exporters/plan"
	"lakegate/exporters/rowindex"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// publication takes one snapshot to one version of the copy. Every file is in place before the commit names
// it, so a crash leaves the old version, and files that the next export reuses or a later vacuum deletes.
type publication struct {
	Result
	config Config
	lake   lake.Store
	view   *snapshot.View
	// cut is the one that the view is of, if any.
	cut *cut.Cut
	// position is the view's, by Source.Position.
	position string
	store    delta.Store
	target   *delta.Table
	// objects is what the copy's folder held at the start of a full check.
	objects []delta.Object
	// startOver is set if nothing that the copy holds may be kept.
	startOver bool
	// rewrites are the commits that others have made since the last export.
	rewrites [][]delta.Action
	// onlyMoves is set if the plan leaves the copy's rows as they are.
	onlyMoves bool
	layout    *layout.Layout
	order     sortorder.Order
	plan      plan.Plan
	// index is the zero one for a table whose rows aren't followed.
	index      rowindex.Index
	indexIsNew bool
	// adds name the files and deletion vectors that were sent.
	adds []*delta.Add
	// changeFiles name the files of the change feed that were sent.
	changeFiles []delta.Action
	// hold is the Source's, and held the snapshots that it is to keep after the commit.
	hold Hold
	held []int64
}

// publish commits what was sent.
func (p *publication) publish(ctx context.Context) error {
	actions, err := p.definition()
	if err != nil {
		return err
	}
	if p.needsCommit(actions) {
		if err := p.commit(ctx, actions); err != nil {
			return err
		}
		if err := p.joinSmallFiles(ctx); err != nil && ctx.Err() == nil {
			slog.Info("the copy is up to date, but its small files weren't joined", "table", p.Table, "cause", err)
		}
	}
	p.Version = p.target.Version
	return nil
}

// needsCommit gives each named cut a version of its own, which names a snapshot that lasts as long as the cut.
// A snapshot that has only moved rows gets one too, so that a comparison needs no row index to tell which the copy shows.
// So do the commits of other writers, since an export stops if they leave the log before one of its own has followed them.
func (p *publication) needsCommit(definition []delta.Action) bool {
	moved := p.plan.Moved && p.target.Txns[sequenceApplication].Version != sequenceOf(p.view)
	overtaken := len(p.rewrites) > 0 && p.sinceLastCommit() > followOthersAfter
	return p.startOver || p.named() || moved || overtaken || len(definition) > 0 || !p.plan.Empty()
}

func (p *publication) sinceLastCommit() time.Duration {
	return time.Since(time.UnixMilli(p.target.Txns[application].LastUpdated))
}

func (p *publication) deletes() string {
	return cmp.Or(p.config.Deletes, p.target.Metadata.Configuration[deletesProperty], DeletesVectors)
}

func (p *publication) commit(ctx context.Context, definition []delta.Action) error {
	before, removed := p.target.Protocol, slices.Clone(p.plan.Remove)
	for _, kept := range p.plan.UpdateVectors {
		removed = append(removed, kept.Add)
	}
	actions := slices.Concat(p.heading("EXPORT"), definition, fileActions(removed, p.adds, !p.onlyMoves), p.changeFiles)
	if err := p.target.Commit(ctx, actions); err != nil {
		return err
	}
	p.Committed = true
	p.releaseSnapshots(ctx)
	if p.target.Protocol.Supports(delta.FeatureVectors) && !before.Supports(delta.FeatureVectors) {
		slog.Info("from this version on, the copy's readers must support deletion vectors", "table", p.Table, "version", p.target.Version)
	}
	return nil
}

// heading marks the next commit as the exporter's, and names its source.
func (p *publication) heading(operation string) []delta.Action {
	now := time.Now().UnixMilli()
	return []delta.Action{
		{CommitInfo: map[string]any{
			"timestamp": now, "operation": operation, "engineInfo": "lakegate", "txnId": uuid.NewString(), "operationParameters": p.origin(),
		}},
		{Txn: &delta.Txn{AppID: application, Version: p.target.Version + 1, LastUpdated: now}},
		{Txn: &delta.Txn{AppID: sequenceApplication, Version: sequenceOf(p.view), LastUpdated: now}},
	}
}

// fileActions that are no data change are passed over by a stream and by the change feed.
func fileActions(removed, added []*delta.Add, dataChange bool) (actions []delta.Action) {
	now := time.Now().UnixMilli()
	for _, add := range removed {
		remove := add.Removal(now)
		remove.DataChange = dataChange
		actions = append(actions, delta.Action{Remove: remove})
	}
	for _, add := range added {
		add.DataChange = dataChange
		actions = append(actions, delta.Action{Add: add})
	}
	return actions
}

// checkpointAndVacuum counts the retention back from now.
func (p *publication) checkpointAndVacuum(ctx context.Context, now time.Time, vacuum bool) error {
	expiry, err := p.target.FileExpiry(now)
	if err == nil && p.target.SinceCheckpoint() >= checkpointEvery {
		err = p.target.Checkpoint(ctx, expiry)
	}
	if err != nil || !vacuum {
		return err
	}
	deleted, err := p.target.Vacuum(ctx, p.objects, now)
	if err == nil && deleted > 0 {
		slog.Info("deleted the copy's expired files", "table", p.view.Name.String(), "files", deleted)
	}
	return err
}
