package staging

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/sqlquote"
)

// Build is a query's result that no reader sees yet.
//
// For a table that exists, Trino writes it into a hidden table that lies within the first one's folder and has
// its field ids, so that the files can change hands in one fenced commit. A new table is filled under a hidden name,
// and then renamed. So the table is never seen empty or in part, and a crash leaves at most a hidden table,
// which the next build to be published removes.
type Build struct {
	// Rows is how many rows it has.
	Rows int64
	// Properties are set on the table when it is published. An empty value removes one.
	Properties iceberg.Properties

	trino        *Trino
	name, hidden lake.Name
	target       *commit.Table
	renewed      []string
}

// Build runs a query for the table of the given name. The target is that table, or nil if there is none yet, and
// then it gets the properties. The query's first line stays the first of each statement, so that Trino's errors point into it.
// A renewed column gets a new field id even if its type stays.
func (t *Trino) Build(ctx context.Context, name lake.Name, target *commit.Table, query string, properties iceberg.Properties, renewed ...string) (*Build, error) {
	b := &Build{trino: t, name: name, hidden: hide(name), target: target, renewed: renewed}
	err := b.prepare(ctx, query, properties)
	if err == nil {
		b.Rows, err = t.Exec(ctx, "INSERT INTO "+t.Config.Table(b.hidden)+" "+query)
	}
	if err == nil {
		err = b.audit(ctx)
	}
	if err != nil {
		b.Discard(ctx)
		return nil, err
	}
	return b, nil
}

// prepare makes the hidden table. Trino decides which Iceberg types the query's columns get.
func (b *Build) prepare(ctx context.Context, query string, properties iceberg.Properties) error {
	t, options := b.trino, "format = 'PARQUET', format_version = 2"
	if b.target != nil {
		options += ", location = " + sqlquote.Literal(lake.DataFolder(b.target.View().State.Metadata)+"/"+b.hidden.Table[len(b.name.Table)+2:])
	}
	statement := fmt.Sprintf("CREATE TABLE %s WITH (%s) AS %s\nWITH NO DATA", t.Config.Table(b.hidden), options, query)
	if err := t.create(ctx, t.Config.LakeCatalog(), b.name.Namespace, statement); err != nil {
		return err
	}
	state, err := t.Lake.Catalog.Load(ctx, b.hidden, lake.State{})
	if err != nil {
		return fmt.Errorf("looking for the table that Trino has just made: %w. Check that trino.catalog is this lake", err)
	}
	made := state.Metadata.CurrentSchema()
	if b.target == nil {
		b.Discard(ctx)
		b.hidden = hide(b.name)
		_, err = commit.Create(ctx, t.Lake, b.hidden, made, properties)
		return err
	}
	schema, err := evolve(b.target, made, b.renewed)
	if err != nil || schema.Equals(made) {
		return err
	}
	schema = iceberg.NewSchema(made.ID+1, schema.Fields()...)
	_, err = t.Lake.Catalog.Commit(ctx, b.hidden, state, []table.Update{table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(schema.ID)})
	return err
}

// evolve returns the wanted columns under the target's field ids: its own where name and type stay, and else new ones.
func evolve(target *commit.Table, wanted *iceberg.Schema, renewed []string) (*iceberg.Schema, error) {
	evolution := target.Evolve()
	var fields []iceberg.NestedField
	for _, field := range wanted.Fields() {
		old, exists := target.View().Schema.FindFieldByName(field.Name)
		if exists && sameType(old.Type, field.Type) && !slices.Contains(renewed, field.Name) {
			fields = append(fields, old)
			continue
		}
		_ = evolution.Drop(field.Name) // it fails only if there is nothing to drop
		if err := evolution.Add(field.Name, field.Type); err != nil {
			return nil, err
		}
		evolved := evolution.Schema()
		fields = append(fields, evolved.Field(evolved.NumFields()-1))
	}
	return iceberg.NewSchema(0, fields...), nil
}

// sameType disregards the ids within nested types.
func sameType(a, b iceberg.Type) bool {
	renumber := func(kind iceberg.Type) (*iceberg.Schema, error) {
		return iceberg.AssignFreshSchemaIDs(iceberg.NewSchema(0, iceberg.NestedField{ID: -1, Name: "c", Type: kind}), nil)
	}
	x, errX := renumber(a)
	y, errY := renumber(b)
	return errX == nil && errY == nil && x.Equals(y)
}

// audit has Trino decode every column of what it wrote.
func (b *Build) audit(ctx context.Context) error {
	state, err := b.trino.Lake.Catalog.Load(ctx, b.hidden, lake.State{})
	if err != nil {
		return err
	}
	var sums []string
	for _, field := range state.Metadata.CurrentSchema().Fields() {
		sums = append(sums, "checksum("+sqlquote.Name(field.Name)+")")
	}
	var rows int64
	into := []any{&rows}
	for range sums {
		into = append(into, new(any))
	}
	if err := b.trino.Row(ctx, "SELECT count(*), "+strings.Join(sums, ", ")+" FROM "+b.trino.Config.Table(b.hidden), into...); err != nil {
		return fmt.Errorf("reading back the new rows of %s: %w", b.name, err)
	}
	if rows != b.Rows {
		return fmt.Errorf("%s: %w: Trino wrote %d rows and reads %d. Nothing was published", b.name, compact.ErrAudit, b.Rows, rows)
	}
	return nil
}

// Publish makes the build the table's contents, with a checkpoint, and returns the table. It replaces a lakegate view of
// that name.
func (b *Build) Publish(ctx context.Context, checkpoint string) (*commit.Table, error) {
	// A build that is under way now can't be published after this one, so it is of no more use.
	rivals, err := b.trino.Builds(ctx, b.name)
	if err != nil {
		return nil, err
	}
	publish := b.replace
	if b.target == nil {
		publish = b.rename
	}
	if err := publish(ctx, checkpoint); err != nil {
		return nil, err
	}
	b.trino.Remove(ctx, rivals)
	return b.target, nil
}

func (b *Build) replace(ctx context.Context, checkpoint string) error {
	built, err := snapshot.Load(ctx, b.trino.Lake, b.hidden)
	if err != nil {
		return err
	}
	// The staging table is dropped first: dropping it in Trino later would delete the files. If the commit fails, they are
	// removed as orphans.
	if err := b.trino.Lake.Catalog.Drop(ctx, b.hidden); err != nil {
		return err
	}
	change := commit.Change{ReplaceAll: true, Checkpoint: checkpoint, Properties: b.Properties}
	if !built.Schema.Equals(b.target.View().Schema) {
		change.Schema = built.Schema
	}
	for _, file := range built.Files {
		change.Files = append(change.Files, snapshot.NewFile(file.Data))
	}
	return b.target.Commit(ctx, change)
}

func (b *Build) rename(ctx context.Context, checkpoint string) error {
	t := b.trino
	built, err := commit.Open(ctx, t.Lake, b.hidden)
	if err != nil {
		return err
	}
	if err := built.Commit(ctx, commit.Change{Checkpoint: checkpoint, Properties: b.Properties}); err != nil {
		return err
	}
	if err := t.DropView(ctx, b.name); err != nil {
		return err
	}
	if _, err := t.Exec(ctx, "ALTER TABLE "+t.Config.Table(b.hidden)+" RENAME TO "+t.Config.Table(b.name)); err != nil {
		if connect.TrinoErrorName(err) == "TABLE_ALREADY_EXISTS" {
			return fmt.Errorf("%s: %w", b.name, commit.ErrFenced)
		}
		return err
	}
	b.target, err = commit.Open(ctx, t.Lake, b.name)
	return err
}

// Discard removes a build that was not published, and does nothing to one that was.
func (b *Build) Discard(ctx context.Context) { b.trino.remove(ctx, b.hidden) }
