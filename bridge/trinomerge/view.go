package trinomerge

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"lakegate/bridge/bronze"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/silver"
	"lakegate/bridge/trinomerge/staging"
	"lakegate/internal/atomicfile"
	"lakegate/internal/iceberg/lake"
)

// checkInterval is how often Trino is asked whether a view is still there.
const checkInterval = 5 * time.Minute

// View keeps the definition of an on-read table's view. Trino finds the rows at each read, so the definition changes
// only with the table's columns, when its source is restored, and at its first move. After an error it must be closed.
type View struct {
	// Yield is called during lakegate's own long work, so that other tables can use the worker slot.
	Yield func()

	trino *staging.Trino
	name  lake.Name
	// cache is the file with the summary. If it is lost, bronze's keys are read again.
	cache  string
	stored checkpoint
	// rows and basis are what the view was last made from, and checked is when it was last seen so.
	rows, basis string
	checked     time.Time
	reset       bool
}

// OpenView takes over the connection.
func OpenView(trino *staging.Trino, name lake.Name, cache string) *View {
	v := &View{Yield: func() {}, trino: trino, name: name, cache: cache}
	if text, err := os.ReadFile(cache); err != nil || json.Unmarshal(text, &v.stored) != nil || v.stored.Format != change.Format {
		v.stored = checkpoint{}
	}
	return v
}

// Reset makes the next Advance read bronze from its start, and lets it replace any silver table of that name.
func (v *View) Reset() { v.stored, v.rows, v.reset = checkpoint{}, "", true }

// Advance reads the keys of bronze's new events, and defines the view again if need be.
func (v *View) Advance(ctx context.Context, log *bronze.Log) (silver.Result, error) {
	if restored := log.View().Properties[lake.RestoredProperty]; v.stored.within(log, v.name) != nil || v.stored.Restored != restored {
		v.stored = checkpoint{Restored: restored}
	}
	scan, err := v.stored.scan(ctx, log, log.Seq, v.Yield)
	if err != nil {
		return silver.Result{}, err
	}
	q := newQuery(log, v.trino.Config.Table(log.Name()), &v.stored.summary)
	if err := v.define(ctx, q); err != nil {
		return silver.Result{}, err
	}
	before := v.stored.State.RowCounts
	if err := v.stored.count(ctx, v.trino, q, scan); err != nil {
		return silver.Result{}, err
	}
	scan.Trust = v.stored.trust(log)
	if scan.Events > 0 || !reflect.DeepEqual(before, v.stored.State.RowCounts) {
		if err := v.store(log); err != nil {
			slog.Warn("bronze's keys will be read again at the next start", "table", v.name, "error", err)
		}
	}
	return scan.Result, nil
}

func (v *View) define(ctx context.Context, q query) error {
	log := q.log
	q.through, q.truncated = 0, true
	rows, err := q.rows()
	basis := list(log.Schema.Columns, func(_ int, c change.Column) string { return c.Type.String() })
	if err != nil || rows == v.rows && basis == v.basis {
		return err
	}
	// A silver table that the view replaces must hold nothing that bronze has lost.
	table, err := columnar.Open(ctx, v.trino.Lake, v.name)
	if err != nil {
		return err
	}
	old, err := checkpointOf(table)
	if err == nil && !v.reset {
		err = old.within(log, v.name)
	}
	if err == nil {
		_, err = v.trino.EnsureView(ctx, v.name, rows, basis)
	}
	if err == nil {
		v.rows, v.basis, v.checked, v.reset = rows, basis, time.Now(), false
	}
	return refused(v.name, err)
}

func (v *View) store(log *bronze.Log) error {
	text, err := v.stored.encode(log)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(v.cache), 0o755); err != nil {
		return err
	}
	return atomicfile.Replace(v.cache, []byte(text), 0o644)
}

// Stale is false: the lake's catalog may not list the view, so Maintain looks after it.
func (v *View) Stale(context.Context) (bool, error) { return false, nil }

// Maintain makes the view again if it has been dropped.
func (v *View) Maintain(ctx context.Context, _ bool) error {
	if v.rows == "" || time.Since(v.checked) < checkInterval {
		return nil
	}
	v.checked = time.Now()
	definition, err := v.trino.Definition(ctx, v.name)
	if err == nil && definition == "" {
		_, err = v.trino.EnsureView(ctx, v.name, v.rows, v.basis)
	}
	return err
}

// Close ends the connection.
func (v *View) Close() { v.trino.Close() }
