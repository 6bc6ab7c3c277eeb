package workload

import (
	"slices"
	"time"
)

// This file turns a committed transaction's redo into events, as the connector's TransactionCommitConsumer does.

// An instant's time is in whole seconds, like all of LogMiner's.
type instant struct {
	scn  int64
	time time.Time
}

// A redo is a change, with the instant at which it was made.
type redo struct {
	Change
	instant
}

type transaction struct {
	id int64
	// thread is the node of a RAC cluster.
	thread int
	redo   []redo
	commit instant
}

// A position is what varies in an event's source block. Its own instant is that of the change, not of the commit.
type position struct {
	instant
	snapshot         string
	start, commit    instant
	transaction      int64
	thread, sequence int
	rowID            string
	order            order
}

type event struct {
	Change
	at position
	// counts has the number of events by table, in a transaction's last event.
	counts map[string]int
}

// events numbers the changes in the order in which the connector sends them.
func (tx transaction) events() []event {
	sent := mergeLOBWrites(tx.redo)
	events := make([]event, len(sent))
	for i, r := range sent {
		at := position{
			instant: r.instant, snapshot: "false", start: sent[0].instant, commit: tx.commit,
			transaction: tx.id, thread: tx.thread, sequence: i + 1, rowID: noRowID,
		}
		if r.Before != nil || r.After != nil && !r.Table.hasLOB() {
			at.rowID = rowID(r.Table.Name, r.slot)
		}
		events[i] = event{Change: r.Change, at: at}
	}
	numberEvents(events)
	return events
}

// mergeLOBWrites holds back each change to a table with a LOB, in case writes to the LOB follow. The change goes out
// when one that can't be merged into it comes under the same key, or else last. So a key's changes keep their order,
// but a change of key counts only under its new key.
func mergeLOBWrites(log []redo) []redo {
	var sent, held []redo
	for _, next := range log {
		if !next.Table.hasLOB() {
			sent = append(sent, next)
			continue
		}
		i := slices.IndexFunc(held, func(r redo) bool { return r.Table == next.Table && r.Table.sameKey(r.lastImage(), next.lastImage()) })
		switch {
		case i < 0:
			held = append(held, next)
		case held[i].absorbs(next.Change):
			held[i].After = next.After
		default:
			sent = append(sent, held[i])
			held = append(slices.Delete(held, i, i+1), next)
		}
	}
	return append(sent, held...)
}

func (c Change) lastImage() Row {
	if c.After == nil {
		return c.Before
	}
	return c.After
}

// absorbs reports whether the connector merges next into c: any update into an insert, and into an update only one
// that writes a LOB of the same row.
func (c Change) absorbs(next Change) bool {
	if c.After == nil || next.Before == nil || next.After == nil {
		return false
	}
	return c.Before == nil || c.slot == next.slot && next.writesLOB()
}

func (c Change) writesLOB() bool {
	for i, column := range c.Table.Columns {
		if column.Kind == LOB && c.Before[i] != c.After[i] {
			return true
		}
	}
	return false
}
