package rowindex

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/bits-and-blooms/bitset"

	"lakegate/exporters/checked"
	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/snapshot"
)

// Finder is the plan.Moves of one comparison. It holds the index until it is closed.
type Finder struct {
	// Rewrites are the commits that other writers have made since the last export, none of which has changed a row.
	Rewrites [][]delta.Action

	index  Index
	view   *snapshot.View
	layout *layout.Layout
	store  delta.Store
	limits limits

	records *checked.Records
	// scratch is the folder of the records, if the index keeps none.
	scratch string
	// targets are the copy's files that have loose rows. numbers has the index of each, plus one, by name.
	targets []target
	numbers map[string]uint32
	blocks  []*block
}

type target struct {
	*plan.KeptFile
	// free has the loose rows that no row of the source is paired with yet.
	free *bitset.BitSet
}

// Finder compares a view, as the layout shows it, with the copy in store.
func (x Index) Finder(view *snapshot.View, l *layout.Layout, store delta.Store) *Finder {
	return &Finder{index: x, view: view, layout: l, store: store, limits: defaultLimits, numbers: map[string]uint32{}}
}

// Close lets others have the index.
func (f *Finder) Close() {
	f.records.Close()
	if f.scratch != "" {
		_ = os.RemoveAll(f.scratch) // the system clears its temporary folder
	}
}

// Find implements plan.Moves.
func (f *Finder) Find(ctx context.Context, files []*plan.KeptFile, parts []*plan.Part) error {
	for _, file := range files {
		if !file.Loose.IsEmpty() && file.Rows <= math.MaxUint32 {
			f.targets = append(f.targets, target{file, dense(file.Loose, file.Rows)})
			f.numbers[file.Add.Path] = uint32(len(f.targets))
		}
	}
	for _, part := range parts {
		for first := int64(0); first < part.Rows; first += f.limits.blockRows {
			f.blocks = append(f.blocks, &block{part: part, first: first, rows: min(f.limits.blockRows, part.Rows-first)})
		}
	}
	// The index is opened even if it isn't needed yet, so that the next export sees that the data folder lasts.
	if len(f.targets) == 0 && f.index.Root == "" {
		return nil
	}
	if err := f.open(ctx); err != nil {
		return err
	}
	if err := f.trace(ctx); err != nil {
		return fmt.Errorf("looking for the rows that another writer has moved: %w", err)
	}
	if err := f.prune(files); err != nil {
		return err
	}
	for _, b := range f.blocks {
		if err := errors.Join(ctx.Err(), f.follow(b)); err != nil {
			return err
		}
	}
	if err := f.join(ctx); err != nil {
		return fmt.Errorf("looking for the rows that the source has moved: %w", err)
	}
	for _, t := range f.targets {
		t.Loose = roaring64.New()
		if t.free.Any() {
			t.Loose = roaring64.Roaring32AsRoaring64(roaring.FromBitSet(t.free))
		}
	}
	return nil
}

func dense(positions *roaring64.Bitmap, rows int64) *bitset.BitSet {
	bits := bitset.New(uint(rows))
	if positions.GetCardinality() == uint64(rows) {
		return bits.FlipRange(0, uint(rows))
	}
	for position := range roaring64.Values(positions) {
		bits.Set(uint(position))
	}
	return bits
}

func (f *Finder) open(ctx context.Context) (err error) {
	if f.index.Root != "" {
		if f.records, err = checked.Open(ctx, f.index.Root, f.index.Name); err != nil && ctx.Err() == nil {
			slog.Warn("the export's row index can't be opened, so it is made anew", "error", err)
		}
	}
	if f.records == nil {
		if f.scratch, err = os.MkdirTemp("", "lakegate-index-"); err == nil {
			f.records, err = checked.Open(ctx, f.scratch, "rows")
		}
	}
	return err
}

// prune deletes the records of files that neither side has any more.
func (f *Finder) prune(files []*plan.KeptFile) error {
	if len(files) == 0 {
		return nil // It may be only a dry run of a resend.
	}
	keep := map[string]bool{}
	for _, file := range files {
		keep[hashesID(file.Add.Path)] = true
	}
	for _, b := range f.blocks {
		keep[b.id()] = true
	}
	return f.records.KeepOnly(keep)
}

// follow pairs a block's rows by the links that it has. Afterwards each of its live rows is either still in the part, or paired
// with the row that its link names.
func (f *Finder) follow(b *block) error {
	links, err := f.readLinks(b)
	if links == nil {
		return err
	}
	unpaired := roaring64.New()
	for offset := range b.offsets(b.part.Positions) {
		if !f.pair(b, links[offset]) {
			unpaired.Add(b.position(offset))
		}
	}
	b.part.Positions.RemoveRange(b.position(0), b.position(b.rows))
	b.part.Positions.Or(unpaired)
	return nil
}

// pair takes a row of the copy for one of a block, unless it is taken.
func (f *Finder) pair(b *block, to location) bool {
	if to.file == 0 || !f.targets[to.file-1].free.Test(uint(to.row)) {
		return false
	}
	f.targets[to.file-1].free.Clear(uint(to.row))
	b.paired.Set(uint(to.file))
	return true
}

// Release implements plan.Moves.
func (f *Finder) Release(ctx context.Context, files []*plan.KeptFile) error {
	var released bitset.BitSet
	for _, file := range files {
		if number := f.numbers[file.Add.Path]; number > 0 {
			released.Set(uint(number))
		}
	}
	for _, b := range f.blocks {
		if b.paired.IntersectionCardinality(&released) == 0 {
			continue
		}
		links, err := f.readLinks(b)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if links == nil {
			return errors.New("the export's row index could not be written; make room in the data folder")
		}
		for offset, to := range links {
			if position := b.position(int64(offset)); released.Test(uint(to.file)) && !b.part.Deleted.Contains(position) {
				b.part.Positions.Add(position)
			}
		}
	}
	return nil
}
