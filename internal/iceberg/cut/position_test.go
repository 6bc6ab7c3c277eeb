package cut_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/laketest"
)

func TestADailyReadersPositionOutlastsTheOthersOfItsHolder(t *testing.T) {
	t.Parallel()
	opened := laketest.Embedded(t, t.TempDir())
	laketest.Append(t, laketest.Create(t, opened, laketest.Name, nil), laketest.Parts(0, 1))
	positions, keep := cut.PositionsIn(opened), time.Hour
	advance := func(holder, since string) (cut.Tag, error) {
		keep += 2 * time.Hour // so that no earlier position will do
		return positions.Advance(t.Context(), cut.Advance{Table: laketest.Name, Holder: holder, Since: since, Keep: keep})
	}
	next := func(since string) string {
		tag, err := advance("ann", since)
		require.NoError(t, err)
		return tag.Name
	}
	held := func() int {
		tags, err := cut.Tags(laketest.Load(t, opened, laketest.Name).State.Metadata)
		require.NoError(t, err)
		return len(tags)
	}

	first := next("")
	stream := first
	for range 6 {
		restarted := next("")
		require.NoError(t, positions.Link(t.Context(), laketest.Name, "ann", stream, restarted))
		stream = next(restarted)
	}
	require.Equal(t, 5, held())
	_, err := advance("ann", first)
	require.ErrorIs(t, err, cut.ErrNone)
	idle, err := positions.Advance(t.Context(), cut.Advance{Table: laketest.Name, Holder: "ann", Since: stream, Keep: time.Hour})
	require.NoError(t, err)
	require.Equal(t, stream, idle.Name)

	daily, failing := next(next("")), next("")
	for range 12 {
		next(failing)
		next("")
		stream = next(stream)
	}
	require.LessOrEqual(t, held(), 20)
	for _, since := range []string{daily, failing, stream} {
		next(since)
	}

	others, free := 0, 100-held()
	for ; others < 100; others++ {
		if _, err = advance(fmt.Sprint(others), ""); err != nil {
			break
		}
	}
	require.ErrorIs(t, err, cut.ErrTooMany)
	require.Equal(t, 100, held())
	require.Greater(t, others, free, "a full table makes room of the positions that nobody needs")
	for _, name := range []string{daily, failing, stream} {
		_, err := cut.Position(laketest.Load(t, opened, laketest.Name).State.Metadata, name)
		require.NoError(t, err)
	}
}

func TestAnExpiredPositionIsGone(t *testing.T) {
	t.Parallel()
	opened := laketest.Embedded(t, t.TempDir())
	laketest.Append(t, laketest.Create(t, opened, laketest.Name, nil), laketest.Parts(0, 1))
	positions, asked := cut.PositionsIn(opened), cut.Advance{Table: laketest.Name, Holder: "ann", Keep: -2 * time.Hour}
	expired, err := positions.Advance(t.Context(), asked)
	require.NoError(t, err)
	metadata := laketest.Load(t, opened, laketest.Name).State.Metadata
	require.Len(t, cut.Expiry(time.Now())(metadata, 0), len(expired.Removal()), "the table's writer removes it")
	_, err = cut.Position(metadata, expired.Name)
	require.ErrorIs(t, err, cut.ErrNone)
}
