// Package snapshot reads one snapshot of any Iceberg table: its live files, their deleted positions, and their rows.
//
//	view, err := snapshot.Load(ctx, opened, name)
//	for _, file := range view.Files {
//		for batch, err := range view.Read(ctx, file, snapshot.Selection{}) { … }
//	}
//
// A failure of the lake is lake.ErrUnavailable, and a file that is missing or can't be decoded is lake.ErrDamaged.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
)

// View is a table at one snapshot. It never changes, and is safe for concurrent use.
// It stays readable for the retention grace after its snapshot has expired.
type View struct {
	Name lake.Name
	UUID string
	// ID is the snapshot's, or 0 if nothing was ever committed.
	ID int64
	// Schema and Properties are the table's current ones, whatever the snapshot.
	Schema     *iceberg.Schema
	Properties iceberg.Properties
	// Files are the data files, and DeleteFiles the files of position and equality deletes; both oldest first.
	Files, DeleteFiles []*File
	Manifests          []*Manifest
	State              lake.State

	store    lake.Store
	equality *equalityIndex
}

// Load pins the table's current snapshot.
func Load(ctx context.Context, opened *lake.Lake, name lake.Name) (*View, error) {
	state, err := opened.Catalog.Load(ctx, name, lake.State{})
	if err != nil {
		return nil, err
	}
	return Blank(opened.Store, name).Current(ctx, state)
}

// Blank is an empty view, from which Current and At derive the first real one.
func Blank(store lake.Store, name lake.Name) *View { return &View{Name: name, store: store} }

// Current returns the view of the state's current snapshot.
func (v *View) Current(ctx context.Context, state lake.State) (*View, error) {
	return v.At(ctx, state, state.Metadata.CurrentSnapshot(), nil)
}

// At returns the view of any snapshot, which need not be committed yet. It reads only the manifests that v lacks,
// and shares v's files and what was read of them. Files whose content is given in written aren't fetched.
func (v *View) At(ctx context.Context, state lake.State, snapshot *table.Snapshot, written map[string][]byte) (*View, error) {
	next := v.In(state)
	if snapshot != nil && snapshot.SnapshotID == v.ID && next.UUID == v.UUID {
		return next, nil
	}
	if snapshot == nil {
		return next.Of(0, nil), nil
	}
	manifests, err := v.loadManifests(ctx, state.Metadata, snapshot, written)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", v.Name, err)
	}
	return next.Of(snapshot.SnapshotID, manifests), nil
}

// Of returns the view of a snapshot whose manifests are at hand.
func (v *View) Of(id int64, manifests []*Manifest) *View {
	next := *v
	next.ID, next.Manifests, next.Files, next.DeleteFiles, next.equality = id, manifests, nil, nil, &equalityIndex{}
	for _, manifest := range manifests {
		if manifest.ManifestContent() == iceberg.ManifestContentData {
			next.Files = append(next.Files, manifest.Files...)
		} else {
			next.DeleteFiles = append(next.DeleteFiles, manifest.Files...)
		}
	}
	slices.SortFunc(next.Files, ByAge)
	slices.SortFunc(next.DeleteFiles, ByAge)
	return &next
}

// In returns the same snapshot under another version of the table's metadata.
func (v *View) In(state lake.State) *View {
	next := *v
	next.State, next.UUID = state, state.Metadata.TableUUID().String()
	next.Schema, next.Properties = state.Metadata.CurrentSchema(), state.Metadata.Properties()
	next.equality = &equalityIndex{}
	return &next
}

// Lineage is the table's UUID, and changes when the table is restored from a backup. A restored table gives its next
// numbers, such as __seq, to other events than before. So whoever keeps such a number outside the lake keeps this with it.
func (v *View) Lineage() string {
	if restored := v.Properties[lake.RestoredProperty]; restored != "" {
		return v.UUID + "/" + restored
	}
	return v.UUID
}

// WithDeletes returns the view as it would be with only some of its delete files.
func (v *View) WithDeletes(files []*File) *View {
	next := *v
	next.DeleteFiles, next.equality = files, &equalityIndex{}
	return &next
}

// ByAge orders files as a view does.
func ByAge(a, b *File) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), strings.Compare(a.Path, b.Path))
}

// damaged marks an error as lake.ErrDamaged, unless it comes from the store, the caller's context, or a missing feature.
func damaged(path string, err error) error {
	for _, kind := range []error{lake.ErrUnavailable, lake.ErrDamaged, errors.ErrUnsupported, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, kind) {
			return err
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w %s: %w", lake.ErrDamaged, path, fs.ErrNotExist)
	}
	return fmt.Errorf("%w %s: %v", lake.ErrDamaged, path, err)
}

// catchPanic runs a decoder, which may panic on damaged input.
func catchPanic(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("decoding failed: %v", cause)
		}
	}()
	return decode()
}

// LiveRows counts the rows that aren't deleted. With position deletes, it reads only the delete files.
func (v *View) LiveRows(ctx context.Context) (rows int64, err error) {
	for _, file := range v.Files {
		deleted, err := v.Deleted(ctx, file)
		if err != nil {
			return 0, err
		}
		rows += file.Rows - int64(deleted.GetCardinality())
	}
	return rows, nil
}
