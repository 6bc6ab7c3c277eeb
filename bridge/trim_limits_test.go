package bridge_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/bronze"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// rewrites gives an update of each of the first keys, from the position after the given one on.
func rewrites(keys, after int) (lines []string) {
	for id := 1; id <= keys; id++ {
		lines = append(lines, event("u", after+id, fmt.Sprintf(`{"ID":%d,"V":"%x"}`, id, uint64(after+id)*0x9e3779b97f4a7c15)))
	}
	return lines
}

// through returns the site with something between it and its lake.
func (s *site) through(wrap func(*lake.Lake) *lake.Lake) *site {
	other := *s
	other.options.OpenLake = func(ctx context.Context) (*lake.Lake, error) {
		opened, err := s.options.OpenLake(ctx)
		if err != nil {
			return nil, err
		}
		return wrap(opened), nil
	}
	return &other
}

func TestATrimLeavesWhatIsYoungOrNeeded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ingest(rewrites(3, 0)...)
	s.ingest(rewrites(3, 10)...)
	require.Zero(t, s.trim(time.Hour).Events)
	require.False(t, s.bronzeLog().Has(bronze.StateColumn))

	ahead := *s
	ahead.config.Namespaces.Silver, ahead.options.DataDir = "elsewhere", t.TempDir()
	ahead.ingest(rewrites(3, 20)...)
	result := s.trim(0)
	require.Contains(t, result.HeldBy, "silver")
	require.Equal(t, []int64{6, 3, 3}, []int64{result.Horizon.Seq, result.Horizon.Rows, result.Left})
	require.Equal(t, []string{"4", "5", "6", "7", "8", "9"}, cells(s.dump(progress.Bronze), "__seq"))

	// A layer that the trim knew nothing of is rebuilt.
	require.EqualValues(t, 3, ahead.trim(0).Events)
	s.settings.History = new(false)
	s.ingest()
	require.Equal(t, ahead.dump(progress.Silver), s.dump(progress.Silver))
	require.Contains(t, s.rebuilds(), "silver.t_dedup")
}

func TestAnEventThatIsDatedInTheFutureHoldsNoTrimBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lines, future := rewrites(3, 0), time.Now().AddDate(10, 0, 0)
	lines[0] = fmt.Sprintf(`{"topic":"t","partition":0,"offset":0,"ts":%d,"payload":%q}`, future.UnixMilli(), lines[0])
	s.ingest(lines...)
	require.Contains(t, cells(s.dump(progress.Bronze), "__received_ts")[0], fmt.Sprint(future.UTC().Year()))
	require.Zero(t, s.trim(time.Hour).Events)
	require.EqualValues(t, 3, s.trim(0).Events)
}

func TestRetentionWaitsForAShareOfTheKeptRows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.settings.History, s.options.KeepBronze = nil, time.Hour
	// Kafka's time is given, so the events have their age at once.
	aged := func(age time.Duration, lines []string) {
		for i, line := range lines {
			lines[i] = fmt.Sprintf(`{"topic":"t","partition":0,"offset":%d,"ts":%d,"payload":%q}`, i, time.Now().Add(-age).UnixMilli(), line)
		}
		s.ingest(lines...)
	}
	aged(5*time.Hour, rewrites(64, 0))
	require.EqualValues(t, 64, s.bronzeLog().Horizon.Seq)
	aged(90*time.Minute, rewrites(3, 100))
	require.EqualValues(t, 64, s.bronzeLog().Horizon.Seq)
	aged(90*time.Minute, rewrites(1, 200))
	require.EqualValues(t, 68, s.bronzeLog().Horizon.Seq)
	aged(3*time.Hour, rewrites(1, 300))
	require.EqualValues(t, 69, s.bronzeLog().Horizon.Seq, "an event of twice the age doesn't wait")
	aged(time.Minute, rewrites(64, 400))
	require.EqualValues(t, 69, s.bronzeLog().Horizon.Seq)
}

func TestATrimKeepsExactValuesAndLosesExcludedOnes(t *testing.T) {
	t.Parallel()
	tw := newTwins(t)
	tw.each(func(s *site) {
		s.settings.Key, s.settings.Columns = []string{"ID"}, map[string]string{"n": "decimal(10,2)"}
		s.ingest(event("c", 1, `{"ID":1,"N":1.23456,"K":7,"PIN":"secret"}`), event("c", 2, `{"ID":2,"N":2.5,"K":8,"PIN":"secret"}`))
		s.settings.Columns["k"] = "string"
		s.ingest(event("d", 3, `{"ID":2}`), event("u", 4, fmt.Sprintf(`{"ID":1,"N":%q,"K":%[1]q,"PIN":%[1]q}`, placeholder)))
	})
	tw.collapsed = tw.trimmed.trim(0).Events
	require.Equal(t, []string{"2|8|secret", "1|7|secret"}, cells(tw.trimmed.dump(progress.Bronze), "id", "k", "pin"))
	tw.each(func(s *site) {
		s.settings.Columns["n"], s.settings.Exclude = "decimal(20,6)", []string{"pin"}
		s.ingest(event("c", 5, `{"ID":3,"N":3,"K":"x","PIN":"secret"}`))
	})
	tw.finish()
	require.Equal(t, "1.234560|7|null", cells(tw.trimmed.dump(progress.Silver), "n", "k", "pin")[0])
}

func TestATrimWritesWhatChangedAndALostIndexCostsTheTablesSize(t *testing.T) {
	t.Parallel()
	costs := func(keys, rounds int) (trim, index laketest.Cost) {
		s, meter := newSite(t), &laketest.Meter{}
		s.settings.History = nil
		for round := range rounds {
			s.append(rewrites(keys, round*keys)...)
		}
		s.ingest()
		s.trim(0)
		s.ingest(rewrites(5, keys*rounds)...)
		metered := s.through(meter.Wrap)
		require.EqualValues(t, 5, metered.trim(0).Events)
		trim = meter.Take()
		require.NoError(t, os.RemoveAll(filepath.Join(s.options.DataDir, "index")))
		metered.ingest()
		return trim, meter.Take()
	}
	smallTrim, youngIndex := costs(1000, 1)
	largeTrim, _ := costs(10_000, 1)
	_, oldIndex := costs(1000, 10)
	require.Less(t, largeTrim.Written, smallTrim.Written*5/4)
	require.Positive(t, youngIndex.Read)
	laketest.AtMost(t, oldIndex, 1.25, youngIndex)
}

func TestATrimCommitsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.settings.History = nil
	s.ingest(rewrites(5, 0)...)
	s.trim(0)
	s.ingest(slices.Concat(rewrites(2, 10), rewrites(1, 20))...)
	before := s.dump(progress.Bronze)
	try := func(arm func(*laketest.Faults)) (err error) {
		s.through(func(opened *lake.Lake) *lake.Lake {
			faulty, faults := laketest.Intercept(opened)
			arm(faults)
			return faulty
		}).with(func(b *bridge.Bridge) { _, err = admin.Trim(t.Context(), b, "t", 0) })
		return err
	}
	on := func(kind string, work func() error) func(*laketest.Faults) {
		var done atomic.Bool
		return func(f *laketest.Faults) {
			f.Fail(func(call laketest.Call) error {
				if call.Kind == kind && !done.Swap(true) {
					return work()
				}
				return nil
			})
		}
	}
	for _, kind := range []string{"get", "put", "commit"} {
		require.ErrorIs(t, try(on(kind, func() error { return laketest.ErrInjected })), laketest.ErrInjected, kind)
	}
	require.ErrorContains(t, try(func(f *laketest.Faults) {
		f.Mangle(func(path string, content []byte) []byte {
			if strings.HasSuffix(path, ".parquet") {
				return laketest.BreakPageHeader(t, bytes.Clone(content))
			}
			return content
		})
	}), "reading back")
	s.through(func(opened *lake.Lake) *lake.Lake {
		opened.Retention.Grace = time.Nanosecond
		return opened
	}).with(func(b *bridge.Bridge) {
		_, err := admin.Trim(t.Context(), b, "t", 0)
		require.ErrorContains(t, err, "longer than retention.grace")
	})
	require.Equal(t, before, s.dump(progress.Bronze))

	// Other events come first, and so many that compaction moves the rows which the trim removes.
	files := s.bronzeLog().View().Files
	require.NoError(t, try(on("commit", func() error {
		writer := *s
		writer.config.Defaults.Lane, writer.options.DataDir = "bronze-only", t.TempDir()
		for n := range 10 {
			writer.ingest(rewrites(1, 30+n)...)
		}
		require.Less(t, len(s.bronzeLog().View().Files), len(files)+10)
		return nil
	})))
	log := s.bronzeLog()
	require.Equal(t, []int64{8, 5, 18}, []int64{log.Horizon.Seq, log.Horizon.Rows, log.Seq})
	s.reset()
	require.Equal(t, []string{"18", "7", "3", "4", "5"}, cells(s.dump(progress.Silver), "__seq"))
}
