// Package inspect reads all of any Iceberg table, and says what it consists of and which of its files are damaged.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/iceberg/bounds"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// maxProblems bounds each list in a Report.
const maxProblems = 100

// Report describes one snapshot.
type Report struct {
	Table    string `json:"table"`
	Snapshot int64  `json:"snapshot,string"`
	Columns  int    `json:"columns"`
	// Rows is how many are live. It is nil if a problem keeps that from being known.
	Rows  *int64 `json:"rows"`
	Bytes int64  `json:"bytes"`

	Data            Files `json:"data"`
	PositionDeletes Files `json:"position_deletes"`
	EqualityDeletes Files `json:"equality_deletes"`
	DeletionVectors Files `json:"deletion_vectors"`
	// EqualityColumns are those by which equality deletes match rows.
	EqualityColumns []string `json:"equality_columns,omitempty"`

	// Damaged is what is wrong, and Unread what lakegate can't decode. More is set if either has been cut short.
	Damaged []Problem `json:"damaged,omitempty"`
	Unread  []Problem `json:"unread,omitempty"`
	More    bool      `json:"more,omitempty"`
}

// Files counts the files of one kind, and their records.
type Files struct {
	Files   int   `json:"files"`
	Records int64 `json:"records"`
}

// Problem has no File if it is the table's as a whole.
type Problem struct {
	File    string `json:"file,omitempty"`
	Problem string `json:"problem"`
}

// Table decodes every column of every file of a view, deleted rows included, and checks the statistics against them. It also
// compares other engines' rewrites with the snapshot before. Damage is in the Report, never in the error.
func Table(ctx context.Context, view *snapshot.View) (Report, error) {
	in := &inspection{view: view, Report: Report{Table: view.Name.String(), Snapshot: view.ID, Columns: view.Schema.NumFields()}}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	seen := map[string]bool{}
	for _, file := range slices.Concat(view.Files, view.DeleteFiles) {
		in.count(file)
		twice := seen[file.Path] && file.Data.ContentType() == iceberg.EntryContentData
		seen[file.Path] = true
		reads.Go(func() error {
			if twice {
				return in.note(file.Path, fmt.Errorf("%s %w", file.Path, errTwice))
			}
			return in.note(file.Path, in.decode(readCtx, file))
		})
	}
	err := reads.Wait()
	if err == nil && len(in.Damaged)+len(in.Unread) == 0 {
		err = cmp.Or(in.note("", in.countLive(ctx)), in.note("", compact.CheckRewrites(ctx, view, 0)))
	}
	if wrong := bounds.CheckSummaries(view.State.Metadata, view.Manifests...); wrong != nil {
		err = cmp.Or(err, in.note("", fmt.Errorf("%w: lakegate compact corrects that", wrong)))
	}
	for _, problems := range [][]Problem{in.Damaged, in.Unread} {
		slices.SortFunc(problems, func(a, b Problem) int { return cmp.Compare(a.File, b.File) })
	}
	return in.Report, err
}

var errTwice = errors.New("is listed twice, so its rows appear twice")

type inspection struct {
	Report
	view *snapshot.View
	mu   sync.Mutex
}

// count uses the manifests' entries. A table's properties and summaries say only what its writer was asked to do.
func (in *inspection) count(file *snapshot.File) {
	kind, size := &in.Data, file.Size
	switch content := file.Data.ContentType(); {
	case content == iceberg.EntryContentEqDeletes:
		kind = &in.EqualityDeletes
		for _, id := range file.Data.EqualityFieldIDs() {
			name, _ := in.view.Schema.FindColumnName(id)
			name = cmp.Or(name, "the dropped field "+strconv.Itoa(id))
			if !slices.Contains(in.EqualityColumns, name) {
				in.EqualityColumns = append(in.EqualityColumns, name)
			}
		}
	case file.IsVector():
		kind, size = &in.DeletionVectors, *cmp.Or(file.Data.ContentSizeInBytes(), &size)
	case content == iceberg.EntryContentPosDeletes:
		kind = &in.PositionDeletes
	}
	kind.Files, kind.Records, in.Bytes = kind.Files+1, kind.Records+file.Rows, in.Bytes+size
}

func (in *inspection) decode(ctx context.Context, file *snapshot.File) error {
	if file.Data.ContentType() != iceberg.EntryContentData {
		return in.view.Decode(ctx, file)
	}
	tally := bounds.NewTally(in.view.Schema)
	for batch, err := range in.view.Read(ctx, file, snapshot.Selection{WithDeleted: true}) {
		if err != nil {
			return err
		}
		tally.Add(batch)
	}
	return cmp.Or(tally.CheckMetrics(file), tally.CheckPartition(in.view.State.Metadata, file))
}

func (in *inspection) countLive(ctx context.Context) error {
	rows := in.Data.Records
	for _, file := range in.view.Files {
		deleted, err := in.view.Deleted(ctx, file)
		if err != nil {
			return err
		}
		rows -= int64(deleted.GetCardinality())
	}
	in.Rows = &rows
	return nil
}

// note puts a problem into the report, and returns any other error.
func (in *inspection) note(path string, err error) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	list := &in.Damaged
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		list = &in.Unread
	case !errors.Is(err, lake.ErrDamaged) && !errors.Is(err, compact.ErrAudit) && !errors.Is(err, bounds.ErrWrong) && !errors.Is(err, errTwice):
		return err
	}
	if len(*list) == maxProblems {
		in.More = true
	} else {
		*list = append(*list, Problem{path, err.Error()})
	}
	return nil
}
