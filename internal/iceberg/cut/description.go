package cut

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/formatversion"
	"lakegate/internal/iceberg/lake"
)

const (
	format = 1
	// maxDoubts and maxDoubtLength bound a description.
	maxDoubts      = 4
	maxDoubtLength = 300
)

// Kind says who made a cut, and so how long it lasts.
type Kind string

// The kinds.
const (
	// Step is made by the bridge, each time that the group advances.
	Step Kind = "step"
	// Pinned is a reader's copy of a step cut.
	Pinned Kind = "pin"
	// Named is an operator's, or a schedule's.
	Named Kind = "named"
)

// Description is what each member stores about a cut, beside its tag. It never changes.
type Description struct {
	// Name is the tag's.
	Name  string `json:"-"`
	Group string `json:"group"`
	Kind  Kind   `json:"kind"`
	// Members are the tables that have the tag, by their names in the group's namespace.
	Members []string `json:"members"`
	// Made orders the cuts, and tells one from an earlier attempt under the same name.
	Made time.Time `json:"made"`
	// Expires is zero for a cut that lasts until it is deleted. A group's latest step cuts outlast it.
	Expires time.Time `json:"expires,omitzero"`
	// Time and Position are those of the last source commit that the cut holds, where they are known.
	Time     time.Time `json:"time,omitzero"`
	Position string    `json:"position,omitempty"`
	// AsOf is the time that was asked for, if any.
	AsOf time.Time `json:"as_of,omitzero"`
	// Of names the cut that this one is a copy of, if any.
	Of string `json:"of,omitempty"`
	// Doubts say why the cut may not be a state that the source had, each in a clause. A member may store some that the
	// others lack. A Cut has those of all its members.
	Doubts []string `json:"doubts,omitempty"`
}

// stored is the property's value.
type stored struct {
	Format int `json:"format"`
	Description
}

// Complete reports whether nothing is in doubt.
func (d Description) Complete() bool { return len(d.Doubts) == 0 }

// Why joins the doubts.
func (d Description) Why() string { return strings.Join(d.Doubts, "; ") }

// Expired reports whether the time is past Expires.
func (d Description) Expired(now time.Time) bool {
	return !d.Expires.IsZero() && !now.Before(d.Expires)
}

// Updates put the tag on a member's snapshot, and describe it. They belong in one commit.
func (d Description) Updates(snapshot int64) []table.Update {
	return []table.Update{
		table.NewSetSnapshotRefUpdate(d.Name, snapshot, table.TagRef, 0, 0, 0),
		table.NewSetPropertiesUpdate(iceberg.Properties{lake.CutPrefix + d.Name: d.encode()}),
	}
}

func (d Description) encode() string {
	d.Doubts = slices.Clone(d.Doubts[:min(len(d.Doubts), maxDoubts)])
	for i, doubt := range d.Doubts {
		d.Doubts[i] = fmt.Sprintf("%.*s", maxDoubtLength, doubt)
	}
	text, _ := json.Marshal(stored{format, d}) // which can't fail for these types
	return string(text)
}

// A Tag is one table's part of a cut.
type Tag struct {
	Description
	Snapshot int64
}

// Tags returns a table's parts of cuts, by name. It leaves out a description that is damaged, and gives Snapshot 0 to one
// whose tag another engine has removed. One in a newer format is an error, which comes with all the other tags.
func Tags(metadata table.Metadata) (tags map[string]Tag, err error) {
	tags = map[string]Tag{}
	for key, text := range metadata.Properties() {
		name, isCut := strings.CutPrefix(key, lake.CutPrefix)
		if !isCut {
			continue
		}
		var found stored
		damage := json.Unmarshal([]byte(text), &found)
		if newer := formatversion.Check("the cut "+name, found.Format, format); newer != nil {
			err = newer
		} else if damage == nil {
			found.Name = name
			tags[name] = Tag{Description: found.Description}
		}
	}
	for name, ref := range metadata.Refs() {
		if tag, described := tags[name]; described && ref.SnapshotRefType == table.TagRef {
			tags[name] = Tag{tag.Description, ref.SnapshotID}
		}
	}
	return tags, err
}

// Removal takes a tag and its description off a table.
func (t Tag) Removal() []table.Update {
	updates := []table.Update{table.NewRemovePropertiesUpdate([]string{lake.CutPrefix + t.Name})}
	if t.Snapshot != 0 {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(t.Name))
	}
	return updates
}

var plainName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,63}$`)

// CheckName refuses a name that a named cut can't have.
func CheckName(name string) error {
	reserved := name == table.MainBranch || strings.HasPrefix(name, string(Step)+"_") || strings.HasPrefix(name, string(Pinned)+"_")
	if reserved || !plainName.MatchString(name) {
		return fmt.Errorf("%.80q can't be a cut's name: use a letter and then up to 63 letters, digits, _ . or -, but not main, step_… or pin_…", name)
	}
	return nil
}
