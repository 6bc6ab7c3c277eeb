package change

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Format is the version of all that the bridge stores about a table.
const Format = 1

// CheckFormat refuses what a later lakegate stored.
func CheckFormat(what string, format int) error {
	if format != Format {
		return Stopf("%s has format %d, and this lakegate reads format %d: upgrade lakegate", what, format, Format)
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
}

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
}

// ParseSchema reads a stored schema.
func ParseSchema(text string) (*Schema, error) {
	var s Schema
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil, Stopf("the table's stored schema is damaged: %w", err)
	}
	return &s, CheckFormat("the table's schema", s.Format)
}

// String is the schema as it is stored.
func (s *Schema) String() string {
	text, err := json.Marshal(s)
	if err != nil {
		panic(fmt.Sprintf("a schema is always valid JSON: %v", err))
	}
	return string(text)
}

// Index finds a column, or gives -1.
func (s *Schema) Index(name string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name })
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
