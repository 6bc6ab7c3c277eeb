package asof

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/trim"
)

func (s *site) trim() {
	for _, table := range tables {
		result, err := trim.Table(s.t.Context(), s.Bridge, s.table(table), -10*365*24*time.Hour) // whatever the records' times
		require.NoError(s.t, err)
		require.Positive(s.t, result.Events)
	}
}

func TestCutsOutlastATrimAndNoneIsMadeBeforeIt(t *testing.T) {
	t.Parallel()
	s := newSite(t).twoYears()
	closed := s.close()
	s.trim()
	require.Equal(t, oldYear, s.rows(closed, "head", "id", "v"))
	_, err := s.before("late", midnight)
	require.ErrorIs(t, err, ErrUnknowable)
	require.ErrorContains(t, err, "has been trimmed up to")

	s.apply("head", event("u", 10, 2, `"v":"c"`), event("u", 20, 1, `"v":"d"`), event("d", 21, 2, `"v":"c"`))
	s.apply("line", event("t", 20, 0, `"v":"none"`))
	s.pass(second(60))
	c, err := s.before("later", second(15))
	require.NoError(t, err)
	require.Empty(t, c.Doubts)
	require.Equal(t, []string{"1|new", "2|c"}, s.rows(c, "head", "id", "v"))
	require.Equal(t, []string{"1|new", "2|b"}, s.rows(c, "line", "id", "v"))
}
