// Package compact rewrites a table's files without changing its rows: write, audit, publish.
//
// No rewrite becomes visible until every column of its new files has been read back from the store, and the live
// rows, and the deleted positions of the files that stay, match what they replace, and its statistics match its rows.
// A Maintainer keeps one of lakegate's tables in shape, Full compacts any table once, and Probe checks the rewrites of others.
package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/internal/iceberg/bounds"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// ErrAudit means that a rewrite doesn't hold the rows that it replaces.
var ErrAudit = errors.New("the rewrite failed its audit")

// job copies the live rows of some files of one partition into new ones: in the order that they have, or sorted.
type job struct {
	base    *snapshot.View
	sources []*snapshot.File
	erase   func(arrow.RecordBatch) (arrow.RecordBatch, error)
	sort    *sortStep
	// hidden has the deleted rows of sources that aren't committed.
	hidden map[string]*roaring64.Bitmap

	added   []*snapshot.File
	origins map[string]origin
	// shuffled is set if the new files have the rows in an unknown order, and outdated if they are of no use.
	shuffled, outdated bool
}

// origin says where a source's rows went.
type origin struct {
	dead  *roaring64.Bitmap // the rows left behind
	first int64             // how many rows of the job precede this source's
	sort  *sortStep
}

// run writes the new files and audits them. If it fails, it leaves none.
func (j *job) run(ctx context.Context, t *commit.Table) error {
	want, err := j.write(ctx, t)
	if err == nil {
		err = j.audit(ctx, want)
	}
	if err != nil {
		t.Discard(ctx, j.added)
	}
	return unpublished(j.base, err)
}

func (j *job) audit(ctx context.Context, want rowsum.Sum) error {
	order, observe := rewrite.SameOrder, ignore
	if j.shuffled {
		order = rewrite.AnyOrder
	}
	var sorted *sortorder.Checker
	if j.sort != nil {
		sorted = j.sort.order.NewChecker()
		order, observe = rewrite.AnyOrder, sorted.Add
	}
	badStats, err := auditFiles(ctx, j.base, j.added, want, order, observe, (*bounds.Tally).CheckMetrics)
	if err == nil && sorted != nil && !sorted.Sorted() {
		err = fmt.Errorf("%w: its rows are not in the table's sort order", ErrAudit)
	}
	return cmp.Or(err, badStats)
}

// liveRows returns the rows to copy and their number, and records in origins where each source's rows will go.
func (j *job) liveRows(ctx context.Context) (rewrite.Rows, int64, error) {
	j.origins = make(map[string]origin, len(j.sources))
	parts, first := make([]rewrite.Part, len(j.sources)), int64(0)
	for i, source := range j.sources {
		dead, err := j.deadRows(ctx, source)
		if err != nil {
			return nil, 0, err
		}
		j.origins[source.Path] = origin{dead: dead, first: first, sort: j.sort}
		parts[i] = rewrite.Part{File: source, Rows: source.Rows - int64(dead.GetCardinality())}
		if j.hidden[source.Path] != nil {
			parts[i].Positions = roaring64.Flip(dead, 0, uint64(source.Rows))
		}
		first += parts[i].Rows
	}
	rows := rewrite.Scan(ctx, j.base, parts...)
	if j.erase != nil {
		rows = rows.Map(j.erase)
	}
	return rows, first, nil
}

func (j *job) write(ctx context.Context, t *commit.Table) (sum rowsum.Sum, err error) {
	rows, count, err := j.liveRows(ctx)
	if err != nil {
		return sum, err
	}
	writer := t.NewWriter(ctx, j.base.Schema).InPartitionOf(j.sources[0])
	defer writer.Abort()
	if j.sort != nil {
		sum, j.added, err = j.sort.write(ctx, rows, count, writer)
	} else {
		sum, j.added, err = copyInOrder(rows, writer)
	}
	if errors.As(err, new(rewrite.Mismatch)) {
		err = asAuditFailure(err)
	}
	return sum, err
}

func copyInOrder(rows rewrite.Rows, writer *commit.Writer) (sum rowsum.Sum, files []*snapshot.File, err error) {
	sum, err = rewrite.Copy(rows, func(batch arrow.RecordBatch) error {
		_, err := writer.Write(batch)
		return err
	})
	if err == nil {
		files, err = writer.Close()
	}
	return sum, files, err
}

// locate finds a row of the source among the files that its job wrote. One that was left behind has no Path.
func (o origin) locate(added []*snapshot.File, position uint64) (location commit.RowLocation, err error) {
	if o.dead.Contains(position) {
		return location, nil
	}
	index := o.first + int64(position-o.dead.Rank(position))
	if o.sort != nil {
		if index, err = o.sort.places.placeOf(index); err != nil {
			return location, err
		}
	}
	for _, file := range added {
		if index < file.Rows {
			return commit.RowLocation{Path: file.Path, Position: index}, nil
		}
		index -= file.Rows
	}
	return location, nil
}
