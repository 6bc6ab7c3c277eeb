// Package cutrecord keeps the small Delta table, beside the copies in a folder, that says which of their versions belong to one cut.
//
// It has the last cut that was sent of each group, and every named one, in a single file. A cut's rows are replaced in one commit,
// so a reader never finds a mix of two.
package cutrecord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakegate/exporters/delta"
	"lakegate/exporters/status"
	"lakegate/internal/formatversion"
)

// Folder is the table's name, and its folder's. It has no leading underscore, which would hide it from Spark.
const Folder = "lakegate_cuts"

const (
	format         = 1
	formatProperty = "lakegate.cutsFormat"
	// maxRows bounds the table, which every export of a group reads.
	maxRows = 20_000
	// retention keeps the log short, since every export lists it. Only a query that is under way needs an old version.
	retention       = 2 * time.Hour
	checkpointEvery = 10
)

// Table is the record at one version. It is not safe for concurrent use.
type Table struct {
	// Rows are in order of group, name and table.
	Rows []Row

	store delta.Store
	delta *delta.Table
}

// Load reads the record. A folder that has none gives an empty one.
func Load(ctx context.Context, store delta.Store) (*Table, error) {
	loaded, err := delta.Load(ctx, store)
	if err != nil {
		return nil, err
	}
	t := &Table{store: store, delta: loaded}
	if err := t.check(); err != nil {
		return nil, err
	}
	for _, add := range loaded.Files {
		rows, err := t.read(ctx, add)
		if err != nil {
			return nil, err
		}
		t.Rows = append(t.Rows, rows...)
	}
	slices.SortFunc(t.Rows, inOrder)
	return t, nil
}

func (t *Table) check() error {
	if t.delta.Version < 0 {
		return nil
	}
	found, err := strconv.Atoi(t.delta.Metadata.Configuration[formatProperty])
	if err != nil {
		return status.Stopf("it is another Delta table, or has lost its property %s. Move it away, or export to another folder", formatProperty)
	}
	if err := formatversion.Check("it", found, format); err != nil {
		return status.Stopf("%w", err)
	}
	if err := t.delta.CheckWritable(); err != nil {
		return unusable(err)
	}
	if t.delta.Protocol.MinReaderVersion > 1 {
		return unusable(errors.New("another writer has turned on a Delta feature"))
	}
	return nil
}

func unusable(cause error) error {
	return status.Stopf("%w. Delete its folder, and the next export of each cut records that again", cause)
}

func (t *Table) read(ctx context.Context, add *delta.Add) ([]Row, error) {
	name, err := url.PathUnescape(add.Path)
	if err != nil || strings.Contains(name, "/") {
		return nil, unusable(fmt.Errorf("it lists the file %.200q, which isn't in its folder", add.Path))
	}
	data, err := t.store.Read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		slog.Warn("the record of cuts has lost its file, and each cut is recorded again at its next export; check the lifecycle rules", "file", name)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	rows, err := decode(ctx, data)
	if err != nil && ctx.Err() == nil {
		return nil, unusable(fmt.Errorf("its file %s is damaged: %w", name, err))
	}
	return rows, err
}

// Version is -1 until the first Put.
func (t *Table) Version() int64 { return t.delta.Version }

// Of returns the rows of a group's named cut or, for no name, those of its last step cut.
func (t *Table) Of(group, name string) []Row {
	return slices.DeleteFunc(slices.Clone(t.Rows), func(r Row) bool { return r.Group != group || r.Name() != name })
}

// Put replaces the rows of one cut, and reports whether they were others. It also drops the rows about an earlier Delta table in
// one of their folders. If another writer has committed since the Load, the error is delta.ErrConflict.
func (t *Table) Put(ctx context.Context, rows []Row) (committed bool, err error) {
	first := rows[0]
	next := slices.DeleteFunc(slices.Clone(t.Rows), func(old Row) bool {
		replaced := func(r Row) bool { return r.Table == old.Table && r.TableID != old.TableID }
		return old.Group == first.Group && old.Name() == first.Name() || slices.ContainsFunc(rows, replaced)
	})
	for _, row := range rows {
		next = append(next, row.stored())
	}
	slices.SortFunc(next, inOrder)
	if slices.EqualFunc(next, t.Rows, sameButForExportTime) {
		return false, nil
	}
	if len(next) > maxRows {
		return false, status.Stopf("it would have more than %d rows. Export further named cuts to another folder", maxRows)
	}
	if err := t.commit(ctx, next, first); err != nil {
		return false, err
	}
	t.Rows = next
	return true, nil
}

func inOrder(a, b Row) int {
	return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Name(), b.Name()), strings.Compare(a.Table, b.Table))
}

func sameButForExportTime(a, b Row) bool {
	a.Exported = b.Exported
	return a == b
}

func (t *Table) commit(ctx context.Context, rows []Row, changed Row) error {
	laidOut, err := columns()
	if err != nil {
		return err
	}
	add, err := t.upload(ctx, laidOut.Files, rows)
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	actions := []delta.Action{{CommitInfo: map[string]any{
		"timestamp": now, "operation": "EXPORT", "engineInfo": "lakegate", "txnId": uuid.NewString(),
		"operationParameters": map[string]string{"group": changed.Group, "cut": changed.Cut},
	}}, {Add: add}}
	if t.delta.Version < 0 {
		metadata := delta.Metadata{
			ID: uuid.NewString(), Format: delta.Format{Provider: "parquet"}, PartitionColumns: []string{}, CreatedTime: now,
			Configuration: delta.Properties{
				formatProperty:              strconv.Itoa(format),
				delta.FileRetentionProperty: delta.Interval(retention), delta.LogRetentionProperty: delta.Interval(retention),
			},
		}
		if err := metadata.SetFields(laidOut.Fields); err != nil {
			return err
		}
		actions = append(actions, delta.Action{Protocol: new(delta.Protocol{}.With())}, delta.Action{Metadata: &metadata})
	}
	for _, old := range t.delta.Files {
		actions = append(actions, delta.Action{Remove: old.Removal(now)})
	}
	return t.delta.Commit(ctx, actions)
}

// CleanUp writes a checkpoint if one is due, and then deletes the expired files and log.
func (t *Table) CleanUp(ctx context.Context, now time.Time) error {
	if t.delta.SinceCheckpoint() < checkpointEvery {
		return nil
	}
	expiry, err := t.delta.FileExpiry(now)
	if err != nil {
		return err
	}
	if err := t.delta.Checkpoint(ctx, expiry); err != nil {
		return err
	}
	objects, err := delta.OldFiles(ctx, t.store, expiry)
	if err == nil {
		_, err = t.delta.Vacuum(ctx, objects, now)
	}
	return err
}
