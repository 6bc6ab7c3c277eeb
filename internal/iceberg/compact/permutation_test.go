package compact

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPermutationOnDisk(t *testing.T) {
	const rows = 2*bucketRows + 77
	p, err := newPermutation(rows, t.TempDir())
	require.NoError(t, err)
	var origins []int64
	for _, origin := range rand.New(rand.NewPCG(3, 3)).Perm(rows) {
		origins = append(origins, int64(origin))
	}
	for some := range slices.Chunk(origins, 4096) {
		require.NoError(t, p.add(some))
	}
	require.NoError(t, p.finish())
	for row := range int64(rows) {
		if place, err := p.placeOf(row); err != nil || origins[place] != row {
			t.Fatalf("row %d is said to be at %d: %v", row, place, err)
		}
	}

	_, err = p.file.WriteAt([]byte{0xff}, regionOf(1)+3)
	require.NoError(t, err)
	_, err = p.placeOf(bucketRows)
	require.ErrorIs(t, err, errPermutation)
}
