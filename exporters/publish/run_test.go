package publish

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/schedule"
)

func TestOnlyAChangedScheduleStartsAgain(t *testing.T) {
	entry := func(to string, tables ...string) *Exporter {
		e, err := New(Config{Tables: tables, To: "file:///" + to, Every: time.Hour})
		require.NoError(t, err)
		return e
	}
	synctest.Test(t, func(t *testing.T) {
		// Under a context that has ended, a schedule starts and exports nothing.
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		source := Source{DataDir: t.TempDir()}
		jobs := func(running map[string]*runningSchedule) map[*schedule.Job]*runningSchedule {
			synctest.Wait()
			all := map[*schedule.Job]*runningSchedule{}
			for _, s := range running {
				for _, job := range s.Jobs {
					all[job] = s
				}
			}
			return all
		}
		first := reschedule(ctx, source, []*Exporter{entry("same", "a"), entry("grown", "a", "b"), entry("moved", "a")}, nil)
		before := jobs(first)
		after := jobs(reschedule(ctx, source, []*Exporter{entry("elsewhere", "a"), entry("grown", "a", "b", "c"), entry("same", "a")}, first))
		var undisturbed, carriedOver, fresh int
		for job, s := range after {
			switch before[job] {
			case s:
				undisturbed++
			case nil:
				fresh++
			default:
				carriedOver++
			}
		}
		require.Equal(t, []int{1, 2, 2}, []int{undisturbed, carriedOver, fresh})
	})
}
