package delta_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
)

// turnOn adds features and properties in a commit of its own.
func (f *fixture) turnOn(properties delta.Properties, features ...string) {
	metadata := f.Metadata
	metadata.Configuration = delta.Properties{}
	maps.Copy(metadata.Configuration, f.Metadata.Configuration)
	maps.Copy(metadata.Configuration, properties)
	f.commit(delta.Action{Protocol: new(f.Protocol.With(features...))}, delta.Action{Metadata: &metadata})
}

// reopen leaves the fixture with only what a checkpoint holds.
func (f *fixture) reopen() {
	require.NoError(f.t, f.Checkpoint(f.t.Context(), time.Time{}))
	f.Table = f.load()
}

func (f *fixture) lastCommit() []delta.Action {
	commits, err := f.CommitsAfter(f.t.Context(), f.Version-1)
	require.NoError(f.t, err)
	return commits[0]
}

func (f *fixture) writeLog(name, text string) {
	require.NoError(f.t, f.folder.Create(f.t.Context(), "_delta_log/"+name, []byte(text)))
}

func (f *fixture) lastDomain() string {
	for _, action := range f.lastCommit() {
		if action.Domain != nil {
			return action.Domain.Configuration
		}
	}
	return ""
}

func TestRowIDs(t *testing.T) {
	f := newFixture(t, nil)
	ids := func(add *delta.Add) []int64 {
		return []int64{*f.Files[add.Path].BaseRowID, *f.Files[add.Path].DefaultRowCommitVersion}
	}
	f.turnOn(nil, "rowTracking", "domainMetadata")
	first := f.append(0, 3)
	require.JSONEq(t, `{"rowIdHighWaterMark":2}`, f.lastDomain())
	require.Equal(t, map[string]any{"delta.rowTracking.preserved": "true"}, f.lastCommit()[0].CommitInfo["tags"])
	f.reopen()

	// The first file is committed again, as with a new deletion vector.
	second := f.upload(3, 5)
	f.commit(delta.Action{Remove: f.Files[first.Path].Removal(1)}, delta.Action{Add: first}, delta.Action{Add: second})
	require.Equal(t, [][]int64{{0, 2}, {3, 3}}, [][]int64{ids(first), ids(second)})
	require.JSONEq(t, `{"rowIdHighWaterMark":4}`, f.lastDomain())
	require.Equal(t, map[string]any{"delta.rowTracking.preserved": "false"}, f.lastCommit()[0].CommitInfo["tags"])
	require.Equal(t, f.Files[first.Path].RowIDs, f.lastCommit()[1].Remove.RowIDs)

	require.ErrorContains(t, f.Commit(t.Context(), unique(delta.Action{Add: &delta.Add{Path: "uncounted"}})), "number of rows")
	f.turnOn(delta.Properties{"delta.rowTrackingSuspended": "true"})
	require.Nil(t, f.Files[f.append(5, 6).Path].BaseRowID)
}

func TestTimestampsRiseAgainstTheClock(t *testing.T) {
	for _, suffix := range []string{"", "-preview"} {
		f := newFixture(t, nil)
		require.NotContains(t, f.lastCommit()[0].CommitInfo, "inCommitTimestamp")
		f.turnOn(delta.Properties{"delta.enableInCommitTimestamps" + suffix: "true"}, "inCommitTimestamp"+suffix)
		ahead := time.Now().Add(time.Hour).UnixMilli()
		f.writeLog("00000000000000000002.json", fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, ahead))
		f.Table = f.load()
		require.NoError(t, f.CheckWritable())
		for i, before := range []func(){func() {}, func() {}, f.reopen} {
			before()
			f.append(int64(i), int64(i)+1)
			require.Equal(t, fmt.Sprint(ahead+int64(i)+1), fmt.Sprint(f.lastCommit()[0].CommitInfo["inCommitTimestamp"]))
		}
	}
}

func TestClusteringFollowsTheSchema(t *testing.T) {
	f := newFixture(t, nil)
	field := func(name, physical string, typ any) delta.Field {
		return delta.Field{Name: name, Type: typ, Metadata: map[string]any{delta.PhysicalNameKey: physical}}
	}
	setFields := func(fields ...delta.Field) {
		metadata := f.Metadata
		require.NoError(t, metadata.SetFields(fields))
		f.commit(delta.Action{Metadata: &metadata})
	}
	place := field("place", "place", delta.StructOf([]delta.Field{field("city", "city", "string")}))
	setFields(field("id", "id", "long"), field("day", "day", "date"), place)
	f.commit(delta.Action{Domain: &delta.Domain{Name: "delta.clustering", Configuration: `{"clusteringColumns":["id",["day"],["place","city"]],"more":1}`}})
	f.reopen()

	setFields(field("key", "id", "long"), field("day", "day", "date"), place)
	require.Empty(t, f.lastDomain(), "a rename changes no physical name")
	setFields(field("key", "key", "long"), place)
	require.JSONEq(t, `{"clusteringColumns":[["key"],["place","city"]],"more":1}`, f.lastDomain())
	setFields(field("key", "key", "binary"))
	require.JSONEq(t, `{"clusteringColumns":[],"more":1}`, f.lastDomain())
}

func TestClusteringColumnsHaveStatisticsWhereverTheyStand(t *testing.T) {
	var fields []arrow.Field
	for i := range 34 {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: arrow.PrimitiveTypes.Int64, Nullable: true})
	}
	row := arrow.StructOf(append(fields, arrow.Field{Name: "place", Type: arrow.StructOf(fields[:2]...), Nullable: true})...)
	builder := array.NewStructBuilder(memory.DefaultAllocator, row)
	require.NoError(t, builder.UnmarshalJSON([]byte(`[{"c32":1,"c33":2,"place":{"c0":3,"c1":4}},{"c33":5,"place":null}]`)))
	stats := delta.Stats{Clustered: [][]string{{"c33"}, {"place", "c1"}}}
	stats.Add(array.RecordFromStructArray(builder.NewStructArray(), nil))
	text, err := stats.JSON()
	require.NoError(t, err)
	require.Contains(t, text, `"maxValues":{"c33":5,"place":{"c1":4}},"minValues":{"c33":2,"place":{"c1":4}}`)
	require.Contains(t, text, `"c9":2,"place":{"c1":1}}`)
}

func TestCheckpointWithASidecar(t *testing.T) {
	f := newFixture(t, nil)
	add := f.append(0, 1)
	f.reopen()
	const classic = "_delta_log/00000000000000000001.checkpoint.parquet"
	content, err := f.folder.Read(t.Context(), classic)
	require.NoError(t, err)
	f.remove(classic, "_delta_log/00000000000000000000.json", "_delta_log/00000000000000000001.json")
	f.writeLog("00000000000000000001.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json", `{"checkpointMetadata":{"version":1}}
		{"sidecar":{"path":"abfss://c@a/t/_delta_log/_sidecars/a%20b.parquet"}}`)
	_, err = delta.Load(t.Context(), f.folder)
	require.ErrorContains(t, err, "_sidecars/a b.parquet")

	f.writeLog("_sidecars/a b.parquet", string(content))
	require.Equal(t, []string{add.Path}, slices.Collect(maps.Keys(f.load().Files)))
}

func TestProtectedLogGoesAllAtOnce(t *testing.T) {
	f := newFixture(t, nil)
	f.turnOn(delta.Properties{"delta.requireCheckpointProtectionBeforeVersion": "3"}, "checkpointProtection")
	f.reopen()
	f.append(0, 1)
	f.append(1, 2)
	require.Zero(t, f.vacuum(100*day))

	f.writeLog("00000000000000000001.00000000000000000002.compacted.json", "")
	f.reopen()
	require.Equal(t, 5, f.vacuum(100*day), "three commits, a compaction and a checkpoint")
	require.Len(t, f.load().Files, 2)
}

func TestNoCleanUpUnderAnUnknownFeature(t *testing.T) {
	f := newFixture(t, nil)
	f.turnOn(nil, "catalogManaged")
	require.ErrorContains(t, f.Checkpoint(t.Context(), time.Time{}), "catalogManaged")
	_, err := f.Vacuum(t.Context(), nil, time.Now())
	require.ErrorContains(t, err, "catalogManaged")
}
