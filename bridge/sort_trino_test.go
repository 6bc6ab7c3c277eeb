//go:build integration

package bridge_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/laketest"
)

func TestOneMonthOf120ReadsLittle(t *testing.T) {
	t.Parallel()
	const rows, months, days = 80_000, 120, 30
	s, random, lsn := newTrinoSite(t), rand.New(rand.NewPCG(4, 4)), 0
	s.settings.SortBy, s.settings.Columns = []string{"day"}, map[string]string{"day": "date"}
	dayOf := map[int]int{}
	put := func(count int, id func(int) int) {
		lines := make([]string, count)
		for i := range lines {
			key, memo := id(i), ""
			for range 12 {
				memo += strconv.FormatUint(random.Uint64(), 36)
			}
			lsn, dayOf[key] = lsn+1, random.IntN(months*days)
			lines[i] = event("u", lsn, fmt.Sprintf(`{"ID":%d,"DAY":%d,"MEMO":%q}`, key, dayOf[key], memo))
		}
		s.ingest(strings.Join(lines, "\n"))
	}
	put(rows, func(i int) int { return i })
	for _, count := range []int{6000, 1000, 1000, 100, 100} {
		put(count, func(int) int { return random.IntN(rows + rows/10) })
	}

	view, _, _ := s.layout(progress.Silver)
	day, _ := view.Schema.FindFieldByName("day")
	var total int64
	var read [months]int64
	for _, file := range view.Files {
		lower, upper, bounded := file.LongBounds(day.ID)
		require.True(t, bounded)
		for month := lower / days; month <= upper/days; month++ {
			read[month] += file.Size
		}
		total += file.Size
	}
	worst := 0
	for month := range read {
		if read[month] > read[worst] {
			worst = month
		}
	}
	query := fmt.Sprintf("SELECT count(memo) FROM %s WHERE day BETWEEN DATE '1970-01-01' + INTERVAL '%d' DAY AND DATE '1970-01-01' + INTERVAL '%d' DAY",
		view.Name, worst*days, worst*days+days-1)
	want := 0
	for _, day := range dayOf {
		if day/days == worst {
			want++
		}
	}
	require.Equal(t, []string{strconv.Itoa(want)}, laketest.Trino(t, "%s", query))
	plan := strings.Join(laketest.Trino(t, "EXPLAIN ANALYZE %s", query), "\n")
	input := regexp.MustCompile(`Physical input: ([\d.]+\w+)`).FindStringSubmatch(plan)
	require.NotNil(t, input, plan)
	byTrino, err := humanize.ParseBytes(strings.NewReplacer("kB", "KiB", "MB", "MiB").Replace(input[1]))
	require.NoError(t, err)
	t.Logf("of %d bytes in %d files, the worst month's files have %d, and Trino reads %d", total, len(view.Files), read[worst], byTrino)
	require.LessOrEqual(t, read[worst], total/20)
	require.Positive(t, byTrino)
	require.LessOrEqual(t, int64(byTrino), total/20)
}

func TestLayoutSetThroughTrinoIsKeptOrRefused(t *testing.T) {
	t.Parallel()
	s, lsn := newTrinoSite(t), 0
	put := func(id, day int) string {
		lsn++
		return event("u", lsn, fmt.Sprintf(`{"ID":%d,"DAY":%d}`, id, day))
	}
	s.ingest(put(1, 5), put(2, 9), put(3, 7))
	silver := s.silverView().Name
	for table, property := range map[string]string{silver.String(): "partitioning", s.config.BronzeName("t").String(): "sorted_by"} {
		laketest.Trino(t, "ALTER TABLE %s SET PROPERTIES %s = ARRAY['day']", table, property)
		_, err := s.try(put(1, 6))
		require.ErrorAs(t, err, new(change.Stop))
		undo := regexp.MustCompile(`ALTER TABLE .*`).FindString(err.Error())
		require.Contains(t, undo, property)
		laketest.Trino(t, "%s", undo)
		s.ingest()
	}

	laketest.Trino(t, "ALTER TABLE %s SET PROPERTIES sorted_by = ARRAY['day DESC']", silver)
	s.ingest(put(4, 8))
	require.Equal(t, []string{"9", "8", "7", "6"}, laketest.Trino(t, "SELECT day FROM %s", silver), "as the one file has them")

	s.ingest(put(2, 1))
	laketest.Trino(t, "ALTER TABLE %s EXECUTE optimize", silver)
	_, _, unsorted := s.layout(progress.Silver)
	require.Positive(t, unsorted)
	s.ingest(put(3, 2))
	_, _, unsorted = s.layout(progress.Silver)
	require.Zero(t, unsorted)
	require.Equal(t, []string{"1|6", "2|1", "3|2", "4|8"}, cells(s.dump(progress.Silver), "id", "day"))
	require.False(t, s.wasRebuilt())
}

func TestTrinoEngineKeepsTheOrder(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t)
	s.config.Defaults, s.settings.SortBy = merged, []string{"day"}
	s.ingest(event("c", 1, `{"ID":1,"DAY":5}`), event("c", 2, `{"ID":2,"DAY":3}`), event("c", 3, `{"ID":3,"DAY":4}`))
	_, names, unsorted := s.layout(progress.Silver)
	require.Equal(t, []string{"day"}, names)
	require.Zero(t, unsorted)
	s.ingest(event("u", 4, `{"ID":2,"DAY":8}`))
	require.Equal(t, []string{"1|5", "2|8", "3|4"}, cells(s.dump(progress.Silver), "id", "day"))
}
