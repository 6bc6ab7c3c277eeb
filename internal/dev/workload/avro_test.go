package workload

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
)

func TestAnotherLibraryReadsTheAvro(t *testing.T) {
	var converter Avro
	read := func(framed []byte) (value map[string]any) {
		reply, path := httptest.NewRecorder(), fmt.Sprint(ApicurioPath, "/ids/globalIds/", binary.BigEndian.Uint32(framed[1:]))
		converter.Registry().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		schema, err := avro.Parse(reply.Body.String())
		require.NoError(t, err)
		rest, err := schema.Decode(framed[5:], &value)
		require.NoError(t, err)
		assert.Empty(t, rest)
		return value
	}
	row := New(1, Orders).Fill(Orders, 1)[0].After
	records := (&Oracle{Prefix: "ifs", Schema: "ifsapp"}).Commit([]Change{{Table: Orders, Before: row}})
	require.NoError(t, converter.Convert(records))
	require.Len(t, records, 4, "BEGIN, the delete, its tombstone and END")

	deletion := read(records[1].Value)
	assert.Equal(t, "d", deletion["op"])
	assert.Nil(t, deletion["after"])
	assert.Subset(t, deletion["before"], map[string]any{"ORDER_NO": row[0], "CUSTOMER_NO": row[4]})
	assert.Subset(t, deletion["source"], map[string]any{"snapshot": "false", "table": "ORDERS_TAB"})
	assert.Equal(t, row[0], read(records[2].Key)["ORDER_NO"])
	assert.Nil(t, records[2].Value)
	assert.Equal(t, []any{map[string]any{"data_collection": "IFSPROD.IFSAPP.ORDERS_TAB", "event_count": int64(1)}}, read(records[3].Value)["data_collections"])
}
