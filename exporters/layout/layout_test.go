package layout

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
)

func TestSchemasThatDeltaCannotHold(t *testing.T) {
	text := iceberg.PrimitiveTypes.String
	for want, field := range map[string]iceberg.NestedField{
		"id and ID differ only in case":     {ID: 2, Name: "ID", Type: text},
		"column at: Delta has no type that": {ID: 2, Name: "at", Type: iceberg.PrimitiveTypes.TimestampNs},
	} {
		_, err := New(iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: text}, field), delta.Metadata{}, false)
		require.ErrorContains(t, err, want)
	}
}
