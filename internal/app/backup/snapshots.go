package backup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// cutID tells a cut from an earlier attempt under its name.
type cutID struct {
	group, name string
	made        int64
}

// foundCut is a cut as far as the pinned tables have it.
type foundCut struct {
	cut.Description
	// holders have its description, and tagged are the members that also have its tag.
	holders  []*pinned
	tagged   map[string]bool
	doubtful bool
}

func (c *foundCut) whole() bool {
	return !slices.ContainsFunc(c.Members, func(member string) bool { return !c.tagged[member] })
}

// chooseCuts sets which tags each table omits: those of a cut that some member lacks or that has expired, and all step cuts
// but a group's latest and its latest complete one. It reports whether each group that has step cuts keeps one.
func chooseCuts(tables []*pinned) (whole bool, err error) {
	cuts, err := findCuts(tables)
	if err != nil {
		return false, err
	}
	stepped, latest, complete := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range cuts {
		keep := c.whole() && (c.Kind == cut.Step || !c.Expired(time.Now()))
		if c.Kind == cut.Step {
			stepped[c.Group] = true
		}
		if c.Kind == cut.Step && keep {
			keep = !latest[c.Group] || !complete[c.Group] && !c.doubtful
			latest[c.Group], complete[c.Group] = true, complete[c.Group] || !c.doubtful
		}
		for _, holder := range c.holders {
			if !keep {
				holder.omitted = append(holder.omitted, c.Name)
			}
		}
	}
	return len(latest) == len(stepped), nil
}

// findCuts returns the newest first.
func findCuts(tables []*pinned) ([]*foundCut, error) {
	cuts := map[cutID]*foundCut{}
	for _, t := range tables {
		tags, err := cut.Tags(t.Metadata)
		if err != nil {
			return nil, err
		}
		for _, tag := range tags {
			id := cutID{tag.Group, tag.Name, tag.Made.UnixNano()}
			c := cmp.Or(cuts[id], &foundCut{Description: tag.Description, tagged: map[string]bool{}})
			cuts[id], c.holders, c.doubtful = c, append(c.holders, t), c.doubtful || !tag.Complete()
			if tag.Snapshot != 0 {
				c.tagged[active(t.name).Table] = true
			}
		}
	}
	return slices.SortedFunc(maps.Values(cuts), func(a, b *foundCut) int { return cmp.Or(b.Made.Compare(a.Made), cmp.Compare(b.Name, a.Name)) }), nil
}

func (t *pinned) version() string {
	return checksum([]byte(t.Location + "\n" + strings.Join(t.omitted, "\n")))
}

// narrowed is the table's metadata with only the snapshots that a tag or branch names. Where another engine wrote one of
// those, its ancestors stay too, back to lakegate's own: that has the checkpoint, and is what the others are checked against.
func (t *pinned) narrowed() (table.Metadata, error) {
	tags, err := cut.Tags(t.Metadata)
	if err != nil {
		return nil, err
	}
	var updates []table.Update
	for _, name := range t.omitted {
		updates = append(updates, tags[name].Removal()...)
	}
	kept := map[int64]bool{}
	for name, ref := range t.Metadata.Refs() {
		if slices.Contains(t.omitted, name) && tags[name].Snapshot != 0 {
			continue
		}
		for s := range snapshot.Ancestry(t.Metadata, t.Metadata.SnapshotByID(ref.SnapshotID)) {
			kept[s.SnapshotID] = true
			if snapshot.Ours(s) {
				break
			}
		}
	}
	var others []int64
	for _, s := range t.Metadata.Snapshots() {
		if !kept[s.SnapshotID] {
			others = append(others, s.SnapshotID)
		}
	}
	if len(others) > 0 {
		updates = append(updates, table.NewRemoveSnapshotsUpdate(others, false))
	}
	return table.UpdateTableMetadata(t.Metadata, updates, "")
}

// unknownSize is that of a manifest list, which Iceberg doesn't record.
const unknownSize = -1

// filesOf returns the size of each file that the metadata needs, by path.
func filesOf(ctx context.Context, store lake.Store, metadata table.Metadata) (map[string]int64, error) {
	sizes := map[string]int64{}
	for statistics := range metadata.Statistics() {
		sizes[statistics.StatisticsPath] = statistics.FileSizeInBytes
	}
	for statistics := range metadata.PartitionStatistics() {
		sizes[statistics.StatisticsPath] = statistics.FileSizeInBytes
	}
	for _, s := range metadata.Snapshots() {
		manifests, err := snapshot.ReadList(ctx, store, &s, nil)
		if err != nil {
			return nil, err
		}
		sizes[s.ManifestList] = unknownSize
		for _, manifest := range manifests {
			if _, seen := sizes[manifest.FilePath()]; seen {
				continue
			}
			files, err := snapshot.ReadManifest(ctx, store, manifest, nil)
			if err != nil {
				return nil, err
			}
			sizes[manifest.FilePath()] = manifest.Length()
			for _, file := range files {
				sizes[file.Path] = file.Size
			}
		}
	}
	return sizes, nil
}
