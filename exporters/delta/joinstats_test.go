package delta_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
)

func TestJoinedStatisticsBoundEveryFile(t *testing.T) {
	t.Parallel()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "n", Type: arrow.PrimitiveTypes.Int64}, {Name: "text", Type: arrow.BinaryTypes.String},
		{Name: "at", Type: &arrow.TimestampType{TimeZone: "UTC"}}, {Name: "nan", Type: arrow.PrimitiveTypes.Float64},
		{Name: "sparse", Type: arrow.PrimitiveTypes.Float64}, {Name: "unindexed", Type: arrow.PrimitiveTypes.Int64},
	}, nil)
	joined, err := delta.JoinStats(schema, []*delta.Add{
		{Stats: `{"numRecords":2, "nullCount":{"n":1, "text":0, "at":0, "nan":0, "sparse":2, "unindexed":0},
			"minValues":{"n":9, "text":"9", "at":"2024-01-01T00:30:00.000+01:00", "nan":1, "unindexed":1},
			"maxValues":{"n":9007199254740993, "text":"9", "at":"2024-01-01T00:30:00.000+01:00", "nan":1, "unindexed":1}}`},
		{Stats: `{"numRecords":3, "nullCount":{"n":1, "text":0, "at":0, "nan":0, "sparse":0},
			"minValues":{"n":10, "text":"10", "at":"2023-12-31T23:45:00.000Z", "sparse":-1e21},
			"maxValues":{"n":9007199254740992, "text":"\u003c", "at":"2023-12-31T23:45:00.000Z", "sparse":0.5}}`},
	})
	require.NoError(t, err)
	require.JSONEq(t, `{"numRecords":5, "tightBounds":false, "nullCount":{"n":2, "text":0, "at":0, "nan":0, "sparse":2},
		"minValues":{"n":9, "text":"10", "at":"2024-01-01T00:30:00.000+01:00", "sparse":-1e21},
		"maxValues":{"n":9007199254740993, "text":"<", "at":"2023-12-31T23:45:00.000Z", "sparse":0.5}}`, joined)
	require.Contains(t, joined, "9007199254740993")
}
