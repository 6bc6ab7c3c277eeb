package publish

import (
	"cmp"
	"context"
	"log/slog"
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
	layout    *layout.Layout
	order     sortorder.Order
	plan      plan.Plan
	// index is the zero one for a table whose rows aren't followed.
	index      rowindex.Index
	indexIsNew bool
	// adds name the files and deletion vectors that were sent.
	adds []*delta.Add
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
	}
	p.Version = p.target.Version
	return nil
}

// needsCommit gives each named cut a version of its own, which names a snapshot that lasts as long as the cut.
// A snapshot that has only moved rows gets one too, so that a comparison needs no row index to tell which the copy shows.
func (p *publication) needsCommit(definition []delta.Action) bool {
	moved := p.plan.Moved && p.target.Txns[sequenceApplication].Version != sequenceOf(p.view)
	return p.startOver || p.named() || moved || len(definition) > 0 || !p.plan.Empty()
}

func (p *publication) deletes() string {
	return cmp.Or(p.config.Deletes, p.target.Metadata.Configuration[deletesProperty], DeletesVectors)
}

func (p *publication) commit(ctx context.Context, definition []delta.Action) error {
	now, before := time.Now().UnixMilli(), p.target.Protocol
	actions := append([]delta.Action{{CommitInfo: map[string]any{
		"timestamp": now, "operation": "EXPORT", "engineInfo": "lakegate", "txnId": uuid.NewString(),
		"operationParameters": p.origin(),
	}}}, definition...)
	actions = append(actions,
		delta.Action{Txn: &delta.Txn{AppID: application, Version: p.target.Version + 1, LastUpdated: now}},
		delta.Action{Txn: &delta.Txn{AppID: sequenceApplication, Version: sequenceOf(p.view), LastUpdated: now}},
	)
	for _, add := range p.plan.Remove {
		actions = append(actions, delta.Action{Remove: add.Removal(now)})
	}
	for _, kept := range p.plan.UpdateVectors {
		actions = append(actions, delta.Action{Remove: kept.Add.Removal(now)})
	}
	for _, add := range p.adds {
		actions = append(actions, delta.Action{Add: add})
	}
	if err := p.target.Commit(ctx, actions); err != nil {
		return err
	}
	p.Committed = true
	if p.target.Protocol.Supports(delta.FeatureVectors) && !before.Supports(delta.FeatureVectors) {
		slog.Info("from this version on, the copy's readers must support deletion vectors", "table", p.Table, "version", p.target.Version)
	}
	return nil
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
