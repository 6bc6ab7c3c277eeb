package lag

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
)

func TestTheEndOfAProblemIsLoggedOnce(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	r, outage := NewRecorder(t.TempDir(), "t", Silver), errors.New("MinIO is down")
	r.Ran(Run{})
	r.Failed(outage)
	r.Ran(Run{Err: outage})
	require.Empty(t, log.String())
	r.Ran(Run{})
	r.Ran(Run{})
	require.Equal(t, 1, strings.Count(log.String(), `msg="working again" table=t layer=silver`))
}

func TestAQuietTableIsNotLateAndAStalledOneIs(t *testing.T) {
	dir, start := t.TempDir(), time.Now()
	report := func(after time.Duration) Table {
		m, err := Read(Scene{DataDir: dir, Now: start.Add(after)}, Options{})
		require.NoError(t, err)
		require.Len(t, m.Tables, 1)
		return m.Tables[0]
	}
	const name = "order/lines #1"
	bronze, silver, trackA := NewRecorder(dir, name, Bronze), NewRecorder(dir, name, Silver), NewRecorder(dir, name, TrackA)
	for _, recorder := range []*Recorder{bronze, silver, trackA} {
		recorder.Advanced(change.Counts{Events: 2}, start.Add(-10*time.Minute))
	}
	quiet := report(24 * time.Hour)
	require.Equal(t, name, quiet.Table)
	require.Equal(t, "ok", quiet.State)
	require.InDelta(t, 600, *quiet.Silver, 60)
	require.Nil(t, quiet.History)

	bronze.Waiting(start)
	bronze.Waiting(start.Add(time.Minute))
	bronze.Failed(errors.New("MinIO is down"))
	stalled := report(time.Hour)
	require.Equal(t, "retrying", stalled.State)
	require.InDelta(t, 3600, *stalled.Bronze, 0.01)
	require.InDelta(t, 3600, *stalled.Silver, 0.01, "silver waits for bronze")
	require.Equal(t, *quiet.TrackA, *stalled.TrackA)

	trackA.Failed(change.Stopf("a column changed"))
	require.Equal(t, []Problem{{TrackA, true, "a column changed"}, {Bronze, false, "MinIO is down"}}, report(0).Problems)
	require.Equal(t, "stopped", report(0).State)

	NewRecorder(dir, name, Bronze).Advanced(change.Counts{Events: 1}, start)
	require.EqualValues(t, 3, report(time.Hour).Counts[Bronze].Events, "counts outlive the process")
	require.Less(t, *report(time.Hour).Bronze, 600.0)
}
