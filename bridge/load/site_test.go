package load_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/load"
	"lakegate/bridge/progress"
	"lakegate/bridge/source"
	"lakegate/internal/app/dump"
	"lakegate/internal/iceberg/catalog"
	"lakegate/internal/iceberg/lake"
)

func init() {
	if os.Getenv("LAKEGATE_TEST_LOG") == "" {
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
}

// site is an installation with an embedded lake, and one table, orders. Each use of it is a new process's.
type site struct {
	t                           testing.TB
	config                      bridge.Config
	dir, postgresURL, sourceURL string
}

func newSite(t testing.TB) *site {
	s := &site{t: t, dir: t.TempDir()}
	s.config.Source.RowsPerSecond, s.config.Defaults.History = source.Unlimited, new(true)
	return s
}

// open has small limits, so that a few hundred rows take several batches.
func (s *site) open() *bridge.Bridge {
	b, err := bridge.New(s.config, bridge.Options{
		DataDir: s.dir, PostgresURL: s.postgresURL, SourceURL: s.sourceURL, WithTrackA: s.postgresURL != "",
		OpenLake: func(ctx context.Context) (*lake.Lake, error) { return catalog.Embedded(ctx, s.dir, true) },
	})
	require.NoError(s.t, err)
	b.Limits.BatchBytes, b.Limits.Silver.BatchBytes, b.Limits.Silver.IndexBytes = 64<<10, 64<<10, 16<<10
	b.Limits.Step.Quiet, b.Limits.Step.Patience = 50*time.Millisecond, 200*time.Millisecond
	return b
}

func (s *site) with(work func(*bridge.Bridge, *bridge.Table)) {
	b := s.open()
	defer b.Close()
	table, err := b.TableNamed("orders")
	require.NoError(s.t, err)
	work(b, table)
}

func (s *site) tryLoad(o load.Options) (result load.Result, err error) {
	s.with(func(b *bridge.Bridge, _ *bridge.Table) { result, err = load.Run(s.t.Context(), b, "orders", o) })
	return result, err
}

func (s *site) load(o load.Options) load.Result {
	s.t.Helper()
	result, err := s.tryLoad(o)
	require.NoError(s.t, err)
	return result
}

// interruptAt runs a load, and cancels it when it reports a step.
func (s *site) interruptAt(step string, o load.Options) (err error) {
	ctx, interrupt := context.WithCancel(s.t.Context())
	defer interrupt()
	o.Progress = func(p load.Progress) {
		if p.Step == step {
			interrupt()
		}
	}
	s.with(func(b *bridge.Bridge, _ *bridge.Table) { _, err = load.Run(ctx, b, "orders", o) })
	require.Error(s.t, ctx.Err(), "the load never came to "+step)
	return err
}

func (s *site) abandon() (outcome load.Abandoned) {
	s.with(func(b *bridge.Bridge, _ *bridge.Table) {
		var err error
		outcome, err = load.Abandon(s.t.Context(), b, "orders")
		require.NoError(s.t, err)
	})
	return outcome
}

func (s *site) trust() (trust change.Trust) {
	s.with(func(b *bridge.Bridge, table *bridge.Table) {
		var err error
		trust, err = layers.Trust(s.t.Context(), b, table)
		require.NoError(s.t, err)
	})
	return trust
}

func (s *site) ingest(events ...string) (err error) {
	path := filepath.Join(s.t.TempDir(), "events.jsonl")
	require.NoError(s.t, os.WriteFile(path, []byte(strings.Join(events, "\n")+"\n"), 0o600))
	s.with(func(b *bridge.Bridge, _ *bridge.Table) {
		_, err = admin.Ingest(s.t.Context(), b, "orders", bridge.TableConfig{Key: []string{"id"}}, []string{path})
	})
	return err
}

// read gives some columns of a layer's rows that aren't soft-deleted, joined by |.
func read(ctx context.Context, b *bridge.Bridge, layer progress.Layer, columns ...string) (lines []string, err error) {
	var text bytes.Buffer
	out := dump.NewWriter(&text)
	if err := dump.Layer(ctx, b, "orders", layer, out); err != nil {
		return nil, err
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(&text)
	decoder.UseNumber()
	for decoder.More() {
		var row map[string]any
		if err := decoder.Decode(&row); err != nil {
			return nil, err
		}
		var cells []string
		for _, column := range columns {
			cells = append(cells, fmt.Sprint(row[column]))
		}
		if row["__deleted"] != true {
			lines = append(lines, strings.Join(cells, "|"))
		}
	}
	return lines, nil
}

func (s *site) rows(layer progress.Layer, columns ...string) (lines []string) {
	s.t.Helper()
	s.with(func(b *bridge.Bridge, _ *bridge.Table) {
		var err error
		lines, err = read(s.t.Context(), b, layer, columns...)
		require.NoError(s.t, err)
	})
	return lines
}

// lakeTables lists the tables in bronze's namespace, staging tables too.
func (s *site) lakeTables() (names []string) {
	s.with(func(b *bridge.Bridge, _ *bridge.Table) {
		opened, err := b.Lake(s.t.Context())
		require.NoError(s.t, err)
		tables, err := opened.Catalog.Tables(s.t.Context(), b.Config.BronzeName("").Namespace)
		require.NoError(s.t, err)
		for _, name := range tables {
			names = append(names, name.Table)
		}
	})
	return names
}

// envelope is a PostgreSQL event of erp.orders with a schema, whose fields after the id are given as JSON.
func envelope(op string, lsn, millis int64, fields, row string) string {
	before, after := "null", row
	if op == "d" {
		before, after = row, "null"
	}
	image := `{"type":"struct","optional":true,"field":%q,"fields":[{"field":"id","type":"int64"},` + fields + `]}`
	return fmt.Sprintf(`{"schema":{"type":"struct","fields":[`+image+`,`+image+`]},"payload":{"before":%s,"after":%s,`+
		`"source":{"schema":"erp","table":"orders","lsn":%d,"ts_ms":%d,"txId":%d},"op":%q}}`, "before", "after", before, after, lsn, millis, millis, op)
}
