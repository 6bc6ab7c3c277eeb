package catalog_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// tagsBesideTheWriter has another process pin a cut just before the writer, who hasn't seen that, expires the cut.
func tagsBesideTheWriter(t *testing.T, one, other *lake.Lake, name lake.Name) {
	ctx, parts, cuts := t.Context(), laketest.Create(t, one, name, nil), cut.Of(other, cuttest.Group("orders", name))
	one.Retention.Snapshots = 1
	write := func(id int64, amend commit.Amendment) {
		files := laketest.Write(t, parts, nil, laketest.Batch(laketest.Parts(id, id+1)))
		require.NoError(t, parts.Commit(ctx, commit.Change{Files: files, Amend: amend, Strict: true}))
	}
	write(0, cut.NewStep("orders", []string{name.Table}, time.Time{}).Tagging())
	write(1, nil)
	step, err := cuts.Latest(ctx)
	require.NoError(t, err)
	pin, err := cuts.Pin(ctx, step, "", time.Hour)
	require.NoError(t, err)
	write(2, cut.Expiry(time.Now().Add(2*cut.StepTime)))
	write(3, nil)

	_, err = cuts.Get(ctx, step.Name)
	require.ErrorIs(t, err, cut.ErrNone)
	pin, err = cuts.Get(ctx, pin.Name)
	require.NoError(t, err)
	view, err := pin.View(ctx, name)
	require.NoError(t, err)
	require.Equal(t, laketest.Parts(0, 1), laketest.Read(t, view))
	require.NoError(t, cuts.Delete(ctx, pin.Name))
	stale, err := parts.Stale(ctx)
	require.NoError(t, err)
	require.False(t, stale)
	require.NotContains(t, parts.View().Properties, lake.CutPrefix+pin.Name)
}
