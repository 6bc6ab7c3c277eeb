package debezium

import (
	"lakegate/bridge/change"
)

// markers are the members of a value that show what kind of record it is.
type markers uint16

const (
	hasOp markers = 1 << iota
	hasBefore
	hasAfter
	hasSource
	hasClock
	hasStatus
	hasEventCount
	hasDDL
	hasDatabaseName
	hasAdded // a field that flattening adds
	hasData
	hasForeign // a field of another tool's format
	hasOther
)

// envelope is what a first pass over a value found.
type envelope struct {
	markers, objects markers
	op               change.Op
	// twice is set if a member that decides the row came twice.
	twice    bool
	beforeAt int
}

func (e *envelope) has(m markers) bool { return e.markers&m == m }

// event reads a value. It takes it for an envelope, and goes back if it proves to be a flattened row.
func (d *Decoder) event(l *layout, r *change.Record) {
	start, depth := d.at, d.depth
	d.source.reset()
	e := d.envelope(l)
	switch {
	case d.err != nil:
	case e.has(hasAdded):
		d.flattened(l, r, start, depth)
	case e.has(hasOp) && (e.objects != 0 || e.markers&^(hasOp|hasBefore|hasAfter|hasSource|hasClock) == 0):
		d.rowEvent(l, r, &e, depth)
	case e.markers == hasClock, // a heartbeat
		e.has(hasStatus | hasEventCount),
		e.has(hasDDL) && (e.has(hasDatabaseName) || e.objects == hasSource):
		d.message = change.Message{}
	case e.has(hasData | hasForeign):
		d.fail(change.Rejectf("the record isn't a Debezium event: it looks like CloudEvents, Canal, Maxwell or Apicurio's JSON. " +
			"Set value.converter to JsonConverter or an Avro converter"))
	case e.markers == 0 || e.objects&(hasBefore|hasAfter) != 0 || e.objects != 0 && e.has(hasAfter):
		d.fail(change.Rejectf("the record isn't a Debezium event: it has no op"))
	default:
		d.flattened(l, r, start, depth)
	}
}

func (d *Decoder) envelope(l *layout) (e envelope) {
	var lookalike markers
	for d.open(); d.more('}'); {
		marker := hasOther
		switch name := d.name(); string(name) {
		case "op":
			e.twice = e.twice || e.has(hasOp)
			e.markers |= hasOp
			e.op = d.op()
			continue
		case "transaction":
			if d.peek() == '{' {
				e.markers |= hasOther
				d.transactionBlock()
				continue
			}
		case "before":
			marker = hasBefore
		case "after":
			marker = hasAfter
		case "source":
			marker = hasSource
		case "ts_ms", "ts_us", "ts_ns":
			marker = hasClock
		case "status":
			marker = hasStatus
		case "event_count":
			lookalike |= hasEventCount
		case "data_collections":
			lookalike |= hasData
		case "ddl", "tableChanges":
			marker = hasDDL
		case "databaseName":
			marker = hasDatabaseName
		case "__op", "__deleted":
			marker = hasAdded
		case "data", "payload":
			if c := d.peek(); c == '{' || c == '[' {
				marker = hasData
			}
		case "specversion", "isDdl", "database", "schemaId":
			marker = hasForeign
		}
		e.twice = e.twice || e.markers&marker&(hasBefore|hasAfter|hasSource) != 0
		e.markers |= marker
		if marker&(hasBefore|hasAfter|hasSource) == 0 || d.peek() != '{' {
			d.skip()
			continue
		}
		e.objects |= marker
		switch marker {
		case hasBefore:
			e.beforeAt = d.at
			d.skip()
		case hasAfter:
			d.message.Row = d.image(&d.row, l.after, false)
		default:
			d.sourceBlock()
		}
	}
	if lookalike == hasEventCount|hasData { // either alone could be a column of a flattened row
		e.markers |= hasEventCount
	}
	return e
}

// messageOp is the op of a logical decoding message, which isn't about a row.
const messageOp change.Op = "m"

func (d *Decoder) op() change.Op {
	if d.peek() != '"' {
		return change.Op(d.skip())
	}
	text, _ := d.text()
	return change.Op(text)
}

// accept sets the message's op and source fields, and reports whether it has a row.
func (d *Decoder) accept(op change.Op) bool {
	m := &d.message
	switch op {
	case change.Create, change.Update, change.Read, change.Delete, change.Truncate:
		m.Meta, m.Origin = d.source.meta(op), d.source.origin()
		m.Marker, m.RowID = d.source.marker, d.source.rowID
		if tx := d.source.tx; op != change.Read && tx.ID != "" && tx.Order > 0 {
			m.Tx = tx
		}
	case messageOp:
		*m = change.Message{}
	default:
		d.fail(change.Rejectf("the record's op is %s, and Debezium's are c, u, r, d, t and m", excerpt([]byte(op))))
	}
	if m.Op == change.Truncate {
		m.Row = change.Image{}
	}
	return m.Op.Writes() || m.Op == change.Delete
}

func (d *Decoder) rowEvent(l *layout, r *change.Record, e *envelope, depth int) {
	m := &d.message
	switch {
	case e.twice:
		d.fail(change.Rejectf("the record has its op, before, after or source twice"))
	case !d.accept(e.op):
	case m.Op == change.Delete:
		m.Row = d.beforeImage(l, e, depth)
	case m.Row.Shape == nil:
		d.fail(change.Rejectf("the record's op is %s, but its after isn't an object", m.Op))
	case m.Op == change.Update:
		m.MayMove = len(r.Key) == 0 || d.KeepBefore
		if m.MayMove || m.RowID == 0 && m.Position.DefersKeys() {
			m.Before = d.beforeImage(l, e, depth)
		}
	}
	m.Whole = l.after != nil || d.source.connector
}

func (d *Decoder) beforeImage(l *layout, e *envelope, depth int) change.Image {
	if e.objects&hasBefore == 0 {
		return change.Image{}
	}
	end := d.at
	d.rewind(e.beforeAt, depth+1)
	image := d.image(&d.before, l.before, false)
	d.rewind(end, depth)
	return image
}

// flattened reads what ExtractNewRecordState writes. A row that doesn't say its op is an update.
func (d *Decoder) flattened(l *layout, r *change.Record, start, depth int) {
	d.source.reset()
	d.headerFields(r.Headers)
	d.rewind(start, depth)
	d.message.Row = d.image(&d.row, l.flat, true)
	switch s := &d.source; {
	case s.deleted:
		d.accept(change.Delete)
	case s.op == "":
		d.accept(change.Update)
		d.message.Bare = d.message.Origin.Table == ""
	default:
		d.accept(s.op)
	}
	d.message.Whole = l.flat != nil || d.source.connector
}
