package delta

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProtocolIsTheOldestThatWillDo(t *testing.T) {
	plain := Protocol{}.With()
	require.Equal(t, Protocol{MinReaderVersion: 1, MinWriterVersion: 2}, plain)
	mapped := plain.With(FeatureColumnMapping)
	require.Equal(t, Protocol{MinReaderVersion: 2, MinWriterVersion: 5}, mapped)
	require.Equal(t, mapped, mapped.With())

	both := mapped.With(FeatureVectors)
	require.Equal(t, Protocol{
		MinReaderVersion: 3, MinWriterVersion: 7,
		ReaderFeatures: []string{"columnMapping", "deletionVectors"},
		WriterFeatures: []string{"appendOnly", "changeDataFeed", "checkConstraints", "columnMapping", "deletionVectors", "generatedColumns", "invariants"},
	}, both)
	require.NoError(t, (&Table{Protocol: both}).CheckWritable())
}

func TestProtocolKeepsOtherWritersFeatures(t *testing.T) {
	require.Equal(t, Protocol{MinReaderVersion: 1, MinWriterVersion: 4}, Protocol{}.With(FeatureChangeFeed))

	tracked := Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []string{"rowTracking"}}
	require.Equal(t, Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []string{"changeDataFeed", "rowTracking"}}, tracked.With(FeatureChangeFeed))
	require.Equal(t, Protocol{MinReaderVersion: 2, MinWriterVersion: 7, WriterFeatures: []string{"columnMapping", "rowTracking"}}, tracked.With(FeatureColumnMapping))

	features := []string{"typeWidening-preview", "v2Checkpoint"}
	widened := Protocol{MinReaderVersion: 3, MinWriterVersion: 7, ReaderFeatures: features, WriterFeatures: features}.With(FeatureVectors)
	require.Equal(t, []string{"deletionVectors", "typeWidening-preview", "v2Checkpoint"}, widened.ReaderFeatures)
	require.NoError(t, (&Table{Protocol: widened}).CheckWritable())
}

func TestUnwritableTables(t *testing.T) {
	for want, table := range map[string]Table{
		"writer version 8":      {Protocol: Protocol{MinReaderVersion: 3, MinWriterVersion: 8}},
		"icebergCompatV2":       {Protocol: Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []string{"icebergCompatV2"}}},
		"delta.appendOnly":      {Metadata: Metadata{Configuration: Properties{"delta.appendOnly": "TRUE"}}},
		"delta.constraints.qty": {Metadata: Metadata{Configuration: Properties{"delta.constraints.qty": "qty > 0"}}},
	} {
		require.ErrorContains(t, table.CheckWritable(), want)
	}
}
