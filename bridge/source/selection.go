package source

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/change"
)

// Selection is the columns of a table that we store or would store, in the source's order. A row has a value for each of its
// Columns, and a key one for each of Key. It never changes.
type Selection struct {
	Table   *Table
	Columns []Selected
	// Key are indexes into Columns, in the order of the stored key.
	Key []int
	// Gone are the stored columns that the source no longer has.
	Gone []string
	// Shape describes a row, and KeyShape a key.
	Shape, KeyShape *change.Shape
	// Whole is Shape and then the excluded columns, which a table must see before it admits a row.
	Whole *change.Shape
	// RangeColumns are those of Columns by which ranges are cut. Go sorts the first OrderedColumns of them as the source does.
	RangeColumns   []int
	OrderedColumns int

	// excluded are the fields that the options leave out.
	excluded []change.Field

	indexed, exact bool
}

// Selected is a source's column as we store it.
type Selected struct {
	// Name is its name in our tables.
	Name string
	// Field is what Debezium gives, in the modes that it runs in.
	Field change.Field
	// Type is the stored column's, or what a new one would get.
	Type change.Type
	// Stored is its index in the stored schema, or -1 for a new column.
	Stored int
	// Skipped says why it can't be compared. It is then Unavailable in every row.
	Skipped string

	source *Column
	conversion
}

// Select maps the table to a stored schema, which is nil for a new table. A column that either the options or the schema
// exclude is never read.
func (t *Table) Select(stored *change.Schema, options change.Options) (*Selection, error) {
	if t.rowFilter != "" {
		return nil, fmt.Errorf("%s isn't read, since that would bring in the rows that %s drops. "+
			"If that transform is meant for other tables, name their topics in its topic.regex", t.Origin, t.rowFilter)
	}
	if stored == nil {
		stored = &change.Schema{}
	}
	options = inherit(options, stored)
	shape := &change.Shape{}
	for _, c := range t.Columns {
		shape.Fields = append(shape.Fields, change.Field{Name: fieldName(c.Field.Name, stored)})
	}
	if err := t.checkExclude(stored, &options, shape); err != nil {
		return nil, err
	}
	s := &Selection{Table: t}
	for i := range t.Columns {
		field := shape.Fields[i].Name
		c := Selected{Name: options.NameIn(shape, field), Field: t.Columns[i].Field, source: &t.Columns[i]}
		if c.Name == "" {
			s.excluded = append(s.excluded, shape.Fields[i])
			continue
		}
		c.Field.Name, c.Stored = field, findStored(stored, field, c.Name)
		if c.Stored < 0 && (c.source.Unsent || stored.Filters(c.Name)) {
			continue
		}
		if c.Stored >= 0 {
			c.Name = stored.Columns[c.Stored].Name
		}
		if other := s.index(c.Name); other >= 0 {
			return nil, fmt.Errorf("%s: columns %s and %s would both be named %s. Set tables.%s.rename.%[3]s to another name",
				t.Origin, s.Columns[other].Field.Name, field, c.Name, options.Name)
		}
		s.Columns = append(s.Columns, c)
	}
	modes := s.inferModes(stored)
	for i := range s.Columns {
		s.Columns[i].adapt(stored, &options, modes)
	}
	for _, c := range stored.Columns {
		if !c.Dropped && s.index(c.Name) < 0 && !hasField(shape, c.Field) {
			s.Gone = append(s.Gone, c.Name)
		}
	}
	if err := s.findKey(stored, &options); err != nil {
		return nil, fmt.Errorf("%s: %w", t.Origin, err)
	}
	s.finish()
	return s, nil
}

func (s *Selection) index(name string) int {
	return slices.IndexFunc(s.Columns, func(c Selected) bool { return c.Name == name })
}

// findKey takes the stored key, or else the options', or else the source's.
func (s *Selection) findKey(stored *change.Schema, options *change.Options) error {
	names := stored.Key
	for _, fallback := range [][]string{options.Key, s.Table.Key} {
		if len(names) == 0 {
			names = fallback
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("the table has no primary key. Set tables.%s.key to the columns that identify a row (for load: --key COL,COL)", options.Name)
	}
	for _, name := range names {
		i := s.index(name)
		if i < 0 {
			i = slices.IndexFunc(s.Columns, func(c Selected) bool {
				return strings.EqualFold(c.Field.Name, name) || strings.EqualFold(c.Name, name)
			})
		}
		switch {
		case i < 0:
			return fmt.Errorf("key column %s is excluded, or isn't at the source. If it was renamed there, set tables.%s.rename.NEW_NAME to %[1]s", name, options.Name)
		case s.Columns[i].Skipped != "":
			return fmt.Errorf("key column %s can't be compared: %s", name, s.Columns[i].Skipped)
		case slices.Contains(s.Key, i):
			return fmt.Errorf("the key names column %s twice", name)
		}
		s.Key = append(s.Key, i)
	}
	return nil
}

// finish derives all that follows from Columns and Key.
func (s *Selection) finish() {
	s.Shape, s.KeyShape = &change.Shape{}, &change.Shape{}
	for _, c := range s.Columns {
		s.Shape.Fields = append(s.Shape.Fields, c.Field)
	}
	for _, i := range s.Key {
		s.KeyShape.Fields = append(s.KeyShape.Fields, s.Columns[i].Field)
	}
	s.Whole = &change.Shape{Fields: slices.Concat(s.Shape.Fields, s.excluded)}
	s.chooseIndex()
}

// New are the names of the columns that the stored schema lacks.
func (s *Selection) New() (names []string) {
	for _, c := range s.Columns {
		if c.Stored < 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

// Without leaves out some columns, which are then never read. It keeps those of the key.
func (s *Selection) Without(names ...string) *Selection {
	next := *s
	next.Columns, next.Key = nil, nil
	for i, c := range s.Columns {
		if slices.Contains(s.Key, i) || !slices.Contains(names, c.Name) {
			next.Columns = append(next.Columns, c)
		}
	}
	for _, i := range s.Key {
		next.Key = append(next.Key, next.index(s.Columns[i].Name))
	}
	next.finish()
	return &next
}

// KeyOf picks a row's key.
func (s *Selection) KeyOf(row []change.Value) []change.Value {
	key := make([]change.Value, len(s.Key))
	for i, column := range s.Key {
		key[i] = row[column]
	}
	return key
}

// Message is a row as a decoder would give it, with no position. Its excluded columns are null.
func (s *Selection) Message(op change.Op, row []change.Value) *change.Message {
	row = append(slices.Clip(row), make([]change.Value, len(s.excluded))...)
	return &change.Message{
		Meta: change.Meta{Op: op}, Origin: s.Table.Origin,
		Row: change.Image{Shape: s.Whole, Values: row}, Key: change.Image{Shape: s.KeyShape, Values: s.KeyOf(row)},
	}
}

// Fingerprint is equal for selections whose ranges and hashes mean the same, so that stored progress can be resumed.
func (s *Selection) Fingerprint() string {
	digest := sha256.Sum256(fmt.Appendln(nil, hashVersion, s.Table.db, s.Table.Listed, s.Key, s.RangeColumns, s.hashSQL(), s.Shape.Fields))
	return fmt.Sprintf("%x", digest[:12])
}
