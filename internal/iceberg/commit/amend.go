package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/retain"
)

// An Amendment changes a table's tags and properties. It is given the metadata that its updates will be applied to,
// and the snapshot that is current after them. It is called again for each attempt.
type Amendment func(metadata table.Metadata, current int64) []table.Update

// Amend commits an amendment, and no snapshot. It returns ErrChanged unless the View is still the table's current snapshot
// and schema. An amendment that has no updates costs no I/O.
func (t *Table) Amend(ctx context.Context, amendment Amendment) error {
	base := t.View()
	for range maxAttempts {
		updates := amendment(base.State.Metadata, base.ID)
		if len(updates) == 0 {
			t.view.Store(base)
			return nil
		}
		state, err := t.lake.Catalog.Commit(ctx, base.Name, base.State, append(updates, t.expiry(base.State.Metadata, 0)...))
		if err == nil {
			t.view.Store(base.In(state))
		}
		if !errors.Is(err, lake.ErrConflict) {
			return err
		}
		if state, err = t.lake.Catalog.Load(ctx, base.Name, base.State); err != nil {
			return err
		}
		if base, err = t.rebase(ctx, base, state, Change{Strict: true}); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: %w, %d times in a row", base.Name, ErrChanged, maxAttempts)
}

// expiry removes the snapshots beyond the retention, in a commit that adds some.
//
// It goes by the tags from before the commit, so a snapshot outlives its last tag by one commit. A REST catalog accepts a
// commit although another process has added a tag meanwhile. That process copied a tag that was still there, so the writer
// learns of the copy before it can expire the snapshot.
func (t *Table) expiry(metadata table.Metadata, added int) []table.Update {
	// Another program's table, or one opened by OpenAny, may have a retention that this process doesn't know.
	if t.anyOwner {
		return nil
	}
	expired := retain.Expired(metadata, t.lake.Retention.OrDefaults().Snapshots-added)
	if len(expired) == 0 {
		return nil
	}
	return []table.Update{table.NewRemoveSnapshotsUpdate(expired, false)}
}

// Stale reports whether another program has dropped or changed the table. Making or deleting a cut is no such change:
// the View only takes note of it.
func (t *Table) Stale(ctx context.Context) (bool, error) {
	view := t.View()
	state, err := t.lake.Catalog.Load(ctx, view.Name, view.State)
	if errors.Is(err, lake.ErrNoTable) {
		return true, nil
	} else if err != nil || state.Location == view.State.Location {
		return false, err
	}
	next := view.In(state)
	same := next.UUID == view.UUID && orZero(state.Metadata.CurrentSnapshot()).SnapshotID == view.ID && next.Schema.ID == view.Schema.ID &&
		sameLayout(state.Metadata, view.State.Metadata) && maps.Equal(withoutCuts(next.Properties), withoutCuts(view.Properties))
	if same {
		t.view.Store(next)
	}
	return !same, nil
}

func withoutCuts(properties iceberg.Properties) iceberg.Properties {
	rest := maps.Clone(properties)
	maps.DeleteFunc(rest, func(key, _ string) bool { return strings.HasPrefix(key, lake.CutPrefix) })
	return rest
}
