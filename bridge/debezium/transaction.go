package debezium

import (
	"bytes"
	"context"

	"lakegate/bridge/change"
)

// This file reads what provide.transaction.metadata adds: a block in each event, and the records of the transaction topic.

// transactionID cuts PostgreSQL's XID:LSN down to the XID, since the LSN differs in each record of a transaction.
func transactionID(text []byte) []byte {
	_, xid := leadingDigits(text)
	if xid == 0 || xid+1 >= len(text) || text[xid] != ':' {
		return text
	}
	if _, lsn := leadingDigits(text[xid+1:]); xid+1+lsn == len(text) {
		return text[:xid]
	}
	return text
}

func (d *Decoder) transactionBlock() {
	for d.open(); d.more('}'); {
		switch string(d.name()) {
		case "id":
			d.readSourceField(txIDField)
		case "data_collection_order":
			d.readSourceField(txOrderField)
		default:
			d.skip()
		}
	}
}

// Boundary is a record of the transaction topic: a transaction's BEGIN or END.
type Boundary struct {
	End bool
	// ID is as in the transaction's events.
	ID string
	// Millis is the record's ts_ms, whose meaning depends on the connector, or 0.
	Millis int64
	// Tables has an END's tables, in no order.
	Tables []TableCount
}

// TableCount is how many events a transaction has for one table. A tombstone isn't one, and a key change is two.
type TableCount struct {
	// Name is SCHEMA.TABLE or DATABASE.TABLE, or DATABASE.SCHEMA.TABLE for Oracle and SQL Server.
	Name   string
	Events int64
}

// Boundary reads a record of the transaction topic. The result and its slice are valid until the next call, and its strings
// forever. The errors are those of Decode.
func (d *Decoder) Boundary(ctx context.Context, r *change.Record) (*Boundary, error) {
	if len(r.Value) == 0 || len(r.Value) > MaxRecordBytes {
		return nil, errNoBoundary(r)
	}
	if _, err := d.begin(ctx, &d.value, r, r.Value); err != nil {
		return nil, err
	}
	if d.peek() != '{' {
		return nil, errNoBoundary(r)
	}
	b := &d.boundary
	*b = Boundary{Tables: b.Tables[:0]}
	d.source.reset()
	known := false
	for d.open(); d.more('}'); {
		switch string(d.name()) {
		case "status":
			status := d.skip()
			b.End = bytes.Equal(status, []byte(`"END"`))
			known = b.End || bytes.Equal(status, []byte(`"BEGIN"`))
		case "id":
			d.readSourceField(txIDField)
		case "ts_ms":
			d.readSourceField(millisField)
		case "data_collections":
			d.tableCounts(b)
		default:
			d.skip()
		}
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	b.ID, b.Millis = d.source.tx.ID, d.source.millis
	if !known || b.ID == "" {
		return nil, errNoBoundary(r)
	}
	return b, nil
}

func errNoBoundary(r *change.Record) error {
	return change.Rejectf("the record isn't a transaction's BEGIN or END: its value is %s", excerpt(r.Value))
}

func (d *Decoder) tableCounts(b *Boundary) {
	if d.peek() != '[' {
		d.skip()
		return
	}
	for d.open(); d.more(']'); {
		if d.peek() != '{' {
			d.expected("a table's count")
			return
		}
		var table TableCount
		for d.open(); d.more('}'); {
			switch name := d.name(); {
			case string(name) == "event_count":
				table.Events = instant(d.skip())
			case string(name) == "data_collection" && d.peek() == '"':
				text, _ := d.text()
				table.Name = d.tableName(text)
			default:
				d.skip()
			}
		}
		b.Tables = append(b.Tables, table)
	}
}

// tableName gives all ENDs the same string for a table.
func (d *Decoder) tableName(text []byte) string {
	name, known := d.tableNames.entries[string(text)]
	if !known {
		name = string(text)
		d.tableNames.put(name, name)
	}
	return name
}
