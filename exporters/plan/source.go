package plan

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/smallfiles"
	"lakegate/internal/iceberg/snapshot"
)

// Source is a data file of the pinned snapshot that has live rows.
type Source struct {
	*snapshot.File
	id      string
	Deleted *roaring64.Bitmap
}

// LiveRows is the number of rows that aren't deleted.
func (s *Source) LiveRows() int64  { return s.Rows - int64(s.Deleted.GetCardinality()) }
func (s *Source) liveBytes() int64 { return smallfiles.LiveSize(s.Size, s.LiveRows(), s.Rows) }

// ID is equal for the same file in any snapshot.
func (s *Source) ID() string { return s.id }

// Part is some live rows of a source.
type Part struct {
	*Source
	Positions *roaring64.Bitmap
}

func wholeOf(s *Source) *Part { return &Part{s, roaring64.Flip(s.Deleted, 0, uint64(s.Rows))} }

func (p *Part) rows() int64   { return int64(p.Positions.GetCardinality()) }
func (p *Part) hasRows() bool { return !p.Positions.IsEmpty() }
func (p *Part) bytes() int64  { return smallfiles.LiveSize(p.Size, p.rows(), p.Rows) }

// Read yields the part's rows. It fetches only the row groups that hold them.
func (p *Part) Read(ctx context.Context, view *snapshot.View) iter.Seq2[snapshot.Batch, error] {
	return view.Read(ctx, p.File, snapshot.Selection{Positions: p.Positions, WithDeleted: true})
}

// parallelReads is how many delete files are fetched at once.
const parallelReads = 4

// LiveSources reads a view's deletes, and returns the files that they leave rows in.
func LiveSources(ctx context.Context, view *snapshot.View) ([]*Source, error) {
	var readAhead errgroup.Group
	readAhead.SetLimit(parallelReads)
	for _, deletes := range view.DeleteFiles {
		if deletes.HoldsPositions() && slices.ContainsFunc(view.Files, deletes.AppliesTo) {
			readAhead.Go(func() error {
				_, err := view.Positions(ctx, deletes)
				return err
			})
		}
	}
	if err := readAhead.Wait(); err != nil {
		return nil, err
	}
	var sources []*Source
	listings := map[string]int{}
	for _, file := range view.Files {
		deleted, err := view.Deleted(ctx, file)
		if err != nil {
			return nil, err
		}
		// A snapshot that lists a file twice has its rows twice.
		listings[file.Path]++
		s := &Source{file, delta.Digest(fmt.Appendf(nil, "%s %d %d %d", file.Path, file.Size, file.Rows, listings[file.Path])), deleted}
		if s.LiveRows() > 0 {
			sources = append(sources, s)
		}
	}
	return sources, nil
}
