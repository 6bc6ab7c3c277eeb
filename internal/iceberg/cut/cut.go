// Package cut keeps the states in which the tables of a group agree with each other.
//
//	c, err := cut.Of(opened, group).Find(ctx, "")
//	view, err := c.View(ctx, table)
//
// A cut is a tag of one name on each member, with a description in a table property that is set in the same commit. It exists
// once every member has both. So there is no registry, and a crash between two members leaves tags that no reader takes for a cut.
package cut

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// Errors, sorted by what the caller may do.
var (
	// ErrNone means that the group has no cut of that name, or none yet.
	ErrNone = errors.New("no such cut")
	// ErrIncomplete means that the cut, or each of them, has doubts, and that the group doesn't allow those.
	ErrIncomplete = errors.New("incomplete")
	// ErrNotMember means that the cut was made without the table.
	ErrNotMember = errors.New("is not in the cut")
	// ErrExists means that the name is taken.
	ErrExists = errors.New("the name is taken")
	// ErrTooMany means that the group has as many pins, or named cuts, as it may have.
	ErrTooMany = errors.New("too many cuts")
)

// Cut is a cut that every member has. It never changes, and is safe for concurrent use.
type Cut struct {
	Description
	// Namespace has the Members.
	Namespace string
	// Behind is set by Latest if it passed over newer cuts, and says why.
	Behind string

	store lake.Store
	parts map[string]part
}

// part is a member as it was found. Its name is not the member's if the table has since become inactive.
type part struct {
	name     lake.Name
	state    lake.State
	snapshot int64
}

// Origin is the name of the cut that this one is a copy of, or else its own. Cuts of one origin hold the same rows.
func (c *Cut) Origin() string { return cmp.Or(c.Of, c.Name) }

// Tables are the Members.
func (c *Cut) Tables() []lake.Name {
	names := make([]lake.Name, len(c.Members))
	for i, member := range c.Members {
		names[i] = lake.Name{Namespace: c.Namespace, Table: member}
	}
	return names
}

// Has reports whether a table is a member.
func (c *Cut) Has(name lake.Name) bool {
	_, has := c.parts[name.Table]
	return has && name.Namespace == c.Namespace
}

// Snapshot returns the snapshot that a member has in the cut, and the table's present name, which is another if it is inactive.
func (c *Cut) Snapshot(name lake.Name) (now lake.Name, id int64, err error) {
	if !c.Has(name) {
		return name, 0, fmt.Errorf("%s %w %s of group %s, which was made without it", name, ErrNotMember, c.Name, c.Group)
	}
	return c.parts[name.Table].name, c.parts[name.Table].snapshot, nil
}

// View returns a member as it is in the cut, with the columns that it had then. Like any view it stays readable for the
// retention grace, even if the cut expires.
func (c *Cut) View(ctx context.Context, name lake.Name) (*snapshot.View, error) {
	return c.ViewFrom(ctx, snapshot.Blank(c.store, name))
}

// ViewFrom is View, but reads only the manifests that another view of the member lacks.
func (c *Cut) ViewFrom(ctx context.Context, other *snapshot.View) (*snapshot.View, error) {
	_, id, err := c.Snapshot(other.Name)
	if err != nil {
		return nil, err
	}
	return ViewOf(ctx, other, c.parts[other.Name.Table].state, id)
}

// ViewOf returns a tagged snapshot with the columns that it was written with, as Trino reads it.
func ViewOf(ctx context.Context, other *snapshot.View, state lake.State, id int64) (*snapshot.View, error) {
	tagged := state.Metadata.SnapshotByID(id)
	if tagged == nil {
		return nil, fmt.Errorf("%s: %w: its metadata has a tag on snapshot %d, but not that snapshot", other.Name, lake.ErrDamaged, id)
	}
	view, err := other.At(ctx, state, tagged, nil)
	if err != nil {
		return nil, err
	}
	view.Schema = Schema(state.Metadata, id)
	delete(view.Properties, lake.LoadingProperty) // No cut is made of a table that is loading.
	return view, nil
}

// Schema is the one that a snapshot was written with, or the table's if it doesn't say.
func Schema(metadata table.Metadata, id int64) *iceberg.Schema {
	current := metadata.CurrentSchema()
	if s := metadata.SnapshotByID(id); s != nil && s.SchemaID != nil && *s.SchemaID != current.ID {
		for _, schema := range metadata.Schemas() {
			if schema.ID == *s.SchemaID {
				return schema
			}
		}
	}
	return current
}
