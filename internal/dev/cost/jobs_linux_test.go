package cost_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/asof"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/layers"
	"lakegate/bridge/load"
	"lakegate/bridge/progress"
	"lakegate/bridge/repair"
	"lakegate/bridge/runner/pump"
	"lakegate/exporters/publish"
	"lakegate/exporters/share"
	"lakegate/internal/app/backup"
	"lakegate/internal/app/doctor"
	"lakegate/internal/app/dump"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/app/plan"
	"lakegate/internal/app/verify"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/retain"
)

var (
	everyTable = map[dimension]bool{tables: true}
	everyRow   = map[dimension]bool{rows: true}
	everyEvent = map[dimension]bool{rows: true, age: true}
)

// jobs run in this order, on the same sites.
var jobs = []job{
	{name: "start-up and idle maintenance", before: command(startUp), run: command(startUp)},
	{name: "ingest, with compaction and expiry", run: command(func(s *site, b *bridge.Bridge) {
		for range 4 {
			s.change(b)
		}
	})},
	{name: "orphan removal", before: func(s *site) { removeOrphans(s, 1); removeOrphans(s, 2) }, run: func(s *site) { removeOrphans(s, 3) }},
	{name: "export", before: func(s *site) { export(s); s.withBridge(s.change) }, run: func(s *site) {
		require.Less(s, export(s).BytesSent, int64(8<<10))
	}},
	{name: "backup", follows: everyTable, before: func(s *site) { backUp(s); s.withBridge(s.change) }, run: backUp},
	// A recipient gets plain Parquet, so a file that loses a row is built again. This table is one file.
	{name: "share refresh", local: true, follows: everyRow, before: func(s *site) { refreshShare(s); s.withBridge(s.change) }, run: refreshShare},
	{name: "lag", local: true, follows: everyTable, run: func(s *site) {
		report, err := lag.Local(s.Context(), s.config.DataDir, kafka.Config{}, lag.Options{History: time.Hour})
		require.NoError(s, err)
		require.Len(s, report.Tables, s.tables)
	}},
	{name: "plan", local: true, follows: everyTable, run: func(s *site) {
		named := s.config.Bridge
		named.Tables = map[string]bridge.TableConfig{table: {}}
		_, err := plan.Read(&named, s.config.DataDir, false)
		require.NoError(s, err)
	}},
	{name: "doctor", local: true, follows: everyTable, run: func(s *site) {
		report := doctor.Check(s.Context(), s.config, nil, time.Minute)
		require.True(s, report.OK, report)
	}},
	{name: "quarantine", run: command(quarantine)},
	{name: "accept", run: command(func(s *site, b *bridge.Bridge) {
		_, err := admin.Accept(s.Context(), b, table, false)
		require.NoError(s, err)
	})},
	{name: "retire and undo", run: command(func(s *site, b *bridge.Bridge) {
		_, err := admin.Retire(s.Context(), b, table, false)
		require.NoError(s, err)
		_, err = admin.Unretire(s.Context(), b, table)
		require.NoError(s, err)
	})},
	{name: "repair's writes", run: command(writeRepair)},
	{name: "verify", local: true, follows: everyEvent, run: func(s *site) {
		summary, err := verify.Run(s.Context(), s.config, []string{table}, verify.Options{Common: verify.Common{Limit: 1, Text: io.Discard}, Only: []string{"files"}})
		require.NoError(s, err)
		require.Len(s, summary.Tables, 1)
	}},
	{name: "cut create", before: stepCut, run: command(func(s *site, b *bridge.Bridge) { namedCut(s, b, "now", time.Time{}) })},
	{name: "cut create --at", follows: everyEvent, run: command(func(s *site, b *bridge.Bridge) {
		namedCut(s, b, "then", began.Add(time.Duration(s.rows+2)*time.Millisecond))
	})},
	{name: "trim", follows: everyRow, before: func(s *site) { s.withBridge(s.trim); s.withBridge(s.change) }, run: func(s *site) { s.withBridge(s.trim) }},
	{name: "dump", follows: everyRow, run: command(func(s *site, b *bridge.Bridge) {
		require.NoError(s, dump.Layer(s.Context(), b, table, progress.Silver, dump.NewWriter(io.Discard)))
	})},
	{name: "reset after a trim", follows: everyRow, run: command(func(s *site, b *bridge.Bridge) {
		_, err := admin.Reset(s.Context(), b, table)
		require.NoError(s, err)
	})},
	{name: "load", follows: everyRow, run: command(func(s *site, b *bridge.Bridge) {
		result, err := load.Run(s.Context(), b, "loaded", load.Options{From: s.config.Bridge.SilverName(table), Key: []string{"id"}})
		require.NoError(s, err)
		require.EqualValues(s, s.rows, result.Rows)
	})},
	{name: "restore", follows: map[dimension]bool{rows: true, tables: true}, before: backUp, run: restore},
}

func command(work func(*site, *bridge.Bridge)) func(*site) {
	return func(s *site) { s.withBridge(func(b *bridge.Bridge) { work(s, b) }) }
}

// startUp opens the table's writers as a bridge does, and has them find nothing to do.
func startUp(s *site, b *bridge.Bridge) {
	t, err := b.TableNamed(table)
	require.NoError(s, err)
	sink, err := b.OpenSink(s.Context(), t, progress.Bronze)
	require.NoError(s, err)
	defer sink.Close()
	layers.Maintain(s.Context(), sink, t, true)
	applied, err := layers.CatchUpAll(s.Context(), b, t, false)
	require.NoError(s, err)
	require.Zero(s, applied[progress.Silver].Events)
}

func removeOrphans(s *site, daysLater int) {
	s.withLake(func(opened *lake.Lake) {
		for _, name := range []lake.Name{s.config.Bridge.BronzeName(table), s.config.Bridge.SilverName(table)} {
			_, err := retain.RemoveOrphans(s.Context(), opened, laketest.Load(s, opened, name), func() []string { return nil }, time.Now().AddDate(0, 0, daysLater))
			require.NoError(s, err)
		}
	})
}

func export(s *site) (result publish.Result) {
	exporter, err := publish.New(publish.Config{Tables: []string{table}, To: "file://" + filepath.Join(s.dir, "copy")})
	require.NoError(s, err)
	s.withLake(func(opened *lake.Lake) {
		result, err = exporter.Export(s.Context(), s.config.ExportSource(opened), table)
		require.NoError(s, err)
		require.True(s, result.Committed)
	})
	return result
}

func (s *site) backups() *backup.Repository {
	repository, err := backup.Open(filepath.Join(s.dir, "backups"), "")
	require.NoError(s, err)
	repository.Store = s.meter.Wrap(&lake.Lake{Store: repository.Store}).Store
	return repository
}

func restore(s *site) {
	require.NoError(s, os.RemoveAll(s.config.DataDir))
	repository := s.backups()
	newest, err := repository.Find(s.Context(), "")
	require.NoError(s, err)
	s.withLake(func(opened *lake.Lake) {
		_, err := backup.Restore(s.Context(), backup.Site{Config: s.config, Lake: opened}, repository, newest, false)
		require.NoError(s, err)
	})
}

// writeRepair mends one row, as if a comparison with the source had found it wrong.
func writeRepair(s *site, b *bridge.Bridge) {
	t, err := b.TableNamed(table)
	require.NoError(s, err)
	marks, err := repair.Mark(s.Context(), b, t)
	require.NoError(s, err)
	shape := &change.Shape{Fields: []change.Field{{Name: "id", Type: change.Type{Kind: change.Long}}, {Name: "note", Type: change.Type{Kind: change.String}}}}
	result, err := repair.Apply(s.Context(), b, t, marks, repair.Batch{
		ReadAt: began.Add(time.Duration(s.events) * time.Millisecond), Shape: shape, Rows: [][]change.Value{{change.LongValue(1), change.StringValue("mended")}},
	})
	require.NoError(s, err)
	require.EqualValues(s, 1, result.Written)
	require.NoError(s, layers.Propagate(s.Context(), b, t))
}

func backUp(s *site) {
	repository := s.backups()
	s.withLake(func(opened *lake.Lake) {
		_, err := backup.Create(s.Context(), backup.Site{Config: s.config, Lake: opened}, repository, backup.DefaultKeep)
		require.NoError(s, err)
	})
}

func refreshShare(s *site) {
	server, err := share.Open(share.Options{
		Shares: share.Config{"analysts": {Tables: []string{table}}}, Dir: filepath.Join(s.config.DataDir, "share"),
		Resolve: s.config.TableName, OpenLake: s.openLake,
	})
	require.NoError(s, err)
	ctx, stop := context.WithCancel(s.Context())
	var running sync.WaitGroup
	started := time.Now()
	running.Go(func() { server.Run(ctx) })
	require.Eventually(s, func() bool { return server.Status().Tables[0].Checked.After(started) }, time.Minute, 5*time.Millisecond)
	stop()
	running.Wait()
	require.NoError(s, server.Close())
}

// quarantine adds a bad record, lists it and discards it.
func quarantine(s *site, b *bridge.Bridge) {
	s.ingestLines(b, table, func(out io.Writer) { _, _ = io.WriteString(out, `{"id":1}`+"\t"+`{"after":{"id":1},"op":"?"}`+"\n") })
	require.NoError(s, admin.Quarantined(s.Context(), b, table, func(*change.Bad) error { return nil }))
	outcomes, err := admin.Release(s.Context(), b, table, nil, pump.Release{Pick: func(string) bool { return true }, Discard: true})
	require.NoError(s, err)
	require.Len(s, outcomes, 1)
}

// stepCut puts the table into a group, which it stays in.
func stepCut(s *site) {
	group := s.config.Bridge.Groups["books"]
	group.Tables = []string{table}
	s.config.Bridge.Groups["books"] = group
	s.withLake(func(opened *lake.Lake) {
		cuttest.Step(s, opened, "books", []lake.Name{s.config.Bridge.SilverName(table)})
	})
}

func namedCut(s *site, b *bridge.Bridge, name string, at time.Time) {
	_, err := asof.Create(s.Context(), b, asof.Request{Group: "books", Name: name, At: at})
	require.NoError(s, err)
}

func (s *site) trim(b *bridge.Bridge) {
	result, err := admin.Trim(s.Context(), b, table, time.Nanosecond)
	require.NoError(s, err)
	require.Positive(s, result.Events)
}
