package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADurationFlagTakesDays(t *testing.T) {
	trim, _, err := newRoot().Find([]string{"trim"})
	require.NoError(t, err)
	require.NotContains(t, trim.Flags().FlagUsages(), "(default 0")
	require.NoError(t, trim.ParseFlags([]string{"--keep", "90d"}))
	require.Equal(t, "2160h0m0s", trim.Flag("keep").Value.String())
	require.ErrorContains(t, trim.ParseFlags([]string{"--keep", "3 months"}), "such as")
}
