package snapshot

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"lakegate/internal/iceberg/rowsum"
)

// maxEqualityDeletes bounds the keys that a view holds in memory.
const maxEqualityDeletes = 20_000_000

// Deleted returns the positions of a data file that position or equality deletes hide.
// The bitmap is the caller's own. A file that isn't committed has none.
func (v *View) Deleted(ctx context.Context, file *File) (*roaring64.Bitmap, error) {
	deleted := roaring64.New()
	if file.Entry == nil {
		// It comes from a writer, and may have been committed since.
		at := slices.IndexFunc(v.Files, func(listed *File) bool { return listed.Path == file.Path })
		if at < 0 {
			return deleted, nil
		}
		file = v.Files[at]
	}
	byValue := false
	for _, deletes := range v.DeleteFiles {
		switch {
		case !deletes.AppliesTo(file):
		case !deletes.HoldsPositions():
			byValue = true
		default:
			found, err := v.PositionsIn(ctx, deletes, file.Path)
			if err != nil {
				return nil, err
			}
			if found != nil {
				deleted.Or(found)
			}
		}
	}
	if !deleted.IsEmpty() {
		deleted.RemoveRange(uint64(file.Rows), deleted.Maximum()+1)
	}
	if byValue {
		matched, err := v.equality.match(ctx, v, file)
		if err != nil {
			return nil, err
		}
		deleted.Or(matched)
	}
	return deleted, nil
}

// Positions returns the content of a position delete file or a deletion vector, by data file. It is read once, and must not be changed.
func (v *View) Positions(ctx context.Context, deletes *File) (map[string]*roaring64.Bitmap, error) {
	deletes.mu.Lock()
	defer deletes.mu.Unlock()
	if deletes.positions != nil {
		return deletes.positions, nil
	}
	read := v.readPositions
	if deletes.IsVector() {
		read = v.readVector
	}
	byPath, err := read(ctx, deletes)
	if err != nil {
		return nil, damaged(deletes.Path, err)
	}
	deletes.positions = byPath
	return byPath, nil
}

func (v *View) readPositions(ctx context.Context, deletes *File) (map[string]*roaring64.Bitmap, error) {
	byPath := map[string]*roaring64.Bitmap{}
	for batch, err := range v.scan(ctx, deletes, iceberg.PositionalDeleteSchema, nil) {
		if err != nil {
			return nil, err
		}
		paths, positions := batch.Column(0).(*array.String), batch.Column(1).(*array.Int64)
		var bitmap *roaring64.Bitmap
		for i, position := range positions.Int64Values() {
			if i == 0 || paths.Value(i) != paths.Value(i-1) {
				bitmap = byPath[paths.Value(i)]
				if bitmap == nil {
					bitmap = roaring64.New()
					byPath[strings.Clone(paths.Value(i))] = bitmap
				}
			}
			if position >= 0 {
				bitmap.Add(uint64(position))
			}
		}
	}
	return byPath, nil
}

// Decode reads a delete file to its end, and keeps nothing of it.
func (v *View) Decode(ctx context.Context, deletes *File) (err error) {
	if deletes.IsVector() {
		_, err := v.readVector(ctx, deletes)
		return damaged(deletes.Path, err)
	}
	columns := iceberg.PositionalDeleteSchema
	if !deletes.HoldsPositions() {
		if columns, err = v.keyColumns(deletes.Data.EqualityFieldIDs()); err != nil {
			return damaged(deletes.Path, err)
		}
	}
	for _, err := range v.scan(ctx, deletes, columns, nil) {
		if err != nil {
			return err
		}
	}
	return nil
}

// equalityIndex resolves a view's equality deletes to positions.
type equalityIndex struct {
	mu      sync.Mutex
	sets    []*equalitySet
	matched map[*File]*roaring64.Bitmap
}

// equalitySet merges the delete files that have one partition and the same columns.
type equalitySet struct {
	newest  *File
	columns *iceberg.Schema
	keys    map[string]int64 // to the highest sequence number that deletes the key
}

func (x *equalityIndex) match(ctx context.Context, v *View, file *File) (*roaring64.Bitmap, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.matched == nil {
		if err := x.load(ctx, v); err != nil {
			return nil, err
		}
	}
	if found := x.matched[file]; found != nil {
		return found, nil
	}
	found := roaring64.New()
	for _, set := range x.sets {
		if !set.newest.AppliesTo(file) {
			continue
		}
		err := v.eachKey(ctx, file, set.columns, func(key []byte, position int64) {
			if set.keys[string(key)] > file.Sequence {
				found.Add(uint64(position))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	x.matched[file] = found
	return found, nil
}

func (x *equalityIndex) load(ctx context.Context, v *View) error {
	x.sets = nil
	sets, rows := map[string]*equalitySet{}, int64(0)
	for _, deletes := range v.DeleteFiles {
		if deletes.HoldsPositions() {
			continue
		}
		rows += min(deletes.Rows, math.MaxInt32)
		if rows > maxEqualityDeletes {
			return fmt.Errorf("%s: %w: more than 20 million equality deletes: compact it once with the engine that wrote it", v.Name, errors.ErrUnsupported)
		}
		ids := slices.Sorted(slices.Values(deletes.Data.EqualityFieldIDs()))
		name := fmt.Sprint(deletes.Partition, ids)
		set := sets[name]
		if set == nil {
			columns, err := v.keyColumns(ids)
			if err != nil {
				return damaged(deletes.Path, err)
			}
			set = &equalitySet{columns: columns, keys: map[string]int64{}}
			sets[name], x.sets = set, append(x.sets, set)
		}
		set.newest = deletes
		if err := v.eachKey(ctx, deletes, set.columns, func(key []byte, _ int64) { set.keys[string(key)] = deletes.Sequence }); err != nil {
			return err
		}
	}
	x.matched = map[*File]*roaring64.Bitmap{}
	return nil
}

// keyColumns looks in older schemas too: a delete still holds after its column was dropped.
func (v *View) keyColumns(ids []int) (*iceberg.Schema, error) {
	if len(ids) == 0 {
		return nil, errors.New("an equality delete names no column")
	}
	schemas := append(slices.Clone(v.State.Metadata.Schemas()), v.Schema)
	fields := make([]iceberg.NestedField, len(ids))
	for i, id := range ids {
		for _, schema := range schemas {
			if at := slices.IndexFunc(schema.Fields(), func(f iceberg.NestedField) bool { return f.ID == id }); at >= 0 {
				fields[i] = iceberg.NestedField{ID: id, Name: fmt.Sprint("field_", id), Type: schema.Field(at).Type}
			}
		}
		if fields[i].Type == nil {
			return nil, fmt.Errorf("%s: %w: an equality delete on the nested field %d: compact it once with the engine that wrote it", v.Name, errors.ErrUnsupported, id)
		}
	}
	return iceberg.NewSchema(0, fields...), nil
}

func (v *View) eachKey(ctx context.Context, file *File, columns *iceberg.Schema, visit func(key []byte, position int64)) error {
	var key []byte
	for batch, err := range v.scan(ctx, file, columns, nil) {
		if err != nil {
			return err
		}
		encode := rowsum.Encoder(batch)
		for i, position := range batch.Positions {
			key = encode(key[:0], i)
			visit(key, position)
		}
	}
	return nil
}
