package bronze

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEndsKeepTheLatestCommitsAndSpreadOverTheRest(t *testing.T) {
	log := &Log{}
	for range 5000 {
		log.Seq += 10
		log.Ends = addEnd(addEnd(log.Ends, log.Seq), log.Seq)
	}
	require.Len(t, log.Ends, maxEnds)
	require.Equal(t, []int64{49_980, 49_990, 50_000}, log.Ends[maxEnds-3:])
	for seq := int64(1); seq < log.Seq; seq += 100 {
		end := log.EndAfter(seq)
		require.True(t, log.IsEnd(end) && !log.IsEnd(seq) && end%10 == 0)
		require.Less(t, end-seq, log.Seq/8)
	}
}
