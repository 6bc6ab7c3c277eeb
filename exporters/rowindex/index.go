// Package rowindex finds the rows of a Delta copy again after the source has moved them to other files.
//
// A row is known by a hash of all its values, __seq included. So no rebuild, rollback or restore of the source can make one row
// pass for another. The index has two kinds of record, and each states a fact about files that never change:
//
//   - for a file of the copy, the hash of each row, and its __seq, by which it is traced if another writer moves it;
//   - for a block of a source file, the row of the copy that each row equals: its link.
//
// It is therefore a cache that no crash or other exporter can make wrong. Lost links are found by reading the source's file, and
// lost hashes by downloading the copy's.
package rowindex

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"lakegate/exporters/checked"
	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/rowsum"
)

// Index is that of one copy, in the folder Root/Name. The zero value keeps nothing.
type Index struct{ Root, Name string }

// Exists reports whether an earlier export has left any of it.
func (x Index) Exists() bool {
	_, err := os.Stat(filepath.Join(x.Root, x.Name))
	return x.Root != "" && err == nil
}

// hash has 96 bits, so that among billions of rows no two are taken for each other.
type hash [12]byte

// seq is the low 40 bits of a row's __seq, or 0. It need not be unique.
type seq [5]byte

const seqColumn = "__seq"

// seqAt takes a nil column for one of nulls.
func seqAt(column *array.Int64, i int) seq {
	var value [8]byte
	if column != nil && column.IsValid(i) {
		binary.LittleEndian.PutUint64(value[:], uint64(column.Value(i)))
	}
	return seq(value[:])
}

// entry is what the record of a file has for each row. A row whose hash is zero equals no other.
type entry [len(hash{}) + len(seq{})]byte

func (e *entry) hash() hash { return hash(e[:]) }
func (e *entry) seq() seq   { return seq(e[len(hash{}):]) }

// hashesID names the record of a file of the copy. Its prefix changes with the way in which rows are hashed.
func hashesID(file string) string { return "rows2-" + delta.Digest([]byte(file)) }

// Note keeps the hashes of a new file of the copy, all of whose rows read must show in order. If they can't be kept, it still
// calls read, with nil.
func (x Index) Note(ctx context.Context, file string, read func(observe func(arrow.RecordBatch)) error) error {
	if x.Root == "" {
		return read(nil)
	}
	records, err := checked.Open(ctx, x.Root, x.Name)
	if err != nil {
		if ctx.Err() == nil {
			slog.Warn("the export's row index can't be written, so a compaction of the source will cost a download", "error", err)
		}
		return read(nil)
	}
	defer records.Close()
	return note(records, file, func(observe func(arrow.RecordBatch)) (columns []string, err error) {
		err = read(func(batch arrow.RecordBatch) {
			for n := len(columns); n < int(batch.NumCols()); n++ {
				columns = append(columns, batch.ColumnName(n))
			}
			observe(batch)
		})
		return columns, err
	})
}

// note has read return the names of the file's columns.
func note(records *checked.Records, file string, read func(observe func(arrow.RecordBatch)) ([]string, error)) error {
	draft := records.Begin(hashesID(file))
	var entries []byte
	columns, err := read(func(batch arrow.RecordBatch) {
		var seqs *array.Int64
		if at := batch.Schema().FieldIndices(seqColumn); len(at) > 0 {
			seqs, _ = batch.Column(at[0]).(*array.Int64)
		}
		entries = entries[:0]
		hashRows(batch, func(i int, h hash) {
			s := seqAt(seqs, i)
			entries = append(append(entries, h[:]...), s[:]...)
		})
		draft.Append(entries)
	})
	if err != nil {
		draft.Discard()
		return err
	}
	draft.Commit(checked.Header{Columns: columns})
	return nil
}

// NoteJoined keeps the hashes of a file that has all rows of some others in turn, if theirs are known.
func (x Index) NoteJoined(ctx context.Context, file string, parts []string) error {
	if x.Root == "" {
		return nil
	}
	records, err := checked.Open(ctx, x.Root, x.Name)
	if err != nil {
		return err
	}
	defer records.Close()
	draft := records.Begin(hashesID(file))
	var header checked.Header
	for _, part := range parts {
		var known bool
		if header, known = records.Find(hashesID(part)); known {
			err = records.Read(hashesID(part), func(body io.Reader) error {
				_, err := io.Copy(appender{draft}, body)
				return err
			})
		}
		if !known || err != nil {
			draft.Discard()
			return err
		}
	}
	draft.Commit(header)
	return nil
}

// hashRows takes rows in the copy's layout. A null adds nothing to a hash, and a value adds its column's name in the files, so
// a row keeps its hash when a column is added or renamed.
func hashRows(batch arrow.RecordBatch, visit func(i int, h hash)) {
	columns := batch.Columns()
	encoders, labels := make([]rowsum.Encode, len(columns)), make([]uint64, len(columns))
	for n, column := range columns {
		encoders[n], labels[n] = rowsum.ColumnEncoder(column), xxh3.HashString(batch.ColumnName(n))
	}
	var row []byte
	for i := range int(batch.NumRows()) {
		row = row[:0]
		for n, column := range columns {
			if column.IsValid(i) {
				row = encoders[n](binary.LittleEndian.AppendUint64(row, labels[n]), i)
			}
		}
		sum := xxh3.Hash128(row).Bytes()
		visit(i, hash(sum[:]))
	}
}
