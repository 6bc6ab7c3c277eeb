package backup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"lakegate/internal/iceberg/lake"
)

// prune removes the oldest manifests, and only then the files that no other needs. It returns the ids of those backups.
func (r *Repository) prune(ctx context.Context, all []*Manifest, damaged []string, keep int) (removed []string, err error) {
	kept := all[max(len(all)-keep, 0):]
	for _, m := range all[:len(all)-len(kept)] {
		removed = append(removed, m.ID)
	}
	for _, id := range damaged {
		if len(kept) == keep && id < kept[0].ID {
			removed = append(removed, id)
		}
	}
	for i, id := range removed {
		if err := r.Store.Remove(ctx, r.manifestPath(id)); err != nil {
			return removed[:i], err
		}
	}
	tables, gateway := map[string]map[string]Table{}, map[string]bool{}
	for _, m := range kept {
		for _, t := range m.Tables {
			if tables[t.UUID] == nil {
				tables[t.UUID] = map[string]Table{}
			}
			tables[t.UUID][t.Record] = t
		}
		for _, f := range m.Gateway {
			gateway[r.gatewayPath(f)] = true
		}
	}
	listed, err := r.list(ctx, gatewayFolder)
	if err != nil {
		return removed, err
	}
	return removed, errors.Join(r.removeOthers(ctx, slices.Collect(maps.Keys(listed)), gateway), r.pruneTables(ctx, tables))
}

// pruneTables is given the records to keep, by their table's UUID and their id. A listing has each folder's files together,
// so it holds only one table's in memory.
func (r *Repository) pruneTables(ctx context.Context, kept map[string]map[string]Table) error {
	var uuid string
	var files []string
	err := r.Store.List(ctx, r.path(tablesFolder), func(object lake.Object) (err error) {
		if next, _, _ := strings.Cut(strings.TrimPrefix(object.Path, r.path(tablesFolder)+"/"), "/"); next != uuid {
			err = r.pruneTable(ctx, files, kept[uuid])
			uuid, files = next, nil
		}
		files = append(files, object.Path)
		return err
	})
	if err != nil {
		return err
	}
	return r.pruneTable(ctx, files, kept[uuid])
}

// pruneTable removes nothing while a record is damaged, since any of the files may be that one's.
func (r *Repository) pruneTable(ctx context.Context, files []string, kept map[string]Table) error {
	used := map[string]bool{}
	for _, t := range kept {
		found, err := r.record(ctx, t)
		if errors.Is(err, lake.ErrDamaged) {
			return nil
		} else if err != nil {
			return err
		}
		used[r.recordPath(t.UUID, t.Record)] = true
		for _, f := range found.Files {
			used[r.filePath(t.UUID, f.Path)] = true
		}
	}
	return r.removeOthers(ctx, files, used)
}

func (r *Repository) removeOthers(ctx context.Context, files []string, used map[string]bool) error {
	unused := slices.DeleteFunc(files, func(location string) bool { return used[location] })
	return inParallel(ctx, parallelFiles, unused, func(ctx context.Context, _ int, location string) error { return r.Store.Remove(ctx, location) })
}
