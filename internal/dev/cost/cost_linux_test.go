// Package cost_test holds each command and background job to a cost that follows what has changed, not what is stored.
package cost_test

import (
	"log/slog"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/laketest"
)

// A dimension is one way in which a site grows.
type dimension string

const (
	rows   dimension = "rows"
	age    dimension = "age"
	tables dimension = "tables"
)

// A job may cost flat times as much on a site of ten times the size, or linear times if all of that is its work.
const flat, linear = 1.5, 11

// A compaction of a whole small table may fall into one site's run and not the other's. Local jobs make none.
var (
	compaction = laketest.Cost{Requests: 15, Read: 96 << 10, Written: 96 << 10, Listed: 20}
	localNoise = laketest.Cost{Requests: 15, Read: 8 << 10, Written: 16 << 10}
)

// job is a command, or one round of background work.
type job struct {
	name string
	// before isn't counted.
	before, run func(*site)
	// local counts the bytes of every file, not only the lake's. The key index has a test of its own.
	local bool
	// follows names the dimensions that are its work.
	follows map[dimension]bool
}

func TestCostAtTenTimesTheSize(t *testing.T) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // The log would count as bytes written.
	base := size{rows: 2500, commits: 5, tables: 1}
	if text, set := os.LookupEnv("LAKEGATE_TEST_COST_ROWS"); set {
		var err error
		base.rows, err = strconv.Atoi(text)
		require.NoError(t, err)
	}
	small, large := newSite(t, base), map[dimension]*site{
		rows:   newSite(t, size{10 * base.rows, base.commits, base.tables}),
		age:    newSite(t, size{base.rows, 10 * base.commits, base.tables}),
		tables: newSite(t, size{base.rows, base.commits, 10 * base.tables}),
	}
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			allowed, noise := j.cost(t, small), compaction
			if j.local {
				noise = localNoise
			}
			t.Logf("small:  %v", allowed)
			require.Positive(t, allowed.Read, "nothing was counted")
			for _, grown := range []dimension{rows, age, tables} {
				t.Run(string(grown), func(t *testing.T) {
					cost, factor := j.cost(t, large[grown]), flat
					t.Logf("%-7s %v", grown, cost)
					if j.follows[grown] {
						factor = linear
					}
					laketest.AtMost(t, cost, factor, allowed.Plus(noise))
				})
			}
		})
	}
}

func (j job) cost(t *testing.T, s *site) laketest.Cost {
	s.T = t
	if j.before != nil {
		j.before(s)
	}
	s.meter.Take()
	read, written := s.processBytes()
	j.run(s)
	cost := s.meter.Take()
	if j.local {
		cost.Read, cost.Written = s.processBytes()
		cost.Read, cost.Written = cost.Read-read, cost.Written-written
	}
	return cost
}
