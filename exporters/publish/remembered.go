package publish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/checked"
	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
	"lakegate/internal/rowdiff"
)

// A data file's record has the hashes of the key and of the row for each of its rows, deleted ones too. So it holds under any
// deletion vector.
const recordRowBytes = 16

func appendRecordRow(record []byte, row *rowdiff.Row) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(record, row.Key), row.Hash)
}

// list takes the copy's files, and finds which state each is in. It forgets what is known of any other file or state.
func (r *copyReader) list(ctx context.Context, files []*delta.Add) error {
	// This order fetches each file of vectors once.
	r.files = slices.SortedFunc(slices.Values(files), func(a, b *delta.Add) int {
		return cmp.Or(strings.Compare(a.Vector.File(), b.Vector.File()), strings.Compare(a.Path, b.Path))
	})
	// A data file's name is checked against its tag, so the tag is part of its state.
	tags, dirs := map[string]string{}, map[string]bool{}
	for _, add := range files {
		name := add.Name()
		tags[name], tags[add.Vector.File()] = add.Tags[plan.SegmentsTag], ""
	}
	for name := range tags {
		if dir, _ := path.Split(name); fs.ValidPath(name) {
			dirs[dir] = true
		}
	}
	keep := map[string]bool{}
	for dir := range dirs {
		objects, err := r.store.List(ctx, dir)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if tag, live := tags[object.Name]; live && object.ETag != "" {
				id := delta.Digest(fmt.Appendf(nil, "%q %d %q %q", object.Name, object.Size, object.ETag, tag))
				r.ids[object.Name], keep[id] = id, !r.options.Download
			}
		}
	}
	return r.records.KeepOnly(keep)
}

// replay visits the rows of a data file from its record, and reports whether there is one that fits.
func (r *copyReader) replay(ctx context.Context, name string, visit func(*rowdiff.Row)) (bool, error) {
	header, found := r.records.Find(r.ids[name])
	if !found || r.hasher != nil && header.Hashed != r.hasher.covers(header.Columns) {
		return false, nil
	}
	var position int64
	row := &rowdiff.Row{Name: func() string { return r.placeholder(name, position) }}
	return true, r.records.Read(r.ids[name], func(body io.Reader) error {
		var hashes [recordRowBytes]byte
		for ; ; position++ {
			if _, err := io.ReadFull(body, hashes[:]); errors.Is(err, io.EOF) {
				return ctx.Err()
			} else if err != nil {
				return err
			}
			row.Key, row.Hash = binary.LittleEndian.Uint64(hashes[:]), binary.LittleEndian.Uint64(hashes[8:])
			visit(row)
		}
	})
}

// rowLocation is a row that is known only by its hashes.
type rowLocation struct {
	file     string
	position int64
}

// placeholder stands for the key of a row that only the copy has, until nameRows replaces it.
func (r *copyReader) placeholder(file string, position int64) string {
	text := fmt.Sprintf("row %d of %s", position, file)
	r.unnamed[text] = rowLocation{file, position}
	return text
}

// nameRows downloads the files that hold the rows which have only a placeholder. One that can't be decoded keeps it.
func (r *copyReader) nameRows(ctx context.Context, differences []rowdiff.Difference) error {
	wanted := map[string]map[int64]*string{}
	for i, difference := range differences {
		if at, unnamed := r.unnamed[difference.Row]; unnamed {
			if wanted[at.file] == nil {
				wanted[at.file] = map[int64]*string{}
			}
			wanted[at.file][at.position] = &differences[i].Row
		}
	}
	clear(r.unnamed)
	for name, rows := range wanted {
		err := r.download(ctx, name, func(content *io.SectionReader) error {
			var position int64
			r.decode(ctx, name, content, func(row *rowdiff.Row) {
				if text := rows[position]; text != nil {
					*text = row.Name()
				}
				position++
			})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// decode visits all rows of a data file, and returns its columns. It notes as damage a file that it can't decode.
func (r *copyReader) decode(ctx context.Context, name string, content *io.SectionReader, visit func(*rowdiff.Row)) (columns []string) {
	schema := arrow.NewSchema(nil, nil)
	if r.hasher != nil {
		schema = r.hasher.layout.Files
	}
	footer, err := datafile.ReadAs(ctx, content, schema, func(batch arrow.RecordBatch) error {
		if r.hasher != nil {
			r.hasher.each(batch, visit)
			return nil
		}
		for range batch.NumRows() {
			visit(&rowdiff.Row{})
		}
		return nil
	})
	if err != nil {
		r.damage(name, "it can't be decoded: "+err.Error())
	}
	return footer.Columns
}

// vectorStore reads a file of deletion vectors from its record, which holds the file itself.
type vectorStore struct {
	delta.Store
	reader *copyReader
}

// Read implements delta.Store.
func (s vectorStore) Read(ctx context.Context, name string) ([]byte, error) {
	records, id := s.reader.records, s.reader.ids[name]
	if _, found := records.Find(id); found {
		var data bytes.Buffer
		err := records.Read(id, func(body io.Reader) error {
			_, err := data.ReadFrom(body)
			return err
		})
		return data.Bytes(), err
	}
	data, err := s.Store.Read(ctx, name)
	if err == nil {
		draft := records.Begin(id)
		draft.Append(data)
		draft.Commit(checked.Header{})
	}
	return data, err
}
