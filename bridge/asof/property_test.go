package asof

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/internal/iceberg/laketest"
)

var seeds = flag.Uint64("seeds", 2, "how many sources of each kind the property test makes")

func TestACutIsTheStateThatTheSourceHad(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	did := map[string]bool{}
	t.Cleanup(func() {
		require.Equal(t, []string{"clock", "replay", "shared", "shift", "truncate"}, slices.Sorted(maps.Keys(did)), "the runs must meet all of these")
	})
	for _, dialect := range []string{"oracle", "postgresql", "mysql"} {
		for seed := range *seeds {
			t.Run(fmt.Sprint(dialect, seed), func(t *testing.T) {
				t.Parallel()
				db := newSource(dialect, seed)
				checkSource(t, db, seed%2 == 1)
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(did, db.did)
			})
		}
	}
}

func checkSource(t *testing.T, db *source, history bool) {
	s := siteOn(t, laketest.Embedded(t, t.TempDir()), bridge.Config{Defaults: bridge.Policy{History: &history}})
	db.fill()
	const rounds = 4
	built := 1 + db.random.IntN(rounds) // Silver may be behind the cut, or beyond it.
	for round, from := 0, 0; round < rounds; round, from = round+1, len(db.commits) {
		for range 10 {
			db.transact(round%2 == 1)
		}
		again := len(db.commits) - db.random.IntN(2)*db.random.IntN(8)
		for _, table := range tables {
			s.log(table, db.deliver(table, from)...)
			if replayed := db.deliver(table, again); len(replayed) > 0 {
				s.log(table, replayed...)
				db.did["replay"] = true
			}
			if round < built {
				s.build(table)
				require.Equal(t, db.commits[len(db.commits)-1].state[table], s.read(s.silver(table), "id", "v", "doc"), "silver itself")
			}
		}
	}
	s.pass(midnight.Add(time.Hour))
	s.Limits.Silver.BatchBytes, s.Limits.Silver.IndexBytes = 12_000, 1000
	for n := range 4 {
		at := second(1 + db.random.IntN(int(db.clock.Sub(midnight).Abs().Seconds())+3))
		c, err := s.before(fmt.Sprint("cut", n), at)
		require.NoError(t, err)
		require.Empty(t, c.Doubts)
		for _, table := range tables {
			want := db.before(at).state[table]
			require.Equal(t, want, s.rows(c, table, "id", "v", "doc"), "%s before %s", table, at)
			if files := s.in(c, s.Config.SilverName(table)).Files; len(files) > 0 && files[0].Entry.SnapshotID() != s.in(c, s.Config.SilverName(table)).ID {
				db.did["shared"] = true
			}
			if !history {
				continue
			}
			var current []string
			for _, version := range s.read(s.in(c, s.Config.HistoryName(table)), "id", "v", "doc", "__valid_to") {
				if row, open := strings.CutSuffix(version, "|"); open {
					current = append(current, row)
				}
			}
			require.ElementsMatch(t, want, current, "the history of %s before %s", table, at)
		}
	}
}
