package cut

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/commit"
)

const (
	// StepTime is how long a step cut lasts, unless newer ones crowd it out.
	StepTime = 2 * time.Minute
	// A table has at most maxSteps step cuts, and fewer if their descriptions exceed maxStepBytes, but room for minSteps.
	// Every commit writes them all again.
	maxSteps     = 60
	minSteps     = 8
	maxStepBytes = 32 << 10
)

// NewStep describes a step cut that is made now. It is newer than one made at the given time, whatever the clock says.
func NewStep(group string, members []string, after time.Time) Description {
	made := time.Now().UTC().Truncate(time.Millisecond)
	if !made.After(after) {
		made = after.UTC().Add(time.Millisecond)
	}
	name := string(Step) + "_" + strings.Replace(made.Format("20060102_150405.000"), ".", "_", 1)
	return Description{Name: name, Group: group, Kind: Step, Members: members, Made: made, Expires: made.Add(StepTime)}
}

// Tagging is how a member's writer adds it to a cut. The same commit removes what Expiry does.
func (d Description) Tagging(keep ...string) commit.Amendment {
	return func(metadata table.Metadata, current int64) []table.Update {
		return append(Expiry(time.Now(), append(slices.Clip(keep), d.Name)...)(metadata, current), d.Updates(current)...)
	}
}

// Expiry removes a table's tags that have expired, and the step cuts for which it has no room. Those to keep stay:
// the group's latest cut, and its latest complete one.
func Expiry(now time.Time, keep ...string) commit.Amendment {
	return func(metadata table.Metadata, _ int64) (updates []table.Update) {
		tags, _ := Tags(metadata) // A later release's tags are left for it to expire.
		steps, room := 0, 0
		for _, tag := range slices.SortedFunc(maps.Values(tags), func(a, b Tag) int { return b.Made.Compare(a.Made) }) {
			if tag.Kind == Step && steps == 0 {
				room = max(minSteps, min(maxSteps, maxStepBytes/len(tag.encode())))
			}
			if tag.Kind == Step {
				steps++
			}
			if (tag.Expired(now) || tag.Kind == Step && steps > room) && !slices.Contains(keep, tag.Name) {
				updates = append(updates, tag.Removal()...)
			}
		}
		return updates
	}
}
