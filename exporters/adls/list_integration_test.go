//go:build integration

package adls

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestListFromSendsOnlyWhatIsWanted(t *testing.T) {
	t.Parallel()
	var refuse atomic.Bool
	var sent atomic.Int64
	folder := relayed(t, func(w http.ResponseWriter, r *http.Request, azurite http.Handler) {
		switch query := r.URL.Query(); {
		case query.Get("comp") != "list":
			azurite.ServeHTTP(w, r)
		case refuse.Load() && query.Has("startFrom"):
			w.WriteHeader(http.StatusBadRequest)
		default:
			reply := httptest.NewRecorder()
			azurite.ServeHTTP(reply, r)
			sent.Add(int64(strings.Count(reply.Body.String(), "<Blob>")))
			_, _ = reply.Body.WriteTo(w)
		}
	}).Join("table")
	var names []string
	for n := range firstPage + 5 {
		names = append(names, fmt.Sprintf("log/%03d", n))
		require.NoError(t, folder.Create(t.Context(), names[n], []byte("x")))
	}
	list := func(from, count int) int {
		var found []string
		for object, err := range folder.ListFrom(t.Context(), "log/", names[from]) {
			require.NoError(t, err)
			found = append(found, object.Name)
			if len(found) == count {
				break
			}
		}
		require.Equal(t, names[from:from+count], found)
		return int(sent.Swap(0))
	}
	require.Equal(t, 3, list(len(names)-3, 3))
	require.Equal(t, firstPage, list(0, 1))
	require.Equal(t, len(names)-1, list(1, len(names)-1))
	refuse.Store(true)
	require.Equal(t, len(names), list(len(names)-3, 3))
}
