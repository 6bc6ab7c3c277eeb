//go:build integration

package gold_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/gold"
	"lakegate/catalogs/connect"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// A pair is a site whose group has the tables parts and stock.
type pair struct {
	*site
	stock *commit.Table
	names []lake.Name
}

func newPair(t *testing.T) *pair {
	s := &pair{site: newSite(t)}
	parts := s.parts.View().Name
	s.names = []lake.Name{parts, {Namespace: parts.Namespace, Table: "stock"}}
	s.stock = laketest.Create(t, s.lake, s.names[1], nil)
	laketest.Append(t, s.stock, laketest.Parts(0, 4))
	s.restart()
	return s
}

func (s *pair) restart() {
	s.site.restart()
	s.builder.GroupOf = func(name lake.Name) (cut.Group, bool) {
		return cuttest.Group("orders", s.names...), slices.Contains(s.names, name)
	}
}

func (s *pair) step(doubts ...string) { cuttest.Step(s.t, s.lake, "orders", s.names, doubts...) }

func (s *pair) pins() int {
	all, err := cut.Of(s.lake, cuttest.Group("orders", s.names...)).List(s.t.Context())
	require.NoError(s.t, err)
	return len(slices.DeleteFunc(all, func(c *cut.Cut) bool { return c.Kind != cut.Pinned }))
}

func TestModelsOverModelsAndViewsAreBuiltAtOneCut(t *testing.T) {
	t.Parallel()
	s := newPair(t)
	s.write("heads.sql", "SELECT count(*) AS n FROM SILVER.parts")
	s.write("lines.view.sql", "SELECT count(*) AS n FROM SILVER.stock")
	s.write("pairs.sql", "SELECT heads.n AS heads, lines.n AS lines FROM GOLD.heads, GOLD.lines")
	s.step()
	laketest.Append(t, s.parts, laketest.Parts(4, 5))

	// The group reaches another cut while the first model is built, and the next round leaves that model alone.
	s.round(gold.Options{Building: func(m *gold.Model) {
		require.Equal(t, 1, s.pins())
		if m.Name.Table == "heads" {
			laketest.Append(t, s.stock, laketest.Parts(4, 5))
			s.step()
			s.expect(states{"heads": "busy", "lines": "busy", "pairs": "busy"})
		}
	}}, states{"heads": "built", "lines": "built", "pairs": "built"})
	require.Equal(t, []string{"4|4"}, s.trino("SELECT * FROM GOLD.pairs"))
	require.Zero(t, s.pins())

	// Another replica takes the first model to a later cut before this one's second model begins.
	rival := pair{site: new(*s.site), names: s.names}
	rival.restart()
	s.round(gold.Options{Done: func(o gold.Outcome) {
		if o.Model.Name.Table != "heads" {
			return
		}
		laketest.Append(t, s.parts, laketest.Parts(5, 6))
		laketest.Append(t, s.stock, laketest.Parts(5, 6))
		s.step()
		require.Equal(t, gold.Built, rival.builder.Round(t.Context(), []*gold.Model{o.Model}, gold.Options{})[0].State)
	}}, states{"heads": "built", "lines": "unchanged", "pairs": "built"})
	require.Equal(t, []string{"5|5|6"}, s.trino("SELECT * FROM GOLD.pairs, GOLD.heads"))
}

func TestAModelReadsAGroupAtACompleteCutOrNotAtAll(t *testing.T) {
	t.Parallel()
	s := newPair(t)
	s.write("ids.sql", "SELECT id FROM SILVER.parts")
	s.expect(states{"ids": "waiting"})
	s.step("stock has a gap")
	s.expect(states{"ids": "is incomplete: stock has a gap"})
	s.step()
	s.expect(states{"ids": "built"})
	laketest.Append(t, s.stock, laketest.Parts(4, 5))
	s.step()
	laketest.Append(t, s.parts, laketest.Parts(4, 5))
	s.step("stock has a gap")
	s.expect(states{"ids": "unchanged"})

	s.trino("CREATE SCHEMA memory.SILVER")
	defer s.trino("DROP SCHEMA memory.SILVER CASCADE")
	s.trino("CREATE VIEW memory.SILVER.v AS SELECT id FROM lake.SILVER.parts")
	s.write("ids.sql", "SELECT id FROM SILVER.parts UNION SELECT id FROM memory.SILVER.v")
	s.expect(states{"ids": "it reads SILVER.parts through the view"})

	s.config.IgnoreCuts = []string{"i*"}
	s.restart()
	s.expect(states{"ids": "built"})
	require.Equal(t, []string{"5"}, s.trino("SELECT count(*) FROM GOLD.ids"))
}

func TestAMemberThatOnlyTrinosSessionFindsIsRefused(t *testing.T) {
	t.Parallel()
	s := newPair(t)
	builder, err := gold.Open(t.Context(), s.config, connect.TrinoConfig{URL: stacktest.Get(t).Trino + s.expand("?catalog=lake&schema=SILVER")}, s.lake)
	require.NoError(t, err)
	defer builder.Close()
	builder.GroupOf, s.builder = s.builder.GroupOf, builder
	s.write("ids.sql", "SELECT id FROM parts")
	s.expect(states{"ids": "it reads SILVER.parts without naming it and its schema"})
}

func TestTrackAsTableOfAGroupIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.builder.TrackA = func(context.Context, lake.Name) (*gold.TrackATable, error) {
		return &gold.TrackATable{Group: "orders"}, nil
	}
	schema := stacktest.Schema(t)
	writer, err := pgx.Connect(t.Context(), stacktest.Get(t).TrackAWriter.URL)
	require.NoError(t, err)
	defer writer.Close(t.Context())
	_, err = writer.Exec(t.Context(), fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %[1]s; CREATE TABLE %[1]s.parts_live (id bigint)", schema))
	require.NoError(t, err)
	s.write("ids.sql", "SELECT count(*) AS n FROM tracka."+schema+".parts_live") // which Trino hands to PostgreSQL whole
	s.expect(states{"ids": "of group orders on Track A, which can't be held at a cut"})
}
