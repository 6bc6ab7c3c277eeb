//go:build integration

package books

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/workload"
)

var (
	errUnbalanced = errors.New("out of balance")
	errNoState    = errors.New("a state that the source never had")
	errWentBack   = errors.New("older than a state that was read before")
)

// A state has the totals of some tables, by name.
type state map[string]workload.Totals

func (s state) agreesWith(read state) bool {
	for table, totals := range read {
		if s[table] != totals {
			return false
		}
	}
	return true
}

// statesOf takes rows of a label, a table and its totals, and returns a state for each label, in the labels' order.
func statesOf(rows site.Rows) (states []state, err error) {
	var label string
	for _, row := range rows {
		var cells [5]string
		var numbers [3]int64
		if err := json.Unmarshal([]byte(row), &cells); err != nil {
			return nil, err
		}
		for i := range numbers {
			if numbers[i], err = strconv.ParseInt(cells[2+i], 10, 64); err != nil {
				return nil, err
			}
		}
		if states == nil || cells[0] != label {
			states, label = append(states, state{}), cells[0]
		}
		states[len(states)-1][cells[1]] = workload.Totals{Rows: numbers[0], Cents: numbers[1], Stamps: numbers[2]}
	}
	return states, nil
}

// A ledger has every state of the source, in commit order. It learns that order from the writers, and not from Kafka.
type ledger struct {
	// committing is held for each commit. Statements before it interleave freely.
	committing sync.Mutex

	mu     sync.Mutex
	states []state
	// headers counts the events of the table of vouchers, with their tombstones.
	headers int64
}

// commit records a transaction's state before anyone can read it.
func (l *ledger) commit(changes []workload.Change, commit func() error) error {
	l.committing.Lock()
	defer l.committing.Unlock()
	l.record(changes)
	return commit()
}

func (l *ledger) record(changes []workload.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := state{}
	if len(l.states) > 0 {
		next = maps.Clone(l.states[len(l.states)-1])
	}
	for _, c := range changes {
		next[c.Table.Name] = next[c.Table.Name].After(c)
		if c.Table == workload.Vouchers {
			l.headers++
			if c.After == nil {
				l.headers++
			}
		}
	}
	l.states = append(l.states, next)
}

// latest returns the newest state, and its number.
func (l *ledger) latest() (int, state) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.states) - 1, l.states[len(l.states)-1]
}

// A moment is a time at which the source had a known state.
type moment struct {
	at    time.Time
	state state
}

// mark lets nobody commit for a whole second, since Oracle's clock has no fractions.
func (l *ledger) mark() moment {
	l.committing.Lock()
	defer l.committing.Unlock()
	at := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(at.Add(time.Second)))
	_, s := l.latest()
	return moment{at, s}
}

// find returns the numbers of the first and the last state that a read may be of, from a number on. They differ if a
// transaction left its tables alone, or was cancelled.
func (l *ledger) find(read state, from int) (first, last int, err error) {
	var cents int64
	for _, totals := range read {
		cents += totals.Cents
	}
	if cents != 0 {
		return 0, 0, fmt.Errorf("%w by %.2f: %v", errUnbalanced, float64(cents)/100, read)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	agrees := func(s state) bool { return s.agreesWith(read) }
	last = len(l.states) - 1
	for last >= 0 && !agrees(l.states[last]) {
		last--
	}
	switch {
	case last < 0:
		return 0, 0, fmt.Errorf("%w: %v", errNoState, read)
	case last < from:
		return 0, 0, fmt.Errorf("%w: %d after %d", errWentBack, last, from)
	}
	return from + slices.IndexFunc(l.states[from:], agrees), last, nil
}
