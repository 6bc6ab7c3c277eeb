package change

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Table turns messages into events, and grows its schema to fit them.
type Table struct {
	opts     Options
	schema   *Schema
	key      []int
	seq      int64
	bindings map[bindingKey]*binding
	// formers are the dropped columns that have lost their names. formersInUse still had theirs as of the latest message.
	formers, formersInUse []Column
	// assumes is set while a column is Assumed.
	assumes bool
	// wasExcluded is what the stored schema left out.
	wasExcluded []string
	// lacksColumn is set if the latest message is from before a column came.
	lacksColumn bool
	// newestWrite is the furthest that a streamed row has been in the source's log, since the Table was made.
	newestWrite Point

	slab, scratch []Value
	hasher        fingerprinter
	// rounded is what TakeRounded gives.
	rounded int64
	// columnDoubtSeq is the Seq of the last event with which a doubt about columns came.
	columnDoubtSeq int64
	keyChanges     keyChanges

	// These are the Checkpoint's.
	afterDelete []int32
	pendingMove *Move
	evidence    Evidence
	whole       *Whole
}

// NewTable resumes from a stored schema, which is nil for a new table, and from its checkpoint.
func NewTable(opts Options, stored *Schema, from Checkpoint) (*Table, error) {
	t := &Table{
		opts: opts, seq: from.Seq, bindings: map[bindingKey]*binding{},
		afterDelete: slices.Clone(from.AfterDelete), pendingMove: from.PendingMove, evidence: from.Evidence.clone(), whole: from.Whole,
	}
	if stored == nil {
		stored = &Schema{Format: Format}
	}
	t.wasExcluded = stored.Exclude
	t.setSchema(stored)
	t.matchStored()
	if err := t.applyRenames(); err != nil {
		return nil, err
	}
	t.applyExclude()
	if len(opts.Key) > 0 {
		key := make([]string, len(opts.Key))
		for i, name := range opts.Key {
			key[i] = t.columnName(name)
		}
		if err := t.setKey(key, true); err != nil {
			return nil, err
		}
	}
	return t, t.applyOverrides()
}

// Schema fits every event admitted so far.
func (t *Table) Schema() *Schema { return t.schema }

// Seq is the sequence number of the last event.
func (t *Table) Seq() int64 { return t.seq }

// Checkpoint returns the state to store after the last event, given the sources' cursors.
func (t *Table) Checkpoint(cursors map[string]Cursor) Checkpoint {
	t.evidence.closeLapse()
	return Checkpoint{
		Seq: t.seq, Cursors: maps.Clone(cursors), AfterDelete: slices.Clone(t.afterDelete), PendingMove: t.pendingMove, Evidence: t.evidence.clone(),
		Whole: t.whole,
	}
}

// TakeRounded counts the values that have lost digits since it was last called.
func (t *Table) TakeRounded() int64 {
	rounded := t.rounded
	t.rounded = 0
	return rounded
}

func (t *Table) setSchema(s *Schema) {
	t.schema, t.key, t.formers, t.assumes = s, s.KeyColumns(), nil, false
	for _, c := range s.Columns {
		t.assumes = t.assumes || c.Assumed && !c.Dropped
		if c.former() {
			t.formers = append(t.formers, c)
		}
	}
}

// Admit appends the events that a message makes: none, one, or two when an update changes its key.
// A Reject or a Stop appends none, and leaves the schema as it was. If a column gets another type, so do its values in events.
func (t *Table) Admit(events []Event, m *Message, at Location) ([]Event, error) {
	if m.Op == "" {
		return events, nil
	}
	if !m.Late {
		t.evidence.notePosition(m, at, t.seq+1)
		t.noteSnapshot(m, at)
	}
	t.findFormersInUse(m)
	t.lacksColumn = false
	before, doubts, rounded := t.schema, t.evidence.Doubts, t.rounded
	events, err := t.admit(events, m, at)
	switch {
	case err != nil && t.schema != before:
		t.setSchema(before)
		clear(t.bindings)
		fallthrough
	case err != nil:
		t.evidence.Doubts, t.rounded = doubts, rounded
	case t.schema != before:
		t.refit(events, before)
	}
	if t.lacksColumn && err == nil {
		t.evidence.extendColumnDoubts(t.seq + 1)
	}
	if t.schema.KeyOverride && !m.Repair {
		t.afterDelete = slices.DeleteFunc(t.afterDelete, func(partition int32) bool { return partition == at.Partition })
		if m.Op == Delete && err == nil {
			t.afterDelete = append(t.afterDelete, at.Partition)
		}
	}
	return events, err
}

func (t *Table) admit(events []Event, m *Message, at Location) ([]Event, error) {
	if m.Bare && t.schema.Source.Table != "" {
		return events, Rejectf("the record isn't a Debezium event: unlike the table's others, it names no op and no table")
	}
	if err := t.checkSource(m.Origin, at); err != nil {
		return events, err
	}
	e := Event{Meta: m.Meta, Location: at}
	if m.Op == Truncate {
		return t.add(events, &e), nil
	}
	if err := t.learnKey(m, at); err != nil {
		return events, err
	}
	if m.Op == Tombstone && t.key == nil && len(t.schema.Key) > 0 && m.Key.Shape != nil {
		return t.add(events, &e), nil // no row has come yet, so there is none to delete
	}
	if err := t.checkKeyPresent(m, at); err != nil {
		if m.Op == Tombstone && slices.Contains(t.afterDelete, at.Partition) {
			return t.add(events, &e), nil // its key isn't the one that the user chose, but its delete has done the work
		}
		return events, err
	}
	if err := t.matchExclude(m, at); err != nil {
		return events, err
	}
	if err := t.evolve(m, at); err != nil {
		return events, err
	}
	if err := t.fill(&e, m, at); err != nil {
		return events, err
	}
	if order, sure := m.Position.compare(&t.newestWrite.Position); (m.Op == Create || m.Op == Update) && (order >= 0 || !sure) {
		t.newestWrite = m.Point
	}
	if HasUnavailable(e.Values) {
		t.evidence.Placeholder = t.seq + 1
	}
	t.fingerprint(&e, m, at)
	if old, moved := t.oldKey(&e, m, at); moved {
		old.Moved, e.Moved = true, true
		events = t.add(events, &old)
	} else if m.KeyChange && (m.Op == Delete || m.Op == Create) {
		t.noteKeyChange(&e)
	}
	return t.add(events, &e), nil
}

// checkSource keeps the rows of two source tables from ending up in one.
func (t *Table) checkSource(from Origin, at Location) error {
	known := t.schema.Source
	switch {
	case from == known || from.Table == "":
	case known.Table == "":
		next := *t.schema
		next.Source = from
		t.setSchema(&next)
	case t.opts.MergeSources || from.Table == known.Table && (from.Schema == "" || known.Schema == ""):
	default:
		return Stopf("the table holds %s, and the record at %s is from %s.\nNothing was lost. Give each source table a topic or file, and a name, "+
			"of its own. If they are shards of one table: %s", known, at, from, t.setting("merge_sources", "true", "--merge-sources"))
	}
	return nil
}

func (t *Table) add(events []Event, e *Event) []Event {
	t.seq++
	e.Seq, e.Order = t.seq, t.seq
	return append(events, *e)
}

// fill gives the event its values and key.
func (t *Table) fill(e *Event, m *Message, at Location) error {
	row, err := t.bind(m.Row, at)
	if err != nil {
		return err
	}
	if err := t.grow(row, m.Row, m, m.Op.Writes(), at); err != nil {
		return err
	}
	key, err := t.bind(m.Key, at)
	if err != nil {
		return err
	}
	if len(t.schema.Key) > 0 && t.key == nil {
		if err := t.grow(key, m.Key, m, false, at); err != nil {
			return err
		}
	}
	e.Values = t.newRow()
	if err := t.fitRow(e.Values, row, m.Row, m.Op.Writes(), at); err != nil {
		return err
	}
	return t.fitKey(e, key, m.Key, at)
}

// fitRow converts an image's values. Unless strict, a value that doesn't fit is left null: a delete needs only its key.
func (t *Table) fitRow(values []Value, b *binding, image Image, strict bool, at Location) error {
	for i := range image.Values {
		column, v := b.columns[i], &image.Values[i]
		if column < 0 {
			if v.Kind == Invalid && strict && b.names[i] != "" {
				return Rejectf("column %s: %s", image.Shape.Fields[i].Name, v.S)
			}
			continue
		}
		c := &t.schema.Columns[column]
		if c.takes(v) {
			values[column] = *v
			continue
		}
		fitted, err := t.fitValue(column, image.Shape.Fields[i], *v)
		switch {
		case err == nil:
			values[column] = fitted
		case strict || slices.Contains(t.key, column):
			return t.mismatch(err, image.Shape.Fields[i], t.schema.Columns[column], *v, at)
		}
	}
	return nil
}

func (t *Table) mismatch(err error, f Field, c Column, v Value, at Location) error {
	switch {
	case !errors.Is(err, errOtherType):
		return Rejectf("column %s: %w", f.Name, err)
	case c.Override && c.Type.Kind.hasClock() && v.Kind == Long:
		return Stopf("column %s holds a bare integer at %s, and its type doesn't say what that counts.\nNothing was lost. %s",
			f.Name, at, t.setting("columns."+c.Name, fmt.Sprintf("%[1]s_ms, %[1]s_us or %[1]s_ns", c.Type), "--column "+c.Name+"=TYPE"))
	case f.Type.Kind == Null:
		return t.typeChanged(f.Name, c, typeOf(v), at)
	}
	return t.typeChanged(f.Name, c, f.Type, at)
}

// newRow cuts a row from a slab, which spares the allocator a call for each.
func (t *Table) newRow() []Value {
	n := len(t.schema.Columns)
	if len(t.slab) < n {
		t.slab = make([]Value, 128*n)
	}
	row := t.slab[:n:n]
	t.slab = t.slab[n:]
	return row
}

// setting says how to set one of the table's options, in the config and on the command line.
func (t *Table) setting(key, value, flag string) string {
	if strings.ContainsAny(flag, "()$") {
		name, rest, _ := strings.Cut(flag, " ")
		flag = name + " '" + rest + "'"
	}
	return fmt.Sprintf("Set tables.%s.%s to %s and start lakegate again (for ingest: %s)", t.opts.Name, key, value, flag)
}
