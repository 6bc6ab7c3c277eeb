package queries

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/bases"
	"lakegate/gateway/spool"
	"lakegate/gateway/trino"
	"lakegate/internal/settings"
)

func TestRowsMoveOnlyWhereTheQueryLetsThem(t *testing.T) {
	const rows, groupRows = 4000, 1000
	groups := []string{`null`, `"null"`, `"a"`, `"b"`}
	var before []string
	for i := range rows {
		before = append(before, fmt.Sprintf(`[%d,%s]`, i/2, groups[i/groupRows])) // each row twice
	}
	store, err := bases.Open(t.TempDir(), 1<<20)
	require.NoError(t, err)
	draft := store.Draft("base", bases.Owner{}, nil)
	for _, text := range before {
		draft.Add(bases.HashOf([]byte(text)))
	}
	draft.EndPage(1)
	require.True(t, draft.Keep())

	// One row in a hundred changes, and each group is shuffled.
	random, after := rand.New(rand.NewPCG(1, 1)), slices.Clone(before)
	for i := 0; i < rows; i += 100 {
		after[i] = fmt.Sprintf(`[-%d1,%s]`, i, groups[i/groupRows])
	}
	for group := range slices.Chunk(after, groupRows) {
		random.Shuffle(len(group), func(i, j int) { group[i], group[j] = group[j], group[i] })
	}

	for name, c := range map[string]struct {
		sql                        string
		memory, spool, tying, runs int
		spills                     bool
	}{
		"unordered":        {"TABLE t", 1 << 20, 1 << 20, rows, 100, false},
		"spilled":          {"TABLE t", 2000, 1 << 20, rows, 100, true},
		"ties":             {"TABLE t ORDER BY g", 1 << 20, 1 << 20, groupRows, 100, false},
		"spilled ties":     {"TABLE t ORDER BY 2", 2000, 1 << 20, groupRows, 100, true},
		"a full spool":     {"TABLE t", 2000, 20_000, rows, rows, true},
		"too many parts":   {"TABLE t", 100, 1 << 20, rows, rows, true},
		"no two rows tied": {"TABLE t ORDER BY n, g", 1 << 20, 1 << 20, 1, rows, false},
	} {
		t.Run(name, func(t *testing.T) {
			disk, err := spool.Open(t.TempDir(), settings.Bytes(c.spool))
			require.NoError(t, err)
			defer disk.Close()
			folder := disk.Folder("q", "", disk.Max())
			require.NoError(t, folder.SaveManifest(nil, time.Now(), false))
			base, _ := store.Load("base", bases.Owner{})
			defer base.Close()
			r := &repeat{base: base, order: newReorderer(base, c.sql, []trino.Column{{Name: "n"}, {Name: "g"}}, folder.Scratch("held-"))}
			r.order.held.limit = c.memory

			var got []string
			runs, next, spilled := 0, -1, false
			emit := func(emitted row) error {
				require.Equal(t, bases.HashOf(emitted.text), emitted.hash)
				got, spilled = append(got, string(emitted.text)), spilled || disk.Used() > 0
				if emitted.position != bases.NoRow {
					require.Equal(t, before[emitted.position], string(emitted.text))
					if emitted.position != next {
						runs++
					}
					next = emitted.position + 1
				}
				return nil
			}
			for _, text := range after {
				require.NoError(t, r.add([]byte(text), emit))
			}
			require.NoError(t, r.flush(emit))

			require.Len(t, got, rows)
			require.Equal(t, after[:leastJumps], got[:leastJumps], "the first rows don't wait")
			for i := 0; i < rows; i += c.tying {
				require.Equal(t, slices.Sorted(slices.Values(after[i:i+c.tying])), slices.Sorted(slices.Values(got[i:i+c.tying])))
			}
			require.LessOrEqual(t, runs, c.runs)
			require.Equal(t, c.spills, spilled)
			require.Zero(t, disk.Used())
		})
	}
}
