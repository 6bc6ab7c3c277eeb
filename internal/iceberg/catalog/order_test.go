package catalog_test

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/sortorder"
)

// sortOrders takes an order through a change of type, the loss of its columns, and its return.
func sortOrders(t *testing.T, one, other *lake.Lake, name lake.Name) {
	ctx, parts := t.Context(), laketest.Create(t, one, name, nil)
	stored := func() (fields []int) {
		view := laketest.Load(t, other, name)
		order := sortorder.Of(view.State.Metadata, view.Schema)
		require.Equal(t, view.State.Metadata.DefaultSortOrder(), order.ID)
		for _, c := range order.Columns {
			fields = append(fields, c.Field.ID)
		}
		return fields
	}
	id, note := sortorder.Column{Field: parts.View().Schema.Field(0)}, sortorder.Column{Field: parts.View().Schema.Field(1)}
	require.NoError(t, parts.SetOrder(ctx, []sortorder.Column{note, id}, nil))
	require.Equal(t, []int{2, 1}, stored())
	files := laketest.Write(t, parts, nil, laketest.Batch(laketest.Parts(0, 1)))
	require.ErrorIs(t, parts.Commit(ctx, commit.Change{Files: files}), commit.ErrLayout, "its owner doesn't sort")

	retype := parts.Evolve()
	require.NoError(t, retype.Drop("note"))
	require.NoError(t, retype.Add("note", iceberg.PrimitiveTypes.Date))
	require.NoError(t, parts.Commit(ctx, commit.Change{Schema: retype.Schema()}))
	require.Equal(t, []int{3, 1}, stored())
	drop := parts.Evolve()
	require.NoError(t, drop.Drop("note"))
	require.NoError(t, parts.Commit(ctx, commit.Change{Schema: drop.Schema()}))
	require.Equal(t, []int{1}, stored())

	first := parts.View().State.Metadata.DefaultSortOrder()
	require.NoError(t, parts.SetOrder(ctx, nil, nil))
	require.Empty(t, stored())
	require.NoError(t, parts.SetOrder(ctx, []sortorder.Column{id}, nil))
	require.Equal(t, first, parts.View().State.Metadata.DefaultSortOrder())
}
