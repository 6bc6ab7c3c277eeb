package share

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// A table is one table of one share.
type table struct {
	share            *share
	schema, name, id string
	source           lake.Name
	// written is its name in the config, or as a pattern found it.
	written, dir string
	// group is nil for a table that advances by itself.
	group *group
	// tried is closed after the first advance, whatever came of it.
	tried chan struct{}
	// repair asks for an advance now, since a piece has broken.
	repair chan struct{}

	// Only the server's Run uses these three.
	loaded    bool
	cancel    context.CancelFunc
	following *sync.WaitGroup

	// Only follow changes what is below. It alone uses view and retained, and reads the rest without the lock.
	view *snapshot.View // that the newest version shows
	// retained are the pieces that the next advance may reuse, though no version lists them.
	retained []string

	mu       sync.Mutex
	versions []*version // oldest first
	pieces   map[string]*piece
	problem  error // of the last advance
	// dropped holds from when the table was found missing until it advances again, whatever else fails meanwhile.
	dropped bool
}

// A version is a snapshot as recipients see it.
type version struct {
	Number   int64  `json:"number"`
	UUID     string `json:"uuid"`
	Snapshot int64  `json:"snapshot"`
	// Schema is Delta's schemaString.
	Schema string   `json:"schema"`
	Pieces []string `json:"pieces"`
	// EarlierNames are those of the columns of all versions before it.
	EarlierNames columnNames `json:"earlier_names,omitempty"`
	// Cut is set for a table of a group.
	Cut *cutInfo `json:"cut,omitempty"`
	// Feed is set in a share with a change feed.
	Feed *feed `json:"feed,omitempty"`
	// Checked is when the lake last had these rows as the table's. It changes under the table's lock.
	Checked time.Time `json:"checked"`

	// leased is when the last URL to its pieces expires. On disk it is the file's time of modification.
	leased time.Time
}

func newTable(of *share, written string, source lake.Name) *table {
	t := &table{
		share: of, written: written, source: source, schema: objectName(source.Namespace), name: objectName(source.Table),
		tried: make(chan struct{}), repair: make(chan struct{}, 1), pieces: map[string]*piece{},
	}
	if !strings.Contains(written, ".") {
		t.name = objectName(strings.ToLower(written))
	}
	t.id = objectID(of.name, t.schema, t.name)
	return t
}

func (t *table) key() string { return t.schema + " " + t.name }

func (t *table) String() string { return t.share.name + "." + t.schema + "." + t.name }

func (t *table) versionPath(v *version) string {
	return filepath.Join(t.dir, fmt.Sprintf("%020d.version", v.Number))
}

func (t *table) recordPath(id string) string { return filepath.Join(t.dir, id+".piece") }

func (t *table) dataPath(id string) string { return filepath.Join(t.dir, id+".parquet") }

// load reads the complete versions and pieces, and deletes the rest, which a crash or a person has left.
func (t *table) load(dir string) error {
	t.dir = dir
	err := os.MkdirAll(dir, 0o700)
	entries, listErr := os.ReadDir(dir)
	whole := map[string]bool{filepath.Join(dir, holdsFile): true}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch filepath.Ext(path) {
		case ".piece":
			if p := new(piece); readJSON(path, p) == nil && path == t.recordPath(p.ID) && t.hasData(p) {
				t.pieces[p.ID], t.retained, whole[path], whole[t.dataPath(p.ID)] = p, append(t.retained, p.ID), true, p.Path == ""
				t.share.cache.used.Add(p.cached())
			}
		case ".version":
			info, err := entry.Info()
			if v := new(version); err == nil && readJSON(path, v) == nil && path == t.versionPath(v) {
				v.leased, t.versions, whole[path] = info.ModTime(), append(t.versions, v), true
			}
		}
	}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !whole[path] {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return errors.Join(err, listErr)
}

func (t *table) hasData(p *piece) bool {
	info, err := os.Stat(t.dataPath(p.ID))
	return int64(len(p.Sums)) == (p.Size+blockBytes-1)/blockBytes && (p.Path != "" || (err == nil && info.Size() == p.Size))
}

func (t *table) newest() *version {
	if len(t.versions) == 0 {
		return nil
	}
	return t.versions[len(t.versions)-1]
}

// current is the version that recipients get, or nil. In a group it isn't the newest until every table has that.
func (t *table) current() *version {
	if t.group == nil {
		return t.newest()
	}
	return t.numbered(t.group.served.Load())
}

// numbered returns nil for a version that is gone, or that the table's group can't serve.
func (t *table) numbered(number int64) *version {
	at := slices.IndexFunc(t.versions, func(v *version) bool { return v.Number == number })
	if at < 0 || t.group != nil && (number > t.group.served.Load() || !t.group.wants(t.versions[at].Cut)) {
		return nil
	}
	return t.versions[at]
}

// intact returns a version's pieces, unless one of them is lost or has failed its checksum.
func (t *table) intact(v *version) ([]*piece, bool) {
	if v.trimmed() {
		return nil, false
	}
	return t.intactPieces(v.Pieces)
}

func (v *version) trimmed() bool { return v.Feed != nil && v.Feed.Trimmed }

func (t *table) intactPieces(ids []string) ([]*piece, bool) {
	pieces := make([]*piece, len(ids))
	for i, id := range ids {
		pieces[i] = t.pieces[id]
		if pieces[i] == nil || pieces[i].broken.Load() {
			return nil, false
		}
	}
	return pieces, true
}

func (t *table) piece(id string) *piece {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pieces[id]
}

// leased reports whether a URL to one of the table's files may still work.
func (t *table) leased() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.versions, func(v *version) bool { return time.Now().Before(v.leased) })
}

func (t *table) cachedBytes() (size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.pieces {
		size += p.cached()
	}
	return size
}

// unserved tells the operator why recipients can't read the table, if they can't.
func (t *table) unserved() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, err := t.listLocked(0); err != nil {
		return fmt.Errorf("sharing %s: %w", t.source, cmp.Or(t.problem, err))
	}
	return nil
}
