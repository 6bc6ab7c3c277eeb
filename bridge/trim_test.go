package bridge_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/silver"
	"lakegate/bridge/trim"
)

func (s *site) trim(keep time.Duration) (result trim.Result) {
	s.t.Helper()
	s.with(func(b *bridge.Bridge) {
		var err error
		result, err = admin.Trim(s.t.Context(), b, "t", keep)
		require.NoError(s.t, err)
	})
	return result
}

// trimThrough trims no event after a Seq.
func (s *site) trimThrough(seq int64) trim.Result {
	s.t.Helper()
	s.options.Needs = func(context.Context, string) ([]bridge.Need, error) {
		return []bridge.Need{{Reader: "a test", After: seq}}, nil
	}
	defer func() { s.options.Needs = nil }()
	return s.trim(0)
}

func (s *site) bronzeLog() (log *bronze.Log) {
	s.withTable(func(b *bridge.Bridge, t *bridge.Table) {
		var err error
		log, err = b.ReadLog(s.t.Context(), t)
		require.NoError(s.t, err)
	})
	return log
}

// backfilled returns the rows of a new Track A that is filled from the site's bronze, with all that the rules remember.
func (s *site) backfilled() []string {
	fresh := *s
	fresh.onAllTracks().withTable(func(b *bridge.Bridge, t *bridge.Table) {
		source, err := b.OpenBronze(s.t.Context(), t)
		require.NoError(s.t, err)
		defer source.Close()
		target, err := b.OpenTrackA(s.t.Context(), t)
		require.NoError(s.t, err)
		defer target.Close()
		require.NoError(s.t, layers.Backfill(s.t.Context(), source, target, 5000, func(change.Counts) {}))
	})
	return fresh.sql("SELECT * FROM SCHEMA.t ORDER BY id")
}

// twins are given the same events, and only one is trimmed.
type twins struct {
	whole, trimmed *site
	collapsed      int64
}

func newTwins(t *testing.T) *twins {
	tw := &twins{whole: newSite(t), trimmed: newSite(t)}
	tw.each(func(s *site) { s.settings.Key, s.settings.History = nil, nil })
	return tw
}

// withHistory is for every second seed, to save time.
func (tw *twins) withHistory(seed uint64) *twins {
	tw.each(func(s *site) { s.settings.History = new(seed%2 == 0) })
	return tw
}

func (tw *twins) each(work func(*site)) {
	work(tw.whole)
	work(tw.trimmed)
}

// round ingests some lines. Then it has the trimmed twin lose its index or its rows, compares the two, and trims again.
func (tw *twins) round(random *rand.Rand, lines []string) {
	s := tw.trimmed
	s.t.Helper()
	limits := silver.Limits{BatchBytes: []int{1, 5000, 1 << 20}[random.IntN(3)], IndexBytes: 1 << 20}
	s.adjust = func(b *bridge.Bridge) { b.Limits.Silver = limits }
	loseIndex := random.IntN(3) == 0
	if loseIndex {
		require.NoError(s.t, os.RemoveAll(filepath.Join(s.options.DataDir, "index")))
	}
	tw.each(func(s *site) { s.ingest(lines...) })
	if !loseIndex {
		s.reset()
	}
	tw.same()
	ends := s.bronzeLog().Ends
	tw.collapsed += s.trimThrough(ends[max(len(ends)-1-random.IntN(4)/3, 0)]).Events
}

func (tw *twins) same() {
	t := tw.whole.t
	t.Helper()
	require.Equal(t, tw.whole.dump(progress.Silver), tw.trimmed.dump(progress.Silver))
	if history := tw.whole.settings.History; history != nil && *history {
		require.Equal(t, tw.whole.versions(), tw.trimmed.versions())
	}
	require.Equal(t, tw.whole.trust(), strings.ReplaceAll(tw.trimmed.trust(), tw.trimmed.file, tw.whole.file))
}

// finish compares what is rebuilt from the last horizon.
func (tw *twins) finish() {
	t := tw.whole.t
	t.Helper()
	require.Positive(t, tw.collapsed)
	tw.trimmed.reset()
	tw.same()
	require.Len(t, tw.trimmed.dump(progress.Bronze), int(tw.trimmed.bronzeLog().RowCount()))
	if hasServers {
		require.Equal(t, tw.whole.backfilled(), tw.trimmed.backfilled())
	}
}

func TestATrimmedLogRebuildsAsTheWholeOneDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds(3)) {
		source := []string{"postgres", "oracle", "mysql"}[seed%3]
		t.Run(fmt.Sprintf("seed %d, %s", seed, source), func(t *testing.T) {
			t.Parallel()
			tw, m, random := newTwins(t).withHistory(seed), newModel(), newStream(seed, []int{4, 12, 60}[(seed+seed/3)%3], 3)
			for round := range 6 {
				marks, rows := tw.whole.mark(), []string{}
				tw.round(random.Rand, m.lines(source, random.interleave(random.next(pick(random, 3, 20, 80)))))
				if round == 0 || marks[progress.Bronze].Columns < 3 || random.IntN(2) == 0 {
					continue
				}
				// These repairs follow an event that has been trimmed by now.
				for _, id := range random.Perm(random.keys)[:4] {
					rows = append(rows, fmt.Sprint(id+1, pick(random, "", "|repaired|z", "|repaired|"+placeholder)))
				}
				tw.each(func(s *site) { s.repair(marks, sourceRows("ID:long V DOC", m.events, rows...)) })
			}
			tw.finish()
		})
	}
}

func TestATrimMayEndAmidAShiftOfKeys(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds(3)) {
		dialect := dialects[int(seed+1)%len(dialects)]
		t.Run(fmt.Sprintf("seed %d, %s", seed, dialect.name), func(t *testing.T) {
			t.Parallel()
			tw, d := newTwins(t).withHistory(seed), newDatabase(seed, dialect, 1)
			for range 6 {
				for range 8 {
					d.transaction()
					if d.IntN(5) == 0 {
						d.restart()
					}
				}
				tw.round(d.Rand, d.take(d.unsent-d.IntN(min(d.unsent, 20))))
			}
			tw.finish()
		})
	}
}

// shiftedByOne returns the records of two inserts, and of a statement that moves both rows to the next key.
func shiftedByOne() (inserts, shift []string) {
	d := newDatabase(1, dialects[2], 1)
	d.insert(1)
	d.insert(2)
	inserts = d.take(d.unsent)
	d.tx++
	d.move(d.rows[0], 2)
	d.move(d.rows[1], 3)
	return inserts, d.take(d.unsent)
}

func TestATrimKeepsParkedAndMovingRows(t *testing.T) {
	t.Parallel()
	tw, states := newTwins(t), ""
	inserts, shift := shiftedByOne()
	for lines := range slices.Chunk(slices.Concat(inserts, shift), 1) {
		tw.each(func(s *site) { s.ingest(lines...) })
		tw.collapsed += tw.trimmed.trim(0).Events
		tw.finish()
		states += fmt.Sprint(cells(tw.trimmed.dump(progress.Bronze), "__state"))
	}
	require.Contains(t, states, `"role":"parked"`)
	require.Contains(t, states, `"role":"moved"`)
	require.Equal(t, []string{"2|doc1", "3|doc2"}, cells(tw.trimmed.dump(progress.Silver), "id", "doc"))
	require.Len(t, tw.trimmed.dump(progress.Bronze), 3, "a row for each key that there has been")
}
