package pins

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/pages"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/laketest"
)

func TestOnlyTheFilesThatGainedOrLostARowAreRead(t *testing.T) {
	t.Parallel()
	opened := laketest.Embedded(t, t.TempDir())
	table, positions := laketest.Create(t, opened, laketest.Name, nil), cut.PositionsIn(opened)
	pin := func() string {
		tag, err := positions.Advance(t.Context(), cut.Advance{Table: laketest.Name, Holder: "ann", Keep: time.Hour})
		require.NoError(t, err)
		return tag.Name
	}
	untouched, thinned := laketest.Append(t, table, laketest.Parts(0, 5)), laketest.Append(t, table, laketest.Parts(5, 10))
	laketest.Delete(t, table, untouched, 0)
	asked := pages.Range{Reader: pages.Reader{Since: pin()}}
	laketest.Delete(t, table, thinned, 1)
	added := laketest.Append(t, table, laketest.Parts(10, 11))
	asked.Until = pin()

	state, err := positions.State(t.Context(), laketest.Name)
	require.NoError(t, err)
	columns := []pages.TableColumn{{Name: "id", Type: "bigint"}}
	d, err := source{lake: opened, name: laketest.Name, state: state}.difference(t.Context(), asked, columns, columns)
	require.NoError(t, err)
	require.Equal(t, []string{thinned}, d.before.files)
	require.Equal(t, []string{thinned, added}, d.after.files)
	require.Contains(t, d.query(), added)
	require.NotContains(t, d.query(), untouched)
}
