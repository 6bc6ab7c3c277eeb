package rowindex

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"lakegate/exporters/checked"
	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
)

// A tracer works out the hashes of files that another writer has made of the copy's own, from their __seq alone. A row has the
// hash of the replaced row with its __seq. The source is never asked, since it may have given that __seq to another row since.
// If replaced rows that differ share a __seq, their heirs get no hash, and so are sent again.
type tracer struct {
	*Finder
	// replaced holds the entries of the replaced rows, and heirs a __seq and a location for each new row, by partition.
	replaced, heirs *buckets
	// found holds a location and an entry for each new row, by block. The blocks of each file follow each other.
	found *buckets
	files []*tracedFile
}

type tracedFile struct {
	target
	firstBlock int
	columns    []string
	// unknown counts the rows without a hash. failed is set if the file can't be read, or has a row of another origin.
	unknown int64
	failed  bool
}

// origins returns, for each file that other writers have added, the files whose rows it may have. It leaves out a file unless
// the hashes of all those are known, and free of dropped columns.
func (f *Finder) origins() map[string]map[*delta.Remove]bool {
	origins := map[string]map[*delta.Remove]bool{}
	for _, commit := range f.Rewrites {
		replaced, known := map[*delta.Remove]bool{}, true
		for _, action := range commit {
			if action.Remove == nil {
				continue
			}
			if header, found := f.records.Find(hashesID(action.Remove.Path)); found && !f.outdated(header) {
				replaced[action.Remove] = true
			} else {
				maps.Copy(replaced, origins[action.Remove.Path])
				known = known && origins[action.Remove.Path] != nil
			}
		}
		for _, action := range commit {
			if known && len(replaced) > 0 && action.Add != nil && origins[action.Add.Path] == nil {
				origins[action.Add.Path] = replaced
			}
		}
	}
	return origins
}

func (f *Finder) trace(ctx context.Context) error {
	if _, sequenced := f.layout.Files.FieldsByName(seqColumn); !sequenced {
		return nil
	}
	t, origins, replaced := &tracer{Finder: f}, f.origins(), map[*delta.Remove]bool{}
	var rows int64
	var blocks int
	for _, file := range f.targets {
		if _, known := f.records.Find(hashesID(file.Add.Path)); known || origins[file.Add.Path] == nil {
			continue
		}
		t.files = append(t.files, &tracedFile{target: file, firstBlock: blocks})
		rows, blocks = rows+file.Rows, blocks+int(1+file.Rows/f.limits.blockRows)
		maps.Copy(replaced, origins[file.Add.Path])
	}
	if len(t.files) == 0 {
		return nil
	}
	slog.Info("another writer has rewritten files of the copy, so their "+seqColumn+" is read", "table", f.view.Name.String(), "files", len(t.files))
	partitions, buffer := int(1+rows/f.limits.joinRows), f.limits.bufferBytes
	t.replaced, t.heirs, t.found = newBuckets(partitions, buffer), newBuckets(partitions, buffer), newBuckets(blocks, buffer)
	defer func() { _ = errors.Join(t.replaced.close(), t.heirs.close(), t.found.close()) }() // nothing of them is kept
	return t.run(ctx, slices.SortedFunc(maps.Keys(replaced), compareRemoves))
}

// compareRemoves brings together the files whose deletion vectors lie in one file.
func compareRemoves(a, b *delta.Remove) int {
	return slices.Compare([]string{a.Vector.File(), a.Path}, []string{b.Vector.File(), b.Path})
}

func (t *tracer) run(ctx context.Context, replaced []*delta.Remove) error {
	vectors := delta.VectorReader{Store: t.store}
	for _, file := range replaced {
		dead, err := vectors.Read(ctx, file.Vector)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, delta.ErrDamagedVector) {
			dead, err = roaring64.New(), nil // A dead row that is listed can only make a __seq ambiguous.
		}
		if err != nil {
			return err
		}
		if err := errors.Join(ctx.Err(), t.listReplaced(file.Path, dead)); err != nil {
			return err
		}
	}
	for number := range t.files {
		if err := t.listHeirs(ctx, number); err != nil {
			return err
		}
	}
	for partition := range t.heirs.count() {
		if err := errors.Join(ctx.Err(), t.match(partition)); err != nil {
			return err
		}
	}
	for _, file := range t.files {
		if err := errors.Join(ctx.Err(), t.note(file)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracer) partition(s seq) int { return int(xxh3.Hash(s[:]) % uint64(t.heirs.count())) }

func (t *tracer) listReplaced(file string, dead *roaring64.Bitmap) error {
	return t.records.Read(hashesID(file), func(body io.Reader) error {
		var e entry
		for row := uint64(0); ; row++ {
			_, err := io.ReadFull(body, e[:])
			if err == nil && !dead.Contains(row) {
				err = t.replaced.add(t.partition(e.seq()), e[:])
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

func (t *tracer) listHeirs(ctx context.Context, number int) error {
	file, at := t.files[number], location{file: uint32(number)}
	var heir []byte
	var listing error
	remote := delta.Open(ctx, t.store, file.Add.Name(), file.Add.Size)
	footer, err := datafile.ReadLongs(ctx, remote.SectionReader, seqColumn, func(column *array.Int64) error {
		for i := 0; i < column.Len() && int64(at.row) < file.Rows && listing == nil; i++ {
			s := seqAt(column, i)
			heir = at.append(append(heir[:0], s[:]...))
			listing = t.heirs.add(t.partition(s), heir)
			at.row++
		}
		return listing
	})
	file.columns, file.failed = footer.Columns, err != nil || footer.Rows != file.Rows
	if errors.Is(remote.Err(), fs.ErrNotExist) {
		return nil
	}
	return errors.Join(remote.Err(), listing, ctx.Err())
}

func (t *tracer) match(partition int) error {
	hashes := map[seq]hash{}
	err := t.replaced.each(partition, len(entry{}), func(data []byte) error {
		e := entry(data)
		if other, seen := hashes[e.seq()]; seen && other != e.hash() {
			hashes[e.seq()] = hash{}
		} else {
			hashes[e.seq()] = e.hash()
		}
		return nil
	})
	if err != nil {
		return err
	}
	var found []byte
	return t.heirs.each(partition, len(seq{})+locationBytes, func(heir []byte) error {
		s, at := seq(heir), decodeLocation(heir[len(seq{}):])
		file := t.files[at.file]
		h, seen := hashes[s]
		file.failed = file.failed || !seen
		if h == (hash{}) {
			file.unknown++
		}
		found = append(append(at.append(found[:0]), h[:]...), s[:]...)
		return t.found.add(file.firstBlock+int(int64(at.row)/t.limits.blockRows), found)
	})
}

// note keeps nothing of a file that is better downloaded.
func (t *tracer) note(file *tracedFile) error {
	if file.failed || 2*file.unknown > file.Rows {
		return nil
	}
	const size = int64(len(entry{}))
	draft := t.records.Begin(hashesID(file.Add.Path))
	for block, first := file.firstBlock, int64(0); first < file.Rows; block, first = block+1, first+t.limits.blockRows {
		entries := make([]byte, size*min(t.limits.blockRows, file.Rows-first))
		err := t.found.each(block, locationBytes+int(size), func(found []byte) error {
			copy(entries[size*(int64(decodeLocation(found).row)-first):], found[locationBytes:])
			return nil
		})
		if err != nil {
			draft.Discard()
			return err
		}
		draft.Append(entries)
	}
	draft.Commit(checked.Header{Columns: file.columns})
	return nil
}
