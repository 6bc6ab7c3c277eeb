//go:build integration

// Package books proves that readers see whole transactions. Clerks post balanced vouchers while a topic stalls, and the
// connector and lakegate are killed. Every read, by every way out, must sum to zero and be a state that the source had.
package books

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/workload"
)

var (
	long      = flag.Bool("long", false, "make the large transaction a million rows, and test the Oracle generator and MySQL too")
	largeRows = flag.Int("rows", 0, "the rows of the large transaction, instead of 6,000 or a million")
	seed      = flag.Uint64("seed", 1, "chooses the clerks' transactions")
	onTrino   = flag.String("trino", "", "the tables whose silver Trino builds, with commas between")
	ungrouped = flag.Bool("ungrouped", false, "configure no group and read the tables as they stand, which must fail")
)

// A source is a database and its connector, with their faults.
type source interface {
	topic(*workload.Table) string
	// commit may be called by all clerks at once.
	commit(ctx context.Context, clerk int, changes []workload.Change) error
	// stall keeps a table's new records from lakegate, and no other's. waiting counts them.
	stall(*workload.Table) (waiting func() int64, release func())
	// breakIn commits a transaction, of which the connector sends only a part until meanwhile has returned.
	breakIn(changes []workload.Change, meanwhile func())
	// crash kills the connector, which then sends again what it has sent.
	crash()
}

func TestEveryReadIsAStateThatTheSourceHad(t *testing.T) {
	sources := map[string]func(*run, []workload.Change) source{"PostgreSQL": newPostgres}
	if *long {
		sources["Oracle"], sources["MySQL"], *largeRows = newGenerator, newMySQL, cmp.Or(*largeRows, 1_000_000)
		stack.AwaitLimit = 20 * time.Minute // a killed connector sends the large transaction again
	}
	*largeRows = cmp.Or(*largeRows, 6000)
	for name, open := range sources {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, open)
			r.post(10)
			r.restart()
			r.post(10)
			inStall := r.stallTopic()
			r.postLarge()
			r.crashConnector()
			r.requireCutAsOf(inStall)
			r.finish()
		})
	}
}

// stallTopic returns a moment within the stall, at which no step of the group can have ended.
func (r *run) stallTopic() moment {
	waiting, release := r.source.stall(workload.VoucherLines)
	r.post(10)
	within := r.ledger.mark()
	r.post(10)
	r.restart()
	r.requireControl("Track A", "a group is out of balance")
	number, _ := r.ledger.latest()
	r.await(func() error { return r.lone.reached(number) }) // so Debezium has sent it all, and only the group is held back
	require.Positive(r, waiting(), "records wait behind the stall")
	if !*ungrouped {
		require.Error(r, r.together.reached(number), "the group waits")
		r.await(r.lagNamesStalledTable)
		_, err := r.createCut("too_early", within, "--wait", "1s")
		require.ErrorContains(r, err, "has not passed", "a cut as of a time that one topic hasn't passed")
	}
	r.progress("%d records wait in the stalled topic", waiting())
	release()
	r.catchUp("after the stall")
	return within
}

// postLarge has the journal's entries at both ends of the transaction, so that a break splits that table too.
func (r *run) postLarge() {
	clerk, topic := workload.NewClerk(*seed, clerks), r.source.topic(workload.VoucherLines)
	journal := clerk.PostJournal(*largeRows / 10)
	lines := *largeRows - len(journal)
	changes := slices.Concat(journal[:len(journal)/2], clerk.Post(lines), journal[len(journal)/2:])
	before := r.records(topic)
	r.source.breakIn(changes, func() {
		r.requireControl("Track A, a table alone", "a table shows half a transaction")
		r.restart()
		r.dwell(4 * time.Second) // longer than a step waits for the rest of a transaction
		sent := r.records(topic) - before
		require.Less(r, sent, int64(lines), "the break is within the transaction")
		r.progress("Kafka has had %d of the large transaction's %d lines", sent, lines)
	})
	r.controlSite.Kill()
	r.awaitRecords(topic, before+int64(lines))
	r.restart()
	r.post(5)
	r.catchUp("after the large transaction")
}

func (r *run) crashConnector() {
	r.post(5)
	r.source.crash()
	r.post(10)
	r.stopClerks()
	r.catchUp("after a kill of the connector")
	r.ledger.mu.Lock()
	defer r.ledger.mu.Unlock()
	repeats := r.records(r.source.topic(workload.Vouchers)) - r.ledger.headers
	require.Positive(r, repeats, "the connector has sent records again")
	r.progress("%d records of %s came again", repeats, workload.Vouchers.Name)
}

func (r *run) lagNamesStalledTable() error {
	printed, err := r.site.Lakegate(r.Context(), nil, "lag", "--json")
	var report struct {
		Groups []struct {
			HeldBy []struct{ Table string } `json:"held_by"`
		}
	}
	if err := errors.Join(err, json.Unmarshal([]byte(printed), &report)); err != nil {
		return err
	}
	for _, g := range report.Groups {
		for _, hold := range g.HeldBy {
			if hold.Table == workload.VoucherLines.Name {
				return nil
			}
		}
	}
	return fmt.Errorf("lag doesn't name the stalled table: %+v", report)
}

func (r *run) createCut(name string, m moment, more ...string) (string, error) {
	at := m.at.In(time.FixedZone("", 3600)).Format(time.RFC3339)
	return r.site.Lakegate(r.Context(), nil, append([]string{"cut", "create", group, name, "--at", at}, more...)...)
}

func (r *run) requireCutAsOf(m moment) {
	if *ungrouped {
		return
	}
	_, err := r.createCut("close", m)
	require.NoError(r, err)
	rows, err := r.site.Trino(r.Context(), totalsOf("close", members, r.silverAt("close")))
	require.NoError(r, err)
	states, err := statesOf(rows)
	require.NoError(r, err)
	require.Len(r, states, 1)
	for _, table := range members {
		assert.Equal(r, m.state[table.Name], states[0][table.Name], "%s as of %s", table.Name, m.at)
	}
	r.progress("the cut as of %s is the source's state then", m.at.Format(time.TimeOnly))
}

// finish shows that the faults have left no doubt behind.
func (r *run) finish() {
	r.stopReaders()
	for _, reader := range r.readers {
		assert.NoError(r, reader.found(nil))
		assert.GreaterOrEqual(r, reader.states, 4, "%s has read too few states", reader.name)
	}
	if !*ungrouped {
		report, err := r.site.Lakegate(r.Context(), nil, "verify")
		assert.NoError(r, err, report)
	}
}
