package snapshot

import (
	"iter"
	"strconv"

	"github.com/apache/iceberg-go/table"
)

const (
	// CheckpointKey is in the summary of every snapshot that lakegate writes to its own table, and in the
	// table's properties, which outlive another engine's expiry of those snapshots.
	CheckpointKey = "lakegate.checkpoint"
	// SequenceKey is the property with the sequence number of the snapshot that has set CheckpointKey.
	SequenceKey = "lakegate.checkpoint-sequence"
)

// CheckpointAt returns the checkpoint that belongs to a snapshot. If lakegate's own snapshots before it have expired,
// that is the table's property, unless a later commit has set it.
func CheckpointAt(metadata table.Metadata, at *table.Snapshot) (checkpoint string, found bool) {
	for ancestor := range Ancestry(metadata, at) {
		if Ours(ancestor) {
			return ancestor.Summary.Properties[CheckpointKey], true
		}
	}
	properties := metadata.Properties()
	if sequence, _ := strconv.ParseInt(properties[SequenceKey], 10, 64); sequence > 0 && (at == nil || at.SequenceNumber < sequence) {
		return "", false
	}
	return properties[CheckpointKey], true
}

// Ours reports whether lakegate wrote a snapshot of one of its own tables.
func Ours(s *table.Snapshot) bool {
	if s.Summary == nil {
		return false
	}
	_, ok := s.Summary.Properties[CheckpointKey]
	return ok
}

// Rewrites reports whether a snapshot claims to hold the same rows as its parent.
func Rewrites(s *table.Snapshot) bool {
	return s.Summary != nil && s.Summary.Operation == table.OpReplace
}

// Ancestry yields a snapshot, which may be nil, and then its ancestors until one has expired.
func Ancestry(metadata table.Metadata, from *table.Snapshot) iter.Seq[*table.Snapshot] {
	return func(yield func(*table.Snapshot) bool) {
		seen := map[int64]bool{}
		for s := from; s != nil && !seen[s.SnapshotID] && yield(s) && s.ParentSnapshotID != nil; s = metadata.SnapshotByID(*s.ParentSnapshotID) {
			seen[s.SnapshotID] = true
		}
	}
}
