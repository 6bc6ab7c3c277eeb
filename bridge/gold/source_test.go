package gold

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/laketest"
)

func TestACutThatIsMadeDuringABuildIsNoRollback(t *testing.T) {
	t.Parallel()
	ctx, opened := t.Context(), laketest.Embedded(t, t.TempDir())
	parts, input := laketest.Create(t, opened, laketest.Name, nil), &source{lake: opened, name: laketest.Name}
	laketest.Append(t, parts, laketest.Parts(0, 3))
	before, err := input.check(ctx, 0)
	require.NoError(t, err)

	tagging := cut.Description{Name: "close", Kind: cut.Named}.Tagging()
	require.NoError(t, parts.Detach(ctx, parts.View(), commit.Change{ReplaceAll: true, Amend: tagging}))
	require.NoError(t, input.checkSince(ctx, before))
}
