package client

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/difference"
	"lakegate/gateway/encode"
	"lakegate/gateway/pages"
)

func TestPruneDeletesTheOldestResultsAndNothingOfOthers(t *testing.T) {
	dir := t.TempDir()
	names := []string{"running" + draftInfix + "1", "new" + cacheSuffix, "old" + cacheSuffix, "killed" + draftInfix + "2", "orders.parquet"}
	for age, name := range names {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, make([]byte, 10), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(age)*draftTTL)))
	}
	require.NoError(t, prune(dir, 15))
	for i, stays := range []bool{true, true, false, false, true} {
		_, err := os.Stat(filepath.Join(dir, names[i]))
		require.Equal(t, stays, err == nil, names[i])
	}
}

func TestADifferenceGivesTheListedRowsOrAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "q"+cacheSuffix)
	d := newDraft(path)
	d.add([]byte("[[0],[1]]"), 2)
	d.add([]byte("[[2],[3]]"), 2)
	require.NoError(t, d.keep("id"))
	b, err := openBase(path, encode.JSON)
	require.NoError(t, err)
	defer b.file.Close()

	const want = "[[8],[1],[2],[9]]"
	listed := pages.Page{Rows: 4, Checksum: encode.Checksum(nil, []byte(want))}
	apply := func(fresh, start, length int) ([]byte, error) {
		runs := []difference.Run{{Fresh: fresh, Start: start, Length: length}}
		return b.apply(t.Context(), listed, difference.Difference{Runs: runs, NewRows: []byte("[[8],[9]]")}.Encode())
	}
	page, err := apply(1, 1, 2)
	require.NoError(t, err)
	require.Equal(t, want, string(page))
	for _, wrong := range [][3]int{{1, 0, 2}, {0, 1, 2}, {1, 3, 2}, {3, 1, 2}, {1, 1, 1 << 30}} {
		_, err := apply(wrong[0], wrong[1], wrong[2])
		require.Error(t, err, wrong)
	}
}

func TestUselessDifferencesAreSoonNoLongerFetched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "q"+cacheSuffix)
	require.NoError(t, newDraft(path).keep("id"))
	b, err := openBase(path, encode.JSON)
	require.NoError(t, err)
	r := &repeat{client: &Client{}, base: b, draft: newDraft(path)} // every content is inline, so nothing is sent
	defer r.close()

	data := make([]byte, maxWasteBytes)
	content := pages.Content{Bytes: maxWasteBytes, SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Data: data}
	for _, goesOn := range []bool{true, false} {
		page, err := r.page(t.Context(), "", &pages.Report{Base: "id"}, pages.Page{Content: content, Difference: &content})
		require.NoError(t, err)
		require.Equal(t, data, page)
		require.Equal(t, goesOn, r.base != nil)
	}
}
