package pins

import (
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/gateway/pages"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// parts is a table whose changes a test reads.
type parts struct {
	t     *testing.T
	lake  *lake.Lake
	table *commit.Table
}

func newParts(t *testing.T) parts {
	opened := laketest.Embedded(t, t.TempDir())
	return parts{t, opened, laketest.Create(t, opened, laketest.Name, nil)}
}

func (p parts) pin() string {
	tag, err := cut.PositionsIn(p.lake).Advance(p.t.Context(), cut.Advance{Table: laketest.Name, Holder: "ann", Keep: time.Hour})
	require.NoError(p.t, err)
	return tag.Name
}

// changes compares one column, as it is now and at a position.
func (p parts) changes(since, column string) (difference, error) {
	asked, columns := pages.Range{Reader: pages.Reader{Since: since}, Until: p.pin()}, []pages.TableColumn{{Name: column}}
	s := source{lake: p.lake, name: laketest.Name, state: laketest.Load(p.t, p.lake, laketest.Name).State}
	return s.difference(p.t.Context(), asked, columns, columns)
}

func TestOnlyTheFilesThatGainedOrLostARowAreRead(t *testing.T) {
	t.Parallel()
	p := newParts(t)
	untouched, thinned := laketest.Append(t, p.table, laketest.Parts(0, 5)), laketest.Append(t, p.table, laketest.Parts(5, 10))
	laketest.Delete(t, p.table, untouched, 0)
	since := p.pin()
	laketest.Delete(t, p.table, thinned, 1)
	added := laketest.Append(t, p.table, laketest.Parts(10, 11))

	d, err := p.changes(since, "id")
	require.NoError(t, err)
	require.Equal(t, []string{thinned}, d.before.files)
	require.Equal(t, []string{thinned, added}, d.after.files)
	require.Contains(t, d.query(), added)
	require.NotContains(t, d.query(), untouched)
}

func TestARenamedColumnIsNotReadAsANewOne(t *testing.T) {
	t.Parallel()
	p := newParts(t)
	laketest.Append(t, p.table, laketest.Parts(0, 5))
	since, e := p.pin(), p.table.Evolve()
	require.NoError(t, e.Rename("note", "remark"))
	require.NoError(t, p.table.Commit(t.Context(), commit.Change{Schema: e.Schema()}))

	_, err := p.changes(since, "remark")
	require.ErrorContains(t, err, "remark had another name at that position: start again")
	_, err = p.changes(since, "id")
	require.NoError(t, err)
}

func TestAPositionThatShowsAnExcludedColumnIsGone(t *testing.T) {
	t.Parallel()
	p := newParts(t)
	laketest.Append(t, p.table, laketest.Parts(0, 5))
	showing, e := p.pin(), p.table.Evolve()
	require.NoError(t, e.Drop("note"))
	require.NoError(t, e.Add("note", iceberg.PrimitiveTypes.String))
	require.NoError(t, p.table.Commit(t.Context(), commit.Change{Schema: e.Schema()}))
	later := p.pin()
	require.NoError(t, compact.Erase(t.Context(), p.table, []string{"note"}, t.TempDir()))

	_, err := p.changes(showing, "note")
	require.ErrorIs(t, err, cut.ErrNone)
	_, err = p.changes(later, "note")
	require.NoError(t, err)
}
