package schedule

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// starts runs a schedule on a fake clock from local midnight on, and returns the times of day at which each job started.
func starts(t *testing.T, s Schedule, length time.Duration, jobs ...func(context.Context) error) [][]string {
	times := make([][]string, len(jobs))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2000, 1, 3, 0, 0, 0, 0, time.Local)))
		for i, run := range jobs {
			s.Jobs = append(s.Jobs, &Job{Run: func(ctx context.Context) error {
				times[i] = append(times[i], time.Now().Format(time.TimeOnly))
				return run(ctx)
			}})
		}
		ctx, cancel := context.WithTimeout(t.Context(), length)
		defer cancel()
		s.Run(ctx)
	})
	return times
}

func succeed(context.Context) error { return nil }

func TestAFailingTableIsRetriedAndHoldsUpNoOther(t *testing.T) {
	fail := func(context.Context) error { return errors.New("the link was cut") }
	require.Equal(t, [][]string{
		{"00:00:00", "00:00:10", "00:00:30", "00:01:10", "00:02:10"},
		{"00:00:00", "00:01:00", "00:02:00"},
	}, starts(t, Schedule{Every: time.Minute}, 150*time.Second, fail, succeed))
}

func TestWindow(t *testing.T) {
	night, err := ParseWindow("22:00-01:30")
	require.NoError(t, err)
	require.Equal(t, [][]string{{"00:00:00", "01:00:00", "22:00:00", "23:00:00"}},
		starts(t, Schedule{Every: time.Hour, Window: night}, 23*time.Hour+time.Minute, succeed))

	lunch, err := ParseWindow("12:00 - 13:00")
	require.NoError(t, err)
	var cutOff []string
	endless := func(ctx context.Context) error {
		<-ctx.Done()
		cutOff = append(cutOff, time.Now().Format(time.TimeOnly))
		return ctx.Err()
	}
	require.Equal(t, [][]string{{"12:00:00"}, {"12:00:00"}}, starts(t, Schedule{Every: time.Hour, Window: lunch}, 48*time.Hour, endless, endless))
	require.Equal(t, []string{"13:00:00", "13:00:00"}, cutOff)
}

func TestOneExportWaitsForItsWindow(t *testing.T) {
	lunch, err := ParseWindow("12:00-13:00")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2000, 1, 3, 0, 0, 0, 0, time.Local)))
		ctx, stop := lunch.Enter(t.Context())
		defer stop()
		require.Equal(t, "12:00:00", time.Now().Format(time.TimeOnly))
		<-ctx.Done()
		require.Equal(t, "13:00:00", time.Now().Format(time.TimeOnly))
		require.EqualError(t, context.Cause(ctx), "the window closed")
	})
}

func TestTheScheduleAnnouncesItsNextRunInTheWindow(t *testing.T) {
	lunch, err := ParseWindow("12:00-13:00")
	require.NoError(t, err)
	var announced []string
	note := func(next time.Time) { announced = append(announced, next.Format("2 15:04")) }
	starts(t, Schedule{Every: 40 * time.Minute, Window: lunch, Jobs: []*Job{{Run: succeed, Announce: note}}}, 14*time.Hour)
	require.Equal(t, []string{"3 12:00", "3 12:40", "4 12:00"}, announced[:3])
}

func TestAJobThatCannotBeginYetIsRetriedQuietly(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	early := func(context.Context) error { return ErrNotYet }
	require.Equal(t, [][]string{{"00:00:00", "00:00:10", "00:00:30"}}, starts(t, Schedule{Every: time.Hour}, time.Minute, early))
	require.Regexp(t, `^\S+ level=INFO msg="an export is waiting".*\n$`, log.String())
}
