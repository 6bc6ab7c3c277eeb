package encode

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/trino"
)

func nested(name string, inner ...trino.Type) trino.Type {
	t := trino.Type{Name: name}
	for _, field := range inner {
		t.Fields = append(t.Fields, trino.Field{Type: field})
	}
	return t
}

func sealed(t *testing.T, format Format, of trino.Type, values ...string) (page []byte, checksum string) {
	encoder, err := New(format, []trino.Column{{Name: "c", Type: of}})
	require.NoError(t, err)
	for _, value := range values {
		require.NoError(t, encoder.Append([]byte("["+value+"]")))
	}
	page, err = encoder.Seal()
	require.NoError(t, err)
	return page, Checksum(encoder, page)
}

const noNulls, oneNull = "0000000000000000", "0100000000000000"

// layouts have three values each, and their bytes as openapi.yaml specifies them.
var layouts = map[string]struct {
	of     trino.Type
	values []string
	bytes  string
}{
	"boolean":  {nested("boolean"), []string{"true", "null", "false"}, oneNull + "010001 0100"},
	"smallint": {nested("smallint"), []string{"1", "-2", "3"}, noNulls + "0100 feff 0300"},
	"real":     {nested("real"), []string{`"NaN"`, "-0.0", "0.0"}, noNulls + "0000c07f 00000080 00000000"},
	"double":   {nested("double"), []string{`"NaN"`, "-0.0", "null"}, oneNull + "010100 000000000000f87f 0000000000000080"},
	"decimal": {
		trino.Type{Name: "decimal", Numbers: []int64{9, 2}}, []string{`"-0.01"`, "null", `"0.02"`},
		oneNull + "010001" + strings.Repeat("ff", 16) + "02" + strings.Repeat("00", 15),
	},
	"duration": {
		nested("interval day to second"), []string{`"0 00:00:00.001"`, "null", `"0 00:00:00.002"`},
		oneNull + "010001 0100000000000000 0200000000000000",
	},
	"varchar": {nested("varchar"), []string{`"ab"`, "null", `""`}, oneNull + "010001 02000000 00000000 6162"},
	"unknown": {nested("unknown"), []string{"null", "null", "null"}, "0300000000000000 000000"},
	"array": {
		nested("array", nested("tinyint")), []string{"[1,null]", "null", "[]"},
		oneNull + "010001 02000000 00000000" + oneNull + "0100 01",
	},
	"map": {
		nested("map", nested("varchar"), nested("tinyint")), []string{"null", `{"a":1}`, `{"b":2}`},
		oneNull + "000101 01000000 01000000" + noNulls + "01000000 01000000 6162" + noNulls + "0102",
	},
	"row": {
		nested("row", nested("tinyint"), nested("array", nested("unknown"))), []string{"[1,[null]]", "null", "[null,[]]"},
		oneNull + "010001" + oneNull + "0100 01" + noNulls + "01000000 00000000" + oneNull + "00",
	},
}

func TestChecksumsAreLaidOutAsSpecified(t *testing.T) {
	for name, c := range layouts {
		specified, err := hex.DecodeString(strings.ReplaceAll(c.bytes, " ", ""))
		require.NoError(t, err)
		_, checksum := sealed(t, Parquet, c.of, c.values...)
		require.Equal(t, bytesChecksum(specified), checksum, name)
	}
}

func TestASplicedPageHasTheValuesOfOneThatWasEncodedSo(t *testing.T) {
	for name, c := range layouts {
		for _, format := range []Format{Parquet, JSON} {
			t.Run(name+"/"+string(format), func(t *testing.T) {
				page, _ := sealed(t, format, c.of, c.values...)
				_, want := sealed(t, format, c.of, c.values[2], c.values[0], c.values[1], c.values[1], c.values[2])
				rows, err := ReadRows(t.Context(), format, page)
				require.NoError(t, err)
				spliced, checksum, err := Splice([]Slice{{rows, 2, 3}, {rows, 0, 2}, {rows, 1, 3}})
				require.NoError(t, err)
				require.Equal(t, want, checksum)

				again, err := ReadRows(t.Context(), format, spliced)
				require.NoError(t, err)
				require.Equal(t, rows.arrowSchema, again.arrowSchema)
				_, checksum, err = Splice([]Slice{{again, 0, again.Len}})
				require.NoError(t, err)
				require.Equal(t, want, checksum, "it serves as the next base")
			})
		}
	}
}
