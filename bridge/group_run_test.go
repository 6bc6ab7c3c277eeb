//go:build integration

package bridge_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/load"
	"lakegate/bridge/progress"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/dev/stack/stacktest"
)

func TestAGroupWaitsForAMemberWhoseTopicIsLateOrMissing(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t, []string{"head", "line*", "empty", "taxs"}, "head", "line", "empty", "taxes")
	s.commit("head", "line", "taxes")
	s.run()
	s.awaitCut(map[string]int{"head": 1, "line": 1})

	// The second table has no topic yet.
	second := s.transaction("", "head", "line_note", "taxes")
	s.send(second[0], second[2], second[3])
	s.awaitRows("taxes", progress.Silver, "id", "1", "2")
	s.awaitHold("line_note", progress.TrackA, progress.Bronze)
	s.requireOnly("head", "1")
	s.kafka.create("line_note", 1)
	third := s.transaction("", "head", "line")
	s.send(second[1], third[0], third[2])

	s.awaitCut(map[string]int{"head": 2, "line": 1, "line_note": 1})
	s.awaitRows("head", progress.TrackA, "id", "1", "2")
	s.send(third[1])
	s.awaitCut(map[string]int{"head": 3, "line": 2, "line_note": 1})
	s.awaitRows("head", progress.TrackA, "id", "1", "2", "3")
	g := s.awaitGroup("free", func(g lag.Group) bool { return len(g.HeldBy) == 0 && g.Complete != nil })
	require.Equal(t, []string{"empty", "taxs"}, g.Unmatched)
	s.with(func(b *bridge.Bridge) {
		findings, err := b.Unmatched(t.Context())
		require.NoError(t, err)
		require.Contains(t, findings, "groups.orders.tables names taxs, which matches no table so far; the nearest is taxes")
	})
}

func TestAStoppedMemberHoldsItsGroupOnOneTrackUntilItIsRetired(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t, []string{"head", "line"}, "head", "line", "other")
	s.commit("head", "line")
	s.run()
	s.awaitRows("line", progress.TrackA, "id", "1")
	s.sql("ALTER TABLE SCHEMA.line ADD CHECK (id < 2)")
	s.commit("head", "line", "other")
	s.awaitHold("line", progress.TrackA)
	s.awaitCut(map[string]int{"head": 2, "line": 2})
	s.awaitRows("other", progress.TrackA, "id", "2")
	require.Equal(t, []string{"1"}, s.sql("SELECT id FROM SCHEMA.head"))
	require.Equal(t, lag.Stopped, s.status("line").State)
	require.Empty(t, s.status("head").Problems)

	s.with(func(b *bridge.Bridge) {
		_, err := admin.Retire(t.Context(), b, "line", false)
		require.NoError(t, err)
	})
	s.awaitRetired("line")
	s.commit("head", "line")
	s.awaitRows("head", progress.TrackA, "id", "1", "2", "3")
	s.awaitCut(map[string]int{"head": 3})
}

func TestTablesThatBecomeAGroupMeetAtOneCommit(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t, []string{"head", "line", "log"}, "head", "line", "log")
	s.config.Tables = map[string]bridge.TableConfig{"log": {Policy: bridge.Policy{Tracks: []string{"a"}}}}
	grouped := s.config.Groups
	s.config.Groups = nil
	s.commit("head", "line", "log")
	second := s.transaction("", "head", "line", "log")
	s.send(second[0], second[3])
	stop := s.run()
	s.awaitRows("head", progress.Silver, "id", "1", "2")
	s.awaitRows("head", progress.TrackA, "id", "1", "2")
	s.awaitRows("line", progress.Silver, "id", "1")
	stop()

	s.config.Groups = grouped
	s.send(second[2])
	s.run()
	s.awaitHold("line", progress.Bronze)
	_, err := s.rowsInCut()
	require.ErrorContains(t, err, "no such cut")
	s.send(second[1])
	s.awaitCut(map[string]int{"head": 2, "line": 2})
	s.awaitRows("log", progress.TrackA, "id", "1", "2")
	s.awaitRows("line", progress.TrackA, "id", "1", "2")
}

func TestAMemberWithoutATopicIsInEachCutAndItsRepairIsADoubt(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t, []string{"head", "t"}, "head")
	s.settings.History = nil
	s.ingest(event("c", 1, `{"ID":1,"V":"a"}`))
	s.commit("head")
	s.run()
	s.awaitCut(map[string]int{"head": 1, "t": 1})

	marks := s.mark()
	s.repair(marks, sourceRows("ID:long V", 10, "2|b"))
	s.commit("head")
	s.awaitRows("t", progress.Silver, "id", "1", "2")
	s.awaitGroup("in doubt", func(g lag.Group) bool {
		return g.Latest != nil && slices.Contains(g.Latest.Doubts, "a repair of t has not ended in a proof")
	})
	counts, err := s.rowsInCut()
	require.NoError(t, err)
	require.Equal(t, 1, counts["t"], "readers stay at the last complete cut")
	s.confirm(marks)
	s.awaitCut(map[string]int{"head": 2, "t": 2})
}

func TestAGroupsDDLNeverFailsOrSplitsAJoin(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t, []string{"head", "line"}, "head", "line")
	s.config.Defaults.Tracks = []string{"a"}
	s.commit("head", "line")
	s.run()
	s.awaitRows("line", progress.TrackA, "id", "1")

	// The reader has the second table, and asks for the first only when the writer is seen to wait.
	ctx := t.Context()
	conn, err := pgx.Connect(ctx, stacktest.Get(t).TrackAWriter.URL)
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close(context.WithoutCancel(ctx))) }()
	count := func(query string) (n int) {
		require.NoError(t, conn.QueryRow(ctx, strings.ReplaceAll(query, "SCHEMA", s.config.TrackA.Schema)).Scan(&n))
		return n
	}
	reading, err := conn.Begin(ctx)
	require.NoError(t, err)
	require.Equal(t, 1, count("SELECT count(*) FROM SCHEMA.line_live"))
	s.send(s.transaction(`,"NOTE":"new"`, "head", "line")...)
	s.await(func() error {
		if count("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation IN ('SCHEMA.line'::regclass, 'SCHEMA.line_live'::regclass)") == 0 {
			return errors.New("the writer isn't waiting for the reader")
		}
		return nil
	})
	require.Equal(t, 1, count("SELECT count(*) FROM SCHEMA.head_live"))
	require.NoError(t, reading.Commit(ctx))
	s.awaitRows("line", progress.TrackA, "note", "null", "new")
	require.Equal(t, []string{"2|new"}, s.sql("SELECT id, note FROM SCHEMA.head_live WHERE id = 2"))
}

func TestAGroupOfTwoConnectorsStopsWithTheRemedy(t *testing.T) {
	t.Parallel()
	s, other := newGroupSite(t, []string{"head", "line"}, "head"), newGroupSite(t, nil, "line")
	s.config.Kafka.Topics += "|" + other.config.Kafka.Topics
	s.commit("head")
	other.commit("line")
	s.run()
	require.True(t, s.awaitProblem("line", progress.Bronze, "come from different connectors").Stopped)
}

func TestALoadOfAMemberHoldsItsGroupUntilItEnds(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t, []string{"head", "line"}, "head", "line", "copy")
	s.config.Tables = map[string]bridge.TableConfig{"line": {SortBy: []string{"id"}}}
	s.commit("copy")
	s.commit("head", "line", "copy")
	s.run()
	s.awaitCut(map[string]int{"head": 1, "line": 1})
	s.awaitRows("copy", progress.Silver, "id", "1", "2")

	held := false
	options := load.Options{From: s.config.SilverName("copy"), Progress: func(p load.Progress) {
		if p.Rows > 0 && !held {
			held = true
			s.awaitHold("line", progress.TrackA, progress.Bronze)
			s.commit("head", "line")
		}
	}}
	s.with(func(b *bridge.Bridge) {
		_, err := load.Run(t.Context(), b, "line", options)
		require.NoError(t, err)
	})
	require.True(t, held)
	for _, layer := range []progress.Layer{progress.TrackA, progress.Silver} {
		s.awaitRows("line", layer, "id", "1", "2", "3")
		s.awaitRows("head", layer, "id", "2", "3")
	}
	s.awaitGroup("whole again", func(g lag.Group) bool {
		return len(g.HeldBy) == 0 && g.Complete != nil && g.Complete.SourceTime.Equal(sourceTime(3))
	})
	view, order, unsorted := s.layoutOf("line", progress.Silver)
	require.Equal(t, []string{"id"}, order)
	require.Less(t, unsorted, len(view.Files))
}
