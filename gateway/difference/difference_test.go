package difference

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/encode"
)

func TestADifferenceIsLaidOutAsSpecified(t *testing.T) {
	d := Difference{Runs: []Run{{Fresh: 1, Start: 0x0102, Length: 3}, {Start: 0x0104, Length: 0x10000}}, NewRows: []byte("[[1]]")}
	raw, err := decompressor().DecodeAll(d.Encode(), nil)
	require.NoError(t, err)
	require.Equal(t, "02000000"+"010002ff0300"+"000001ff0000"+"000000ff0001"+"000000ff0000"+"5b5b315d5d", fmt.Sprintf("%x", raw))
	decoded, err := Decode(d.Encode())
	require.NoError(t, err)
	require.Equal(t, d, decoded)

	for _, bad := range [][]byte{
		nil, []byte("not zstd"), compressor().EncodeAll(raw[:20], nil), Difference{Runs: []Run{{Start: -1, Length: 1}}}.Encode(),
	} {
		_, err := Decode(bad)
		require.ErrorIs(t, err, errMalformed)
	}
}

func TestADifferenceIsOfferedOnlyIfItSaves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	offered := func(value func() string, position func(i int) int) bool {
		b, err := NewBuilder(encode.JSON, nil)
		require.NoError(t, err)
		var page []byte
		for i := range 2000 {
			row := []byte("[" + value() + "]")
			page = append(page, row...)
			if at := position(i); at < 0 {
				b.Append(row)
			} else {
				b.Reuse(at)
			}
		}
		encoded, err := b.Seal(page)
		require.NoError(t, err)
		return encoded != nil
	}
	long, flag := func() string { return fmt.Sprint(random.Uint64()) }, func() string { return fmt.Sprint(random.IntN(2) == 0) }
	anywhere := func(int) int { return random.IntN(1e6) }
	require.True(t, offered(long, func(i int) int { return i - 1000 }), "half is new")
	require.False(t, offered(long, func(i int) int { return i - 1900 }), "nearly all is new")
	require.True(t, offered(long, anywhere))
	require.False(t, offered(flag, anywhere), "the rows are shorter than references to them")
}
