package cut

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
)

// holdTime lets an export that runs once a week be a day late.
const holdTime = 8 * 24 * time.Hour

func holdPrefix(holder string) string { return fmt.Sprintf("%s_hold_%s_", Pinned, holder) }

// Hold keeps some snapshots of one table for a holder, as far as they still exist, and lets go of that holder's others.
// A hold is a pin in no group, so the bridge removes it once it has expired.
func Hold(ctx context.Context, opened *lake.Lake, name lake.Name, holder string, snapshots ...int64) error {
	return Of(opened, Group{}).amend(ctx, name, func(metadata table.Metadata) (updates []table.Update, _ error) {
		now, held := time.Now().UTC(), holdsOf(metadata, holder)
		for _, id := range snapshots {
			tag := fmt.Sprint(holdPrefix(holder), id)
			if _, has := held[tag]; !has && metadata.SnapshotByID(id) != nil {
				hold := Description{Name: tag, Kind: Pinned, Members: []string{name.Table}, Made: now, Expires: now.Add(holdTime)}
				updates = append(updates, hold.Updates(id)...)
			}
			delete(held, tag)
		}
		for _, tag := range held {
			updates = append(updates, tag.Removal()...)
		}
		return updates, nil
	})
}

// Holds reports whether a holder keeps any of a table's snapshots.
func Holds(metadata table.Metadata, holder string) bool { return len(holdsOf(metadata, holder)) > 0 }

func holdsOf(metadata table.Metadata, holder string) map[string]Tag {
	tags, _ := Tags(metadata) // A later release's tags are left to it.
	for name := range tags {
		if !strings.HasPrefix(name, holdPrefix(holder)) {
			delete(tags, name)
		}
	}
	return tags
}
