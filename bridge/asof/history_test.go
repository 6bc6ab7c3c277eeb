package asof

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/trim"
	"lakegate/internal/iceberg/laketest"
)

func TestACutHasTheVersionsFromBeforeTheHorizon(t *testing.T) {
	t.Parallel()
	// A truncate after the cut has every row written anew. Otherwise only those of the keys that differ are.
	for _, later := range []string{"u", "t"} {
		s := siteOn(t, laketest.Embedded(t, t.TempDir()), bridge.Config{Defaults: bridge.Policy{History: new(true)}})
		for _, table := range tables {
			s.apply(table, append(snapshotOf(-9, `"v":"a"`, `"v":"b"`), event("u", -8, 1, `"v":"c"`), event("u", -7, 2, `"v":"d"`))...)
			result, err := trim.Table(t.Context(), s.Bridge, s.table(table), 0)
			require.NoError(t, err)
			require.EqualValues(t, 4, result.Events)
			s.apply(table, event("u", -1, 1, `"v":"old"`), event(later, 1, 1, `"v":"new"`))
		}
		history := s.in(s.close(), s.Config.HistoryName("head"))
		require.Equal(t, []string{"1|a", "1|c", "1|old", "2|b", "2|d"}, s.read(history, "id", "v"))
		require.Equal(t, 2, strings.Count(strings.Join(s.read(history, "id", "__valid_to"), " ")+" ", "| "), "two versions are current")
	}
}
