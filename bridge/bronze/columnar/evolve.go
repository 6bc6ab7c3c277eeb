package columnar

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
)

// tagsProperty tells which of the source's columns a field is, where its name doesn't.
const tagsProperty = "lakegate.columns"

// tag is a column's ID, and whether its field has been emptied.
type tag struct {
	ID    string `json:"id"`
	Blank bool   `json:"blank,omitempty"`
}

// tags are by the field's name.
type tags map[string]tag

func (t tags) of(name string) tag {
	if known, ok := t[name]; ok {
		return known
	}
	return tag{ID: name}
}

func tagsOf(view *snapshot.View) (t tags) {
	_ = json.Unmarshal([]byte(view.Properties[tagsProperty]), &t) // most tables have none
	return t
}

func tagsFor(columns []change.Column) tags {
	t := tags{}
	for _, c := range columns {
		if c.Blank || c.ID() != c.Name {
			t[c.Name] = tag{c.ID(), c.Blank}
		}
	}
	return t
}

// Tags returns the property that a table must get in the commit that gives it these columns. An empty value removes it.
func Tags(columns []change.Column) iceberg.Properties {
	var text []byte
	if t := tagsFor(columns); len(t) > 0 {
		text, _ = json.Marshal(t) // which can't fail for these types
	}
	return iceberg.Properties{tagsProperty: string(text)}
}

// Columns describes each of a table's fields, lakegate's own among them.
func Columns(view *snapshot.View) (columns []change.Column) {
	known := tagsOf(view)
	for _, field := range view.Schema.Fields() {
		t := known.of(field.Name)
		columns = append(columns, change.Column{Name: field.Name, Label: t.ID, Type: TypeOf(field.Type), Blank: t.Blank})
	}
	return columns
}

// Stored gives, for each column, the field of a table that holds its values. That has no name where there is none.
func Stored(view *snapshot.View, columns []change.Column) []iceberg.NestedField {
	return fieldsOf(view.Schema, tagsOf(view), columns)
}

func fieldsOf(schema *iceberg.Schema, t tags, columns []change.Column) []iceberg.NestedField {
	byTag := map[tag]iceberg.NestedField{}
	for _, field := range schema.Fields() {
		byTag[t.of(field.Name)] = field
	}
	fields := make([]iceberg.NestedField, len(columns))
	for i, c := range columns {
		fields[i] = byTag[tag{c.ID(), c.Blank}]
	}
	return fields
}

// Retyped reports whether any column has a type that the table's can't be widened to.
func Retyped(view *snapshot.View, columns []change.Column) bool {
	for i, field := range Stored(view, columns) {
		if field.Name != "" && !columns[i].Blank && !TypeOf(field.Type).WidensTo(columns[i].Type) {
			return true
		}
	}
	return false
}

// Fits reports whether the table has every column, with its name and type.
func Fits(view *snapshot.View, columns []change.Column) bool {
	for i, field := range Stored(view, columns) {
		if field.Name != columns[i].Name || TypeOf(field.Type) != TypeOf(icebergType(columns[i].Type, 0)) {
			return false
		}
	}
	return true
}

func storedAlike(a, b change.Column) bool {
	return a.Name == b.Name && a.Type == b.Type && a.ID() == b.ID() && a.Blank == b.Blank
}

// retiredPrefix begins the name of a field that holds a column's values from before a change of type: __was_7_qty.
const retiredPrefix = "__was_"

// Retired returns the ID of the column whose older values a field holds, if it is such a one.
func Retired(field string) (id string, retired bool) {
	rest, retired := strings.CutPrefix(field, retiredPrefix)
	_, id, _ = strings.Cut(rest, "_")
	return id, retired
}

// evolve gives each column a field. One that is blank gets a new field, so that no file has values for it.
func (d *Draft) evolve(columns []change.Column, retire bool) error {
	fields, e := fieldsOf(d.schema, d.tags, columns), d.evolution
	var errs []error
	for _, old := range d.schema.Fields() {
		id, retired := Retired(old.Name)
		if !retired {
			id = d.tags.of(old.Name).ID
		}
		kept := slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return f.ID == old.ID && f.Name != "" })
		inTheWay := func(c change.Column) bool { return c.Name == old.Name || c.ID() == id && c.Blank }
		_, tagged := d.tags[old.Name]
		switch {
		case kept >= 0 && columns[kept].Name != old.Name: // by way of another name, as two may swap theirs
			errs = append(errs, e.Rename(old.Name, fmt.Sprint("\x00", kept)))
		case kept < 0 && (tagged || slices.ContainsFunc(columns, inTheWay)):
			errs = append(errs, e.Drop(old.Name))
		}
	}
	for i, c := range columns {
		old, kind := fields[i], icebergType(c.Type, 0)
		if old.Name != "" && old.Name != c.Name {
			errs = append(errs, e.Rename(fmt.Sprint("\x00", i), c.Name))
		}
		switch was := TypeOf(old.Type); {
		case old.Name == "":
			errs = append(errs, e.Add(c.Name, kind))
		case was == TypeOf(kind):
		case was.WidensTo(c.Type):
			errs = append(errs, e.Widen(c.Name, kind))
		case retire && !c.Blank:
			errs = append(errs, e.Rename(c.Name, fmt.Sprintf("%s%d_%s", retiredPrefix, old.ID, c.ID())), e.Add(c.Name, kind))
		default:
			errs = append(errs, e.Drop(c.Name), e.Add(c.Name, kind))
		}
	}
	if len(errs) > 0 {
		e.KeepOrder(d.schema)
		d.evolved, d.schema, d.tags = true, e.Schema(), tagsFor(columns)
	}
	return errors.Join(errs...)
}
