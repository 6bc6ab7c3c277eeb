package bases

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/internal/settings"
)

var ana = Owner{User: "ana", Shape: "columns"}

func open(t *testing.T, dir string, bases int) *Store {
	s, err := Open(dir, settings.Bytes(bases*leastBytes))
	require.NoError(t, err)
	return s
}

// draft has a row for each byte.
func draft(s *Store, id string, parent *Base, rows string) *Draft {
	d := s.Draft(id, ana, parent)
	for _, row := range []byte(rows) {
		d.Add(HashOf([]byte{row}))
	}
	d.EndPage(100)
	return d
}

func load(t *testing.T, s *Store, id string) *Base {
	b, outcome := s.Load(id, ana)
	require.Equal(t, Used, outcome)
	t.Cleanup(b.Close)
	return b
}

func requireStored(t *testing.T, s *Store, ids ...string) {
	t.Helper()
	files, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	require.Len(t, files, len(ids))
	require.ElementsMatch(t, ids, slices.Collect(maps.Keys(s.kept)))
	require.EqualValues(t, len(ids)*leastBytes, s.Used())
}

func TestEachRowOfABaseIsFoundOnce(t *testing.T) {
	s := open(t, t.TempDir(), 9)
	require.True(t, draft(s, "full", nil, "abacab").Keep())
	require.True(t, draft(s, "empty", nil, "").Keep())
	b := load(t, s, "full")
	var found []int
	for _, row := range []byte("cabxaaab") {
		found = append(found, b.Take(HashOf([]byte{row})))
	}
	require.Equal(t, []int{3, 4, 5, NoRow, 0, 2, NoRow, 1}, found)
	require.Equal(t, NoRow, load(t, s, "empty").Take(HashOf(nil)))
}

func TestABaseThatCannotBeUsedIsNoError(t *testing.T) {
	s := open(t, t.TempDir(), 9)
	require.True(t, draft(s, "q", nil, "abc").Keep())
	outcome := func(id string, owner Owner) Outcome {
		b, outcome := s.Load(id, owner)
		require.Nil(t, b)
		return outcome
	}
	require.Equal(t, Unknown, outcome("../"+filepath.Base(s.dir)+"/q", ana))
	require.Equal(t, Unknown, outcome("q", Owner{"bob", ana.Shape}))
	require.Equal(t, Unknown, outcome("q", Owner{"bob", "other"}))
	require.Equal(t, OtherColumns, outcome("q", Owner{"ana", "other"}))
	require.True(t, s.openRows.TryAcquire(maxOpenRows-2))
	require.Equal(t, Busy, outcome("q", ana))
	s.openRows.Release(maxOpenRows - 2)

	path := filepath.Join(s.dir, "q")
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	for name, damaged := range map[string][]byte{
		"empty": nil, "cut": sound[:len(sound)-1], "shifted": sound[hashBytes:], "flipped": append([]byte{^sound[0]}, sound[1:]...),
		"newer": bytes.Replace(sound, []byte(`"format":1`), []byte(`"format":2`), 1),
	} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		require.Equal(t, Unknown, outcome("q", ana), name)
	}
	require.True(t, s.openRows.TryAcquire(maxOpenRows), "none of these holds memory")
}

func TestTheStoreStaysWithinItsLimit(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 3)
	for _, id := range []string{"a", "b", "c"} {
		require.True(t, draft(s, id, nil, id).Keep())
	}
	require.True(t, draft(s, "a2", load(t, s, "a"), "a").Keep())
	requireStored(t, s, "a", "a2", "c")
	require.True(t, draft(s, "a3", load(t, s, "a2"), "a").Keep())
	requireStored(t, s, "a2", "a3")

	require.False(t, draft(s, "large", nil, string(make([]byte, leastBytes))).Keep())
	draft(s, "cancelled", nil, "x").Discard()
	requireStored(t, s, "a2", "a3")

	killed := draft(s, "killed", nil, "x")
	require.NoError(t, killed.file.Close())
	s = open(t, dir, 3)
	requireStored(t, s, "a2", "a3")
	s.RemoveExpired(time.Now().Add(unusedTTL - time.Hour))
	requireStored(t, s, "a2", "a3")
	s.RemoveExpired(time.Now().Add(unusedTTL + time.Hour))
	requireStored(t, s)
	require.False(t, draft(open(t, dir, 0), "off", nil, "x").Keep())
}
