package cut

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
)

const (
	positionPrefix = string(Pinned) + "_changes_"
	// maxTablePositions and maxHolderPositions bound one table's positions, and those of one holder among them.
	maxTablePositions  = 100
	maxHolderPositions = 20
	// keptPositions is how many positions a reader keeps, its latest included.
	keptPositions = 5
	// positionSlack lets a reader who polls an idle table keep one position for a while.
	positionSlack = time.Hour
)

// Positions keeps the places of those who read tables' changes. A position is a pin of one table, in no group, so it expires,
// is backed up and loses excluded columns as any pin does. Its Of names the position that its reader came from.
// No name is used twice, so a position means the same rows for as long as it exists.
type Positions struct{ cuts *Cuts }

// PositionsIn does no I/O.
func PositionsIn(opened *lake.Lake) *Positions { return &Positions{Of(opened, Group{})} }

// Advance is a request for a position.
type Advance struct {
	Table  lake.Name
	Holder string
	// Since is the reader's last position, if it has one.
	Since string
	// At names the tag whose snapshot is wanted. Without it that is the current one.
	At   string
	Keep time.Duration
}

// State loads a table's metadata.
func (p *Positions) State(ctx context.Context, name lake.Name) (lake.State, error) {
	return p.cuts.state(ctx, name)
}

// Advance returns a position that lasts for at least a.Keep. That is a.Since itself, if it would do.
func (p *Positions) Advance(ctx context.Context, a Advance) (next Tag, err error) {
	err = p.cuts.amend(ctx, a.Table, func(metadata table.Metadata) ([]table.Update, error) {
		now, wanted := time.Now().UTC(), metadata.SnapshotByName(cmp.Or(a.At, table.MainBranch))
		if wanted == nil {
			return nil, fmt.Errorf("%w: %s lacks the snapshot to pin", ErrNone, a.Table)
		}
		all := positionsOf(metadata)
		if a.Since != "" {
			if next, err = all.get(a.Since); err != nil {
				return nil, err
			}
			if next.Snapshot == wanted.SnapshotID && !next.Expired(now.Add(a.Keep)) {
				return nil, nil
			}
		}
		next = Tag{Snapshot: wanted.SnapshotID, Description: Description{
			Name: positionPrefix + strings.ToLower(rand.Text()[:16]) + "_" + a.Holder, Kind: Pinned, Members: []string{a.Table.Table},
			Made: now, Expires: now.Add(a.Keep + positionSlack).Truncate(time.Second), Of: a.Since,
		}}
		all[next.Name] = next
		removals := all.prune(next, a.Holder)
		if len(all) > maxTablePositions {
			return nil, fmt.Errorf("%w: %s has %d positions", ErrTooMany, a.Table, maxTablePositions)
		}
		return append(removals, next.Updates(next.Snapshot)...), nil
	})
	return next, err
}

// Link records that a reader goes from one position to another that it took without naming the first.
func (p *Positions) Link(ctx context.Context, name lake.Name, holder, since, until string) error {
	return p.cuts.amend(ctx, name, func(metadata table.Metadata) ([]table.Update, error) {
		all := positionsOf(metadata)
		next, err := all.get(until)
		if err != nil || next.Of != "" || !next.heldBy(holder) || since == "" || !all[since].Made.Before(next.Made) {
			return nil, err
		}
		next.Of = since
		all[until] = next
		return append(all.prune(next, holder), table.NewSetPropertiesUpdate(iceberg.Properties{lake.CutPrefix + until: next.encode()})), nil
	})
}

// Position finds one by its name, or returns ErrNone.
func Position(metadata table.Metadata, name string) (Tag, error) {
	return positionsOf(metadata).get(name)
}

// positions are one table's, by name.
type positions map[string]Tag

func positionsOf(metadata table.Metadata) positions {
	tags, _ := Tags(metadata) // A later release's tags are left to it.
	maps.DeleteFunc(tags, func(name string, tag Tag) bool { return tag.Group != "" || !strings.HasPrefix(name, positionPrefix) })
	return tags
}

func (all positions) get(name string) (Tag, error) {
	if tag := all[name]; tag.Snapshot != 0 && !tag.Expired(time.Now()) {
		return tag, nil
	}
	return Tag{}, fmt.Errorf("%w: the position %.80q", ErrNone, name)
}

func (t Tag) heldBy(holder string) bool { return strings.HasSuffix(t.Name, "_"+holder) }

// prune removes the positions that have expired, those that the reader of latest has left far behind, and the holder's surplus.
func (all positions) prune(latest Tag, holder string) (updates []table.Update) {
	remove := func(tag Tag) {
		updates = append(updates, tag.Removal()...)
		delete(all, tag.Name)
	}
	behind := latest
	for range keptPositions {
		behind = all[behind.Of]
	}
	if behind.heldBy(holder) {
		remove(behind)
	}
	var own []Tag
	for _, tag := range all {
		switch {
		case tag.Name == latest.Name || tag.Name == latest.Of:
		case tag.Expired(time.Now()):
			remove(tag)
		case tag.heldBy(holder):
			own = append(own, tag)
		}
	}
	slices.SortFunc(own, func(a, b Tag) int { return cmp.Or(cmp.Compare(all.need(a), all.need(b)), a.Made.Compare(b.Made)) })
	for _, surplus := range own[:max(0, len(own)+2-maxHolderPositions)] {
		remove(surplus)
	}
	return updates
}

// need ranks a position by how likely a reader is to come back to it. So a busy stream, or a job that keeps failing, never
// takes the position of a job that runs once a day.
func (all positions) need(tag Tag) int {
	const passed, retaken, unused, current = 0, 1, 2, 3
	rank := current
	if tag.Of == "" {
		rank = unused
	}
	followed := false
	for _, other := range all {
		switch {
		case all[other.Of].Of == tag.Name:
			return passed
		case other.Of == tag.Name:
			followed = true
		case tag.Of != "" && other.Of == tag.Of && other.Made.After(tag.Made):
			rank = retaken
		}
	}
	if followed {
		return current
	}
	return rank
}
