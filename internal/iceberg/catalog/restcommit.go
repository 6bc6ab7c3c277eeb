package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
)

type restCommit struct {
	Requirements []table.Requirement `json:"requirements"`
	Updates      []any               `json:"updates"`

	// added holds the ids of the new snapshots.
	added []int64
}

func (c *restCatalog) Commit(ctx context.Context, name lake.Name, base lake.State, updates []table.Update) (lake.State, error) {
	request, err := newRESTCommit(base.Metadata, updates)
	if err != nil {
		return lake.State{}, fmt.Errorf("encoding a commit to %s: %w", name, err)
	}
	var next restTable
	err = c.do(ctx, restRequest{method: http.MethodPost, path: c.tablePath(name), body: request}, &next)
	if err == nil {
		return next.state(name)
	}
	// Older servers answer 400 to a snapshot whose sequence number has been taken.
	invalid := refused(err, http.StatusBadRequest)
	if !invalid && !refused(err, http.StatusConflict) && !refused(err, http.StatusNotFound) {
		return lake.State{}, c.failure(err)
	}
	// A conflict lets the caller delete the commit's files. So make sure that this isn't the answer to a proxy's
	// second try, whose first one took effect, or still may.
	now, loadErr := c.Load(ctx, name, base)
	switch {
	case errors.Is(loadErr, lake.ErrNoTable):
	case loadErr != nil:
		return lake.State{}, loadErr
	case request.appliedIn(now.Metadata):
		return lake.State{}, c.failure(fmt.Errorf("it refused a commit to %s that it already holds", name))
	case invalid && now.Location == base.Location:
		return lake.State{}, fmt.Errorf("the REST catalog refuses the commit to %s: %w", name, err)
	case !invalid && request.mayLand(base.Metadata, now.Metadata):
		return lake.State{}, c.failure(fmt.Errorf("it refused a commit to %s, though no other came first: %w", name, err))
	}
	return lake.State{}, fmt.Errorf("%s: %w", name, lake.ErrConflict)
}

// mayLand reports whether the table would still take this commit's snapshots.
func (r restCommit) mayLand(base, now table.Metadata) bool {
	return len(r.added) > 0 && now.LastSequenceNumber() == base.LastSequenceNumber() &&
		!slices.ContainsFunc(r.Requirements, func(requirement table.Requirement) bool { return requirement.Validate(now) != nil })
}

func (r restCommit) appliedIn(metadata table.Metadata) bool {
	for _, id := range r.added {
		if metadata.SnapshotByID(id) != nil {
			return true
		}
	}
	return false
}

// newRESTCommit requires all that the protocol can of the base, and spells the updates as every server takes them:
// none empty, and one snapshot to a removal.
func newRESTCommit(base table.Metadata, updates []table.Update) (restCommit, error) {
	request := restCommit{Requirements: requirementsOf(base), Updates: []any{}}
	for _, update := range updates {
		text, err := json.Marshal(update)
		if err != nil {
			return request, err
		}
		var parts struct {
			Updates     map[string]string
			Removals    []string
			Ref         string  `json:"ref-name"`
			SnapshotIDs []int64 `json:"snapshot-ids"`
			Snapshot    *struct {
				ID int64 `json:"snapshot-id"`
			}
		}
		if err := json.Unmarshal(text, &parts); err != nil {
			return request, err
		}
		if parts.Snapshot != nil {
			request.added = append(request.added, parts.Snapshot.ID)
		}
		if parts.Ref != "" && parts.Ref != table.MainBranch && base.SnapshotByName(parts.Ref) == nil {
			request.Requirements = append(request.Requirements, table.AssertRefSnapshotID(parts.Ref, nil))
		}
		switch action := update.Action(); {
		case action == table.UpdateRemoveSnapshots:
			for _, id := range parts.SnapshotIDs {
				request.Updates = append(request.Updates, table.NewRemoveSnapshotsUpdate([]int64{id}, false))
			}
		case action == table.UpdateSetProperties && len(parts.Updates) == 0:
		case action == table.UpdateRemoveProperties && len(parts.Removals) == 0:
		default:
			request.Updates = append(request.Updates, json.RawMessage(text))
		}
	}
	return request, nil
}

func requirementsOf(base table.Metadata) []table.Requirement {
	requirements := []table.Requirement{
		table.AssertTableUUID(base.TableUUID()),
		table.AssertCurrentSchemaID(base.CurrentSchema().ID),
		table.AssertLastAssignedFieldID(base.LastColumnID()),
		table.AssertDefaultSpecID(base.DefaultPartitionSpec()),
		table.AssertDefaultSortOrderID(base.DefaultSortOrder()),
	}
	if base.CurrentSnapshot() == nil {
		requirements = append(requirements, table.AssertRefSnapshotID(table.MainBranch, nil))
	}
	for name, ref := range base.Refs() {
		requirements = append(requirements, table.AssertRefSnapshotID(name, &ref.SnapshotID))
	}
	return requirements
}
