package bench

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func taking(name, answer string, seconds ...float64) Contender {
	return Contender{Name: name, Run: func(_ context.Context, t *Trial) error {
		t.Answer, t.Seconds = answer, seconds[t.Round]
		return nil
	}}
}

func TestTheWarmUpDoesNotCount(t *testing.T) {
	r := &Run{Options: Options{Repeats: 3}}
	results, err := r.Compare(t.Context(), taking("ours", "7 rows", 100, 3, 1, 2))
	require.NoError(t, err)
	assert.Equal(t, []Result{{Seconds: 2}}, results)
	assert.Equal(t, "1.00–3.00 in 3", r.lines[0].spread)
}

func TestALongComparisonHasItsOwnNumberOfRounds(t *testing.T) {
	r := &Run{Options: Options{Repeats: 3, LongRepeats: 2}}
	results, err := r.CompareLong(t.Context(), taking("ours", "7 rows", 100, 30, 40))
	require.NoError(t, err)
	assert.Equal(t, []Result{{Seconds: 35}}, results)
	assert.Equal(t, "30.0–40.0 in 2", r.lines[0].spread)
}

func TestContendersMustAgree(t *testing.T) {
	r := &Run{Options: Options{Repeats: 1}}
	_, err := r.Compare(t.Context(), taking("ours", "7 rows", 1, 1), taking("peer", "8 rows", 1, 1))
	require.ErrorContains(t, err, "ours has 7 rows, and peer has 8 rows")
	_, err = r.Compare(t.Context(), taking("ours", "", 1, 1))
	require.ErrorContains(t, err, "no answer")
}

func TestAMissIsAnError(t *testing.T) {
	var r Run
	var table strings.Builder
	r.Ratio("speed", 10, 2, AtLeast(5))
	r.Figure("size", 26, "MB", AtMost(26))
	r.Figure("files", 3, "", Target{})
	require.NoError(t, report(&table, r.Options, r.lines))
	assert.Regexp(t, `speed +5.00× +≥ 5× +ok`, table.String())

	r.Ratio("speed", 9.9, 2, AtLeast(5))
	r.Ratio("memory, not measured", 0, 2, AtMost(0.25))
	r.Figure("size", 26.1, "MB", AtMost(26))
	require.EqualError(t, report(&table, r.Options, r.lines), "targets missed: 3")
}

func TestBenchmarksThatShareAFixtureRunOnce(t *testing.T) {
	names, err := choose("source-load,lanes,source-bytes,gateway")
	require.NoError(t, err)
	assert.Equal(t, []string{"gateway-pages", "gateway-stock", "lanes-hot", "source-bytes"}, oncePerFixture(names))
	r := Run{chosen: names}
	assert.True(t, r.Wants("source-verify", "source-load"))
	assert.False(t, r.Wants("source-verify"))
}

func TestABenchmarkApartRunsOnlyByName(t *testing.T) {
	usual, err := choose("")
	require.NoError(t, err)
	assert.Contains(t, usual, "bridge-avro-tracka")
	assert.NotContains(t, usual, "scale")
	named, err := choose("scale")
	require.NoError(t, err)
	assert.Equal(t, []string{"scale"}, named)
}
