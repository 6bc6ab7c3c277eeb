package asof

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/datadir"
	"lakegate/internal/iceberg/cut"
)

var daily = bridge.CutSchedule{Name: "day_{date}", Schedule: "0 0 * * *", TimeZone: "Europe/Warsaw"}

// scheduled makes the site the replica that follows the group, and returns a new process's scheduler.
func (s *site) scheduled(schedule bridge.CutSchedule) *scheduler {
	s.Config.Groups[group] = bridge.GroupConfig{Tables: tables, Cuts: []bridge.CutSchedule{schedule}}
	if !datadir.Running(s.DataDir) {
		lock, err := datadir.Lock(s.DataDir)
		require.NoError(s.t, err)
		s.t.Cleanup(func() { _ = lock.Close() })
		replica, err := datadir.LoadReplica(s.DataDir)
		require.NoError(s.t, err)
		replica.Topics = map[string]change.Origin{"head": {Table: "head"}}
		require.NoError(s.t, replica.Save(s.DataDir))
	}
	return newScheduler(s.Bridge, group)
}

func (s *site) names() (names []string) {
	all, err := s.cuts().List(s.t.Context())
	require.NoError(s.t, err)
	for _, c := range all {
		names = append(names, c.Name)
	}
	return names
}

func TestMissedCutsAreMadeLateAsOfTheirTime(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t).twoYears(), t.Context()
	day := func(n int) time.Time { return midnight.AddDate(0, 0, n).Add(time.Minute) }
	require.NoError(t, s.scheduled(daily).tick(ctx, second(-5)))
	require.Empty(t, s.names(), "a new schedule makes no cut of the past")

	restarted := s.scheduled(daily)
	require.NoError(t, restarted.tick(ctx, day(1)), "a cut may wait a little for the stream")
	require.Equal(t, []string{"day_2025_12_31"}, s.names())
	require.ErrorIs(t, restarted.tick(ctx, day(1).Add(overdue)), ErrNotYet)
	s.pass(day(9))
	require.NoError(t, restarted.tick(ctx, day(1)))
	for name, want := range map[string][]string{"day_2025_12_31": oldYear, "day_2026_01_01": {"1|new", "2|b"}} {
		c, err := s.cuts().Get(ctx, name)
		require.NoError(t, err)
		require.Equal(t, want, s.rows(c, "head", "id", "v"))
	}

	require.NoError(t, s.cuts().Delete(ctx, "day_2026_01_01"))
	require.NoError(t, s.scheduled(daily).tick(ctx, day(2)))
	require.Equal(t, []string{"day_2026_01_02", "day_2025_12_31"}, s.names(), "a deleted cut stays deleted")

	require.NoError(t, os.Remove(restarted.marksPath()))
	require.NoError(t, s.scheduled(daily).tick(ctx, day(3)))
	require.Equal(t, []string{"day_2026_01_03", "day_2026_01_02", "day_2025_12_31"}, s.names(), "without its marks it goes on after the newest")
}

func TestAScheduleSkipsCutsThatWouldHaveExpired(t *testing.T) {
	t.Parallel()
	s, kept, now := newSite(t).twoYears(), daily, time.Now()
	kept.TimeZone, kept.Schedule, kept.Keep = "UTC", now.UTC().Add(-time.Hour).Format("4 15 * * *"), 20*time.Hour
	s.pass(now)
	require.NoError(t, s.scheduled(kept).tick(t.Context(), second(-5)))
	require.NoError(t, s.scheduled(kept).tick(t.Context(), now))
	all, err := s.cuts().List(t.Context())
	require.NoError(t, err)
	require.Len(t, all, 1)
	require.WithinDuration(t, all[0].AsOf.Add(kept.Keep), all[0].Expires, time.Microsecond)
}

func TestAScheduleGoesOnAfterACutThatCannotBeMade(t *testing.T) {
	t.Parallel()
	s := newSite(t).twoYears()
	scheduler := s.scheduled(daily)
	require.NoError(t, scheduler.tick(t.Context(), midnight.Add(-25*time.Hour)))
	require.ErrorIs(t, scheduler.tick(t.Context(), second(-5)), ErrUnknowable)
	require.NoError(t, scheduler.tick(t.Context(), second(5)))
	c, err := s.cuts().Get(t.Context(), "day_2025_12_31")
	require.NoError(t, err)
	require.Equal(t, cut.Named, c.Kind)
}

func TestABadScheduleIsRefused(t *testing.T) {
	t.Parallel()
	check := func(schedules ...bridge.CutSchedule) error {
		config := bridge.Config{Groups: map[string]bridge.GroupConfig{group: {Tables: tables, Cuts: schedules}}}
		return config.ValidateGroups()
	}
	require.NoError(t, check(daily, bridge.CutSchedule{Name: "m{month}", Schedule: "0 0 1 * *", TimeZone: "UTC", Keep: 2160 * time.Hour}))
	require.ErrorContains(t, check(daily, daily), "cuts[1]: an earlier entry")
	for want, edit := range map[string]func(*bridge.CutSchedule){
		"time_zone is \"\"":     func(s *bridge.CutSchedule) { s.TimeZone = "" },
		"time_zone is \"Mars\"": func(s *bridge.CutSchedule) { s.TimeZone = "Mars" },
		"write minute, hour":    func(s *bridge.CutSchedule) { s.Schedule = "TZ=UTC" },
		"above maximum":         func(s *bridge.CutSchedule) { s.Schedule = "0 24 * * *" },
		"never comes":           func(s *bridge.CutSchedule) { s.Schedule = "0 0 30 2 *" },
		"the same for two":      func(s *bridge.CutSchedule) { s.Name = "close_{month}" },
		"can't be a cut's name": func(s *bridge.CutSchedule) { s.Name = "close_{week}" },
		"keep is negative":      func(s *bridge.CutSchedule) { s.Keep = -1 },
	} {
		schedule := daily
		edit(&schedule)
		require.ErrorContains(t, check(schedule), want)
	}
}
