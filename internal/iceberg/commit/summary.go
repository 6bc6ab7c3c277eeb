package commit

import (
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/snapshot"
)

// summary has the counts that other engines show and plan with, and the checkpoint.
func (a *attempt) summary() *table.Summary {
	before, added, removed := countFiles(slices.Concat(a.base.Files, a.base.DeleteFiles)), countFiles(a.added), countFiles(a.removed)
	properties := iceberg.Properties{}
	for _, counter := range []string{"data-files", "records", "delete-files", "position-deletes", "equality-deletes", "files-size"} {
		properties["total-"+counter] = strconv.FormatInt(before[counter]+added[counter]-removed[counter], 10)
		gone := "removed-"
		if counter == "data-files" || counter == "records" {
			gone = "deleted-"
		}
		for prefix, count := range map[string]int64{"added-": added[counter], gone: removed[counter]} {
			if count > 0 {
				properties[prefix+counter] = strconv.FormatInt(count, 10)
			}
		}
	}
	if a.detached {
		properties[detachedKey] = "true"
	} else if a.table.Owned() && !a.onTopOfExternalChange() {
		properties[snapshot.CheckpointKey] = a.checkpoint
	}
	if !a.table.Owned() && a.change.Audit != nil {
		properties[auditedKey] = "true"
	}
	return &table.Summary{Operation: a.operation(), Properties: properties}
}

// onTopOfExternalChange reports whether a table from OpenAny commits on top of rows or columns that another engine has
// changed. Such a snapshot isn't marked as lakegate's, since the owner audits back only as far as the last one that is.
func (a *attempt) onTopOfExternalChange() bool {
	if !a.table.anyOwner {
		return false
	}
	metadata := a.base.State.Metadata
	for s := range snapshot.Ancestry(metadata, metadata.SnapshotByID(a.base.ID)) {
		if snapshot.Ours(s) || !snapshot.Rewrites(s) {
			return !snapshot.Ours(s) || ChangedColumn(metadata, s) != ""
		}
	}
	return a.base.ID != 0 // The snapshots that would tell have expired.
}

func (a *attempt) operation() table.Operation {
	switch {
	case len(a.change.Replaces) > 0 || a.change.Audit != nil && len(a.added)+len(a.removed) == 0:
		return table.OpReplace
	case len(a.removed) == 0 && len(a.deleteFiles) == 0:
		return table.OpAppend
	case len(a.change.Files) == 0:
		return table.OpDelete
	}
	return table.OpOverwrite
}

func countFiles(files []*snapshot.File) map[string]int64 {
	var count, rows [3]int64
	var size int64
	for _, file := range files {
		count[file.Data.ContentType()]++
		rows[file.Data.ContentType()] += file.Rows
		size += file.Size
	}
	return map[string]int64{
		"data-files":       count[iceberg.EntryContentData],
		"records":          rows[iceberg.EntryContentData],
		"delete-files":     count[iceberg.EntryContentPosDeletes] + count[iceberg.EntryContentEqDeletes],
		"position-deletes": rows[iceberg.EntryContentPosDeletes],
		"equality-deletes": rows[iceberg.EntryContentEqDeletes],
		"files-size":       size,
	}
}
