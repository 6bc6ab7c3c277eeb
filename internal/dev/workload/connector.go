package workload

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Connector follows a Database's log.
type Connector struct {
	Oracle
	Database *Database

	// next is the first event that is yet to be sent.
	next int
}

// InitialSnapshot reads every table at one SCN. A transaction that is open then is streamed later, with lower SCNs.
func (c *Connector) InitialSnapshot() (records []*kgo.Record) {
	d := c.Database
	for i, h := range d.heaps {
		first, last := "first_in_data_collection", "last_in_data_collection"
		if i == 0 {
			first = "first"
		}
		if i == len(d.heaps)-1 {
			last = "last"
		}
		t, rows := d.Table(h.Name)
		records = append(records, c.reads(t, rows, d.now(), first, last)...)
	}
	c.next = len(d.log)
	return records
}

// Poll returns the records of all that was committed since the last call.
func (c *Connector) Poll() []*kgo.Record {
	records := slices.Collect(c.stream(c.Database.log[c.next:], c.reselect))
	c.next = len(c.Database.log)
	return records
}

// reselect follows BaseChangeRecordEmitter, which asks the table for a LOB by the row's new key when it sends the
// event. By then another row may have that key, or none.
func (c *Connector) reselect(e event, column int) any {
	h := c.Database.heap(e.Table.Name)
	slot := h.find(h.committed, e.After)
	if slot < 0 {
		return placeholder
	}
	return h.committed[slot][h.column(e.Table.Columns[column].Name)]
}

// Restart goes back by some events, to an offset that may lie in the middle of a transaction or of a statement.
// Each END after that offset comes again too.
func (c *Connector) Restart(events int) { c.next -= events }

// IncrementalSnapshot catches up, and then reads a table as one chunk. Each read has the source block of the insert
// into the signal table that closed the chunk's window, down to its row_id.
func (c *Connector) IncrementalSnapshot(table string) []*kgo.Record {
	d, records := c.Database, c.Poll()
	d.scn++
	at := position{
		instant: d.now(), snapshot: "incremental", start: d.now(), commit: d.now(),
		transaction: d.random.Int64(), thread: 1, sequence: 1, rowID: rowID("signal", 0),
	}
	t, rows := d.Table(table)
	for _, row := range rows {
		records = append(records, c.record(t, "r", nil, row, at))
	}
	return records
}
