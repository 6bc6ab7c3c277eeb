package change

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Options are a user's choices for one table. Column names match in any letter case, the exact one first.
type Options struct {
	// Name is the table's name in messages.
	Name    string
	Key     []string
	Types   map[string]Type
	Exclude []string
	Rename  map[string]string
	// Keyless lets rows in without a key, for a table that has bronze alone.
	Keyless bool
	// MergeSources lets in the events of several source tables, as the shards of one table.
	MergeSources bool
	// Uncounted is set if the topic lacks events that the transaction topic counts.
	Uncounted bool
	// Nearest finds the name that a mistyped one may have meant. It is needed with Exclude.
	Nearest func(word string, known []string) string
}

// Inherit fills unset options from those that a stored schema remembers. With withColumns, that includes Exclude and
// Rename.
func (o *Options) Inherit(stored *Schema, withColumns bool) {
	types := map[string]Type{} // a running table's consumers read the old map
	maps.Copy(types, o.Types)
	o.Types = types
	if len(o.Key) == 0 && stored.KeyOverride {
		for _, c := range stored.KeyOnly() {
			o.Key = append(o.Key, cmp.Or(c.Field, c.Name))
		}
		if len(o.Key) == 0 {
			o.Key = stored.Key
		}
	}
	for _, c := range stored.Columns {
		if _, option := lookup(o.Types, c.Name); c.Override && !option && !c.former() {
			o.Types[c.Name] = c.Type
		}
	}
	if !withColumns {
		return
	}
	if len(o.Exclude) == 0 {
		o.Exclude = stored.Exclude
	}
	rename := map[string]string{}
	maps.Copy(rename, stored.Rename)
	maps.Copy(rename, o.Rename)
	o.Rename = rename
}

// lookup finds a column's option by its exact name, or else ignoring letter case.
func lookup[T any](option map[string]T, name string) (T, bool) {
	if v, ok := option[name]; ok {
		return v, true
	}
	for key, v := range option {
		if strings.EqualFold(key, name) {
			return v, true
		}
	}
	var none T
	return none, false
}

func (t *Table) columnName(field string) string {
	if name, ok := lookup(t.opts.Rename, field); ok {
		return strings.ToLower(name)
	}
	return defaultName(field)
}

// nameIn is a field's name in the table, or empty if it is left out. An option that names
// one of two fields that differ only in letter case doesn't touch the other.
func (t *Table) nameIn(shape *Shape, field string) string {
	means := func(option string) bool {
		return option == field || strings.EqualFold(option, field) &&
			!slices.ContainsFunc(shape.Fields, func(f Field) bool { return f.Name == option })
	}
	if slices.ContainsFunc(t.opts.Exclude, means) {
		return ""
	}
	for option, name := range t.opts.Rename {
		if means(option) {
			return strings.ToLower(name)
		}
	}
	return defaultName(field)
}

// NameIn is the name that a table with these options gives a field of a shape, or empty if it is left out.
func (o *Options) NameIn(shape *Shape, field string) string {
	return (&Table{opts: *o}).nameIn(shape, field)
}

// Override is the type that the options choose for a column.
func (o *Options) Override(name string) (Type, bool) { return (&Table{opts: *o}).override(name) }

// defaultName avoids lakegate's and PostgreSQL's reserved column names: __x becomes _x, and XMIN becomes xmin_.
func defaultName(field string) string {
	name := strings.ToLower(field)
	switch {
	case strings.HasPrefix(name, "__"):
		return "_" + strings.TrimLeft(name, "_")
	case slices.Contains(reservedNames, name):
		return name + "_"
	}
	return name
}

// noteOptions saves the options in the schema. It runs only with an event, so options that stop the table are never
// stored.
func (t *Table) noteOptions() {
	if !slices.Equal(t.schema.Exclude, t.opts.Exclude) || !maps.Equal(t.schema.Rename, t.opts.Rename) {
		next := *t.schema
		next.Exclude, next.Rename = t.opts.Exclude, t.opts.Rename
		t.setSchema(&next)
	}
}

// override finds the type that a user chose for a column, under its own name or the source's.
func (t *Table) override(name string) (Type, bool) {
	if override, ok := lookup(t.opts.Types, name); ok {
		return override, true
	}
	for field, override := range t.opts.Types {
		if t.columnName(field) == name {
			return override, true
		}
	}
	return Type{}, false
}

// applyOverrides changes the type of stored columns, where the new type holds all that they may contain.
func (t *Table) applyOverrides() error {
	for i, c := range t.schema.Columns {
		override, ok := t.override(c.Name)
		if !ok || c.former() || c.Override && c.Type == override {
			continue
		}
		if !override.holds(c.Type) {
			return Stopf("column %s is stored as %s, and %s can't hold every such value. Choose a wider type, or string", c.Name, c.Type, override)
		}
		override.Unbounded = c.Type.Unbounded && override.Kind == Decimal
		c.Type, c.Override, c.Used = override, true, Digits{}
		t.setColumn(i, c)
	}
	return nil
}

// storedShape has the source's name for each column, as the options must be matched against all of them.
func (t *Table) storedShape() *Shape {
	shape := &Shape{}
	for _, c := range t.schema.Columns {
		shape.Fields = append(shape.Fields, Field{Name: c.Field})
	}
	for _, field := range t.schema.Exclude {
		shape.Fields = append(shape.Fields, Field{Name: field})
	}
	return shape
}

// applyRenames renames stored columns as the options say. In a clash, a dropped column loses its name.
func (t *Table) applyRenames() error {
	shape, stored := t.storedShape(), t.schema
	wanted := make([]string, len(stored.Columns))
	for i, c := range stored.Columns {
		wanted[i] = t.nameIn(shape, c.Field)
		if wanted[i] == "" || c.Field == "" || c.former() {
			wanted[i] = c.Name
		}
	}
	for i, c := range stored.Columns {
		rival := slices.IndexFunc(stored.Columns, func(other Column) bool {
			return other != c && !other.Dropped && wanted[stored.Index(other.Name)] == wanted[i]
		})
		switch {
		case rival >= 0 && c.Dropped && wanted[i] == c.Name:
			t.retire(i)
		case rival >= 0 && !c.Dropped:
			return Stopf("columns %s and %s would both be named %s.\nNothing was lost. %s", c.Field, stored.Columns[rival].Field, wanted[i], t.renaming(c.Field))
		case wanted[i] != c.Name && !(c.Dropped && slices.Contains(wanted[:i], wanted[i])) && rival < 0:
			if err := t.checkName(wanted[i], c.Field, ""); err != nil {
				return Stop{err}
			}
			t.rename(i, wanted[i], stored)
		}
	}
	return nil
}

func (t *Table) rename(i int, name string, stored *Schema) {
	c := t.schema.Columns[i]
	t.logChange(name, "renamed from "+c.Name)
	next := *t.schema
	if at := slices.Index(stored.Key, c.Name); at >= 0 {
		next.Key = slices.Clone(next.Key)
		next.Key[at] = name
	}
	// Stored with the name, so that a command which leaves the option out doesn't undo it.
	c.Label, c.Name, next.Rename = c.ID(), name, t.opts.Rename
	t.setSchema(next.with(i, c))
}

// applyExclude erases the stored columns that the options now leave out.
func (t *Table) applyExclude() {
	shape := t.storedShape()
	for i, c := range t.schema.Columns {
		if c.Blank || c.Field == "" || t.nameIn(shape, c.Field) != "" || slices.Contains(t.key, i) {
			continue
		}
		t.logChange(c.Name, "excluded")
		next := *t.schema
		c.Dropped, c.Blank, next.Exclude = true, true, t.opts.Exclude
		t.setSchema(next.with(i, c))
	}
}
