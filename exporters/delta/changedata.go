package delta

import (
	"context"
	"strings"
	"time"
)

// ChangeFeedProperty turns a table's change feed on. Each writer must then let readers find the rows that a commit changes.
const ChangeFeedProperty = "delta.enableChangeDataFeed"

const changeFolder = "_change_data/"

// CDC names a file of changed rows. If a commit has any, its feed is their rows, and otherwise those that it adds and removes.
type CDC struct {
	Path            string     `json:"path"`
	PartitionValues Properties `json:"partitionValues"`
	Size            int64      `json:"size"`
	// DataChange is always false.
	DataChange bool `json:"dataChange"`
}

// HasChangeFeed reports whether ChangeFeedProperty is set.
func (m Metadata) HasChangeFeed() bool {
	return m.Configuration.isTrue(ChangeFeedProperty)
}

// ChangeFileName names the file of changed rows with the given SHA-256 that a version adds.
func ChangeFileName(version int64, digest []byte) string {
	return changeFolder + DataFileName(version, digest)
}

// expiredChanges are lakegate's change files from before the retention. Only its commit names such a file, so its age decides.
func (t *Table) expiredChanges(ctx context.Context, now time.Time) (names []string, _ error) {
	expiry, err := t.FileExpiry(now)
	if err != nil || !t.Protocol.Supports(FeatureChangeFeed) {
		return nil, err
	}
	for object, err := range t.store.ListFrom(ctx, changeFolder, changeFolder+dataFilePrefix) {
		if err != nil || !object.Modified.Before(expiry) {
			return names, err
		}
		if version, own := writtenFor(strings.TrimPrefix(object.Name, changeFolder)); own && version <= t.Version {
			names = append(names, object.Name)
		}
	}
	return names, nil
}
