package change

import (
	"cmp"
	"strings"
)

// Op is what an event does.
type Op string

// The ops. A record that isn't about a row has none.
const (
	Create    Op = "c"
	Update    Op = "u"
	Read      Op = "r"
	Delete    Op = "d"
	Truncate  Op = "t"
	Tombstone Op = "tombstone"
	// Repaired is no event's. It is what a layer with one row for each key or version shows for a repair.
	Repaired Op = "repair"
)

// Writes reports whether the op carries a row's new values.
func (op Op) Writes() bool { return op == Create || op == Update || op == Read }

// Origin names a table in the source, in the source's letter case.
type Origin struct {
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table,omitempty"`
}

func (o Origin) String() string {
	if o.Schema == "" {
		return o.Table
	}
	return o.Schema + "." + o.Table
}

// WithTopic fills in what a flattened record doesn't say from its topic, which Debezium names PREFIX.SCHEMA.TABLE.
func (o Origin) WithTopic(topic string) Origin {
	parts := strings.Split(topic, ".")
	if o.Table == "" {
		o.Table = parts[len(parts)-1]
	}
	if o.Schema == "" && len(parts) >= 3 {
		o.Schema = parts[len(parts)-2]
	}
	return o
}

// Field is a column as a record names it. Its Type is zero when the record has no schema.
type Field struct {
	Name string
	Type Type
	// HasDefault is set if the schema gives the field a default, or allows it no null.
	HasDefault bool
	// Masked is set if the schema says that the connector masks, hashes or truncates the values.
	Masked bool
}

// Shape is the fields of an image. Decoders give records with the same fields the same *Shape.
type Shape struct{ Fields []Field }

// Image is a row or a key as a record holds it. It is absent when Shape is nil.
type Image struct {
	Shape  *Shape
	Values []Value
}

// Meta is an event's op, source position and commit time.
type Meta struct {
	Op Op
	Point
	// Incremental marks a read of an incremental snapshot.
	Incremental bool
	// Repair marks an update or delete that lakegate made of what it read from the source.
	Repair bool
}

// Shown is the op that a layer stores for an event that had the given effect.
func (m *Meta) Shown(effect Op) Op {
	if m.Repair {
		return Repaired
	}
	return effect
}

// Transaction is an event's place in its source transaction, as Debezium's transaction metadata gives it.
type Transaction struct {
	// ID is the same in each event of a transaction, and in its END. It orders nothing.
	ID string
	// Order numbers the transaction's events for one table, from 1.
	Order int64
}

// Message is a decoded record.
type Message struct {
	Meta
	Origin Origin
	// Tx is zero without transaction metadata, and for a snapshot read or a tombstone.
	Tx Transaction
	// Bare is set for an object with no op and no table, which is only assumed to be a flattened row.
	Bare bool
	// Whole is set if Row has every column that the source's table has, even those that are null.
	Whole bool
	// KeyChange is set if Debezium's headers mark the record as the delete or the create of a key change.
	KeyChange bool
	// Late is set for a record that comes out of the quarantine, and for a repair.
	Late   bool
	Marker Marker
	// RowID is 0 unless Oracle has named the row.
	RowID Fingerprint
	// Row is the after image, or the before image of a delete.
	Row Image
	// Key is the record's key. A key that is a bare value has one field with no name.
	Key Image
	// Before is an update's before image. It is decoded only if the record's key may differ from the table's (MayMove is
	// then set), or may not identify the row during a key collision.
	Before  Image
	MayMove bool

	// fromCatalog is set if the message is no event, and only shows the columns that the source has.
	fromCatalog bool
}

// Event is a change to one table, with a value for each of its columns.
type Event struct {
	Meta
	Location Location
	// Seq numbers the table's events from 1, in log order.
	Seq int64
	// Order is the event's logical position in the log, and normally equals Seq. For an event released from the quarantine
	// it is the Seq that the record originally followed. For a truncate of the rows that a snapshot omitted, it is the Seq
	// before that snapshot. For a repair it is the Seq before the source was read.
	Order int64
	// Received is when Kafka, or else lakegate, got the record, in microseconds since the epoch.
	Received int64
	// Key is equal for events of the same row, and empty for a truncate.
	Key    string
	Values []Value
	// OldRow identifies the row that an update or delete refers to, and NewRow the row that a create or update leaves.
	OldRow, NewRow Fingerprint
	// Moved marks the delete and create of a key change. They are adjacent in the log unless a commit separates them.
	Moved bool
	// Kept is set on an event that stands for those which a trim has collapsed.
	Kept *Kept
}

// Late reports whether the event logically belongs earlier in the log than its Seq.
func (e *Event) Late() bool { return e.Order != e.Seq }

// arrives reports whether the event brings a row to a key that the row didn't have.
func (e *Event) arrives() bool { return e.Op == Create || e.Op == Update && e.Moved }

func (e *Event) takesValues() bool { return e.Moved && e.Op != Delete && HasUnavailable(e.Values) }

// When is the commit time at the source. A tombstone has none, so its receive time is used.
func (e *Event) When() int64 { return cmp.Or(e.SourceTime().N, e.Received) }

// Size is roughly the bytes that an event takes in memory.
func (e *Event) Size() int {
	size := 230 + len(e.Key)
	for i := range e.Values {
		if v := &e.Values[i]; v.Kind == List {
			size += v.Size()
		} else {
			size += valueBytes + len(v.S)
		}
	}
	return size
}

// Counts tallies the outcomes of a table's records.
type Counts struct {
	Events      int64 `json:"events"`
	Skipped     int64 `json:"skipped"`
	Quarantined int64 `json:"quarantined"`
	// Rounded counts values stored with fewer digits than they came with.
	Rounded int64 `json:"rounded"`
	// Unavailable counts placeholders that became null because no live row had a value to keep.
	Unavailable int64 `json:"unavailable"`
	// Restores counts the times that a snapshot showed the source to have gone back in its log.
	Restores int64 `json:"restores"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Events += other.Events
	c.Skipped += other.Skipped
	c.Quarantined += other.Quarantined
	c.Rounded += other.Rounded
	c.Unavailable += other.Unavailable
	c.Restores += other.Restores
}
