//go:build integration

package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
)

func TestAHeldPartitionIsPassedOverUntilItIsReleased(t *testing.T) {
	t.Parallel()
	for partitions, whileHeld := range map[int32][]string{1: nil, 2: {"c"}} {
		k := newTopic(t, partitions)
		last := at(4, 0, "d")
		last.Value = []byte("{}")
		k.send(at(1, 0, "a"), at(2, 0, "b"), at(3, partitions-1, "c"), last)
		r := k.read(change.Cursor{})
		require.NoError(t, r.SetStopOffsets(t.Context()))
		require.Equal(t, []string{"a"}, k.take(r, 1))
		record, err := r.Peek(t.Context())
		require.NoError(t, err)
		require.Equal(t, "b", string(record.Key))
		r.Hold()
		require.Equal(t, whileHeld, k.take(r, 9))
		_, reached := r.Stop(0)
		require.False(t, reached)
		require.EqualValues(t, 1, r.cursor().Next[0])
		require.Equal(t, "d", string(r.Last(0).Key))

		r.Release()
		require.Len(t, k.take(r, 9), 3-len(whileHeld))
		_, reached = r.Stop(0)
		require.True(t, reached)
	}
}
