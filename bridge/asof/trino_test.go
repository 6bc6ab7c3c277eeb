//go:build integration

package asof

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/layers"
	"lakegate/bridge/runner/lanes"
	"lakegate/catalogs/connect"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/retain"
)

func TestTrinoReadsACutAfterExpiryCompactionAndOrphanRemoval(t *testing.T) {
	t.Parallel()
	opened, name := laketest.Stack(t)
	opened.Retention.Snapshots = 1
	s, ctx := siteOn(t, opened, bridge.Config{
		Namespaces: bridge.Namespaces{Bronze: name.Namespace, Silver: name.Namespace},
		Trino:      connect.TrinoConfig{URL: stacktest.Get(t).Trino},
		Tables:     map[string]bridge.TableConfig{"head": {Policy: bridge.Policy{Engine: lanes.Trino}}},
	}), t.Context()
	s.apply("head", append(snapshotOf(-9, `"v":"a"`, `"v":"b"`), event("u", -1, 1, `"v":"old"`), event("u", 0, 1, `"v":"new"`))...)
	s.apply("line", snapshotOf(-9, `"v":"c"`, `"v":"d"`)...)
	s.apply("line", event("u", 1, 1, `"w":"renamed"`))
	head := s.silver("head")
	require.Equal(t, head.Files[0].Path, s.in(s.close(), head.Name).Files[0].Path, "the cut shares the file that Trino wrote")

	s.Config.Tables = nil
	removed := 0
	for _, table := range tables {
		_, err := layers.CatchUpAll(ctx, s.Bridge, s.table(table), true)
		require.NoError(t, err)
		s.apply(table, event("d", 2, 2, `"v":"b"`))
		_, err = compact.Full(ctx, opened, s.Config.SilverName(table))
		require.NoError(t, err)
		for _, later := range []time.Duration{24 * time.Hour, 48 * time.Hour} {
			outcome, err := retain.RemoveOrphans(ctx, opened, s.silver(table), func() []string { return nil }, time.Now().Add(later))
			require.NoError(t, err)
			removed += outcome.Removed
		}
	}
	require.Positive(t, removed)
	require.Nil(t, s.silver("head").State.Metadata.SnapshotByID(head.ID), "the cut's base has expired")
	require.Equal(t, []string{"1|old|c", "2|b|d"}, laketest.Trino(t, `SELECT id, h.v, l.v FROM lake.%[1]s.head_dedup FOR VERSION AS OF 'close' h
		FULL JOIN lake.%[1]s.line_dedup FOR VERSION AS OF 'close' l USING (id) ORDER BY id`, name.Namespace))
}
