package backup

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"time"

	"lakegate/internal/formatversion"
	"lakegate/internal/iceberg/lake"
)

const (
	format = 1

	manifestsFolder = "backups"
	suffix          = ".json.gz"
	idLayout        = "20060102T150405.000Z"
)

var validID = regexp.MustCompile(`^\d{8}T\d{6}\.\d{3}Z$`)

// Manifest describes one backup.
type Manifest struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Time is when the catalog was read.
	Time time.Time `json:"time"`
	// Only is the one part that was asked for, if any.
	Only Part `json:"only,omitempty"`
	// Folder is that of an embedded lake.
	Folder string `json:"folder,omitempty"`
	// Tables are in an order in which each follows those that it is made of.
	Tables []Table `json:"tables"`
	// Gateway has the files by their names in the gateway's folder.
	Gateway []File `json:"gateway"`
}

// Bytes is what a restore writes.
func (m *Manifest) Bytes() (total int64) {
	for _, t := range m.Tables {
		total += t.Bytes
	}
	for _, f := range m.Gateway {
		total += f.Size
	}
	return total
}

// Table is an entry of the catalog.
type Table struct {
	Namespace string `json:"namespace"`
	Table     string `json:"table"`
	UUID      string `json:"uuid"`
	Location  string `json:"location"`
	Bytes     int64  `json:"bytes"`
	// Record is the id of its record, and SHA256 the checksum of that.
	Record string `json:"record"`
	SHA256 string `json:"sha256"`
	// Edited is set on a bronze that another program had changed.
	Edited bool `json:"edited,omitempty"`
}

func (t Table) name() lake.Name { return lake.Name{Namespace: t.Namespace, Table: t.Table} }

// File is a file that has been copied.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// record is a table as it was pinned, with all its files. One without Metadata only notes the files that an unfinished
// backup has copied, so that the next can go on from there.
type record struct {
	Format int `json:"format"`
	// Version is equal for two pins of a table that hold the same.
	Version  string          `json:"version,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Files    []File          `json:"files"`
}

// idAfter returns an id that sorts after the given one, whatever the clock says.
func idAfter(last string) string {
	now := time.Now().UTC().Truncate(time.Millisecond)
	if then, err := time.Parse(idLayout, last); err == nil && !now.After(then) {
		now = then.Add(time.Millisecond)
	}
	return now.Format(idLayout)
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func encode(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(text) > lake.MaxMetadataBytes {
		return nil, errors.New("the list of files is larger than 256 MiB: compact the table, or delete some of its cuts")
	}
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	_, err = zipped.Write(text)
	err = errors.Join(err, zipped.Close())
	return data.Bytes(), err
}

// read decodes a manifest or a record, and checks it against sum unless that is empty.
func (r *Repository) read(ctx context.Context, location, sum string, into any) error {
	data, err := lake.ReadFile(ctx, r.Store, location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return damagedf(location, "it is missing")
	case err != nil:
		return err
	case sum != "" && checksum(data) != sum:
		return damagedf(location, "its checksum differs")
	}
	return decode(location, data, into)
}

func decode(location string, data []byte, into any) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(unzipped, lake.MaxMetadataBytes))
	}
	var stamp struct{ Format int }
	if err != nil || json.Unmarshal(data, &stamp) != nil || stamp.Format < 1 {
		return damagedf(location, "it can't be decoded")
	}
	if err := formatversion.Check(location, stamp.Format, format); err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return damagedf(location, "%v", err)
	}
	return nil
}

func damagedf(location, format string, args ...any) error {
	return fmt.Errorf("%w %s: %s", lake.ErrDamaged, location, fmt.Sprintf(format, args...))
}
