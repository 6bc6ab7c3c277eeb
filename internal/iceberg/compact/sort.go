package compact

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// sortStep makes a job write one sorted run.
type sortStep struct {
	order  sortorder.Order
	pieces int
	dir    string
	// places has each row's number in the run, by its number in the job's sources.
	places *permutation
}

// write sorts count rows into files of equal numbers of rows. It returns the checksum of the rows as they came, so that
// the audit covers the sort too, and the files that it has finished, even with an error.
func (s *sortStep) write(ctx context.Context, rows rewrite.Rows, count int64, writer *commit.Writer) (sum rowsum.Sum, files []*snapshot.File, err error) {
	if s.places, err = newPermutation(count, s.dir); err != nil {
		return sum, nil, err
	}
	writer.InRun(s.order, fmt.Sprintf("%016x", rand.Uint64()))
	var written, piece int64
	sorted := func(visit func(arrow.RecordBatch) error) error {
		return s.order.Sort(ctx, rows.Observe(sum.Add), sortorder.Limits{Dir: s.dir}, func(batch arrow.RecordBatch, origins []int64) error {
			if err := s.places.add(origins); err != nil {
				return err
			}
			return visit(batch)
		})
	}
	err = rewrite.Each(sorted, func(batch arrow.RecordBatch) error {
		for done := int64(0); done < batch.NumRows(); {
			end := count * (piece + 1) / int64(s.pieces)
			n := min(batch.NumRows()-done, end-written)
			if _, err := writer.Write(batch.NewSlice(done, done+n)); err != nil {
				return err
			}
			done, written = done+n, written+n
			if written < end {
				continue
			}
			closed, err := writer.Close()
			if err != nil {
				return err
			}
			files, piece = append(files, closed...), piece+1
		}
		return nil
	})
	if err == nil {
		err = s.places.finish()
	}
	return sum, files, err
}

// SortNew sorts files that the owner has written and is about to commit, if they are a good part of a sorted table.
// It takes their schema, the change that they will be part of, and a function to call between two long steps.
//
// It returns the files to commit instead, even with an error, and removes those that they replace, with their rows in
// the change's Deletes. Moved is told at once.
func (m *Maintainer) SortNew(ctx context.Context, schema *iceberg.Schema, files []*snapshot.File, change commit.Change, yield func()) ([]*snapshot.File, error) {
	view := m.Table.View()
	if change.ReplaceAll {
		view = view.Of(0, nil)
	}
	base := view.In(view.State)
	base.Schema = schema
	order, sorted := orderOf(base)
	if !sorted {
		return files, nil
	}
	dead := map[string]int64{}
	for path, positions := range change.Deletes {
		dead[path] = int64(positions.GetCardinality())
	}
	s, before := newSorting(base, order, files, dead), shapeOf(view).Bytes
	if before > 0 && s.total <= max(sizesOf(view).inline, before/tailRatio) {
		return files, nil
	}
	s.total, s.halvings = s.total+before, m.halvings()
	for i, runs := range s.all(func(*snapshot.File) bool { return true }) {
		if i > 0 {
			yield()
		}
		j := s.newJob(base, runs, m.SpillDir)
		j.hidden = change.Deletes
		err := j.run(ctx, m.Table)
		if errors.Is(err, sortorder.ErrNoRoom) {
			slog.Warn("new rows are committed unsorted, and will be sorted in the background", "table", view.Name.String(), "error", err)
			m.noteNoRoom()
			break
		}
		if err != nil {
			return files, err
		}
		files = append(slices.DeleteFunc(files, func(file *snapshot.File) bool { return slices.Contains(j.sources, file) }), j.added...)
		for _, source := range j.sources {
			delete(change.Deletes, source.Path)
		}
		m.Table.Discard(ctx, j.sources)
		if m.Moved != nil {
			m.Moved(j.moves())
		}
	}
	return files, nil
}

// Each sort that runs out of disk halves later ones, and each crampedTime undoes one halving, since small runs prune badly.
const crampedTime = time.Hour

func (m *Maintainer) noteNoRoom() {
	m.crampedUntil = time.Now().Add(time.Duration(min(m.halvings()+1, maxHalvings)) * crampedTime)
}

func (m *Maintainer) halvings() int {
	return int(max(0, math.Ceil(float64(time.Until(m.crampedUntil))/float64(crampedTime))))
}

// deadRows returns the rows of a source that the job leaves behind.
func (j *job) deadRows(ctx context.Context, source *snapshot.File) (*roaring64.Bitmap, error) {
	if dead := j.hidden[source.Path]; dead != nil {
		return dead, nil
	}
	return j.base.Deleted(ctx, source)
}
