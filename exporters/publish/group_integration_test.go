//go:build integration

package publish

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/cutrecord"
	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
	"lakegate/exporters/schedule"
	"lakegate/internal/iceberg/cut"
)

var errLinkDown = errors.New("the link is down")

func TestAGroupIsSentAtOneCut(t *testing.T) {
	b := newBooks(t)
	_, err := b.try(Config{}, nil)
	require.ErrorIs(t, err, cut.ErrNone)
	require.Empty(t, b.statuses())

	first := b.cut()
	b.head.put("half a posting", 1, 9)
	estimates, err := b.exporter(Config{}, nil).EstimateGroup(t.Context(), b.source(), []string{"head", "line"})
	require.NoError(t, err)
	require.EqualValues(t, 4, estimates[0].Rows)
	require.NoDirExists(t, filepath.Join(b.to, "head"))
	require.True(t, b.export(Config{}).Committed)
	b.requireRecorded(first)
	require.Equal(t, []string{first.Time.Format("2006-01-02 15:04:05.000000") + "|True|False|None|4"}, b.record().Query(t,
		"SELECT DISTINCT to_char(source_time, '%Y-%m-%d %H:%M:%S%.6f'), complete, named, doubts, row_count FROM t"))
	require.False(t, b.export(Config{}).Committed)

	second := b.cut()
	result := b.export(Config{Tables: []string{"HEAD", "line"}})
	require.Equal(t, []bool{true, false}, []bool{result.Tables[0].Committed, result.Tables[1].Committed}, "only head has changed")
	b.requireRecorded(second)
	require.Equal(t, []string{"head v1 waits=false ", "line v0 waits=false "}, b.statuses())

	b.post("later", 2)
	comparison, err := b.exporter(Config{}, nil).Compare(t.Context(), b.source(), "head", nil)
	require.NoError(t, err)
	require.True(t, comparison.OK() && comparison.Compared, comparison.String())
}

func TestAFailureAtAnyWriteLeavesTheRecordedCut(t *testing.T) {
	b := newBooks(t)
	recorded := b.cut()
	b.export(Config{})
	for i, failing := range []string{"head", "line", cutrecord.Folder} {
		b.post(failing, 1, int64(10+i))
		b.cut()
		hook, fired := once(failing, func() error { return errLinkDown })
		_, err := b.try(Config{}, hook)
		require.ErrorIs(t, err, errLinkDown)
		require.True(t, *fired)
		b.requireRecorded(recorded)
		for _, line := range b.statuses() {
			require.Contains(t, line, errLinkDown.Error())
		}
	}
	b.post("healed", 2)
	recorded = b.cut()
	before := b.copyOf("head").Version
	_, err := b.try(Config{}, func(table, name string) error {
		if table == "line" && !isCommit(name) {
			return errLinkDown
		}
		return nil
	})
	require.ErrorIs(t, err, errLinkDown)
	require.Equal(t, before, b.copyOf("head").Version, "no table is committed until all are uploaded")
	b.export(Config{})
	b.requireRecorded(recorded)
}

func TestARecordedVersionOutlastsTheRetention(t *testing.T) {
	b := newBooks(t)
	recorded := b.cut()
	b.export(Config{Deletes: DeletesRewrite})
	head := exporttest.Copy{URL: filepath.Join(b.to, "head")}
	exporttest.Call[any](t, "set_properties", head, map[string]string{delta.FileRetentionProperty: "interval 0 seconds", delta.LogRetentionProperty: "interval 0 seconds"})
	for i := range checkpointEvery + 1 {
		b.head.put("unrecorded", 1, int64(10+i))
		b.cut()
		hook, _ := once(cutrecord.Folder, func() error { return errLinkDown })
		_, err := b.try(Config{}, hook)
		require.ErrorIs(t, err, errLinkDown)
	}
	require.Less(t, b.copyOf("head").SinceCheckpoint(), int64(checkpointEvery))
	b.requireRecorded(recorded)

	firstCommit := filepath.Join(head.URL, "_delta_log", strings.Repeat("0", 20)+".json")
	recorded = b.cut()
	b.export(Config{})
	require.FileExists(t, firstCommit, "a reader may have just looked that version up")
	b.export(Config{})
	require.NoFileExists(t, firstCommit)
	b.requireRecorded(recorded)
}

func TestASlowUploadPinsItsCut(t *testing.T) {
	b := newBooks(t)
	c := b.cut()
	pins := func() []*cut.Cut {
		all, err := cut.Of(b.head.lake, b.group).List(t.Context())
		require.NoError(t, err)
		return slices.DeleteFunc(all, func(c *cut.Cut) bool { return c.Kind != cut.Pinned })
	}
	var origin string
	wait := sync.OnceFunc(func() {
		for deadline := time.Now().Add(time.Minute); origin == "" && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			if found := pins(); len(found) > 0 {
				origin = found[0].Origin()
			}
		}
	})
	e := b.exporter(Config{}, func(string, string) error {
		wait()
		return nil
	})
	e.pinAfter = time.Millisecond
	_, err := e.ExportGroup(t.Context(), b.source(), e.config.Tables)
	require.NoError(t, err)
	require.Equal(t, c.Name, origin)
	require.Empty(t, pins())
}

func TestAnExporterThatIsOvertakenMovesNothingBack(t *testing.T) {
	for _, at := range []string{"head", "line", cutrecord.Folder} {
		t.Run(at, func(t *testing.T) {
			b := newBooks(t)
			b.cut()
			var later *cut.Cut
			hook, _ := once(at, func() error {
				b.post("later", 1, 9)
				later = b.cut()
				_, err := b.try(Config{}, nil)
				return err
			})
			_, err := b.try(Config{}, hook)
			require.NoError(t, err)
			b.requireRecorded(later)
			require.Equal(t, b.line.expected(), exporttest.Copy{URL: filepath.Join(b.to, "line")}.Query(t, allRows))
		})
	}
}

func TestIncompleteCutsWaitOrSaySo(t *testing.T) {
	b := newBooks(t)
	complete := b.cut()
	b.post("doubtful", 1)
	incomplete := b.cut("line has a gap")
	require.Contains(t, b.export(Config{}).String(), "the newer cuts are incomplete: line has a gap")
	b.requireRecorded(complete)
	require.Contains(t, b.statuses()[0], "waits=true it stays at the cut "+complete.Name)

	b.group.AllowIncomplete = true
	b.export(Config{})
	b.requireRecorded(incomplete)
	require.Equal(t, []string{"False|line has a gap"}, b.record().Query(t, "SELECT DISTINCT complete, doubts FROM t"))

	b.group.AllowIncomplete = false
	_, err := b.try(Config{}, nil)
	require.ErrorIs(t, err, errAhead)
	b.requireRecorded(incomplete)
	b.export(Config{Replace: true})
	b.requireRecorded(complete)
}

func TestMembersOfSeveralCommandsStayTogether(t *testing.T) {
	b := newBooks(t)
	for table := range b.tables() {
		_, err := b.exporter(Config{}, nil).Export(t.Context(), b.source(), table)
		require.NoError(t, err)
	}
	b.cut()
	require.False(t, b.export(Config{Tables: []string{"head"}}).Tables[0].Committed, "a copy from before the group is kept")
	b.post("second", 1)
	c := b.cut()
	b.export(Config{Tables: []string{"line"}})
	b.requireRecorded(c)

	require.NoError(t, os.RemoveAll(filepath.Join(b.to, "head")))
	b.export(Config{Tables: []string{"line"}})
	require.Equal(t, []string{"line"}, b.record().Query(t, "SELECT table_name FROM t"))

	hook, _ := once(cutrecord.Folder, func() error {
		_, err := b.try(Config{Tables: []string{"head"}}, nil)
		return err
	})
	b.post("third", 2)
	c = b.cut()
	_, err := b.try(Config{Tables: []string{"line"}}, hook)
	require.NoError(t, err)
	b.requireRecorded(c)
}

func TestMembersOfSeveralEntriesShareOneJob(t *testing.T) {
	b := newBooks(t)
	var visited []string
	entry := func(every time.Duration, tables ...string) *Exporter {
		e := b.exporter(Config{Tables: tables, Every: every}, nil)
		plain := e.store
		e.store = func(table string) delta.Store {
			visited = append(visited, table)
			return plain(table)
		}
		return e
	}
	all := schedules(b.source(), []*Exporter{entry(time.Hour, "head"), entry(time.Minute, "line", "not_yet")})
	require.Equal(t, time.Minute, all[0].Every)
	require.Equal(t, []int{1, 0}, []int{len(all[0].Jobs), len(all[1].Jobs)})
	refresh := func() error {
		visited = nil
		return all[0].Jobs[0].Run(t.Context())
	}
	all[0].Jobs[0].Announce(time.Now())
	require.ErrorIs(t, refresh(), schedule.ErrNotYet)
	c := b.cut()
	require.NoError(t, refresh())
	b.requireRecorded(c)
	require.Contains(t, b.statuses()[2], "no such table")

	b.head.put("second", 1)
	require.NoError(t, refresh())
	require.Empty(t, visited, "there is no new cut")
	c = b.cut()
	require.NoError(t, refresh())
	require.Equal(t, []string{cutrecord.Folder, "head"}, visited)
	b.requireRecorded(c)
}
