package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/iceberg/lake"
)

// parallelReads is how many manifests are fetched at once.
const parallelReads = 8

// Manifest is a manifest and the live files in it.
type Manifest struct {
	iceberg.ManifestFile
	Files []*File
}

type fileKey struct {
	path, vectorOf string
	sequence       int64
}

func keyOf(f *File) fileKey { return fileKey{f.Path, f.vectorOf(), f.Sequence} }

func (v *View) loadManifests(ctx context.Context, metadata table.Metadata, snapshot *table.Snapshot, written map[string][]byte) ([]*Manifest, error) {
	listed, err := ReadList(ctx, v.store, snapshot, written[snapshot.ManifestList])
	if err != nil {
		return nil, err
	}
	known := make(map[string]*Manifest, len(v.Manifests))
	for _, manifest := range v.Manifests {
		known[manifest.FilePath()] = manifest
	}
	manifests := make([]*Manifest, len(listed))
	for i, entry := range listed {
		manifests[i] = known[entry.FilePath()]
		delete(known, entry.FilePath())
	}
	// Only a manifest that is gone can have passed its files on to a new one.
	moved := map[fileKey]*File{}
	for _, manifest := range known {
		for _, file := range manifest.Files {
			moved[keyOf(file)] = file
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, entry := range listed {
		if manifests[i] == nil {
			group.Go(func() error {
				files, err := ReadManifest(ctx, v.store, entry, written[entry.FilePath()])
				spec := metadata.PartitionSpecByID(int(entry.PartitionSpecID()))
				for j, file := range files {
					// A spec of only void fields has no partitions either, so its equality deletes apply to every file.
					file.unpartitioned = file.unpartitioned || spec != nil && spec.IsUnpartitioned()
					if same := moved[keyOf(file)]; same != nil && same.Rows == file.Rows && same.Partition == file.Partition && same.SameMetrics(file) {
						files[j] = same
					}
				}
				manifests[i] = &Manifest{entry, files}
				return err
			})
		}
	}
	return manifests, group.Wait()
}

// ReadList returns a snapshot's manifests. It fetches the list unless its content is given.
func ReadList(ctx context.Context, store lake.Store, snapshot *table.Snapshot, content []byte) (listed []iceberg.ManifestFile, err error) {
	if snapshot.ManifestList == "" {
		return nil, fmt.Errorf("%w: snapshot %d has no manifest list: commit to the table once with a current engine", errors.ErrUnsupported, snapshot.SnapshotID)
	}
	err = decodeFile(ctx, store, snapshot.ManifestList, content, func(content []byte) (err error) {
		listed, err = iceberg.ReadManifestList(bytes.NewReader(content))
		return err
	})
	return listed, err
}

// ReadManifest returns a manifest's live files. It fetches the manifest unless its content is given.
func ReadManifest(ctx context.Context, store lake.Store, manifest iceberg.ManifestFile, content []byte) (files []*File, err error) {
	err = decodeFile(ctx, store, manifest.FilePath(), content, func(content []byte) (err error) {
		if len(manifest.Partitions()) > 0 {
			if content, err = withASCIINames(content); err != nil {
				return err
			}
		}
		entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(content), true)
		if err != nil {
			return err
		}
		// Avro can't tell a file that is cut between two blocks from a whole one.
		if want := int(manifest.AddedDataFiles() + manifest.ExistingDataFiles()); len(entries) < want {
			return fmt.Errorf("it lists %d files, not %d", len(entries), want)
		}
		for _, entry := range entries {
			files = append(files, Committed(entry, nil, nil))
		}
		return nil
	})
	return files, err
}

func decodeFile(ctx context.Context, store lake.Store, path string, content []byte, decode func([]byte) error) (err error) {
	if content == nil {
		if content, err = lake.ReadFile(ctx, store, path); err != nil {
			return damaged(path, err)
		}
	}
	return damaged(path, catchPanic(func() error { return decode(content) }))
}
