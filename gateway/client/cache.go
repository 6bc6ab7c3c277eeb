package client

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lakegate/internal/diskspace"
)

const (
	cacheFormat = 1
	// maxCacheBytes bounds the results in a cache folder. Those that were read longest ago go first.
	maxCacheBytes = 10 << 30
	// A draft that is older than draftTTL was left by a process that was killed.
	draftTTL = 24 * time.Hour

	cacheSuffix = ".lakegate-query"
	draftInfix  = cacheSuffix + "-draft-"
)

// A cached result is one file: its pages, then its contents as JSON, then their length as a uint32.
type contents struct {
	Format int `json:"format"`
	// ID is the query's, by which the gateway knows the result as a base.
	ID    string       `json:"id"`
	Pages []cachedPage `json:"pages"`
}

type cachedPage struct {
	FirstRow int    `json:"first_row"`
	Offset   int64  `json:"offset"`
	Bytes    int64  `json:"bytes"`
	CRC      uint32 `json:"crc"`
}

// cachePath names the file of a submission's result. It is the gateway that keeps users apart: the token
// only keeps them from replacing each other's files. An identity provider's token changes too often for that.
func (c *Client) cachePath(submission []byte) string {
	token := c.token
	if strings.Contains(token, ".") {
		token = ""
	}
	sum := sha256.Sum256(slices.Concat([]byte(c.base+"\x00"+token+"\x00"), submission))
	return filepath.Join(c.cache, hex.EncodeToString(sum[:16])+cacheSuffix)
}

// A draft collects a result's pages. After a failure it ignores the rest, and keep reports that.
type draft struct {
	path     string
	file     *os.File
	contents contents
	rows     int
	bytes    int64
	err      error
}

func newDraft(path string) *draft {
	d := &draft{path: path, contents: contents{Format: cacheFormat}}
	d.err = os.MkdirAll(filepath.Dir(path), 0o700)
	if d.err == nil {
		d.file, d.err = os.CreateTemp(filepath.Dir(path), strings.TrimSuffix(filepath.Base(path), cacheSuffix)+draftInfix)
	}
	return d
}

func (d *draft) add(page []byte, rows int) {
	d.contents.Pages = append(d.contents.Pages, cachedPage{d.rows, d.bytes, int64(len(page)), crc32.ChecksumIEEE(page)})
	d.rows += rows
	d.write(page)
}

func (d *draft) write(data []byte) {
	d.bytes += int64(len(data))
	if d.err == nil && d.bytes > maxCacheBytes {
		d.err = errors.New("it is larger than the cache")
	}
	if d.err == nil {
		d.err = diskspace.CheckCache(filepath.Dir(d.path), int64(len(data)))
	}
	if d.err == nil {
		_, d.err = d.file.Write(data)
	}
	if d.err != nil {
		d.discard()
	}
}

// keep replaces the earlier result in one step, so that a process which has that open reads on.
func (d *draft) keep(id string) error {
	d.contents.ID = id
	text, err := json.Marshal(d.contents)
	if err != nil {
		return err
	}
	d.write(binary.LittleEndian.AppendUint32(text, uint32(len(text))))
	if d.err != nil {
		return d.err
	}
	if err := d.file.Close(); err != nil {
		return err
	}
	if err := os.Rename(d.file.Name(), d.path); err != nil {
		return err
	}
	return prune(filepath.Dir(d.path), maxCacheBytes)
}

// discard does nothing after keep. What it can't delete, a later prune does.
func (d *draft) discard() {
	if d.file != nil {
		_ = d.file.Close()
		_ = os.Remove(d.file.Name())
	}
}

// prune deletes only files that this package has named.
func prune(dir string, limit int64) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var problems []error
	for _, file := range files {
		isResult := strings.HasSuffix(file.Name(), cacheSuffix)
		if isResult {
			limit -= file.Size()
		}
		abandoned := strings.Contains(file.Name(), draftInfix) && time.Since(file.ModTime()) > draftTTL
		if !abandoned && (!isResult || limit >= 0) {
			continue
		}
		if err := os.Remove(filepath.Join(dir, file.Name())); !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}
