package status

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestANewerStatusIsRefusedAndKept(t *testing.T) {
	dir := t.TempDir()
	Open(dir, "orders", "file:///a/orders").Update(func(e *Export) { e.Rows = 3 })
	newer, text := Open(dir, "orders", "file:///b/orders"), []byte(`{"format": 2, "rows": "many"}`)
	require.NoError(t, os.WriteFile(newer.path, text, 0o600))
	newer.Update(func(e *Export) { e.Rows = 4 })

	exports, err := Read(dir)
	require.ErrorContains(t, err, "upgrade")
	require.Equal(t, []Export{{Format: 1, Table: "orders", Location: "file:///a/orders", Version: -1, Rows: 3}}, exports)
	kept, err := os.ReadFile(newer.path)
	require.NoError(t, err)
	require.Equal(t, text, kept)
}

func TestAKilledRunDoesNotLookAlive(t *testing.T) {
	dir := t.TempDir()
	for _, silence := range []time.Duration{0, 2 * abandonedAfter} {
		Open(dir, "orders", "file:///orders").Update(func(e *Export) { e.Progress = &Progress{Updated: time.Now().Add(-silence)} })
		exports, err := Read(dir)
		require.NoError(t, err)
		require.Equal(t, silence == 0, exports[0].Progress != nil)
		require.Equal(t, silence == 0, exports[0].Problem == "")
	}
}

func TestOnlyAScheduleThatHasGoneIsRetired(t *testing.T) {
	dir := t.TempDir()
	for table, every := range map[string]time.Duration{"gone": time.Hour, "kept": time.Hour, "once": 0} {
		Open(dir, table, "file:///"+table).Update(func(e *Export) { e.Every = every })
	}
	require.NoError(t, os.WriteFile(folder(dir)+"/.lakegate-KILLED.new", []byte(`{"format": 1, "ta`), 0o600))
	Retire(dir, []string{"file:///kept"})
	exports, err := Read(dir)
	require.NoError(t, err)
	require.Len(t, exports, 2)
	require.Equal(t, []string{"kept", "once"}, []string{exports[0].Table, exports[1].Table})
}
