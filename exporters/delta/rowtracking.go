package delta

import (
	"encoding/json"
	"fmt"
)

const (
	rowTrackingDomain = "delta.rowTracking"
	suspendedProperty = "delta.rowTrackingSuspended"
	preservedTag      = "delta.rowTracking.preserved"
)

// RowIDs numbers a file's rows in a table with row tracking. Commit sets it.
type RowIDs struct {
	BaseRowID               *int64 `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64 `json:"defaultRowCommitVersion,omitempty"`
}

// assignRowIDs numbers the rows of new files from the high watermark on. A file that only gains a deletion vector keeps its numbers.
func (c *pending) assignRowIDs() error {
	tracked := c.protocol.Supports(featureRowTracking) && !c.metadata.Configuration.isTrue(suspendedProperty)
	state := struct{ RowIDHighWaterMark int64 }{-1}
	if err := c.table.readDomain(rowTrackingDomain, &state); err != nil {
		return err
	}
	highest, removes := state.RowIDHighWaterMark, false
	for i, action := range c.actions {
		removes = removes || action.Remove != nil
		if action.Add == nil {
			continue
		}
		add := *action.Add
		c.actions[i].Add = &add
		switch live := c.table.Files[add.Path]; {
		case !tracked:
			add.RowIDs = RowIDs{}
		case live != nil && live.BaseRowID != nil:
			add.RowIDs = live.RowIDs
		default:
			var stats struct{ NumRecords *int64 }
			if json.Unmarshal([]byte(add.Stats), &stats) != nil || stats.NumRecords == nil {
				return fmt.Errorf("row tracking needs the number of rows in %s, which its statistics lack", add.Path)
			}
			add.RowIDs = RowIDs{BaseRowID: new(highest + 1), DefaultRowCommitVersion: new(c.table.Version + 1)}
			highest += *stats.NumRecords
		}
	}
	if !tracked {
		return nil
	}
	// A row that leaves one file may be back in another, under a new id.
	c.info["tags"] = Properties{preservedTag: fmt.Sprint(!removes)}
	if highest == state.RowIDHighWaterMark {
		return nil
	}
	return c.setInDomain(rowTrackingDomain, "rowIdHighWaterMark", highest)
}
