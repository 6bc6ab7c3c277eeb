//go:build integration

package books

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/backoff"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/dev/workload"
)

const (
	group      = "books"
	clerks     = 4
	partitions = 3
	// mostInOneWait is in transactions.
	mostInOneWait = 150
)

var (
	// members are the tables of the group that change. The journal is in no group.
	members = []*workload.Table{workload.Vouchers, workload.VoucherLines, workload.VoucherTaxes}
	journal = []*workload.Table{workload.Journal}
	// quiet is a member that never changes.
	quiet     = &workload.Table{Name: "voucher_archive", Keys: 1, Columns: workload.Vouchers.Columns}
	allTables = slices.Concat(members, journal, []*workload.Table{quiet})
)

func names(tables []*workload.Table) (all []string) {
	for _, t := range tables {
		all = append(all, t.Name)
	}
	return all
}

type run struct {
	*testing.T
	began  time.Time
	source source
	ledger ledger

	// controlSite is a second bridge on the same topics, with no group and no whole transactions. Its reads must be
	// found wrong, or the checks prove nothing.
	site, controlSite *site.Site
	controls          map[string]*reader
	gateway, token    string

	readers []*reader
	// together and lone read the group and the journal in Track A.
	together, lone *reader

	stopClerks, stopReaders func()
}

func newSite(t *testing.T, name string) *site.Site {
	s, err := site.New(stacktest.Get(t), stacktest.Binary(t), site.Unique())
	require.NoError(t, err)
	artifacts := t.ArtifactDir() // before the cleanup, which must run while the folder is there
	t.Cleanup(func() {
		for file, path := range map[string]string{".log": s.Log(), "-connect.log": filepath.Join(s.Dir, "connect", "server.log")} {
			if log, err := os.ReadFile(path); err == nil {
				assert.NoError(t, os.WriteFile(filepath.Join(artifacts, name+file), log, 0o644))
			}
		}
		require.NoError(t, s.Close())
	})
	return s
}

func newRun(t *testing.T, open func(*run, []workload.Change) source) *run {
	r := &run{T: t, began: time.Now(), site: newSite(t, "lakegate"), controlSite: newSite(t, "control")}
	opening := openingBalances()
	r.ledger.record(opening)
	r.source = open(r, opening)
	r.configure()
	r.restart()
	_, err := r.controlSite.Start("--only", "bridge")
	require.NoError(t, err)
	r.startReaders()
	r.catchUp("after the snapshot")
	r.await(func() error {
		return errors.Join(r.controls[r.together.name].reached(0), r.controls[r.lone.name].reached(0))
	})
	r.startClerks()
	return r
}

func openingBalances() (changes []workload.Change) {
	clerk := workload.NewClerk(*seed, clerks+1)
	for i := range int32(5) {
		changes = append(changes, clerk.Post(20)...)
		changes = append(changes, workload.Change{Table: quiet, After: workload.Row{i, workload.Decimal{Scale: 2}, i}})
	}
	return changes
}

func (r *run) createTopics(s source) {
	for _, table := range allTables {
		require.NoError(r, r.site.CreateTopic(r.Context(), s.topic(table), partitions))
	}
}

func (r *run) records(topic string) int64 {
	n, err := r.site.Records(r.Context(), topic)
	require.NoError(r, err)
	return n
}

func (r *run) awaitRecords(topic string, want int64) {
	r.Helper()
	r.await(func() error {
		if got := r.records(topic); got < want {
			return fmt.Errorf("%s has %d records, not yet %d", topic, got, want)
		}
		return nil
	})
}

// restart starts lakegate, after kill -9 if it is running.
func (r *run) restart() {
	r.site.Kill()
	_, err := r.site.Start()
	require.NoError(r, err)
}

func (r *run) startClerks() {
	stop, end := context.WithCancel(r.Context())
	var all errgroup.Group
	for number := range clerks {
		all.Go(func() error {
			for clerk := workload.NewClerk(*seed, number); backoff.Sleep(stop, 150*time.Millisecond) == nil; {
				if err := r.source.commit(context.WithoutCancel(stop), number, clerk.Transaction()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	r.stopClerks = sync.OnceFunc(func() {
		end()
		assert.NoError(r, all.Wait())
	})
	r.Cleanup(r.stopClerks)
}

// post waits until the clerks have made some more transactions each.
func (r *run) post(each int) {
	from, _ := r.ledger.latest()
	r.await(func() error {
		if now, _ := r.ledger.latest(); now < from+each*clerks {
			return errors.New("the clerks have stopped")
		}
		return nil
	})
}

// catchUp waits until every reader has got to the source's present state.
func (r *run) catchUp(when string) {
	r.Helper()
	number, _ := r.ledger.latest()
	r.await(func() (behind error) {
		for _, reader := range r.readers {
			behind = errors.Join(behind, reader.reached(number))
		}
		return behind
	})
	r.progress("every reader has state %d, %s", number, when)
}

// dwell lets the readers go on for a while.
func (r *run) dwell(d time.Duration) { require.NoError(r, backoff.Sleep(r.Context(), d)) }

// await ends the test at the first wrong read, unless those are expected. In a long wait it holds the clerks back, so that
// a slow machine gets no more work than a fast one.
func (r *run) await(check func() error) {
	r.Helper()
	var fatal error
	from, _ := r.ledger.latest()
	held := false
	defer func() {
		if held {
			r.ledger.committing.Unlock()
		}
	}()
	require.NoError(r, r.site.Await(r.Context(), func(context.Context) error {
		if now, _ := r.ledger.latest(); now > from+mostInOneWait && !held {
			r.ledger.committing.Lock()
			held = true
		}
		err := check()
		fatal = r.wrongReads()
		if deadline, ok := r.Deadline(); ok && err != nil && time.Until(deadline) < 20*time.Second {
			fatal = errors.Join(fatal, fmt.Errorf("out of time: %w", err))
		}
		if fatal != nil {
			return nil
		}
		return err
	}))
	require.NoError(r, fatal)
}

func (r *run) wrongReads() (all error) {
	if *ungrouped {
		return nil
	}
	for _, reader := range r.readers {
		all = errors.Join(all, reader.found(nil))
	}
	return all
}

func (r *run) requireControl(name, shows string) {
	r.Helper()
	r.await(func() error {
		if r.controls[name].found(errUnbalanced) == nil {
			return fmt.Errorf("the control hasn't shown that %s: %s", shows, r.controls[name])
		}
		return nil
	})
	r.progress("without whole transactions, %s", shows)
}

func (r *run) progress(format string, args ...any) {
	r.Helper()
	r.Logf("%s: %s", time.Since(r.began).Round(time.Second), fmt.Sprintf(format, args...))
}
