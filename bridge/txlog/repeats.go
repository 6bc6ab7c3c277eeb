package txlog

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
)

const (
	// RepeatWindow is how many transactions back a repeated END is recognised.
	RepeatWindow = 100_000
	// maxTables bounds the tables whose last transaction is remembered.
	maxTables = 20_000
)

// generations is a map that forgets its older half whenever the newer half has reached a limit.
type generations[K comparable, V any] struct {
	newer, older map[K]V
	weight       int
}

func (g *generations[K, V]) get(key K) (V, bool) {
	value, found := g.newer[key]
	if !found {
		value, found = g.older[key]
	}
	return value, found
}

// put reports whether it has begun a new half.
func (g *generations[K, V]) put(key K, value V, weight, limit int) (turned bool) {
	if turned = g.newer == nil || g.weight >= limit; turned {
		g.newer, g.older, g.weight = map[K]V{}, g.newer, 0
	}
	before := len(g.newer)
	g.newer[key] = value
	g.weight += weight * (len(g.newer) - before)
	return turned
}

// sequence turns the topic's records into Ends, and marks those that a restarted connector sends again.
//
// It knows a repeat by its ID, since Oracle's records have neither a position nor a commit time.
type sequence struct {
	seen generations[uint64, digest]
	// horizon is the time at which a group first began to read. It has had no END from before, so their repeats count as new.
	horizon time.Time
	// begun is the last BEGIN.
	begun struct {
		id        string
		millis    int64
		restarted time.Time
	}
	// last has the ID of each table's last transaction.
	last map[string]string
}

// digest tells a transaction's ENDs apart, by the low bits of their numbers. It is zero until the first.
type digest struct {
	ended bool
	// millis is the commit time, if the END has it. A restored database uses its IDs again, but at later times.
	millis, events uint32
}

// add returns nil for a BEGIN.
func (s *sequence) add(b *debezium.Boundary, record *change.Record) *End {
	key := xxhash.Sum64String(b.ID)
	before, known := s.seen.get(key)
	if !b.End {
		s.begun.id, s.begun.millis, s.begun.restarted = b.ID, b.Millis, time.Time{}
		if known {
			s.begun.restarted = record.Time
		} else {
			s.seen.put(key, digest{}, 1, RepeatWindow)
		}
		return nil
	}
	exact, now := endsAtCommitTime(b.ID), digest{ended: true}
	if exact {
		now.millis = uint32(b.Millis)
	}
	for _, table := range b.Tables {
		now.events += uint32(table.Events)
	}
	end := &End{ID: b.ID, Exact: exact, Sent: record.Time, Offset: record.Offset}
	ended := before.ended && before.millis == now.millis
	end.repeat = ended && (now == before || len(b.Tables) == 0) // an empty one means that Kafka had all of its events
	end.Again, end.Tables = ended && !end.repeat, s.tables(b, ended)
	if !end.repeat && !record.Time.Before(s.horizon) {
		s.seen.put(key, now, 1, RepeatWindow)
	}
	if s.begun.id == b.ID {
		end.Time, end.Restarted = micros(s.begun.millis), s.begun.restarted
	}
	if exact {
		end.Time = micros(b.Millis)
	}
	return end
}

func (s *sequence) tables(b *debezium.Boundary, ended bool) []Table {
	if s.last == nil || len(s.last) > maxTables {
		s.last = map[string]string{}
	}
	tables := make([]Table, len(b.Tables))
	for i, table := range b.Tables {
		tables[i] = Table{Name: table.Name, Events: table.Events}
		if !ended {
			tables[i].Previous, s.last[table.Name] = s.last[table.Name], b.ID
		}
	}
	return tables
}

func micros(millis int64) int64 {
	const year10000 = 253_402_300_800_000
	if millis >= year10000 {
		return 0
	}
	return millis * 1000
}
