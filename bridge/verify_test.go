//go:build integration

package bridge_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/internal/app/verify"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/retain"
	"lakegate/internal/iceberg/snapshot"
)

func (s *site) verified(wait time.Duration, silver *snapshot.View) (result verify.Result) {
	s.t.Helper()
	s.with(func(b *bridge.Bridge) {
		v, err := verify.FindTable(s.t.Context(), b, "t")
		require.NoError(s.t, err)
		require.True(s.t, v.HasTrackA())
		v.Wait, v.Limit = wait, 4
		result, err = v.CompareTracks(s.t.Context(), silver)
		require.NoError(s.t, err)
	})
	return result
}

// restoreLayers gives the layers that were set inactive their names again. They then look as if they had merely fallen behind.
func (s *site) restoreLayers() {
	s.t.Helper()
	s.with(func(b *bridge.Bridge) {
		ctx, name := s.t.Context(), b.Config.SilverName("t")
		table, err := b.TableNamed("t")
		require.NoError(s.t, err)
		a, err := b.OpenTrackA(ctx, table)
		require.NoError(s.t, err)
		defer a.Close()
		_, err = a.SetInactive(ctx, false)
		require.NoError(s.t, err)
		opened, err := b.Lake(ctx)
		require.NoError(s.t, err)
		inactive, err := layers.IsInactive(ctx, b, table, progress.Silver)
		require.NoError(s.t, err)
		if inactive {
			require.NoError(s.t, opened.Catalog.Rename(ctx, lake.Name{Namespace: name.Namespace, Table: name.Table + change.InactiveSuffix}, name.Table))
		}
	})
}

func TestVerifyListsTheKeysThatDiffer(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	for id := 1; id <= 20; id++ {
		s.append(event("c", id, fmt.Sprintf(`{"ID":%d,"V":"a","W":0}`, id)))
	}
	s.ingest(event("d", 21, `{"ID":3}`), event("u", 22, `{"ID":4,"V":"b","W":0}`))
	result := s.verified(0, nil)
	require.Equal(t, verify.Equal, result.Verdict)
	require.Equal(t, []int64{19, 19, 0}, []int64{result.TrackARows, result.SilverRows, int64(result.InFlight)})

	s.sql("UPDATE SCHEMA.t SET w = NULL WHERE id = 1")
	s.sql("UPDATE SCHEMA.t SET __deleted = NOT __deleted WHERE id IN (2, 3)")
	result = s.verified(0, nil)
	require.Equal(t, verify.Different, result.Verdict)
	require.Equal(t, []verify.Difference{
		{Key: "id=1", Kind: verify.OtherValues, Columns: []string{"w"}}, {Key: "id=2", Kind: verify.OnlyInSilver}, {Key: "id=3", Kind: verify.OnlyInTrackA},
	}, result.Differences)
	require.False(t, result.More)

	s.sql("UPDATE SCHEMA.t SET v = ''")
	result = s.verified(0, nil)
	require.Len(t, result.Differences, 4)
	require.True(t, result.More)
}

func TestVerifyComparesATrackAThatIsBehindATrimRangeByRange(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	s.ingest(rewrites(40, 0)...)
	s.config.Defaults.Tracks = []string{"b"}
	s.ingest(rewrites(30, 100)...)
	s.config.Defaults.Tracks = nil
	s.restoreLayers()
	compared := func() (result verify.Result) {
		s.with(func(b *bridge.Bridge) {
			v, err := verify.FindTable(t.Context(), b, "t")
			require.NoError(t, err)
			v.Wait, v.MaxInFlight = 0, 8
			result, err = v.CompareTracks(t.Context(), nil)
			require.NoError(t, err)
		})
		return result
	}
	require.Contains(t, compared().Reason, "more than 8 keys apart")
	require.EqualValues(t, 70, s.trim(0).Events)
	result := compared()
	require.Equal(t, verify.Equal, result.Verdict, result)
	require.Equal(t, []int64{10, 10, 30}, []int64{result.TrackARows, result.SilverRows, int64(result.InFlight)})
	s.sql("UPDATE SCHEMA.t SET v = ''")
	require.Len(t, compared().Differences, 10)
}

func TestVerifyFindsALostDelete(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	s.ingest(event("c", 1, `{"ID":1,"V":"a"}`), event("c", 2, `{"ID":2,"V":"a"}`))
	s.ingest(event("u", 3, `{"ID":1,"V":"a"}`))
	opened, err := s.options.OpenLake(t.Context())
	require.NoError(t, err)
	defer opened.Close()
	silver, err := commit.Open(t.Context(), opened, s.config.SilverName("t"))
	require.NoError(t, err)
	require.NoError(t, silver.Commit(t.Context(), commit.Change{Replaces: silver.View().DeleteFiles}))
	require.Equal(t, []verify.Difference{{Key: "id=1", Kind: verify.Repeated}}, s.verified(0, nil).Differences)
}

func TestVerifyAllowsForWhatEachStoreCanHold(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	s.settings.Key = []string{"ID", "K"}
	const fields = `{"field":"K","type":"string"},{"field":"F","type":"float"},{"field":"B","type":"bytes"},
		{"field":"L","type":"array","items":{"type":"string"}},{"field":"AT","type":"int64","name":"io.debezium.time.NanoTimestamp"},
		{"field":"END","type":"int64","name":"io.debezium.time.MicroTimestamp"},{"field":"DAY","type":"int32","name":"io.debezium.time.Date"},
		{"field":"U","type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]}`
	row := func(id int, unscaled string) string {
		return fmt.Sprintf(`{"ID":%d,"K":"a\u0000","F":0.1,"B":"AAE=","L":["\u0000",null],"AT":1000000123,"END":9223372036825200000,"DAY":-5,"U":%s}`, id, unscaled)
	}
	summary := s.ingest(oneLine(typed("c", 1, fields, row(1, `{"scale":15,"value":"BNI="}`))), oneLine(typed("c", 2, fields, row(2, `{"scale":0,"value":"ZA=="}`))))
	require.Positive(t, summary.Layers[progress.Bronze].Rounded)
	require.NotEqual(t, cells(s.dump(progress.Silver), "k", "u", "end"), cells(s.dump(progress.TrackA), "k", "u", "end"))
	result := s.verified(0, nil)
	require.Equal(t, verify.Equal, result.Verdict, result)
	require.EqualValues(t, 2, result.SilverRows)

	s.sql("UPDATE SCHEMA.t SET u = u + 0.000000000001 WHERE id = 2")
	require.Equal(t, []string{"u"}, s.verified(0, nil).Differences[0].Columns)
}

func TestVerifyATableWithoutAStoredSilver(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	s.settings.History, s.config.Defaults.Tracks = nil, []string{"a", "bronze"}
	s.ingest(event("c", 1, `{"ID":1,"V":"a"}`), event("c", 2, `{"ID":2,"V":"a"}`), event("d", 3, `{"ID":1}`))
	s.config.Trino.URL = stacktest.Get(t).Trino
	for _, policy := range []bridge.Policy{s.config.Defaults, {Lane: lanes.OnRead, Tracks: []string{"a", "b"}}} {
		s.config.Defaults = policy
		s.sql("UPDATE SCHEMA.t SET v = 'a'")
		result := s.verified(0, nil)
		require.Equal(t, verify.Equal, result.Verdict, result)
		require.Equal(t, []int64{1, 0, 0}, []int64{result.SilverRows, int64(result.InFlight), result.Snapshot})
		s.sql("UPDATE SCHEMA.t SET v = 'b'")
		require.Equal(t, []verify.Difference{{Key: "id=2", Kind: verify.OtherValues, Columns: []string{"v"}}}, s.verified(0, nil).Differences)
	}
}

func TestVerifyATableThatTrinoMerges(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t).withTrackA()
	s.config.Defaults = merged
	s.ingest(event("c", 1, `{"ID":1,"V":"a"}`), event("c", 2, `{"ID":2,"V":"a"}`))
	counted := func() (rows int64, known bool) {
		view := s.silverView()
		s.with(func(b *bridge.Bridge) {
			v, err := verify.FindTable(t.Context(), b, "t")
			require.NoError(t, err)
			rows, known = v.WrittenRows(view)
		})
		return rows, known
	}
	rows, known := counted()
	require.True(t, known)
	require.EqualValues(t, 2, rows)

	// This is how an interrupted MERGE of the last release leaves the table.
	s.config.Defaults.Tracks = []string{"a", "bronze"}
	s.ingest(event("u", 3, `{"ID":1,"V":"b"}`))
	s.config.Defaults = merged
	s.restoreLayers()
	s.trino("UPDATE %s.t_dedup SET v = 'b' WHERE id = 1")
	_, known = counted()
	require.False(t, known)
	result := s.verified(0, nil)
	require.Equal(t, verify.Equal, result.Verdict, result)
	require.Equal(t, []int64{1, 1}, []int64{result.SilverRows, int64(result.InFlight)})

	s.sql("UPDATE SCHEMA.t SET v = 'c'")
	require.Equal(t, []verify.Difference{{Key: "id=2", Kind: verify.OtherValues, Columns: []string{"v"}}}, s.verified(0, nil).Differences)
}

func TestVerifyATrackAThatIsBeingFilled(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	s.ingest(event("c", 1, `{"ID":1,"V":"a"}`), event("c", 2, `{"ID":2,"V":"a"}`))
	s.config.Defaults.Tracks = []string{"b"}
	s.ingest(event("u", 3, `{"ID":1,"V":"b"}`), event("c", 4, `{"ID":3,"V":"a"}`))
	s.config.Defaults.Tracks = nil
	s.restoreLayers()
	fillFrom := func(bronze string) {
		s.with(func(b *bridge.Bridge) {
			table, err := b.TableNamed("t")
			require.NoError(t, err)
			log, err := b.ReadLog(t.Context(), table)
			require.NoError(t, err)
			a, err := b.OpenTrackA(t.Context(), table)
			require.NoError(t, err)
			defer a.Close()
			checkpoint := change.Checkpoint{Seq: 2, Cursors: map[string]change.Cursor{bridge.BackfillCursor: {ID: cmp.Or(bronze, log.UUID())}}}
			require.NoError(t, a.Write(t.Context(), &change.Batch{Schema: log.Schema, Checkpoint: checkpoint}, &change.Counts{}))
			require.NoError(t, a.Commit(t.Context()))
		})
	}
	fillFrom("")
	result := s.verified(0, nil)
	require.Equal(t, verify.Equal, result.Verdict, result)
	require.Equal(t, []int64{1, 2}, []int64{result.SilverRows, int64(result.InFlight)})
	s.sql("UPDATE SCHEMA.t SET v = 'c'")
	require.Equal(t, []verify.Difference{{Key: "id=2", Kind: verify.OtherValues, Columns: []string{"v"}}}, s.verified(0, nil).Differences)

	fillFrom("a dropped one")
	require.Equal(t, verify.Unknown, s.verified(0, nil).Verdict)
}

func TestVerifyAfterAnotherEngineHasExpiredOurSnapshots(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	s.ingest(event("c", 1, `{"ID":1,"V":"a"}`))
	opened, err := s.options.OpenLake(t.Context())
	require.NoError(t, err)
	defer opened.Close()
	silver, err := commit.Open(t.Context(), opened, s.config.SilverName("t"))
	require.NoError(t, err)
	laketest.CommitAsAnother(t, silver, commit.Change{})
	view := s.silverView()
	_, err = opened.Catalog.Commit(t.Context(), view.Name, view.State, []icebergtable.Update{icebergtable.NewRemoveSnapshotsUpdate(retain.Expired(view.State.Metadata, 1), false)})
	require.NoError(t, err)
	require.Len(t, s.silverView().State.Metadata.Snapshots(), 1)
	result := s.verified(0, nil)
	require.Equal(t, verify.Equal, result.Verdict, result)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), "") }

func TestVerifyNeverTakesLagForADifferenceNorForEquality(t *testing.T) {
	t.Parallel()
	b := newBroker(t, stacktest.Get(t).Kafka)
	b.create("t", 3)
	s := newSite(t).withTrackA().following(b)
	s.config.Defaults.History = nil
	random, both := calmStream(5, 3), s.config.Defaults.Tracks
	m := newModel()
	// only lets some tracks catch up with further events.
	only := func(steps []step, layer progress.Layer, tracks ...string) {
		b.send(b.plain, "t", m, steps)
		s.config.Defaults.Tracks = tracks
		stop := s.run()
		s.await(func() error { return s.caughtUp(b, layer) })
		stop()
		s.config.Defaults.Tracks = both
		s.restoreLayers()
	}
	put := func(id int, v string) []step { return []step{{op: "c", id: id, v: v, doc: "x", partition: id % 3}} }
	only(append(put(1001, "a"), put(1002, "a")...), progress.TrackA, "a")
	only(nil, progress.Silver, "b")
	early := s.silverView()

	only(put(1001, "b"), progress.Silver, "b")
	result := s.verified(0, nil)
	require.Equal(t, verify.Equal, result.Verdict, "Track A is behind")
	require.Equal(t, []int64{1, 1}, []int64{result.SilverRows, int64(result.InFlight)})

	only(put(1002, "b"), progress.Bronze, "bronze")
	require.Equal(t, verify.Equal, s.verified(0, nil).Verdict, "neither has bronze's last event")
	only(nil, progress.TrackA, "a")
	require.Equal(t, verify.Equal, s.verified(0, nil).Verdict, "silver is behind")
	require.Equal(t, verify.Unknown, s.verified(0, early).Verdict, "every key has changed since")

	only(put(1001, "c"), progress.TrackA, "a")
	result = s.verified(0, nil)
	require.Equal(t, verify.Unknown, result.Verdict)
	require.Contains(t, result.Reason, "Track A has events that bronze lacks")

	s.run()
	inFlight := 0
	for rounds := 0; rounds < 10 || inFlight == 0; rounds++ {
		require.Less(t, rounds, 500, "the tracks were never caught apart")
		b.send(b.plain, "t", m, random.next(5))
		result := s.verified(2*time.Minute, nil)
		require.Equal(t, verify.Equal, result.Verdict, result)
		inFlight += result.InFlight
		time.Sleep(50 * time.Millisecond)
	}
}

// caughtUp fails until a layer has applied all of the topic t.
func (s *site) caughtUp(k *broker, layer progress.Layer) (err error) {
	ends, err := k.admin.ListEndOffsets(s.t.Context(), k.prefix+"t")
	require.NoError(s.t, err)
	var want, got int64
	for _, end := range ends[k.prefix+"t"] {
		want += end.Offset
	}
	s.with(func(b *bridge.Bridge) {
		if layer == progress.Silver {
			if view, err := b.View(s.t.Context(), b.Config.SilverName("t")); err == nil {
				metadata := view.State.Metadata
				text, _ := snapshot.CheckpointAt(metadata, metadata.SnapshotByID(view.ID))
				var checkpoint struct{ Seq int64 }
				if json.Unmarshal([]byte(text), &checkpoint) == nil {
					got = checkpoint.Seq
				}
			}
			return
		}
		t, err := b.TableNamed("t")
		require.NoError(s.t, err)
		sink, err := b.OpenSink(s.t.Context(), t, layer)
		require.NoError(s.t, err)
		defer sink.Close()
		_, checkpoint := sink.Stored()
		got = checkpoint.Seq
	})
	if got != want {
		return fmt.Errorf("%s has %d of %d events", layer, got, want)
	}
	return nil
}
