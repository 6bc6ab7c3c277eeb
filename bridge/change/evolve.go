package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The source sends no event for a schema change: the next row simply has other columns. A replay, or a slower partition,
// then brings rows with the old columns again, which must not be mistaken for a change back. So each column records the
// points at which the source added and dropped it.

// maxChanges is how many changes a schema remembers.
const maxChanges = 50

func (t *Table) logChange(column, what string) {
	next := *t.schema
	entry := SchemaChange{Seq: t.seq + 1, At: time.Now().UTC().Truncate(time.Second), Column: column, What: what}
	next.Changes = append(slices.Clone(next.Changes[max(len(next.Changes)+1-maxChanges, 0):]), entry)
	t.setSchema(&next)
}

// setColumn alters a column, and logs a change of its type.
func (t *Table) setColumn(i int, c Column) {
	if c == t.schema.Columns[i] {
		return
	}
	if was := t.schema.Columns[i].Type; was.String() != c.Type.String() {
		t.logChange(c.Name, fmt.Sprintf("changed from %s to %s", was, c.Type))
	}
	t.setSchema(t.schema.with(i, c))
}

// retire renames a dropped column, so that its values never show in a later column of the same name.
func (t *Table) retire(i int) {
	c := t.schema.Columns[i]
	c.Label, c.Name = c.ID(), fmt.Sprintf("%s%d_%s", FormerPrefix, i+1, c.Name)
	t.setSchema(t.schema.with(i, c))
}

// knownNames returns the table's names for the source's current columns. ordered tells whether they are in the source's
// order.
func (t *Table) knownNames() (names []string, ordered bool) {
	shape := &Shape{}
	for _, field := range t.schema.Fields {
		shape.Fields = append(shape.Fields, Field{Name: field})
	}
	for _, field := range t.schema.Fields {
		if name := t.nameIn(shape, field); name != "" {
			names = append(names, name)
		}
	}
	if len(t.schema.Fields) > 0 {
		return names, true
	}
	for _, c := range t.schema.Columns {
		if !c.Dropped {
			names = append(names, c.Name)
		}
	}
	return names, false
}

// evolve records the columns that a message adds or drops. New columns get their types from grow.
func (t *Table) evolve(m *Message, at Location) error {
	if !m.Op.Writes() || m.Repair || at == LoadLocation {
		return nil
	}
	b, err := t.bind(m.Row, at)
	if err == nil && t.assumes && !t.predates(m, &t.schema.Since) {
		t.checkAssumed(m, b)
		b, err = t.bind(m.Row, at)
	}
	if err != nil || b.current {
		return err
	}
	// Shards may differ in their columns, and without a position a replay looks like a schema change.
	proves := m.Whole && !m.Late && !t.opts.MergeSources && m.isPlaced()
	before, older := t.schema, t.predates(m, &t.schema.Since)
	if older {
		t.evolveFromOlder(m, b, proves)
	} else {
		t.evolveFromNewer(m, b, proves)
	}
	if t.schema != before {
		clear(t.bindings)
	}
	b, err = t.bind(m.Row, at)
	if err == nil {
		b.current = !older
	}
	return err
}

// isPlaced reports whether a message can be placed among the changes of columns. One without a schema needs a position that
// isn't all zeros, as in a dump that some other tool has made.
func (m *Message) isPlaced() bool {
	hasSchema := m.Row.Shape != nil && slices.ContainsFunc(m.Row.Shape.Fields, func(f Field) bool { return f.Type.Kind != Null })
	return m.Position.n != Position{}.n || hasSchema && m.Point != Point{}
}

func (t *Table) evolveFromNewer(m *Message, b *binding, proves bool) {
	before := t.schema
	known, ordered := t.knownNames()
	added := t.noteAdded(m, b, known)
	dropped := t.noteDropped(m, b, known, proves)
	t.noteRename(dropped, added)
	if moved := firstMoved(known, b.names); moved != "" && ordered && proves && m.Row.Shape.Fields[0].Type.Kind != Null {
		t.Doubt(CauseColumn, fmt.Sprintf("column %s has moved in the column order, as if it was dropped and added again", moved))
	}
	var fields []string
	for i, f := range m.Row.Shape.Fields {
		if b.names[i] != "" {
			fields = append(fields, f.Name)
		}
	}
	if !proves {
		fields = slices.Concat(before.Fields, slices.DeleteFunc(fields, func(f string) bool { return slices.Contains(before.Fields, f) }))
	}
	if t.schema == before && slices.Equal(fields, before.Fields) {
		return
	}
	next := *t.schema
	next.Fields = fields
	if proves {
		next.Since, next.First = m.Point, cmp.Or(next.First, m.Point)
	}
	t.setSchema(&next)
}

func (t *Table) noteRename(dropped, added []string) {
	if len(added) > 0 && len(dropped) > 0 {
		t.Doubt(CauseColumn, fmt.Sprintf("%s went as %s came, as in a rename", columnsNamed(dropped), columnsNamed(added)))
	}
}

// drop marks a column that a message lacks as dropped. If newer events overtook the message, they may have had a new
// column of the same name, which raises a doubt.
func (t *Table) drop(i int, m *Message) {
	c := t.schema.Columns[i]
	c.Dropped, c.Missing, c.Until = true, false, m.Point
	if c.Assumed && !m.fromCatalog {
		c.Filtered, c.Blank = true, true
	}
	t.logChange(c.Name, "dropped")
	t.setColumn(i, c)
	if _, sure := m.Position.compare(&t.newestWrite.Position); sure && m.Op != Read && m.Point.Before(&t.newestWrite) {
		t.Doubt(CauseColumn, fmt.Sprintf("column %s was dropped and added again, and the events of that came out of order", c.Name))
	}
}

func withDefault(name string) string { return fmt.Sprintf("column %s appeared with a default", name) }

// noteAdded records new columns and returns their names. A default fills the source's old rows without any event.
func (t *Table) noteAdded(m *Message, b *binding, known []string) (added []string) {
	for i, name := range b.names {
		f, column := m.Row.Shape.Fields[i], t.schema.Index(name)
		var c Column
		if column >= 0 {
			c = t.schema.Columns[column]
		}
		switch {
		case name == "" || c.former():
			continue
		case c.Dropped:
			t.retire(column)
		case len(known) == 0 || slices.Contains(known, name):
			if column >= 0 {
				t.redeclare(column, f)
			}
			continue
		}
		added = append(added, name)
		t.logChange(name, "added")
		switch {
		case c.Blank || slices.ContainsFunc(t.wasExcluded, func(field string) bool { return strings.EqualFold(field, f.Name) }):
			t.Doubt(CauseColumn, fmt.Sprintf("column %s is no longer excluded", name))
		case f.HasDefault:
			t.Doubt(CauseColumn, withDefault(name))
		case f.Type.Kind == Null && m.Row.Values[i].Kind != Null:
			t.Doubt(CauseColumn, fmt.Sprintf("column %s appeared with a value, and no schema says whether that is a default", name))
		}
	}
	return added
}

// redeclare records an existing column's source name and declared scale. A coarser type rounds the source's rows without
// any event.
func (t *Table) redeclare(i int, f Field) {
	c := t.schema.Columns[i]
	c.Field = f.Name
	if f.Type.Kind != Null && f.Type.Kind != String {
		if f.Type.declaredScale() < c.DeclaredScale {
			t.Doubt(CauseColumn, fmt.Sprintf("column %s has a coarser type now, %s", c.Name, f.Type))
		}
		c.DeclaredScale = f.Type.declaredScale()
	}
	t.setColumn(i, c)
}

// declaredScale is the digits after the point. For a type where those vary, it is a number that is higher for the finer
// type.
func (t Type) declaredScale() int32 {
	switch {
	case t.Unbounded || t.Kind == Double || t.Kind == Timestamp:
		return maxDigits
	case t.Kind == Float:
		return maxDigits - 1
	}
	return t.Scale
}

// noteDropped records the columns that a message lacks, and returns those that are proven to be dropped.
func (t *Table) noteDropped(m *Message, b *binding, known []string, proven bool) (dropped []string) {
	for _, name := range known {
		switch i := t.schema.Index(name); {
		case slices.Contains(b.names, name) || slices.Contains(t.schema.Key, name):
		case proven && i < 0: // it never had a value
			t.logChange(name, "dropped")
		case proven:
			dropped = append(dropped, name)
			t.drop(i, m)
		case i >= 0 && !t.schema.Columns[i].Missing:
			c := t.schema.Columns[i]
			c.Missing = true
			t.setColumn(i, c)
			t.Doubt(CauseColumn, fmt.Sprintf("an event lacks column %s, and can't prove that it was dropped", name))
		}
	}
	return dropped
}

// firstMoved returns the first column, among those in both lists, whose relative order has changed, or "".
func firstMoved(was, now []string) string {
	stayed := slices.DeleteFunc(slices.Clone(now), func(name string) bool { return !slices.Contains(was, name) })
	for _, name := range was {
		switch {
		case !slices.Contains(stayed, name):
		case name != stayed[0]:
			return name
		default:
			stayed = stayed[1:]
		}
	}
	return ""
}

func columnsNamed(names []string) string {
	const shown = 10
	switch {
	case len(names) == 1:
		return "column " + names[0]
	case len(names) > shown:
		return fmt.Sprintf("columns %s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return "columns " + strings.Join(names, ", ")
}
