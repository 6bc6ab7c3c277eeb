package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"lakegate/catalogs"
	"lakegate/catalogs/connect"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestEmbeddedCatalog(t *testing.T) {
	dir := t.TempDir()
	contract(t, func(t *testing.T) *lake.Lake { return laketest.Embedded(t, dir) })
}

func open(t *testing.T, config catalogs.Iceberg) *lake.Lake {
	opened, err := connect.Iceberg(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

func newName() lake.Name { return lake.Name{Namespace: stacktest.Name("test"), Table: "parts"} }

var oneColumn = iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})

// contract is what every kind of catalog promises. Each call of open is another client of the same catalog.
func contract(t *testing.T, open func(*testing.T) *lake.Lake) {
	for name, test := range map[string]func(t *testing.T, one, other *lake.Lake, name lake.Name){
		"a table's life":             tableLife,
		"a stale commit is refused":  staleCommit,
		"racing commits lose none":   racingCommits,
		"racing creators":            racingCreators,
		"schema, expiry, properties": longHistory,
		"sort orders":                sortOrders,
		"odd names stay text":        oddNames,
		"tags beside the writer":     tagsBesideTheWriter,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t), open(t), newName()) })
	}
}

func tableLife(t *testing.T, one, other *lake.Lake, name lake.Name) {
	ctx, tested := t.Context(), other.Catalog
	located := func() map[string]string {
		locations, err := tested.Locations(ctx, name.Namespace)
		require.NoError(t, err)
		return locations
	}
	require.Empty(t, located())
	_, err := tested.Load(ctx, name, lake.State{})
	require.ErrorIs(t, err, lake.ErrNoTable)

	parts, sibling := laketest.Create(t, one, name, nil), lake.Name{Namespace: name.Namespace, Table: "orders"}
	idle := laketest.Create(t, one, sibling, nil).View().State
	require.Equal(t, 2, idle.Metadata.Version())
	_, err = tested.Create(ctx, name, oneColumn, nil)
	require.ErrorIs(t, err, lake.ErrTableExists)
	for first := range int64(2) {
		path := laketest.Append(t, parts, laketest.Parts(2*first, 2*first+2))
		laketest.Delete(t, parts, path, 0)
		for range 2 { // The second look may be answered from what the first has seen.
			require.Equal(t, map[string]string{"parts": parts.View().State.Location, "orders": idle.Location}, located())
		}
	}
	view := laketest.Load(t, other, name)
	require.Equal(t, append(laketest.Parts(1, 2), laketest.Parts(3, 4)...), laketest.Read(t, view))
	same, err := tested.Load(ctx, name, view.State)
	require.NoError(t, err)
	require.Same(t, view.State.Metadata, same.Metadata)

	inspector := tested.(lake.Inspector)
	require.NoError(t, inspector.MayCommit(ctx, name.Namespace))
	folder, err := inspector.Folder(ctx, name.Namespace)
	require.NoError(t, err)
	require.Contains(t, idle.Metadata.Location(), folder+"/orders-")
	require.Equal(t, map[string]string{"parts": view.State.Location, "orders": idle.Location}, located())

	renamed := lake.Name{Namespace: name.Namespace, Table: "parts__old"}
	require.ErrorIs(t, tested.Rename(ctx, name, sibling.Table), lake.ErrTableExists)
	require.NoError(t, tested.Rename(ctx, name, renamed.Table))
	require.ErrorIs(t, tested.Rename(ctx, name, "third"), lake.ErrNoTable)
	require.Equal(t, map[string]string{renamed.Table: view.State.Location, "orders": idle.Location}, located())
	require.Len(t, laketest.Read(t, laketest.Load(t, other, renamed)), 2)
	require.NoError(t, tested.Rename(ctx, renamed, name.Table))

	require.NoError(t, tested.Drop(ctx, name))
	require.ErrorIs(t, tested.Drop(ctx, name), lake.ErrNoTable)
	tables, err := tested.Tables(ctx, name.Namespace)
	require.NoError(t, err)
	require.Equal(t, []lake.Name{sibling}, tables)
	require.Len(t, laketest.Read(t, view), 2, "a dropped table's files stay")
	require.NotEqual(t, view.State.Metadata.Location(), laketest.Create(t, one, name, nil).View().State.Metadata.Location())
}

func setProperty(ctx context.Context, opened *lake.Lake, name lake.Name, base lake.State) error {
	_, err := opened.Catalog.Commit(ctx, name, base, []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"stale": "true"})})
	return err
}

func staleCommit(t *testing.T, one, other *lake.Lake, name lake.Name) {
	ctx, parts := t.Context(), laketest.Create(t, one, name, nil)
	for first := range int64(2) {
		base := parts.View().State
		laketest.Append(t, parts, laketest.Parts(first, first+1))
		require.ErrorIs(t, setProperty(ctx, other, name, base), lake.ErrConflict)
	}
	require.Empty(t, laketest.Load(t, other, name).Properties["stale"])

	require.NoError(t, one.Catalog.Drop(ctx, name))
	require.ErrorIs(t, setProperty(ctx, other, name, parts.View().State), lake.ErrConflict)
	namesake := laketest.Create(t, one, name, nil).View().State
	require.NoError(t, one.Catalog.Drop(ctx, name))
	laketest.Create(t, one, name, nil)
	require.ErrorIs(t, setProperty(ctx, other, name, namesake), lake.ErrConflict)
}

// racingCommits has four writers count in the table's checkpoint. A lost update would leave a row out.
func racingCommits(t *testing.T, one, other *lake.Lake, name lake.Name) {
	const total = 12
	ctx := t.Context()
	laketest.Create(t, one, name, nil)
	var accepted atomic.Int64
	var writers errgroup.Group
	for _, opened := range []*lake.Lake{one, one, other, other} {
		writers.Go(func() error {
			for {
				parts, err := commit.Open(ctx, opened, name)
				if err != nil {
					return err
				}
				next, _ := strconv.ParseInt(parts.Checkpoint(), 10, 64)
				if next == total {
					return nil
				}
				files := laketest.Write(t, parts, nil, laketest.Batch(laketest.Parts(next, next+1)))
				err = parts.Commit(ctx, commit.Change{Files: files, Checkpoint: fmt.Sprint(next + 1)})
				if err == nil {
					accepted.Add(1)
				} else if !errors.Is(err, commit.ErrFenced) {
					return err
				}
			}
		})
	}
	require.NoError(t, writers.Wait())
	require.EqualValues(t, total, accepted.Load())
	require.Equal(t, laketest.Parts(0, total), laketest.Read(t, laketest.Load(t, one, name)))
}

// racingCreators race for the namespace too.
func racingCreators(t *testing.T, one, other *lake.Lake, name lake.Name) {
	var created atomic.Int64
	var creators errgroup.Group
	for _, opened := range []*lake.Lake{one, other} {
		for _, table := range []string{"a", "b"} {
			creators.Go(func() error {
				_, err := opened.Catalog.Create(t.Context(), lake.Name{Namespace: name.Namespace, Table: table}, oneColumn, nil)
				if err == nil {
					created.Add(1)
				} else if !errors.Is(err, lake.ErrTableExists) {
					return err
				}
				return nil
			})
		}
	}
	require.NoError(t, creators.Wait())
	require.EqualValues(t, 2, created.Load())
	laketest.Load(t, one, lake.Name{Namespace: name.Namespace, Table: "a"})
	laketest.Load(t, one, lake.Name{Namespace: name.Namespace, Table: "b"})
}

func longHistory(t *testing.T, one, other *lake.Lake, name lake.Name) {
	ctx, parts := t.Context(), laketest.Create(t, one, name, iceberg.Properties{"doomed": "yes"})
	for id := range int64(6) {
		laketest.Append(t, parts, laketest.Parts(id, id+1))
	}
	// A column before one of another type is what a metastore refuses.
	fields := parts.View().Schema.Fields()
	added := iceberg.NestedField{ID: 3, Name: "tags$", Type: &iceberg.ListType{ElementID: 4, Element: iceberg.DecimalTypeOf(38, 12)}}
	wider := iceberg.NewSchema(1, fields[0], added, fields[1])
	one.Retention.Snapshots = 2
	require.NoError(t, parts.Commit(ctx, commit.Change{Schema: wider, Properties: iceberg.Properties{"doomed": "", "kept": "yes"}}))

	view := laketest.Load(t, other, name)
	require.True(t, wider.Equals(view.Schema), view.Schema)
	require.Len(t, laketest.JSONRows(t, view), 6)
	require.Less(t, len(view.State.Metadata.Snapshots()), 5)
	require.NotContains(t, view.Properties, "doomed")
	require.Equal(t, "yes", view.Properties["kept"])
}

func oddNames(t *testing.T, one, other *lake.Lake, name lake.Name) {
	name.Table = `../o'rder$ "#t+ab"`
	_, err := one.Catalog.Create(t.Context(), name, oneColumn, nil)
	if errors.Is(err, errors.ErrUnsupported) {
		require.ErrorContains(t, err, "Hive 2 and 3 take only letters")
		return
	}
	require.NoError(t, err)
	require.NotContains(t, laketest.Load(t, other, name).State.Metadata.Location(), "..")
	tables, err := other.Catalog.Tables(t.Context(), name.Namespace)
	require.NoError(t, err)
	require.Equal(t, []lake.Name{name}, tables)
	require.NoError(t, other.Catalog.Drop(t.Context(), name))
}
