package bronze

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// A load's events wait in a staging table, where no reader of bronze sees them. It has bronze's field ids and writes into
// bronze's folder, so one commit can adopt its files without copying them.

// StageSuffix ends the name of a load's staging table.
const StageSuffix = "__load"

func (w *Writer) stageName() lake.Name {
	return lake.Name{Namespace: w.name.Namespace, Table: w.name.Table + StageSuffix}
}

// OpenStage opens the table's staging table, which need not exist. It shares the table's quarantine.
func (w *Writer) OpenStage(ctx context.Context) (*Writer, error) {
	stage, err := Open(ctx, w.lake, w.stageName())
	if err == nil {
		stage.quarantine.name = w.quarantine.name
	}
	return stage, err
}

// CreateStage makes an empty staging table for a table that exists, and opens it.
func (w *Writer) CreateStage(ctx context.Context) (*Writer, error) {
	view := w.table.View()
	properties := maps.Clone(view.Properties)
	maps.DeleteFunc(properties, func(key, _ string) bool {
		return !strings.HasPrefix(key, "write.") || key == table.WriteMetadataPathKey
	})
	// With gc.enabled off, dropping the staging table in another engine leaves the files alone.
	properties[table.WriteDataPathKey], properties["gc.enabled"] = lake.DataFolder(view.State.Metadata), "false"
	created, err := commit.Create(ctx, w.lake, w.stageName(), view.Schema, properties)
	if err != nil {
		return nil, err
	}
	// A new table numbers its fields afresh, so it gets bronze's ids by a change of schema.
	if err := created.Commit(ctx, commit.Change{Schema: view.Schema, Properties: columnar.Tags(w.schema.Columns)}); err != nil {
		return nil, err
	}
	return w.OpenStage(ctx)
}

// Adopt appends the events of a staging table, and ends the hold, in one commit. The writer can't be used afterwards.
func (w *Writer) Adopt(ctx context.Context, stage *Writer) error {
	if err := w.Check(ctx); err != nil {
		return err
	}
	next, staged := stage.stored, stage.table.View()
	next.Evidence.Hold, next.Horizon = nil, w.stored.Horizon
	next.follow(&w.stored)
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	c := commit.Change{Checkpoint: string(text), Properties: next.properties(), Guarded: true}
	maps.Copy(c.Properties, columnar.Tags(stage.schema.Columns))
	c.Properties[schemaProperty] = stage.schema.String()
	if !staged.Schema.Equals(w.table.View().Schema) {
		c.Schema = staged.Schema
	}
	for _, file := range staged.Files {
		c.Files = append(c.Files, snapshot.NewFile(file.Data))
	}
	return w.table.Commit(ctx, c)
}

// properties are those that tell other programs what the checkpoint says of a load.
func (c *checkpoint) properties() iceberg.Properties {
	properties := loading(&c.Evidence, c.Seq)
	properties[lake.StagingProperty] = ""
	if c.Evidence.Hold != nil {
		properties[lake.StagingProperty] = "true"
	}
	return properties
}

// Drop removes the table, if it exists, and the files in its own folder. With withRows, a staging table's data files go
// too: bronze must never have adopted them.
func (w *Writer) Drop(ctx context.Context, withRows bool) error {
	if w.table == nil {
		return nil
	}
	view, store := w.table.View(), w.lake.Store
	if err := w.lake.Catalog.Drop(ctx, w.name); err != nil {
		return err
	}
	var problems []error
	if withRows {
		for _, file := range view.Files {
			problems = append(problems, store.Remove(ctx, file.Path))
		}
	}
	remove := func(file lake.Object) error { return store.Remove(ctx, file.Path) }
	return errors.Join(append(problems, store.List(ctx, lake.MetadataFolder(view.State.Metadata), remove))...)
}

// infinite returns the infinite time that a rounded value's exact text names, or else the value.
func infinite(rounded change.Value, exact string) change.Value {
	if strings.HasSuffix(exact, "infinity") {
		return change.ParseTime(rounded.Kind, exact)
	}
	return rounded
}
