package asof

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestATimeCoversAllOfItsLastDigit(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"2026-12-31T23:59:59+01:00":      "2026-12-31T22:59:59.999999Z",
		"2026-12-31 23:59:59.25Z":        "2026-12-31T23:59:59.259999Z",
		"2026-12-31T23:59:59.123456789Z": "2026-12-31T23:59:59.123456Z",
	} {
		at, err := ParseTime(text)
		require.NoError(t, err)
		require.Equal(t, want, at.UTC().Format(time.RFC3339Nano))
	}
	for text, want := range map[string]string{
		"2026-12-31T23:59:59": "no time zone", "2026-12-31": "not a time", "": "not a time", "2026-02-30T00:00:00Z": "calendar",
		"0001-01-01T00:00:00Z": "since 1970", "2026-12-31T24:00:00Z": "calendar",
	} {
		_, err := ParseTime(text)
		require.ErrorContains(t, err, want)
	}
}

// twoYears has a change of each table on either side of midnight.
func (s *site) twoYears() *site {
	for _, table := range tables {
		s.apply(table, append(snapshotOf(-9, `"v":"a"`, `"v":"b"`), event("u", -1, 1, `"v":"old"`), event("u", 0, 1, `"v":"new"`))...)
	}
	s.pass(second(60))
	return s
}

var oldYear = []string{"1|old", "2|b"}

func TestACutWritesOnlyWhatDiffersAndLeavesSilverAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("head", snapshotOf(-9, slices.Repeat([]string{`"v":"a"`}, 500)...)...)
	s.apply("head", event("u", 0, 1, `"v":"b"`), event("d", 1, 2, `"v":"a"`), event("c", 2, 501, `"v":"c"`))
	before := s.silver("head")
	c := s.close()
	require.Equal(t, slices.Repeat([]string{"a"}, 500), s.rows(c, "head", "v"))
	view, written := s.in(c, before.Name), int64(0)
	for _, file := range view.Files {
		if file.Entry.SnapshotID() == view.ID {
			written += file.Rows
		}
	}
	require.EqualValues(t, 2, written)
	require.Equal(t, before.ID, s.silver("head").ID)
	require.NoDirExists(t, groupPath(s.Bridge, group, ".index"))
}

func TestACutReadsNoValuesOfTheKeysThatHaveNotChangedSince(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var rows []string
	for range 400 {
		noise := make([]byte, 12<<10)
		_, _ = rand.Read(noise)
		rows = append(rows, fmt.Sprintf(`"v":"%x"`, noise))
	}
	s.apply("head", snapshotOf(-9, rows...)...)
	s.apply("head", event("c", -1, 401, `"v":"old"`), event("u", 1, 401, `"v":"new"`))
	s.pass(second(60))
	s.faults.Calls()
	c := s.close()
	var read int64
	for _, call := range s.faults.Calls() {
		if call.Kind == "get" && strings.HasSuffix(call.Path, ".parquet") {
			read += call.Bytes
		}
	}
	require.Positive(t, read)
	require.Less(t, read, int64(400*12<<10), "which is the size of the values")
	require.Contains(t, s.rows(c, "head", "id", "v"), "401|old")
}

func TestAWriterThatIsOpenGoesOnAfterACut(t *testing.T) {
	t.Parallel()
	s := newSite(t).twoYears()
	w, err := s.OpenDerived(t.Context(), s.table("head"), "silver", bridge.NoHooks)
	require.NoError(t, err)
	defer w.Close()
	advance := func(at int) error {
		s.log("head", event("u", at, 2, fmt.Sprintf(`"v":"at %d"`, at)))
		log, err := s.ReadLog(t.Context(), s.table("head"))
		require.NoError(t, err)
		_, err = w.Advance(t.Context(), log)
		return err
	}
	// The writer commits just before the cut's first commit does.
	var raced atomic.Bool
	s.faults.Fail(func(call laketest.Call) error {
		if call.Kind == "commit" && !raced.Swap(true) {
			return advance(1)
		}
		return nil
	})
	c := s.close()
	require.True(t, raced.Load())
	require.NoError(t, advance(2))
	require.Equal(t, oldYear, s.rows(c, "head", "id", "v"))
	require.Equal(t, []string{"1|new", "2|at 2"}, s.read(s.silver("head"), "id", "v"))
}

func TestACutThatAnotherMachineFinishesFirstStays(t *testing.T) {
	t.Parallel()
	s := newSite(t).twoYears()
	var raced atomic.Bool
	s.faults.Fail(func(call laketest.Call) error {
		if call.Kind == "commit" && !raced.Swap(true) {
			cuttest.Named(t, s.lake, group, "close", []lake.Name{s.Config.SilverName("head"), s.Config.SilverName("line")})
		}
		return nil
	})
	_, err := s.before("close", midnight)
	require.ErrorIs(t, err, cut.ErrExists)
	c, err := s.cuts().Get(t.Context(), "close")
	require.NoError(t, err)
	require.Equal(t, []string{"1|new", "2|b"}, s.rows(c, "head", "id", "v"))
}

func TestAnAttemptThatEndsHalfWayLeavesNoCut(t *testing.T) {
	t.Parallel()
	s := newSite(t).twoYears()
	var dead atomic.Bool
	s.faults.Fail(func(call laketest.Call) error {
		if dead.Load() {
			return laketest.ErrInjected
		}
		dead.Store(call.Kind == "commit done")
		return nil
	})
	_, err := s.before("close", midnight)
	require.ErrorIs(t, err, laketest.ErrInjected)
	s.faults.Fail(nil)
	require.NotNil(t, s.silver("head").State.Metadata.SnapshotByName("close"), "the first table has the tag")
	_, err = s.cuts().Get(t.Context(), "close")
	require.ErrorIs(t, err, cut.ErrNone)

	c := s.close()
	require.Equal(t, oldYear, s.rows(c, "head", "id", "v"))
	require.Equal(t, oldYear, s.rows(c, "line", "id", "v"))
	require.True(t, c.Time.Equal(second(-1)))
	_, err = s.before("close", second(5))
	require.ErrorIs(t, err, cut.ErrExists)
}

func TestACutIsRefusedUntilTheStreamHasPassed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, err := s.before("a", midnight)
	require.ErrorContains(t, err, "none of its tables")
	s.apply("head", snapshotOf(-9, `"v":"a"`, `"v":"b"`)...)
	_, err = s.before("a", midnight)
	require.ErrorIs(t, err, ErrNotYet)
	s.pass(second(-1))
	_, err = s.before("a", midnight)
	require.ErrorContains(t, err, "whole only up to 2025-12-31T22:59:59Z")
	_, err = Create(t.Context(), s.Bridge, Request{Group: group, Name: "a", At: time.Now().Add(24 * time.Hour), Wait: time.Hour})
	require.ErrorContains(t, err, "in the future")

	s.pass(second(0))
	s.apply("line", snapshotOf(-5, `"v":"a"`, `"v":"b"`)...)
	_, err = s.before("a", midnight)
	require.ErrorIs(t, err, ErrNotYet, "the proof is from before the table joined")

	members := []lake.Name{s.Config.SilverName("head"), s.Config.SilverName("line")}
	cuttest.Step(t, s.lake, group, members, "no metadata")
	c, err := s.before("unproven", midnight)
	require.NoError(t, err)
	require.Contains(t, c.Why(), "no metadata")
	_, err = Create(t.Context(), s.Bridge, Request{Group: group, Name: "now"})
	require.ErrorIs(t, err, cut.ErrIncomplete)

	step := cuttest.Step(t, s.lake, group, members)
	c, err = s.before("proven", midnight)
	require.NoError(t, err)
	require.Empty(t, c.Doubts)
	c, err = Create(t.Context(), s.Bridge, Request{Group: group, Name: "now"})
	require.NoError(t, err)
	require.Equal(t, step.Name, c.Origin())
	_, err = s.before("early", second(-5))
	require.ErrorIs(t, err, ErrUnknowable)
	require.ErrorContains(t, err, "the log of line begins at 2025-12-31T22:59:55Z")
}

func TestACutHasTheColumnsOfItsTime(t *testing.T) {
	t.Parallel()
	const old = `"gone":"g","pin":"1234","n":7,"secret":"s"`
	s := newSite(t)
	s.apply("head", snapshotOf(-9, `"early":"e",`+old, `"early":"e",`+old)...)
	s.apply("head", event("u", -1, 1, old))
	s.apply("head", event("u", 1, 1, `"n":7.5,"secret":"s"`), event("u", 2, 1, `"n":8,"secret":"s","pin":"new","added":"x"`))
	s.Config.Tables = map[string]bridge.TableConfig{"head": {Exclude: []string{"secret"}}}
	s.apply("head", event("u", 3, 1, `"n":8,"secret":"s","pin":"new","added":"x"`))
	before := s.silver("head")
	columns := []string{"id", "early", "gone", "pin", "n", "secret", "added"}
	rows := s.rows(s.close(), "head", columns...)
	require.Len(t, rows, 2)
	for i, row := range rows {
		require.Regexp(t, fmt.Sprintf(`^%d\|\|g\|1234\|7(\.0+)?\|\|$`, i+1), row)
	}
	require.True(t, before.Schema.Equals(s.silver("head").Schema))
	s.apply("head", event("u", 4, 2, `"n":8,"secret":"s","pin":"two","added":"x","later":"y"`))
	require.Equal(t, []string{"1||new|", "2||two|y"}, s.read(s.silver("head"), "id", "gone", "pin", "later"))

	s.Config.Tables = map[string]bridge.TableConfig{"head": {Exclude: []string{"secret", "gone", "pin"}}}
	s.apply("head", event("u", 5, 2, `"n":8,"secret":"s","pin":"two","added":"x","later":"y"`))
	c, err := s.cuts().Get(t.Context(), "close")
	require.NoError(t, err)
	view := s.in(c, before.Name)
	require.Equal(t, []string{"1", "2"}, s.read(view, "id"))
	for _, field := range view.Schema.Fields() {
		if field.Name == "gone" || field.Name == "pin" {
			require.Equal(t, []string{"", ""}, s.read(view, field.Name), "%s was excluded after the cut was made", field.Name)
		}
	}
}

func TestARestoreOfTheSourceDoesNotMoveTheHorizon(t *testing.T) {
	t.Parallel()
	restored := func(at int, row string) change.Record {
		r := event("u", at, 2, row)
		r.Value = []byte(strings.ReplaceAll(string(r.Value), fmt.Sprint(":", 1_000_000+at), fmt.Sprint(":", at)))
		return r
	}
	s := newSite(t)
	s.apply("head", append(snapshotOf(-9, `"v":"a"`, `"v":"b"`), event("u", -1, 1, `"v":"old"`), event("u", 0, 1, `"v":"new"`))...)
	s.apply("line", append(snapshotOf(-9, `"v":"a"`, `"v":"b"`), event("u", -2, 1, `"v":"a"`), restored(3600, `"v":"c"`), restored(3700, `"v":"d"`))...)
	require.Equal(t, oldYear, s.rows(s.close(), "head", "id", "v"))
	c, err := s.before("after", second(3650))
	require.NoError(t, err)
	require.Equal(t, []string{"1|new", "2|b"}, s.rows(c, "head", "id", "v"))
	require.Equal(t, []string{"1|a", "2|c"}, s.rows(c, "line", "id", "v"))
	require.Contains(t, c.Why(), "the source went back")
}

func TestANameThatOneTableRefusesStaysOnNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t).twoYears()
	cuttest.Step(t, s.lake, group, []lake.Name{s.Config.SilverName("head"), s.Config.SilverName("line")})
	var failed atomic.Bool
	s.faults.Fail(func(call laketest.Call) error {
		if call.Kind == "commit" && !failed.Swap(true) {
			return lake.ErrUnavailable
		}
		return nil
	})
	_, err := Create(t.Context(), s.Bridge, Request{Group: group, Name: "now"})
	require.ErrorIs(t, err, lake.ErrUnavailable)
	for _, table := range tables {
		require.Nil(t, s.silver(table).State.Metadata.SnapshotByName("now"))
	}
}
