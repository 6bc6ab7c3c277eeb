//go:build integration

package bridge_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/progress"
)

// followTrims has Trino keep a table by MERGE, and then a view, while bronze is trimmed after each of some rounds.
func followTrims(s *site, rounds int, next func(round int)) {
	s.settings.Key = nil
	table := s.silverBy(merged)
	next(0)
	require.Positive(s.t, s.trim(0).Events)
	for round := 1; round < rounds; round++ {
		if round > 1 {
			s.trim(0)
		}
		next(round)
		s.follow(table)
	}
	s.follow(s.silverBy(onRead))
}

func TestTrinoReadsATrimmedLog(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds(1)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newTrinoSite(t)
			if seed%2 == 0 {
				followTrims(s, 2+int(seed/2%2), streamRounds(s, seed/2))
			} else {
				followTrims(s, 3, shiftRounds(s, seed/2))
			}
		})
	}
}

// streamRounds have replays, truncates and restores, and repairs that follow a trimmed event.
func streamRounds(s *site, seed uint64) func(round int) {
	m, random, source := newModel(), newStream(seed, 30, 3), []string{"oracle", "postgres", "mysql"}[seed%3]
	return func(round int) {
		repair := m.repairs(s, random)
		s.ingest(m.lines(source, random.next([]int{300, 20, 20}[round]))...)
		if round == 1 {
			s.trim(0)
			repair()
			s.ingest(m.lines(source, random.next(20))...)
		}
	}
}

// shiftRounds end anywhere in a shift of keys.
func shiftRounds(s *site, seed uint64) func(round int) {
	d := newDatabase(seed, dialects[int(seed)%len(dialects)], 1)
	return func(int) {
		for range 15 {
			d.transaction()
			if d.IntN(5) == 0 {
				d.restart()
			}
		}
		s.ingest(d.take(d.unsent - d.IntN(12))...)
	}
}

func TestTrinoEndsAShiftThatATrimHasCut(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t)
	s.settings.Key = nil
	inserts, shift := shiftedByOne()
	s.ingest(append(inserts, shift[:3]...)...) // key 2 has a parked row
	s.trim(0)
	s.ingest(shift[3:4]...) // which is now on its way to key 3
	table := s.silverBy(merged)
	s.follow(table)
	s.trim(0)
	s.ingest(shift[4:]...)
	s.follow(table)
	require.False(t, table.wasRebuilt())
	require.Equal(t, []string{"2|doc1", "3|doc2"}, cells(table.dump(progress.Silver), "id", "doc"))
}
