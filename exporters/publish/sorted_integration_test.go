//go:build integration

package publish

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
	"lakegate/internal/iceberg/sortorder"
)

func TestAMonthOfASortedCopyIsInFewOfItsBytes(t *testing.T) {
	t.Parallel()
	for deletes, days := range map[string]int{DeletesVectors: 8, DeletesRewrite: 1} {
		t.Run(deletes, func(t *testing.T) {
			t.Parallel()
			w, ledger := newLedger(t, 1, exporttest.Blanks(30)...)
			w.config.Deletes, w.limits.RangeBytes, w.limits.RangeRows = deletes, 8<<10, 1
			ledger.SortBy("booked")
			ledger.Replace(nil, ledger.New(30_000), 96)
			w.export()
			var removed int
			for range days {
				ledger.Change(30, ledger.New(250))
				removed += w.export().FilesRemoved
			}
			require.Positive(t, removed, "no file was merged or rewritten")
			target := w.target()
			require.Equal(t, "34", target.Metadata.Configuration["delta.dataSkippingNumIndexedCols"])

			const month = 77
			var read, all int64
			for _, add := range target.Files {
				all += add.Size
				if overlaps(t, add, exporttest.Month(month), exporttest.Month(month+1)) {
					read += add.Size
					w.requireSorted(add)
				} else {
					require.NoError(t, os.WriteFile(filepath.Join(w.copy.URL, add.Path), []byte("a reader must skip this file"), 0o600))
				}
			}
			require.LessOrEqual(t, float64(read), 0.05*float64(all))
			query := fmt.Sprintf("SELECT count(note) FROM t WHERE booked >= '%s' AND booked < '%s'",
				exporttest.Month(month).Format(time.RFC3339), exporttest.Month(month+1).Format(time.RFC3339))
			require.Equal(t, []string{fmt.Sprint(ledger.InMonth(month))}, w.copy.Query(t, query))
		})
	}
}

func overlaps(t *testing.T, add *delta.Add, from, to time.Time) bool {
	var stats struct{ MinValues, MaxValues struct{ Booked time.Time } }
	require.NoError(t, json.Unmarshal([]byte(add.Stats), &stats))
	require.NotZero(t, stats.MinValues.Booked)
	return stats.MinValues.Booked.Before(to) && !stats.MaxValues.Booked.Before(from)
}

func (w *fixture) requireSorted(add *delta.Add) {
	file, err := os.Open(filepath.Join(w.copy.URL, add.Path))
	require.NoError(w.t, err)
	defer func() { require.NoError(w.t, file.Close()) }()
	view := w.table.View()
	check := sortorder.Of(view.State.Metadata, view.Schema).NewChecker()
	require.NoError(w.t, datafile.Read(w.t.Context(), io.NewSectionReader(file, 0, add.Size), nil, func(batch arrow.RecordBatch) error {
		check.Add(batch)
		return nil
	}))
	require.True(w.t, check.Sorted(), add.Path)
}
