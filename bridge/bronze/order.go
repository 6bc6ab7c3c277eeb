package bronze

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
)

// span is rows of one file that lie together and are numbered in sequence.
type span struct {
	file                  *snapshot.File
	first, position, rows int64
}

// bounded is a file with the least and the greatest number that it may hold.
type bounded struct {
	*snapshot.File
	low, high int64
}

func (b bounded) mayHold(numbers *roaring64.Bitmap) bool {
	return numbers.Rank(uint64(b.high)) != numbers.Rank(uint64(max(b.low, 1)-1))
}

// inOrder yields the rows whose number is above after, sorted by that number. It uses the files' bounds rather than the
// table's snapshots, and assumes no order within or among files, so it works after any engine's compaction.
func inOrder(ctx context.Context, view *snapshot.View, number string, after int64, columns []string) iter.Seq2[[]change.Value, error] {
	return someInOrder(ctx, view, number, after, nil, columns)
}

// someInOrder is inOrder for only some numbers, or for all if that is nil.
func someInOrder(ctx context.Context, view *snapshot.View, number string, after int64, only *roaring64.Bitmap, columns []string) iter.Seq2[[]change.Value, error] {
	return func(yield func([]change.Value, error) bool) {
		wanted := slices.DeleteFunc(filesBeyond(view, number, after), func(file bounded) bool { return only != nil && !file.mayHold(only) })
		for files := range overlapping(wanted) {
			spans, err := spansOf(ctx, view, files, number, after, only)
			if err != nil {
				yield(nil, err)
				return
			}
			for len(spans) > 0 {
				file, positions := spans[0].file, roaring64.New()
				for next := int64(0); len(spans) > 0 && spans[0].file == file && spans[0].position >= next; spans = spans[1:] {
					next = spans[0].position + spans[0].rows
					positions.AddRange(uint64(spans[0].position), uint64(next))
				}
				for row, err := range columnar.Read(ctx, view, file, snapshot.Selection{Columns: columns, Positions: positions}) {
					if !yield(row.Values, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

func filesBeyond(view *snapshot.View, number string, after int64) []bounded {
	field, _ := view.Schema.FindFieldByName(number)
	var files []bounded
	for _, file := range view.Files {
		low, high, known := file.LongBounds(field.ID)
		if !known {
			low, high = math.MinInt64, math.MaxInt64
		}
		if high > after {
			files = append(files, bounded{file, low, high})
		}
	}
	slices.SortFunc(files, func(a, b bounded) int { return cmp.Compare(a.low, b.low) })
	return files
}

// overlapping cuts sorted files into groups whose ranges are apart. Of lakegate's own files, each is a group.
func overlapping(files []bounded) iter.Seq[[]bounded] {
	return func(yield func([]bounded) bool) {
		for len(files) > 0 {
			n := 1
			for high := files[0].high; n < len(files) && files[n].low <= high; n++ {
				high = max(high, files[n].high)
			}
			if !yield(files[:n]) {
				return
			}
			files = files[n:]
		}
	}
}

func spansOf(ctx context.Context, view *snapshot.View, files []bounded, number string, after int64, only *roaring64.Bitmap) ([]span, error) {
	var spans []span
	for _, file := range files {
		var open *span
		for row, err := range columnar.Read(ctx, view, file.File, snapshot.Selection{Columns: []string{number}}) {
			if err != nil {
				return nil, err
			}
			switch n := row.Values[0].N; {
			case n <= after, only != nil && !only.Contains(uint64(n)):
			case open != nil && n == open.first+open.rows && row.Position == open.position+open.rows:
				open.rows++
			default:
				spans = append(spans, span{file.File, n, row.Position, 1})
				open = &spans[len(spans)-1]
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	return spans, nil
}
