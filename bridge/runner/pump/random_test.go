package pump_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
)

var seeds = flag.Int("seeds", 300, "how many random worlds to try")

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomTransactions(w *world, n int) {
	id, commit := 0, 0
	for range n {
		if w.dialect != oracle || w.random.IntN(4) > 0 {
			commit++
		}
		t := transaction{commit: commit + 1}
		for range pick(w.random, 1, 1, 2, 3, 6, 6, 1+w.random.IntN(90)) {
			id++
			r := row{id: id, table: w.random.IntN(len(w.partitions) + 1), deleted: id > 20 && w.random.IntN(8) == 0}
			if r.table < len(w.partitions) {
				r.partition = w.random.IntN(w.partitions[r.table])
			}
			t.rows = append(t.rows, r)
		}
		w.transactions = append(w.transactions, t)
	}
}

// randomWorld gives a connector without metadata only the faults that a quiet time can bridge.
func randomWorld(random *rand.Rand, tables int) *world {
	w := &world{random: random, dialect: dialect(random.IntN(int(dialects))), metadata: random.IntN(4) > 0}
	for range tables {
		w.partitions = append(w.partitions, 1+random.IntN(3))
	}
	randomTransactions(w, 1+random.IntN(25))
	w.pause = func(amid bool) time.Duration {
		switch luck := random.IntN(40); {
		case luck == 0 && (w.metadata || !amid):
			return time.Duration(random.IntN(6000)) * time.Millisecond
		case luck < 8 && !amid:
			return time.Duration(random.IntN(900)) * time.Millisecond
		}
		return time.Duration(random.IntN(1500)) * time.Microsecond
	}
	steps, renumbers := w.steps(), w.metadata && random.IntN(2) == 0
	for at := random.IntN(len(steps)); at < len(steps) && len(w.crashes) < 2; at += 1 + random.IntN(2*len(steps)) {
		c := crash{before: at, stored: max(at-random.IntN(30), 0), loses: w.metadata, renumbers: renumbers}
		if len(w.crashes) > 0 {
			c.stored = max(c.stored, w.crashes[0].stored)
		}
		if w.metadata || steps[at].row == 0 {
			w.crashes = append(w.crashes, c)
		}
	}
	for w.metadata && len(w.stalls) < 3 && random.IntN(3) > 0 {
		from := time.Now().Add(time.Duration(random.IntN(6000)) * time.Millisecond)
		s := stall{lane{random.IntN(tables+1) - 1, random.IntN(2)}, from, from.Add(time.Duration(random.IntN(12000)) * time.Millisecond), !renumbers && random.IntN(3) == 0}
		// That events were numbered anew shows only in the transaction topic.
		if (s.lane != endsLane || !renumbers) && !slices.ContainsFunc(w.stalls, func(other stall) bool { return other.lane == s.lane }) {
			w.stalls = append(w.stalls, s)
		}
	}
	return w
}

func TestEveryCommitIsAPrefixOfTheSourceAndTheEndIsReached(t *testing.T) {
	t.Parallel()
	var commits, rollbacks, killed int
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 18))
				group, tables := random.IntN(3) > 0, 1
				if group {
					tables += random.IntN(4)
				}
				s := newSite(t, randomWorld(random, tables), group)
				w := s.world
				t.Logf("group %v, dialect %d, metadata %v, partitions %v, crashes %+v, stalls %+v", group, w.dialect, w.metadata, w.partitions, w.crashes, w.stalls)
				s.atomic, s.batchBytes = random.IntN(2) == 0, pick(random, 1, 2000, 1<<20)
				s.limits.Round, s.interval = pick(random, 0, s.limits.Round), pick(random, 150*time.Millisecond, time.Second, 4*time.Second)
				s.kills = func() bool { return random.IntN(8) == 0 }
				time.Sleep(pick(random, 0, 0, 5*time.Second, time.Hour))
				s.finish()
				require.False(t, slices.ContainsFunc(s.doubts(), func(d change.Doubt) bool { return d.Cause == change.CauseGap }), "%v", s.doubts())
				if group {
					require.Equal(t, w.metadata, s.last.Unproven == "", s.last.Unproven)
				}
				commits, rollbacks, killed = commits+s.commits, rollbacks+s.rollbacks, killed+s.killed
			})
		})
	}
	t.Logf("%d commits, %d rollbacks, %d kills", commits, rollbacks, killed)
	require.Positive(t, min(commits, rollbacks, killed))
}
