package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// A table's own write.target-file-size-bytes and write.parquet.row-group-limit override these.
const (
	defaultFileBytes = 128 << 20
	defaultGroupRows = 32 << 10
)

// FileBytes is the size at which a Writer starts a new file.
func FileBytes(view *snapshot.View) int64 {
	return int64(max(1, view.Properties.GetInt(table.WriteTargetFileSizeBytesKey, defaultFileBytes)))
}

// RowLocation is a row's data file, and its position in that file.
type RowLocation struct {
	Path     string
	Position int64
}

// pendingFile is what a Table knows of a file that waits for its commit.
type pendingFile struct {
	begun time.Time
	// content is set for a small file. Only a commit without an audit hands it on: an audit reads the store.
	content []byte
}

// Writer streams rows into new Parquet files. It holds one row group and one upload part in memory.
// After an error it is of no more use, and its rows must be written again by a new one.
type Writer struct {
	// Distinct names columns that have too many values for a dictionary, even if a file's first rows repeat them.
	Distinct []string
	// Overlap has Write return while its batch is still being encoded, on another core. The batch must then not be changed
	// or released, and the next call reports the failure.
	Overlap bool

	ctx       context.Context
	table     *Table
	metadata  table.Metadata
	schema    *iceberg.Schema
	layout    *arrow.Schema
	content   iceberg.ManifestEntryContent
	spec      *iceberg.PartitionSpec
	partition map[int]any
	order     sortorder.Order
	suffix    string // ends the files' names

	fileBytes, groupRows int64

	open  *parquetFile
	files []*snapshot.File
	err   error
	// encoding is set while a goroutine owns open and files.
	encoding chan error
}

// NewWriter writes rows of the given schema: one from Evolve, or nil for the View's.
// The files are unpartitioned, unless InPartitionOf says otherwise.
func (t *Table) NewWriter(ctx context.Context, schema *iceberg.Schema) *Writer {
	view := t.View()
	w := &Writer{
		ctx: ctx, table: t, metadata: view.State.Metadata, schema: cmp.Or(schema, view.Schema),
		fileBytes: FileBytes(view),
		groupRows: int64(max(1, view.Properties.GetInt(table.ParquetRowGroupLimitKey, defaultGroupRows))),
	}
	for _, spec := range w.metadata.PartitionSpecs() {
		if spec.NumFields() == 0 {
			w.spec = &spec
		}
	}
	w.layout, w.err = snapshot.ArrowSchema(w.schema)
	return w
}

// InPartitionOf puts the files into the partition of an existing file. The rows must belong there.
func (w *Writer) InPartitionOf(file *snapshot.File) *Writer {
	w.spec, w.partition = w.metadata.PartitionSpecByID(int(file.Data.SpecID())), file.Data.Partition()
	return w
}

// Write appends a batch, whose columns have the order and the types of snapshot.ArrowSchema; their names don't matter.
// It returns the location of the first row. The others follow it in the same file.
func (w *Writer) Write(batch arrow.RecordBatch) (RowLocation, error) {
	w.awaitEncoding()
	if w.err != nil || batch.NumRows() == 0 {
		return RowLocation{}, w.err
	}
	location, err := w.write(batch)
	if err != nil {
		w.err = fmt.Errorf("writing to %s: %w", w.table.View().Name, err)
	}
	return location, w.err
}

func (w *Writer) write(batch arrow.RecordBatch) (RowLocation, error) {
	batch, err := snapshot.Conform(batch, w.layout)
	if err != nil {
		return RowLocation{}, err
	}
	if w.open == nil {
		if w.spec == nil {
			return RowLocation{}, errors.New("it has no spec without partitions")
		}
		// Names sort by time, which keeps a delete file's bounds on them narrow.
		path := fmt.Sprintf("%s/%s%s.parquet", lake.DataFolder(w.metadata), uuid.Must(uuid.NewV7()), w.suffix)
		if w.open, err = w.create(path, batch); err != nil {
			return RowLocation{}, err
		}
		w.table.uncommitted.Store(w.open.path, pendingFile{begun: time.Now()})
	}
	location := RowLocation{w.open.path, w.open.rows}
	if !w.Overlap {
		return location, w.encode(batch)
	}
	done := make(chan error, 1)
	w.encoding = done
	go func() { done <- w.encode(batch) }()
	return location, nil
}

func (w *Writer) encode(batch arrow.RecordBatch) error {
	if w.content == iceberg.EntryContentPosDeletes {
		w.open.countTarget(batch)
	}
	if err := w.open.write(batch); err != nil || w.open.sink.size < w.fileBytes {
		return err
	}
	return w.finishFile()
}

func (w *Writer) awaitEncoding() {
	if w.encoding == nil {
		return
	}
	if err := <-w.encoding; err != nil {
		w.err = fmt.Errorf("writing to %s: %w", w.table.View().Name, err)
	}
	w.encoding = nil
}

func (w *Writer) finishFile() error {
	if err := w.open.noteTargets(); err != nil {
		return err
	}
	footer, err := w.open.close()
	if err != nil {
		return err
	}
	data, err := w.describe(footer)
	if err == nil {
		data, err = withFewerSplits(data, *w.spec)
	}
	if err != nil {
		return err
	}
	if written, ok := w.table.uncommitted.Load(w.open.path); ok && w.content == iceberg.EntryContentData && !w.table.anyOwner {
		w.table.uncommitted.Store(w.open.path, pendingFile{written.(pendingFile).begun, w.open.sink.small})
	}
	w.files, w.open = append(w.files, snapshot.NewFile(data)), nil
	return nil
}

// Close finishes the open file, and hands over all the files written since the last Close. A view can read them at once.
// A later Write starts a new file.
func (w *Writer) Close() ([]*snapshot.File, error) {
	w.awaitEncoding()
	if w.err == nil && w.open != nil {
		if err := w.finishFile(); err != nil {
			w.err = fmt.Errorf("writing to %s: %w", w.table.View().Name, err)
		}
	}
	if w.err != nil {
		return nil, w.err
	}
	files := w.files
	w.files = nil
	return files, nil
}

// Abort removes the files that Close hasn't handed over.
func (w *Writer) Abort() {
	w.awaitEncoding()
	if w.open != nil {
		w.open.sink.upload.Abort()
		w.table.uncommitted.Delete(w.open.path)
	}
	w.table.Discard(w.ctx, w.files)
	w.open, w.files, w.err = nil, nil, cmp.Or(w.err, fs.ErrClosed)
}

// checkStillStored makes sure that a file which has waited long for its commit is still there.
// This Table's orphan removal spares it, but another process's can't know of it.
func (t *Table) checkStillStored(ctx context.Context, file *snapshot.File) error {
	if written, ok := t.uncommitted.Load(file.Path); ok && time.Since(written.(pendingFile).begun) < t.lake.Retention.OrDefaults().Grace/2 {
		return nil
	}
	body, err := t.lake.Store.Get(ctx, file.Path, 0, 1)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w: %s was removed before its commit: raise retention.grace", t.View().Name, ErrChanged, file.Path)
	}
	if err != nil {
		return err
	}
	return body.Close()
}
