package change

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// A repair is a row as the source had it at some moment, or the news that it had none. It enters the log late: its Order
// is the track's Seq from before that moment, so it yields to any event that its key has had since.

// RepairTopic stands for the topic of a repair, which was in none.
const RepairTopic = "(repair)"

// Mark is where one track stood before the source was read.
type Mark struct {
	Seq int64 `json:"seq"`
	// Newest is the track's latest change in commit order, or zero if its events have no such order.
	Newest Point `json:"newest,omitzero"`
	// Columns is how many the table had. A later one may have taken the name of one that was read.
	Columns int     `json:"columns"`
	Doubts  []Doubt `json:"doubts,omitempty"`
}

// NewMark marks a track's stored state. The schema is nil before its first commit.
func NewMark(schema *Schema, c Checkpoint) Mark {
	mark := Mark{Seq: c.Seq, Doubts: c.Evidence.Doubts}
	if schema != nil {
		mark.Columns = len(schema.Columns)
	}
	for _, p := range c.Evidence.Newest {
		if p.Position.pastCommit() == (Position{}) {
			continue
		}
		order, _ := p.Position.compare(&mark.Newest.Position)
		if cmp.Or(order, cmp.Compare(p.Time, mark.Newest.Time)) >= 0 {
			mark.Newest = p
		}
	}
	return mark
}

// pastCommit returns a position that is after every change in p's transaction, and before no later transaction.
// It is zero if p says nothing of commit order.
func (p *Position) pastCommit() (past Position) {
	keep := func(step uint64, coordinates ...Coordinate) {
		for _, c := range coordinates {
			if p.has(c) {
				past.Set(c, p.get(c)+step)
			}
		}
	}
	switch {
	case p.has(CommitSCN) && p.commitIsOwn():
		keep(1, CommitSCN)
	case p.has(LastCommit):
		keep(1, LastCommit)
	case p.has(GTID) || p.has(BinlogPos) && p.get(ServerID) != 0: // a read names no server
		keep(0, ServerID, BinlogFile, GTIDSource)
		keep(1, BinlogPos, GTID)
	}
	return past
}

// Repairs sums up those that a track has had.
type Repairs struct {
	Events int64 `json:"events"`
	// Through is bronze's Seq of the latest, also on Track A. At is when it was written.
	Through int64     `json:"through,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Open is set from a repair until the next proof, or until an operator accepts the table.
	Open bool `json:"open,omitempty"`
}

// Correction is what the source had for some keys at one moment.
type Correction struct {
	// ReadAt is that moment, by the source's clock.
	ReadAt time.Time
	// Shape has the source's names for the values of Rows. An Unavailable value keeps the stored one, and so does a column
	// that Shape lacks. A field that the table lacks is ignored.
	Shape *Shape
	Rows  [][]Value
	// Missing are the keys that had no row, each with its values in the order of the schema's Key.
	Missing [][]Value
}

// Refusal is a row or key of a Correction that the table can't hold.
type Refusal struct {
	// Index counts through Rows, and on through Missing.
	Index  int
	Reason error
}

// Repair returns the events of a correction that was read after the mark. It may widen columns, but adds and drops none.
// inBronze is the Seq of the last of these events in bronze, or 0 if this is the first track to get them.
func (t *Table) Repair(mark Mark, c *Correction, inBronze int64) (events []Event, refused []Refusal, err error) {
	switch {
	case t.key == nil:
		return nil, nil, errors.New("the table has no key yet, so its rows can't be repaired")
	case t.voids(mark):
		return nil, nil, ErrMarkVoid
	}
	rows, from := t.projection(c.Shape, mark)
	keys := &Shape{}
	for _, column := range t.schema.KeyOnly() {
		keys.Fields = append(keys.Fields, Field{Name: cmp.Or(column.Field, column.Name)})
	}
	m := Message{Meta: Meta{Point: Point{mark.Newest.Position.pastCommit(), c.ReadAt.UnixMicro()}, Repair: true}, Late: true}
	projected := make([]Value, len(from))
	for n, values := range slices.Concat(c.Rows, c.Missing) {
		if n < len(c.Rows) {
			m.Op, m.Row = Update, Image{rows, project(projected, values, from)}
		} else {
			m.Op, m.Row = Delete, Image{keys, values}
		}
		if events, err = t.Admit(events, &m, Location{Topic: RepairTopic, Offset: -1}); err != nil {
			refused = append(refused, Refusal{n, err})
		}
	}
	now := time.Now()
	for i := range events {
		events[i].Order, events[i].Received = mark.Seq, now.UnixMicro()
	}
	if len(events) > 0 {
		t.evidence.Repairs = Repairs{t.evidence.Repairs.Events + int64(len(events)), cmp.Or(inBronze, t.seq), now.UTC(), true}
		t.evidence.Direct += int64(len(events))
	}
	return events, refused, nil
}

// ErrMarkVoid means that a table was replaced after it was marked, so what was read since says nothing about its rows.
var ErrMarkVoid = errors.New("the table was loaded or rolled back while it was compared with its source: compare it again")

func (t *Table) voids(mark Mark) bool { return mark.Seq > t.seq || mark.Seq < t.evidence.Atomic }

// projection returns a shape with the table's present columns, and where each is in a source's shape, or -1.
func (t *Table) projection(source *Shape, mark Mark) (shape *Shape, from []int) {
	source, shape = cmp.Or(source, &Shape{}), &Shape{}
	names := make([]string, len(source.Fields))
	for i, f := range source.Fields {
		names[i] = t.nameIn(source, f.Name)
	}
	for i, c := range t.schema.Columns {
		switch at := slices.Index(names, c.Name); {
		case c.Dropped:
		case at >= 0 && i < mark.Columns:
			shape.Fields, from = append(shape.Fields, c.asDeclared(source.Fields[at])), append(from, at)
		default:
			shape.Fields, from = append(shape.Fields, Field{Name: cmp.Or(c.Field, c.Name)}), append(from, -1)
		}
	}
	return shape, from
}

// asDeclared leaves out a source's type that the column can't be widened to. The connector may send the column as
// another type on purpose, so only a value can show that it doesn't fit.
func (c *Column) asDeclared(f Field) Field {
	if _, fits := c.accept(f.Type); !fits || c.Override {
		f.Type = Type{}
	}
	return f
}

func project(into, row []Value, from []int) []Value {
	for i, at := range from {
		into[i] = Value{Kind: Unavailable}
		if at >= 0 {
			into[i] = At(row, at)
		}
	}
	return into
}

// overtaken reports whether a late event lost to something that came after its Order.
func (t *TableState) overtaken(s *KeyState, e *Event) bool {
	if s.Order > e.Order || t.TruncatedAt > e.Order || t.tombstonedSince(e) {
		return true
	}
	if s.Order != e.Order || !e.earlierThan(&s.Point) {
		return false
	}
	// A repair and a quarantined record that both follow one event have only their times to order them.
	order, _ := s.Position.compare(&e.Position)
	return s.Repaired || e.Repair && order >= 0
}
