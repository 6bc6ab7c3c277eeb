package asof

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"lakegate/bridge/change"
)

// This file is a database with a connector, and uses none of the product's rules.

const (
	partitions  = 3
	placeholder = "__debezium_unavailable_value"
)

var tables = []string{"head", "line"}

type row struct {
	v   int
	doc string
	// address is Oracle's row id.
	address int
}

type sent struct {
	table string
	change.Record
}

// commit is a transaction, and the tables after it.
type commit struct {
	// dated is the latest time that any of its events has.
	dated   time.Time
	records []sent
	state   map[string][]string
}

type source struct {
	dialect string
	random  *rand.Rand
	rows    map[string]map[int]row
	// clock is the source's, which may step back, and wall is Kafka's.
	clock, wall time.Time
	serial      int
	commits     []*commit
	did         map[string]bool
}

func newSource(dialect string, seed uint64) *source {
	return &source{
		dialect: dialect, random: rand.New(rand.NewPCG(seed, 18)), clock: midnight, wall: midnight,
		rows: map[string]map[int]row{"head": {}, "line": {}}, did: map[string]bool{},
	}
}

// transact commits some random changes. With shifts, keys may move. Otherwise a table may be truncated.
func (s *source) transact(shifts bool) {
	step := time.Duration(s.random.IntN(1500)) * time.Millisecond
	s.clock, s.wall = s.clock.Add(step), s.wall.Add(step)
	if s.random.IntN(8) == 0 {
		s.clock = s.clock.Add(-2 * time.Second)
	}
	c := &commit{state: map[string][]string{}}
	s.commits = append(s.commits, c)
	for range 1 + s.random.IntN(5) {
		table, id := tables[s.random.IntN(2)], s.random.IntN(25)
		old, exists := s.rows[table][id]
		switch roll := s.random.IntN(40); {
		case roll == 0 && !shifts && len(c.records) == 0:
			// The rules let a row outlive a truncate that is dated before it.
			s.clock = s.wall.Add(3 * time.Second)
			s.wall = s.clock
			clear(s.rows[table])
			s.emit(table, "t", 0, nil, nil)
			s.did["truncate"] = true
			s.settle(c)
			return
		case roll < 3 && shifts && s.dialect == "oracle":
			s.shift(table, id)
		case !exists:
			s.insert(table, id)
		case roll < 14:
			delete(s.rows[table], id)
			s.emit(table, "d", id, &old, nil)
		default:
			next := row{s.random.IntN(1000), old.doc, old.address}
			s.rows[table][id] = next
			if s.dialect != "mysql" {
				old.doc, next.doc = placeholder, placeholder
			}
			s.emit(table, "u", id, &old, &next)
		}
	}
	s.settle(c)
}

// fill is the first transaction.
func (s *source) fill() {
	c := &commit{state: map[string][]string{}}
	s.commits = append(s.commits, c)
	for id := range 40 {
		s.insert(tables[id%2], id)
	}
	s.settle(c)
}

func (s *source) settle(c *commit) {
	for table, rows := range s.rows {
		for id, r := range rows {
			c.state[table] = append(c.state[table], fmt.Sprintf("%d|%d|%s", id, r.v, r.doc))
		}
		slices.Sort(c.state[table])
	}
}

func (s *source) insert(table string, id int) {
	next := row{s.random.IntN(1000), fmt.Sprint("doc", s.serial), s.serial}
	s.rows[table][id] = next
	s.emit(table, "c", id, nil, &next)
}

// shift is SET id = id + 1 WHERE id >= from. Its events leave out the large value.
func (s *source) shift(table string, from int) {
	old := maps.Clone(s.rows[table])
	maps.DeleteFunc(s.rows[table], func(id int, _ row) bool { return id >= from })
	for _, id := range slices.Sorted(maps.Keys(old)) {
		if id < from {
			continue
		}
		moved := old[id]
		s.rows[table][id+1], moved.doc, s.did["shift"] = moved, placeholder, true
		s.emit(table, "d", id, &moved, nil)
		s.serial-- // The two are one change, with one position.
		s.emit(table, "c", id+1, nil, &moved)
	}
}

func (s *source) emit(table, op string, id int, before, after *row) {
	s.serial++
	n, c := len(s.commits), s.commits[len(s.commits)-1]
	at, position := s.clock, object{"connector": s.dialect, "version": "3.2.3.Final", "table": table}
	switch s.dialect {
	case "oracle":
		at = at.Truncate(time.Second)
		maps.Copy(position, object{"commit_scn": n * 10_000, "scn": s.serial, "txSeq": s.serial, "txId": fmt.Sprintf("%016x", n), "commit_ts_ms": at.UnixMilli()})
	case "postgresql":
		maps.Copy(position, object{"sequence": fmt.Sprintf(`["%d","%d"]`, n, s.serial), "lsn": s.serial, "txId": n, "ts_us": at.UnixMicro()})
	case "mysql": // Each statement has its own time.
		at = at.Add(-time.Duration(s.random.IntN(3)) * time.Second).Truncate(time.Second)
		maps.Copy(position, object{"gtid": fmt.Sprint("3e11fa47-71ca-11e1-9e33-c80aa9429562:", n), "server_id": 1, "file": "bin.000001", "pos": s.serial, "ts_ms": at.UnixMilli()})
	}
	if at.After(c.dated) {
		c.dated = at
	}
	value := object{"op": op, "source": position}
	for side, r := range map[string]*row{"before": before, "after": after} {
		if r == nil {
			continue
		}
		value[side] = object{"id": id, "v": r.v, "doc": r.doc}
		if s.dialect == "oracle" {
			position["row_id"] = fmt.Sprintf("AAA%015d", r.address)
		}
	}
	records := []change.Record{record(id, s.wall.Add(time.Hour), value)}
	switch op {
	case "d":
		records = append(records, record(id, s.wall.Add(time.Hour), nil))
	case "t":
		records[0].Key = nil
	}
	for _, r := range records {
		r.Partition = int32(id % partitions)
		c.records = append(c.records, sent{table, r})
	}
}

// deliver returns a table's records of the commits from the given one on. Only each partition keeps its order.
func (s *source) deliver(table string, from int) (records []change.Record) {
	queues := make([][]change.Record, partitions)
	for _, c := range s.commits[from:] {
		for _, r := range c.records {
			if r.table == table {
				queues[r.Partition] = append(queues[r.Partition], r.Record)
			}
		}
	}
	for {
		if queues = slices.DeleteFunc(queues, func(q []change.Record) bool { return len(q) == 0 }); len(queues) == 0 {
			return records
		}
		q := &queues[s.random.IntN(len(queues))]
		n := 1 + s.random.IntN(len(*q))
		records, *q = append(records, (*q)[:n]...), (*q)[n:]
	}
}

// before returns the last commit that precedes every one which is dated at or after a time.
func (s *source) before(at time.Time) *commit {
	first := slices.IndexFunc(s.commits, func(c *commit) bool { return !c.dated.Before(at) })
	if first < 0 {
		first = len(s.commits)
	}
	if slices.ContainsFunc(s.commits[first:], func(c *commit) bool { return c.dated.Before(at) }) {
		s.did["clock"] = true
	}
	return s.commits[first-1]
}
