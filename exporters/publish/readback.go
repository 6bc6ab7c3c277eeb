package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/exporters/checked"
	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
	"lakegate/internal/rowdiff"
)

// copyReader reads the rows of a copy: from the record of each file that it has checked before, and otherwise over the link.
type copyReader struct {
	store   delta.Store
	options CompareOptions
	files   []*delta.Add
	// hasher is nil if the files can be checked, but their rows not compared.
	hasher *rowHasher

	records *checked.Records
	// ids has the ID of each file's record, by the file's name.
	ids     map[string]string
	unnamed map[string]rowLocation

	// rows and damaged are what the last reading found.
	rows            int64
	damaged         []Damage
	downloaded      map[string]bool
	downloadedBytes int64
}

// newCopyReader's records must be closed.
func newCopyReader(ctx context.Context, store delta.Store, dataDir, location string, o CompareOptions) *copyReader {
	r := &copyReader{store: store, options: o, ids: map[string]string{}, unnamed: map[string]rowLocation{}, downloaded: map[string]bool{}}
	if dataDir == "" {
		return r
	}
	var err error
	r.records, err = checked.Open(ctx, filepath.Join(dataDir, "verify", "exports"), delta.Digest([]byte(location)))
	if err != nil && ctx.Err() == nil {
		slog.Warn("no checksums can be kept, so the whole copy is downloaded", "error", err)
	}
	return r
}

func (r *copyReader) checkFiles(ctx context.Context) error {
	return r.read(ctx, func(*rowdiff.Row) {})
}

// read visits the rows that a Delta reader would see. What is wrong with a file goes into damaged; an error is the store's.
func (r *copyReader) read(ctx context.Context, visit func(*rowdiff.Row)) error {
	r.rows, r.damaged = 0, nil
	vectors := delta.VectorReader{Store: vectorStore{r.store, r}}
	for i, add := range r.files {
		if r.options.Progress != nil {
			r.options.Progress(i, len(r.files))
		}
		dead, err := vectors.Read(ctx, add.Vector)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			r.damage(add.Vector.File(), "it is missing")
		case errors.Is(err, delta.ErrDamagedVector):
			r.damage(add.Vector.File(), fmt.Sprintf("%v, for %s", err, add.Path))
			r.records.Begin(r.ids[add.Vector.File()]).Discard()
		case err != nil:
			return err
		default:
			if err := r.readFile(ctx, add, r.onlyLive(dead, visit)); err != nil {
				return err
			}
		}
	}
	return nil
}

// onlyLive is for one file, all of whose rows it must be given in order.
func (r *copyReader) onlyLive(dead *roaring64.Bitmap, visit func(*rowdiff.Row)) func(*rowdiff.Row) {
	var position uint64
	return func(row *rowdiff.Row) {
		if !dead.Contains(position) {
			r.rows++
			visit(row)
		}
		position++
	}
}

func (r *copyReader) damage(file, problem string) {
	if damage := (Damage{file, problem}); !slices.Contains(r.damaged, damage) {
		r.damaged = append(r.damaged, damage)
	}
}

// readFile keeps a record of a sound file only, so that damage is looked for anew each time.
func (r *copyReader) readFile(ctx context.Context, add *delta.Add, visit func(*rowdiff.Row)) error {
	name := add.Name()
	if name == "" {
		r.damage(add.Path, "it lies outside the table's folder")
		return nil
	}
	if replayed, err := r.replay(ctx, name, visit); replayed {
		return err
	}
	return r.download(ctx, name, func(content *io.SectionReader) error {
		damagedBefore := len(r.damaged)
		if err := r.checkName(name, add, content); err != nil {
			return err
		}
		draft, record := r.records.Begin(r.ids[name]), make([]byte, 0, recordRowBytes)
		columns := r.decode(ctx, name, content, func(row *rowdiff.Row) {
			draft.Append(appendRecordRow(record, row))
			visit(row)
		})
		if r.hasher == nil || len(r.damaged) > damagedBefore {
			draft.Discard()
		} else {
			draft.Commit(checked.Header{Columns: columns, Hashed: r.hasher.covers(columns)})
		}
		return nil
	})
}

// checkName notes as damage a file of lakegate's that lacks the digest in its name. A joined file has none.
func (r *copyReader) checkName(name string, add *delta.Add, content *io.SectionReader) error {
	if !delta.IsOwnDataFile(name) || plan.Joined(add) {
		return nil
	}
	digest, err := fileDigest(add.Tags[plan.SegmentsTag], content)
	if err == nil && !delta.IsNamedFor(name, digest) {
		r.damage(name, fmt.Sprintf("its %d bytes don't have the SHA-256 of the %d that were sent", content.Size(), add.Size))
	}
	return err
}

// download notes as damage a file that is missing.
func (r *copyReader) download(ctx context.Context, name string, use func(*io.SectionReader) error) error {
	scratch, err := datafile.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	if err := r.store.Download(ctx, name, scratch); errors.Is(err, fs.ErrNotExist) {
		r.damage(name, "it is missing")
		return nil
	} else if err != nil {
		return err
	}
	size, err := scratch.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	r.downloaded[name], r.downloadedBytes = true, r.downloadedBytes+size
	if err := use(io.NewSectionReader(scratch, 0, size)); err != nil {
		return err
	}
	return ctx.Err()
}
