package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"lakegate/bridge/bronze"
	"lakegate/internal/iceberg/lake"
)

// checkSameLake keeps a scheduled backup of an empty or new lake from pushing out those of the one that was lost.
func (c *creation) checkSameLake(tables []*pinned) error {
	known := map[string]bool{}
	for _, t := range c.previous.Tables {
		known[t.UUID] = true
	}
	if len(known) == 0 || slices.ContainsFunc(tables, func(t *pinned) bool { return known[t.Metadata.TableUUID().String()] }) {
		return nil
	}
	return fmt.Errorf("the backups in %s are of another lake: this one has none of their tables. Restore one of them, or choose another folder", c.repository)
}

// checkNoRestore keeps a half restored lake from becoming the newest backup, which the repeated restore would then choose.
// A marker that can't be read counts as none: an old backup's may be in a bucket that is gone.
func (c *creation) checkNoRestore(ctx context.Context, store lake.Store) error {
	seen := map[string]bool{}
	for _, m := range c.earlier {
		if len(m.Tables) == 0 || seen[m.markerPath()] {
			continue
		}
		seen[m.markerPath()] = true
		var found marker
		if text, err := lake.ReadFile(ctx, store, m.markerPath()); err == nil && json.Unmarshal(text, &found) == nil && found.Registering {
			return fmt.Errorf("the restore of the backup %.40s is unfinished, so the lake may lack tables: repeat it, or delete %s to give it up", found.Backup, m.markerPath())
		}
	}
	return nil
}

// findEdits checks each bronze but those that the previous backup found sound in the same state.
func (c *creation) findEdits(ctx context.Context, opened *lake.Lake) error {
	sound := map[Table]bool{}
	for _, t := range c.previous.Tables {
		sound[t] = true
	}
	for i, t := range c.manifest.Tables {
		if sound[t] || !(pinner{config: &c.Config.Bridge}).isLog(t.name()) {
			continue
		}
		w, err := bronze.Open(ctx, opened, t.name())
		if err == nil {
			err = w.Check(ctx)
			w.Close()
		}
		if errors.Is(err, lake.ErrUnavailable) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		} else if err != nil {
			c.manifest.Tables[i].Edited, c.edits = true, append(c.edits, err)
		}
	}
	return nil
}

// droppedLogs finds each bronze that an earlier backup has, and that the lake has lost while a layer still follows it.
func (c *creation) droppedLogs(tables []*pinned) (edits []error) {
	followed := map[string]bool{}
	for _, t := range tables {
		if at, ok := t.position(); ok && t.name == active(t.name) {
			followed[at.Bronze] = true
		}
	}
	for _, t := range tables {
		delete(followed, t.Metadata.TableUUID().String())
	}
	for _, m := range slices.Backward(c.earlier) {
		for _, t := range m.Tables {
			if followed[t.UUID] {
				delete(followed, t.UUID)
				edits = append(edits, fmt.Errorf("%s: %w: it was dropped or renamed. The last backup that has it is %s", t.name(), bronze.ErrEdited, m.ID))
			}
		}
	}
	return edits
}
