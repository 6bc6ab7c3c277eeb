package pump_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/txlog"
)

// The model of a source and its connector. It works out beforehand what Kafka gets, and when.

type dialect int

const (
	postgres dialect = iota
	oracle
	mysql
	dialects
)

// row is one event of a transaction. Its id is unique.
type row struct {
	id, table, partition int
	deleted              bool
	// text, if set, is sent in place of the event, and pin in place of that column's value. A dropped row is only counted.
	text, pin string
	dropped   bool
}

type transaction struct {
	rows []row
	// commit is its place in the source's log, which Oracle's may share.
	commit int
	at     time.Time
	noEnd  bool
}

// sent is a record of a table's topic or, with end, of the transaction topic.
type sent struct {
	record  change.Record
	end     *txlog.End
	arrives time.Time
	// step is how far the connector had come.
	step int
}

// lane is a partition. That of the transaction topic has the table -1.
type lane struct{ table, partition int }

var endsLane = lane{-1, 0}

type stall struct {
	lane     lane
	from, to time.Time
	// restamps is set if the records get their timestamps when they arrive.
	restamps bool
}

// crash stops the connector before a step. It has stored an earlier one, and goes on from there.
type crash struct {
	before, stored   int
	loses, renumbers bool
}

type world struct {
	// endsLost is the gap that a reader of the transaction topic reports.
	endsLost error

	random       *rand.Rand
	dialect      dialect
	metadata     bool
	partitions   []int // of each member; the table after them is no member
	transactions []transaction
	stalls       []stall
	crashes      []crash
	// pause is how long the connector takes over a step.
	pause func(amid bool) time.Duration

	clock time.Time
	lanes map[lane][]sent
}

// place is a step of the connector: a transaction's row, or after the last of them its END.
type place struct{ transaction, row int }

func (w *world) steps() (steps []place) {
	for i, t := range w.transactions {
		for row := range len(t.rows) + 1 {
			steps = append(steps, place{i, row})
		}
	}
	return steps
}

func (w *world) send() {
	w.clock, w.lanes = time.Now(), map[lane][]sent{}
	steps, crashes := w.steps(), w.crashes
	var skipped place // the rows of this transaction before this one aren't numbered
	var restarted time.Time
	stale := -1
	for i := 0; i < len(steps); i++ {
		if len(crashes) > 0 && crashes[0].before == i {
			c := crashes[0]
			w.crash(c)
			i, crashes = c.stored, crashes[1:]
			if c.renumbers && steps[i].row > 0 {
				skipped, restarted = steps[i], w.clock
			} else if steps[i].transaction != skipped.transaction {
				skipped = place{}
			}
			if steps[i].row == 0 {
				stale = steps[i].transaction
			}
		}
		at := steps[i]
		t, first := &w.transactions[at.transaction], 0
		w.clock = w.clock.Add(w.pause(at.row > 0))
		if t.at.IsZero() {
			t.at = w.clock
		}
		if at.transaction == skipped.transaction {
			first = skipped.row
		}
		if at.row < len(t.rows) {
			w.sendRow(i, at, first, at.transaction == stale)
		} else if first > 0 {
			w.sendEnd(i, at.transaction, first, restarted)
		} else {
			w.sendEnd(i, at.transaction, 0, time.Time{})
		}
	}
}

// crash loses, in each partition, some of the last records since the stored step.
func (w *world) crash(c crash) {
	for table := -1; table < len(w.partitions); table++ {
		for partition := range 3 {
			l := lane{table, partition}
			records := w.lanes[l]
			for c.loses && len(records) > 0 && records[len(records)-1].step >= c.stored && w.random.IntN(3) > 0 {
				records = records[:len(records)-1]
			}
			for i := range records {
				records[i].step = -1
				w.clock = later(w.clock, records[i].arrives)
			}
			w.lanes[l] = records
		}
	}
	w.clock = w.clock.Add(time.Duration(1+w.random.IntN(8)) * time.Second)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (w *world) put(l lane, s sent) {
	s.record.Time, s.arrives = w.clock.Truncate(time.Millisecond), w.clock
	for _, stall := range w.stalls {
		if stall.lane == l && s.arrives.After(stall.from) && s.arrives.Before(stall.to) {
			s.arrives = stall.to
			if stall.restamps {
				s.record.Time = stall.to.Truncate(time.Millisecond)
			}
		}
	}
	s.record.Location = change.Location{Topic: topicName(l.table), Partition: int32(l.partition), Offset: int64(len(w.lanes[l]))}
	if s.end != nil {
		s.end.Sent, s.end.Offset = s.record.Time, s.record.Offset
	}
	w.lanes[l] = append(w.lanes[l], s)
}

func topicName(table int) string { return fmt.Sprintf("erp.app.t%d", table) }

func (w *world) id(transaction int) string {
	return fmt.Sprintf([...]string{"%d", "%016x", "5e1f:%d"}[w.dialect], 1000+transaction)
}

func (w *world) sendRow(step int, at place, first int, stale bool) {
	t := &w.transactions[at.transaction]
	r := t.rows[at.row]
	if r.table == len(w.partitions) || r.dropped {
		return
	}
	var source, block string
	switch commit := 10 * t.commit; w.dialect {
	case postgres:
		if stale && at.transaction > 0 { // the connector has stored the commit before the last
			commit = 10 * w.transactions[at.transaction-1].commit
		}
		source = fmt.Sprintf(`"txId":%s,"lsn":%d,"sequence":"[\"%d\",\"%[2]d\"]","ts_us":%[4]d`, w.id(at.transaction), r.id, commit, t.at.UnixMicro())
	case oracle:
		source = fmt.Sprintf(`"txId":%q,"scn":"1","commit_scn":"%d","commit_ts_ms":%d`, w.id(at.transaction), commit, t.at.Unix()*1000)
	default:
		source = fmt.Sprintf(`"gtid":%q,"file":"b.1","pos":%d,"ts_ms":%d`, w.id(at.transaction), r.id, t.at.UnixMilli())
	}
	if w.metadata {
		block = fmt.Sprintf(`,"transaction":{"id":%q,"data_collection_order":%d}`, w.id(at.transaction), count(t.rows[first:at.row+1], r.table))
	}
	op := `"op":"c","after"`
	if r.deleted {
		op = `"op":"d","before"`
	}
	if r.pin == "" {
		r.pin = "1"
	}
	if r.text == "" {
		r.text = fmt.Sprintf(`{%s:{"id":%d,"pin":%s},"source":{"schema":"app","table":"t%d",%s}%s}`, op, r.id, r.pin, r.table, source, block)
	}
	l := lane{r.table, r.partition}
	w.put(l, sent{record: record(r.id, r.text), step: step})
	if r.deleted {
		w.put(l, sent{record: change.Record{Key: record(r.id, "").Key}, step: step})
	}
	if r.id%23 == 0 {
		read := fmt.Sprintf(`{"op":"r","after":{"id":%d,"pin":1},"source":{"schema":"app","table":"t%d","snapshot":"incremental"}}`, -r.id, r.table)
		w.put(l, sent{record: record(-r.id, read), step: step})
	}
}

func count(rows []row, table int) (n int64) {
	for _, r := range rows {
		if r.table == table {
			n++
		}
	}
	return n
}

// sendEnd gives Kafka's transaction topic what package txlog makes of it, which is without repeats.
func (w *world) sendEnd(step, transaction, first int, restarted time.Time) {
	t := &w.transactions[transaction]
	end := &txlog.End{ID: w.id(transaction), Time: t.at.UnixMilli() * 1000, Exact: w.dialect != oracle, Restarted: restarted.Truncate(time.Millisecond)}
	if !end.Exact {
		end.Time = (t.at.Unix() - 1) * 1e6
	}
	for table := range len(w.partitions) + 1 {
		part := txlog.Table{Name: fmt.Sprintf("app.t%d", table), Events: count(t.rows[first:], table)}
		for before := transaction - 1; part.Events > 0 && part.Previous == "" && before >= 0; before-- {
			if count(w.transactions[before].rows, table) > 0 {
				part.Previous = w.id(before)
			}
		}
		if part.Events > 0 {
			end.Tables = append(end.Tables, part)
		}
	}
	for _, earlier := range slices.Backward(w.lanes[endsLane]) {
		if len(w.crashes) == 0 {
			break
		}
		if earlier.end.ID == end.ID && (len(end.Tables) == 0 || slices.Equal(earlier.end.Tables, end.Tables)) {
			return
		}
		end.Again = end.Again || earlier.end.ID == end.ID
	}
	if w.metadata && !t.noEnd {
		w.put(endsLane, sent{end: end, step: step})
	}
}

// arrived returns what a partition has now.
func (w *world) arrived(l lane) []sent {
	now := time.Now()
	n, _ := slices.BinarySearchFunc(w.lanes[l], now, func(s sent, now time.Time) int {
		if s.arrives.After(now) {
			return 1
		}
		return -1
	})
	return w.lanes[l][:n]
}

// lastArrival is when Kafka has all.
func (w *world) lastArrival() (last time.Time) {
	for _, records := range w.lanes {
		if len(records) > 0 {
			last = later(last, records[len(records)-1].arrives)
		}
	}
	return last
}
