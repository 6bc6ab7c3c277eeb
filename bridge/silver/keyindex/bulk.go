package keyindex

import (
	"context"
	"errors"
	"iter"
	"os"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// bulkBytes of entries beyond all stored keys go into the store as a finished file, as do any that would fill a write
// buffer. That spares an initial load the store's log and buffers, which all tables share, and while its keys rise, any compaction too.
const bulkBytes = 4 << 20

// pairs are keys in rising order, with their values.
type pairs = iter.Seq2[[]byte, []byte]

// ingest adds a file for each of the parts, all or none. One of them must hold the table's checkpoint: Pebble then makes
// the table's earlier writes durable first, since each of those holds the checkpoint too.
func (s *Store) ingest(options sstable.WriterOptions, parts ...pairs) error {
	dir, err := os.MkdirTemp(s.bulkDir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	paths := make([]string, len(parts))
	for i, part := range parts {
		paths[i] = vfs.Default.PathJoin(dir, string(rune('a'+i))+".sst")
		if err := s.writeFile(paths[i], options, part); err != nil {
			return err
		}
	}
	return s.db.Ingest(context.Background(), paths)
}

func (s *Store) writeFile(path string, options sstable.WriterOptions, part pairs) error {
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	for key, value := range part {
		if err = w.Set(key, value); err != nil {
			break
		}
	}
	return errors.Join(err, w.Close())
}
