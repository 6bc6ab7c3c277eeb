package share

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"lakegate/exporters/datafile"
	"lakegate/internal/iceberg/lake"
)

// blockBytes is the unit in which a piece is checksummed and read.
const blockBytes = 1 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A piece is one file as recipients get it.
type piece struct {
	// ID is a digest of its sources and its bytes, so a client may cache by it.
	ID string `json:"id"`
	// Layout and Sources are digests of the schema and of the live rows that it was made from.
	Layout  string   `json:"layout"`
	Sources []string `json:"sources"`
	// Path is set for a source file that is served from the lake.
	Path  string `json:"path,omitempty"`
	Rows  int64  `json:"rows"`
	Size  int64  `json:"size"`
	Stats string `json:"stats"`
	// Sums has a checksum of each block as it was audited. No other bytes are ever sent.
	Sums []uint32 `json:"sums"`

	broken atomic.Bool
}

// cached is the room that the piece takes in the cache.
func (p *piece) cached() int64 {
	if p.Path != "" {
		return 0
	}
	return p.Size
}

// A builder makes the pieces of one snapshot.
type builder struct {
	table *table
	plain *datafile.Plain
	store lake.Store
	slots chan struct{}
	// inPlace says that the source files stay long enough to be served from the lake.
	inPlace bool
}

// build makes one piece of some sources, adds it to the table's, and returns its id.
func (b builder) build(ctx context.Context, sources []datafile.Live) (string, error) {
	release, err := acquire(ctx, b.slots)
	if err != nil {
		return "", err
	}
	defer release()
	p := &piece{Layout: b.plain.Digest}
	for _, s := range sources {
		p.Sources, p.Rows = append(p.Sources, s.Digest), p.Rows+s.Rows
	}
	err = b.table.makePiece(p, func(d *draft) error { return b.fill(ctx, p, sources, d) })
	return p.ID, err
}

func acquire(ctx context.Context, slots chan struct{}) (release func(), _ error) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// makePiece gives a piece the audited bytes that fill writes, and adds it to the table's.
func (t *table) makePiece(p *piece, fill func(*draft) error) error {
	d, err := t.share.cache.newDraft(t.dir)
	if err != nil {
		return err
	}
	defer d.discard()
	err = fill(d)
	if d.refused != nil {
		return d.refused // which the Parquet writer doesn't always wrap
	}
	if err == nil {
		err = p.seal(d.content(), t.retained)
	}
	if err == nil {
		err = t.adopt(p, d)
	}
	return err
}

// fill puts audited bytes into the draft: a source file's own if they will do, or else new ones.
func (b builder) fill(ctx context.Context, p *piece, sources []datafile.Live, d *draft) (err error) {
	first := sources[0].File
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: decoding %s failed: %v", lake.ErrDamaged, first.Path, cause)
		}
	}()
	if len(sources) == 1 && p.Rows == first.Rows {
		if err := b.download(ctx, first.Path, first.Size, io.NewOffsetWriter(d, 0)); err != nil {
			return err
		}
		if p.Stats, err = b.plain.Adopt(ctx, sources[0], d.content()); err != nil {
			return fmt.Errorf("auditing %s: %w", first.Path, err)
		}
		if p.Stats != "" {
			if b.inPlace {
				p.Path = first.Path
			}
			return nil
		}
		if err := d.empty(); err != nil {
			return err
		}
	}
	p.Stats, err = b.plain.Rewrite(ctx, sources, d)
	return err
}

func (b builder) download(ctx context.Context, path string, size int64, into io.Writer) error {
	body, err := b.store.Get(ctx, path, 0, size)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w %s: %w", lake.ErrDamaged, path, fs.ErrNotExist)
	} else if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(into, body)
	return err
}

// seal sets the piece's size, checksums and id, which differs from all that are taken.
func (p *piece) seal(content *io.SectionReader, taken []string) error {
	p.Size = content.Size()
	digest, buffer := sha256.New(), make([]byte, blockBytes)
	digest.Write(fmt.Append(nil, p.Layout, p.Sources, p.Path))
	for left := p.Size; left > 0; left -= blockBytes {
		block := buffer[:min(left, blockBytes)]
		if _, err := io.ReadFull(content, block); err != nil {
			return err
		}
		digest.Write(block)
		p.Sums = append(p.Sums, crc32.Checksum(block, castagnoli))
	}
	for p.ID == "" || slices.Contains(taken, p.ID) {
		digest.Write([]byte{0})
		p.ID = hex.EncodeToString(digest.Sum(nil)[:16])
	}
	return nil
}

// adopt stores a piece: its bytes first, so that a record on disk always has them.
func (t *table) adopt(p *piece, d *draft) error {
	for _, earlier := range t.pieces {
		if p.Path != "" && earlier.Path == p.Path && !slices.Equal(earlier.Sums, p.Sums) {
			t.retained = append(t.retained, earlier.ID)
			return fmt.Errorf("%w %s: its bytes have changed since it was first read; restore it", lake.ErrDamaged, p.Path)
		}
	}
	if p.Path == "" {
		if err := d.keep(t.dataPath(p.ID)); err != nil {
			return err
		}
	}
	t.mu.Lock()
	if replaced := t.pieces[p.ID]; replaced != nil {
		t.share.cache.used.Add(-replaced.cached())
	}
	t.pieces[p.ID] = p
	t.mu.Unlock()
	return replaceJSON(t.recordPath(p.ID), p)
}
