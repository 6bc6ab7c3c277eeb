package bases

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"lakegate/internal/diskspace"
)

const (
	format    = 1
	hashBytes = 16
)

// A Hash stands for a row. Should two rows ever share one, the checksum of the page's values shows it to the client.
type Hash [hashBytes]byte

// HashOf takes a row as Trino sends it.
func HashOf(row []byte) Hash { return xxh3.Hash128(row).Bytes() }

// An Owner is who may use a base, and for what.
type Owner struct {
	User string `json:"user"`
	// Shape differs wherever equal rows from Trino could give a client different values.
	Shape string `json:"shape"`
}

// A base's file holds the hashes in the client's order, then the trailer as JSON, then its length as a uint32.
type trailer struct {
	Format int `json:"format"`
	Owner
	Rows      int    `json:"rows"`
	CRC       uint32 `json:"crc"`
	PageBytes int64  `json:"page_bytes"`
	// Parent is the base that this result was compared with.
	Parent string `json:"parent,omitempty"`
}

// A Draft collects a result's hashes. After any failure it ignores the rest, and Keep reports false.
type Draft struct {
	store   *Store
	id      string
	trailer trailer
	// obsolete is the parent's parent. A client that has named the parent no longer needs it.
	obsolete string

	file     *os.File
	pending  []byte
	reserved int64
	ended    bool
}

// Draft starts the base of a query. parent may be nil. The caller ends it with Keep or Discard.
func (s *Store) Draft(id string, owner Owner, parent *Base) *Draft {
	d := &Draft{store: s, id: id, trailer: trailer{Format: format, Owner: owner}}
	if parent != nil {
		d.trailer.Parent, d.obsolete = parent.id, parent.trailer.Parent
	}
	return d
}

// Add takes the next row's hash, and holds it in memory until EndPage.
func (d *Draft) Add(hash Hash) {
	if !d.ended {
		d.pending = append(d.pending, hash[:]...)
	}
}

// EndPage writes the hashes of a page of that size.
func (d *Draft) EndPage(pageBytes int64) {
	if d.ended {
		return
	}
	d.trailer.Rows += len(d.pending) / hashBytes
	d.trailer.PageBytes += pageBytes
	d.trailer.CRC = crc32.Update(d.trailer.CRC, crc32.IEEETable, d.pending)
	if err := d.write(d.pending); err != nil {
		d.fail(err)
	}
	d.pending = d.pending[:0]
}

func (d *Draft) write(data []byte) (err error) {
	size := max(int64(d.trailer.Rows)*hashBytes, leastBytes)
	if d.trailer.Rows > maxRows || size > d.store.max {
		return errNoRoom
	}
	if err := d.store.reserve(size - d.reserved); err != nil {
		return err
	}
	d.reserved = size
	if d.file == nil {
		d.file, err = os.OpenFile(filepath.Join(d.store.dir, d.id+draftSuffix), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
	}
	_, err = d.file.Write(data)
	return err
}

// Keep makes the draft a base, and reports whether it could.
func (d *Draft) Keep() bool {
	if d.ended {
		return false
	}
	text, err := json.Marshal(d.trailer)
	if err == nil {
		err = d.write(binary.LittleEndian.AppendUint32(text, uint32(len(text))))
	}
	if err == nil {
		err = d.file.Close()
	}
	if err == nil {
		err = os.Rename(d.file.Name(), filepath.Join(d.store.dir, d.id))
	}
	if err != nil {
		d.fail(err)
		return false
	}
	d.ended = true
	d.store.add(d.id, d.reserved, d.obsolete)
	return true
}

func (d *Draft) fail(err error) {
	if !errors.Is(err, errNoRoom) && !diskspace.IsFull(err) {
		slog.Warn("gateway: can't store a result's row hashes, so its repeat will be a full read", "id", d.id, "error", err)
	}
	d.Discard()
}

// Discard does nothing after Keep.
func (d *Draft) Discard() {
	if d.ended {
		return
	}
	d.ended = true
	d.store.release(d.reserved)
	if d.file != nil {
		_ = d.file.Close() // what it holds is of no use
		d.store.removeFile(d.id + draftSuffix)
	}
}
