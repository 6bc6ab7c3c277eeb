package backup

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"lakegate/internal/diskspace"
	"lakegate/internal/iceberg/lake"
)

const (
	tablesFolder = "tables"
	// A table's progress is stored after this long, or this many files. That is what kill -9 can cost.
	progressInterval, progressFiles = 10 * time.Second, 100
)

func (r *Repository) recordPath(uuid, id string) string {
	return r.path(tablesFolder, uuid, "records", id+suffix)
}

// filePath keeps the file's own name, so that an operator can find it.
func (r *Repository) filePath(uuid, location string) string {
	folder, name := path.Split(location)
	return r.path(tablesFolder, uuid, "files", checksum([]byte(folder))[:8]+"-"+name)
}

func (r *Repository) record(ctx context.Context, t Table) (*record, error) {
	found := &record{}
	return found, r.read(ctx, r.recordPath(t.UUID, t.Record), t.SHA256, found)
}

// tableCopy brings the repository's files of one table up to date. A path always names the same bytes, so a file is copied once.
type tableCopy struct {
	repository *Repository
	source     lake.Store
	table      Table
	copied     *tally

	mu sync.Mutex
	// held are the files that the repository has, by their paths in the lake. unrecorded are those that no record names yet.
	held       map[string]File
	unrecorded []File
	lastID     string
	recordedAt time.Time
}

func (r *Repository) copyTable(ctx context.Context, source lake.Store, t *pinned, copied *tally) (Table, error) {
	c := &tableCopy{repository: r, source: source, copied: copied, held: map[string]File{}, recordedAt: time.Now()}
	c.table = Table{Namespace: t.name.Namespace, Table: t.name.Table, UUID: t.Metadata.TableUUID().String(), Location: t.Metadata.Location()}
	last, err := c.recall(ctx)
	if err != nil {
		return c.table, err
	}
	if last == nil || last.Version != t.version() || slices.ContainsFunc(last.Files, func(f File) bool { return c.held[f.Path] != f }) {
		if last, err = c.update(ctx, t); err != nil {
			return c.table, errors.Join(err, c.recordLeftovers(ctx))
		}
	}
	for _, f := range last.Files {
		c.table.Bytes += f.Size
	}
	return c.table, nil
}

// recall reads the newest full record, if any, and the progress since. A file counts only if it is still there, with its size.
func (c *tableCopy) recall(ctx context.Context) (*record, error) {
	r, uuid := c.repository, c.table.UUID
	listed, err := r.list(ctx, tablesFolder, uuid)
	if err != nil {
		return nil, err
	}
	for _, location := range slices.Backward(slices.Sorted(maps.Keys(listed))) {
		id := strings.TrimSuffix(path.Base(location), suffix)
		if !validID.MatchString(id) || location != r.recordPath(uuid, id) {
			continue
		}
		c.lastID = max(c.lastID, id)
		data, err := lake.ReadFile(ctx, r.Store, location)
		if err != nil {
			return nil, err
		}
		found := &record{}
		if err := decode(location, data, found); errors.Is(err, lake.ErrDamaged) {
			continue // a killed backup has left it torn
		} else if err != nil {
			return nil, err
		}
		for _, f := range found.Files {
			if size, there := listed[r.filePath(uuid, f.Path)]; there && size == f.Size {
				c.held[f.Path] = f
			}
		}
		if found.Metadata != nil {
			c.table.Record, c.table.SHA256 = id, checksum(data)
			return found, nil
		}
	}
	return nil, nil
}

// update copies the files that are lacking, and writes a full record.
func (c *tableCopy) update(ctx context.Context, t *pinned) (*record, error) {
	metadata, err := t.narrowed()
	if err != nil {
		return nil, err
	}
	sizes, err := filesOf(ctx, c.source, metadata)
	if err != nil {
		return nil, err
	}
	paths := slices.Sorted(maps.Keys(sizes))
	lacking := slices.DeleteFunc(slices.Clone(paths), func(location string) bool { return c.held[location].Path != "" })
	err = inParallel(ctx, parallelFiles, lacking, func(ctx context.Context, _ int, location string) error {
		return c.copyFile(ctx, File{Path: location, Size: sizes[location]})
	})
	if err != nil {
		return nil, err
	}
	full := &record{Format: format, Version: t.version()}
	for _, location := range paths {
		full.Files = append(full.Files, c.held[location])
	}
	if full.Metadata, err = json.Marshal(metadata); err != nil {
		return nil, err
	}
	c.table.SHA256, err = c.write(ctx, full)
	c.table.Record = c.lastID
	return full, err
}

func (c *tableCopy) copyFile(ctx context.Context, want File) error {
	r := c.repository
	if r.local() {
		if err := diskspace.Check(r.root, want.Size); err != nil {
			return err
		}
	}
	f, err := transfer(ctx, r.Store, r.filePath(c.table.UUID, want.Path), c.source, want.Path, want)
	if err != nil {
		return err
	}
	c.copied.add(f)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[f.Path], c.unrecorded = f, append(c.unrecorded, f)
	if len(c.unrecorded) < progressFiles && time.Since(c.recordedAt) < progressInterval {
		return nil
	}
	slog.Info("backing up", "table", c.table.name().String(), "files", len(c.held))
	_, err = c.write(ctx, &record{Format: format, Files: c.unrecorded})
	return err
}

// recordLeftovers saves the progress after a failure or an interrupt.
func (c *tableCopy) recordLeftovers(ctx context.Context) error {
	if len(c.unrecorded) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), progressInterval)
	defer cancel()
	_, err := c.write(ctx, &record{Format: format, Files: c.unrecorded})
	return err
}

// write stores a record under the next id, and returns its checksum.
func (c *tableCopy) write(ctx context.Context, next *record) (string, error) {
	data, err := encode(next)
	if err != nil {
		return "", err
	}
	c.lastID = idAfter(c.lastID)
	if err := lake.WriteFile(ctx, c.repository.Store, c.repository.recordPath(c.table.UUID, c.lastID), data); err != nil {
		return "", err
	}
	c.unrecorded, c.recordedAt = nil, time.Now()
	return checksum(data), nil
}
