package change

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Format is the version of all that the bridge stores about a table.
const Format = 2

// CheckFormat refuses what a later lakegate stored.
func CheckFormat(what string, format int) error {
	if format < 1 || format > Format {
		return Stopf("%s has format %d, and this lakegate reads formats up to %d: upgrade lakegate", what, format, Format)
	}
	return nil
}

// Column is one of the source's columns, under its name in our tables.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Field is its name in the source.
	Field string `json:"field,omitempty"`
	// Override is set when a user chose the type, which events then can't change.
	Override bool `json:"override,omitempty"`
	// Label is the column's ID, if its name doesn't identify it among all that the table has ever had.
	Label string `json:"label,omitempty"`
	// Dropped is set while events lack the column, and Missing if they have lacked it but can't prove that it is gone.
	Dropped bool `json:"dropped,omitempty"`
	Missing bool `json:"missing,omitempty"`
	// Blank is set if a layer must hold none of the column's values, not even old ones.
	Blank bool `json:"blank,omitempty"`
	// Assumed is set on a column that was taken from the source's catalog, until an event shows its type. If events lack
	// it instead, the connector leaves it out: it is then Filtered, Dropped and Blank, and only an event adds it again.
	Assumed  bool `json:"assumed,omitempty"`
	Filtered bool `json:"filtered,omitempty"`
	// Masked is set once the connector has masked the column. Its real values are then never read from the source.
	Masked bool `json:"masked,omitempty"`
	// HasDefault is set if the source returned its old rows a value when it added the column.
	HasDefault bool `json:"filled,omitempty"`
	// DoubtSeq is the event that added the column, if older rows may have a value in it at the source.
	DoubtSeq int64 `json:"doubted,omitempty"`
	// DeclaredScale is how many digits after the point the source last declared.
	DeclaredScale int32 `json:"places,omitempty"`
	// From is the first event that had the column, unless that is the schema's First. Until is the first that lacked it
	// after a drop.
	From  Point `json:"from,omitzero"`
	Until Point `json:"until,omitzero"`
	// NullKey is set on a column of the key that has been null.
	NullKey bool   `json:"null_key,omitempty"`
	Used    Digits `json:"used,omitzero"`
}

// ID never changes. It is the column's first name, unless an earlier column had that.
func (c *Column) ID() string { return cmp.Or(c.Label, c.Name) }

// FormerPrefix begins the name of a dropped column once another has taken its own: __dropped_3_pin.
const FormerPrefix = "__dropped_"

func (c *Column) former() bool { return strings.HasPrefix(c.Name, FormerPrefix) }

// Schema describes a table. It is never altered: a change makes a new one, in which each column keeps its index.
type Schema struct {
	Format  int      `json:"format"`
	Columns []Column `json:"columns"`
	Key     []string `json:"key,omitempty"`
	// KeyOverride is set when a user chose the key, which the records' keys then can't change.
	KeyOverride bool `json:"key_override,omitempty"`
	// Source is the table that the events come from, once one of them has said.
	Source Origin `json:"source,omitzero"`
	// Exclude and Rename are the options that the table was last written with.
	Exclude []string          `json:"exclude,omitempty"`
	Rename  map[string]string `json:"rename,omitempty"`
	// Matched are the entries of Exclude that have matched a column.
	Matched []string `json:"matched,omitempty"`
	// Fields are the source's names for the columns that it has now, in its order.
	// They were first known at First, and last changed at Since.
	Fields []string `json:"fields,omitempty"`
	First  Point    `json:"first,omitzero"`
	Since  Point    `json:"since,omitzero"`
	// Changes are the latest, the oldest first.
	Changes []SchemaChange `json:"changes,omitempty"`
}

// Current is the schema of a layer that shows the source as it is now: it has no former columns, and its dropped ones are blank.
func (s *Schema) Current() *Schema {
	if !slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Dropped }) {
		return s
	}
	current := *s
	current.Columns = nil
	for _, c := range s.Columns {
		if !c.former() {
			c.Blank = c.Dropped
			current.Columns = append(current.Columns, c)
		}
	}
	return &current
}

// KeepCurrent alters events of this schema to fit Current.
func (s *Schema) KeepCurrent(events []Event) {
	if !slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Dropped }) {
		return
	}
	current := func(row []Value) []Value {
		kept := row[:0]
		for j, v := range row {
			switch c := &s.Columns[j]; {
			case c.former():
			case c.Dropped:
				kept = append(kept, Value{})
			default:
				kept = append(kept, v)
			}
		}
		return kept
	}
	for i := range events {
		events[i].AlterRows(current)
	}
}

// ChangesSince returns the changes that an earlier schema, which may be nil, doesn't have.
func (s *Schema) ChangesSince(earlier *Schema) []SchemaChange {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c SchemaChange) bool {
		return earlier != nil && slices.ContainsFunc(earlier.Changes, func(old SchemaChange) bool {
			return old.Seq == c.Seq && old.Column == c.Column && old.What == c.What
		})
	})
}

// ParseSchema reads a stored schema.
func ParseSchema(text string) (*Schema, error) {
	var s Schema
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil, Stopf("the table's stored schema is damaged: %w", err)
	}
	err := CheckFormat("the table's schema", s.Format)
	s.Format = Format
	return &s, err
}

// String is the schema as it is stored.
func (s *Schema) String() string {
	text, err := json.Marshal(s)
	if err != nil {
		panic(fmt.Sprintf("a schema is always valid JSON: %v", err))
	}
	return string(text)
}

// Index finds a column, or returns -1.
func (s *Schema) Index(name string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name })
}

// Find returns the index of the column with an ID, or -1.
func (s *Schema) Find(id string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.ID() == id })
}

// KeyColumns are the indexes of the key's columns. It is nil until the key and all its columns are known.
func (s *Schema) KeyColumns() []int {
	var columns []int
	for _, name := range s.Key {
		i := s.Index(name)
		if i < 0 {
			return nil
		}
		columns = append(columns, i)
	}
	return columns
}

// KeyOnly is the key's columns, or nil as long as KeyColumns is.
func (s *Schema) KeyOnly() []Column {
	var columns []Column
	for _, i := range s.KeyColumns() {
		columns = append(columns, s.Columns[i])
	}
	return columns
}

// with puts c at index i, which may be one past the end.
func (s *Schema) with(i int, c Column) *Schema {
	if i < len(s.Columns) && s.Columns[i] == c {
		return s
	}
	next := *s
	next.Columns = slices.Clone(s.Columns)
	if i == len(s.Columns) {
		next.Columns = append(next.Columns, c)
	}
	next.Columns[i] = c
	return &next
}
