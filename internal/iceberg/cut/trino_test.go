//go:build integration

package cut_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestTrinoReadsACutByItsNameAndNeverAnExcludedColumn(t *testing.T) {
	t.Parallel()
	opened, name := laketest.Stack(t)
	parts := laketest.Create(t, opened, name, nil)
	laketest.Delete(t, parts, laketest.Append(t, parts, laketest.Parts(0, 3)), 0)
	cuttest.Named(t, opened, "orders", "close_2026", []lake.Name{name})
	laketest.Append(t, parts, laketest.Parts(3, 5))
	read := func() []string {
		return laketest.Trino(t, "SELECT id, note FROM lake.%s FOR VERSION AS OF 'close_2026' ORDER BY id", name)
	}
	require.Equal(t, []string{"1|part 1", "2|part 2"}, read())

	emptied := parts.Evolve()
	require.NoError(t, emptied.Drop("note"))
	require.NoError(t, emptied.Add("note", parts.View().Schema.Field(1).Type))
	require.NoError(t, parts.Commit(t.Context(), commit.Change{Schema: emptied.Schema()}))
	maintainer := &compact.Maintainer{Table: parts, Excluded: []string{"note"}}
	defer maintainer.Close()
	require.NoError(t, maintainer.Finish(t.Context()))
	require.Equal(t, []string{"1|<nil>", "2|<nil>"}, read())
}
