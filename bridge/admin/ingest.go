package admin

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/silver"
	"lakegate/bridge/trim"
)

// Summary tells what Ingest added to a table.
type Summary struct {
	Table  string                           `json:"table"`
	Layers map[progress.Layer]change.Counts `json:"layers"`
	// FirstBad says where the first quarantined record is, and why it was refused.
	FirstBad string `json:"first_quarantined,omitempty"`
	// Trust is the table's afterwards, and SchemaChanges are those that the files caused.
	Trust         change.Trust          `json:"standing,omitzero"`
	SchemaChanges []change.SchemaChange `json:"schema_changes,omitempty"`
}

// Ingest sends files through every layer of a table, and returns when they are committed.
// The flags override the table's entry in the config. After an error the summary tells what was committed before it.
func Ingest(ctx context.Context, b *bridge.Bridge, name string, flags bridge.TableConfig, paths []string) (Summary, error) {
	key, entry := b.Config.EntryNamed(name)
	t, err := b.NewTable(name, key, override(entry, flags))
	if err == nil && flags.SortBy != nil {
		t.Sorting = silver.Sorting{By: flags.SortBy}
	}
	if err == nil {
		err = checkFiles(ctx, paths)
	}
	if err == nil {
		err = layers.Inherit(ctx, b, t, key == "")
	}
	if err == nil && t.On("a") {
		_, err = b.Postgres(ctx)
	}
	if err == nil {
		err = refuseRetired(ctx, b, t)
	}
	if err != nil {
		return Summary{}, layers.Diagnose(name, err)
	}

	sinks := t.Sinks()
	results, failures := make([]loaded, len(sinks)), make([]error, len(sinks))
	var running sync.WaitGroup
	for i, layer := range sinks {
		running.Go(func() {
			failures[i] = layers.RetryOnConflict(ctx, t, func() error {
				var memory pump.Memory
				for {
					if err := load(ctx, b, t, layer, paths, &memory, &results[i]); !errors.Is(err, pump.ErrRolledBack) {
						return err
					}
				}
			})
		})
	}
	running.Wait()

	summary := Summary{Table: t.Name}
	summary.Layers, err = layers.CatchUpAll(ctx, b, t, false)
	for i, layer := range sinks {
		summary.Layers[layer], summary.FirstBad = results[i].counts, cmp.Or(summary.FirstBad, results[i].firstBad)
		if summary.SchemaChanges == nil {
			summary.SchemaChanges = results[i].changes
		}
	}
	failures = append(failures, err, updateInactive(ctx, b, t))
	summary.Trust, err = layers.Trust(ctx, b, t)
	if failure := layers.JoinDistinct(failures); failure != nil {
		return summary, failure
	}
	if err := trim.Expire(ctx, b, t); err != nil && ctx.Err() == nil { // the events are committed all the same
		slog.Warn("retention.bronze has not been applied", "table", t.Name, "error", err)
	}
	return summary, err
}

func override(entry, flags bridge.TableConfig) bridge.TableConfig {
	entry.Columns, entry.Rename = bridge.MergeByColumn(entry.Columns, flags.Columns), bridge.MergeByColumn(entry.Rename, flags.Rename)
	entry.Exclude, entry.MergeSources = slices.Concat(entry.Exclude, flags.Exclude), entry.MergeSources || flags.MergeSources
	entry.History = cmp.Or(flags.History, entry.History)
	if flags.Key != nil {
		entry.Key = flags.Key
	}
	return entry
}

// loaded is what files have added to one layer.
type loaded struct {
	counts   change.Counts
	firstBad string
	changes  []change.SchemaChange
}

// load sends the files to bronze or Track A, and adds what it commits to total.
func load(ctx context.Context, b *bridge.Bridge, t *bridge.Table, layer progress.Layer, paths []string, memory *pump.Memory, total *loaded) error {
	p, sink, err := b.OpenPump(ctx, t, layer)
	if err != nil {
		return err
	}
	defer sink.Close()
	schema, checkpoint := sink.Stored()
	source, err := newFileSource(paths, checkpoint.Cursors)
	if err != nil {
		return err
	}
	defer source.close()
	recorder := progress.NewRecorder(b.DataDir, t.Name, layer)
	step := p.Drain(source, memory)
	for forceCommit := false; ; {
		earlier, before := sink.Stored()
		run := progress.Run{Began: time.Now()}
		out, err := step.Run(ctx, forceCommit)
		result := out.Members[0]
		if result.Committed {
			total.counts.Add(result.Counts)
			total.firstBad = cmp.Or(total.firstBad, result.FirstBad)
			run.Counts, run.Changes = result.Counts, result.Changes
			if layer == progress.Bronze {
				_, after := sink.Stored()
				run.After, run.Through = before.Seq, after.Seq
			}
			total.changes = append(total.changes, layers.NoteTrust(ctx, t, layer, sink, earlier, &run)...)
			recorder.Ran(run)
		}
		if result.Committed && !result.More {
			layers.Maintain(ctx, sink, t, true)
		}
		// Files without a row still create the table, and their offsets are stored.
		forceCommit = !result.Committed && (schema == nil || source.advanced)
		if err != nil || !result.More && !forceCommit {
			return err
		}
	}
}

// updateInactive deactivates the layers that the table no longer has. It reactivates Track A only if that has all of bronze's events.
func updateInactive(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	for _, layer := range layers.Unused(b, t) {
		if err := layers.RetryOnConflict(ctx, t, func() error { return layers.Deactivate(ctx, b, t, layer) }); err != nil {
			return err
		}
	}
	if !t.On("a") {
		return nil
	}
	w, err := b.OpenTrackA(ctx, t)
	if err != nil {
		return err
	}
	defer w.Close()
	if !w.Inactive() {
		return nil
	}
	log, err := b.ReadLog(ctx, t)
	if _, stored := w.Stored(); err != nil || log != nil && log.Seq > stored.Seq {
		slog.Warn("Track A lacks events that bronze has, and stays inactive: ingest the files that it missed", "table", t.Name)
		return err
	}
	_, err = w.SetInactive(ctx, false)
	return err
}
