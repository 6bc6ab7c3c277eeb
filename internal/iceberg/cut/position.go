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
	Table lake.Name
	// Holder has no underscore.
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
		removals := all.prune(next)
		if len(all) > maxTablePositions {
			spare := all.spare(next)
			if len(spare) == 0 {
				return nil, fmt.Errorf("%w: %s has %d positions", ErrTooMany, a.Table, maxTablePositions)
			}
			removals = append(removals, slices.MinFunc(spare, all.byNeed).Removal()...)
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
		if err != nil || next.Of != "" || next.holder() != holder || since == "" || !all[since].Made.Before(next.Made) {
			return nil, err
		}
		next.Of = since
		all[until] = next
		return append(all.prune(next), table.NewSetPropertiesUpdate(iceberg.Properties{lake.CutPrefix + until: next.encode()})), nil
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

func (t Tag) holder() string { return t.Name[strings.LastIndexByte(t.Name, '_')+1:] }

// prune removes the positions that have expired, those that the reader of latest has left far behind, and the holder's surplus.
func (all positions) prune(latest Tag) (updates []table.Update) {
	remove := func(tag Tag) {
		updates = append(updates, tag.Removal()...)
		delete(all, tag.Name)
	}
	behind := latest
	for range keptPositions {
		behind = all[behind.Of]
	}
	if behind.holder() == latest.holder() {
		remove(behind)
	}
	var own []Tag
	for _, tag := range all {
		switch {
		case tag.Name == latest.Name || tag.Name == latest.Of:
		case tag.Expired(time.Now()):
			remove(tag)
		case tag.holder() == latest.holder():
			own = append(own, tag)
		}
	}
	slices.SortFunc(own, all.byNeed)
	for _, surplus := range own[:max(0, len(own)+2-maxHolderPositions)] {
		remove(surplus)
	}
	return updates
}

// spare lists the positions that a full table can do without, whoever holds them. So a few holders can't shut out the others.
func (all positions) spare(latest Tag) (spare []Tag) {
	held := map[string]int{}
	for _, tag := range all {
		held[tag.holder()]++
	}
	for name, tag := range all {
		need := all.need(tag)
		if name != latest.Name && name != latest.Of && (need == passed || need < needed && held[tag.holder()] > keptPositions) {
			spare = append(spare, tag)
		}
	}
	return spare
}

func (all positions) byNeed(a, b Tag) int {
	return cmp.Or(cmp.Compare(all.need(a), all.need(b)), a.Made.Compare(b.Made))
}

// The ranks of need.
const (
	passed  = iota // its reader has gone two positions further
	retaken        // its reader has gone back, and taken another
	unused         // the first position of a reader who has not come back
	needed
)

// need ranks a position by how likely a reader is to come back to it. So a busy stream, or a job that keeps failing, never
// takes the position of a job that runs once a day.
func (all positions) need(tag Tag) int {
	rank := needed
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
		return needed
	}
	return rank
}
