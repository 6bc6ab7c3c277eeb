//go:build integration

package bridge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/bridge"
	"lakegate/bridge/progress"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/cut"
)

// groupSite is a site whose group "orders" gets PostgreSQL's transactions, with their metadata.
type groupSite struct {
	*site
	kafka *broker
	// last is the number of the last transaction, which is also the key of its rows.
	last int
}

func newGroupSite(t *testing.T, entries []string, topics ...string) *groupSite {
	k := newBroker(t, stacktest.Get(t).Kafka)
	s := &groupSite{site: newSite(t).withTrackA().following(k), kafka: k}
	s.config.Defaults.History = nil
	s.config.Groups = groups{"orders": {Tables: entries}}
	s.adjust = func(b *bridge.Bridge) {
		b.Limits.Idle, b.Limits.Step.Patience = 200*time.Millisecond, 200*time.Millisecond
	}
	stacktest.CreateTopic(t, s.transactionTopic(), 1)
	for _, topic := range topics {
		k.create(topic, 1)
	}
	return s
}

func (s *groupSite) transactionTopic() string {
	return strings.TrimSuffix(s.kafka.prefix, "ifs.") + "transaction"
}

// transaction returns the records of an insert into each table, and then the END. The rows have some more columns if given.
func (s *groupSite) transaction(more string, tables ...string) (records []*kgo.Record) {
	s.last++
	millis := 1_786_400_000_000 + s.last*1000
	var counts []string
	for i, table := range tables {
		value := fmt.Sprintf(`{"before":null,"after":{"ID":%d%s},"source":{"connector":"postgresql","schema":"ifs","table":%q,%s,"ts_ms":%d},"op":"c",`+
			`"transaction":{"id":"%[1]d","total_order":%[6]d,"data_collection_order":1}}`, s.last, more, table, postgresPosition(s.last, s.last*10+i, 0), millis, i+1)
		records = append(records, &kgo.Record{Topic: s.kafka.prefix + table, Key: []byte(step{id: s.last}.key()), Value: []byte(value)})
		counts = append(counts, fmt.Sprintf(`{"data_collection":"ifs.%s","event_count":1}`, table))
	}
	end := fmt.Sprintf(`{"status":"END","id":"%d","event_count":%d,"data_collections":[%s],"ts_ms":%d}`, s.last, len(tables), strings.Join(counts, ","), millis)
	return append(records, &kgo.Record{Topic: s.transactionTopic(), Value: []byte(end)})
}

func (s *groupSite) send(records ...*kgo.Record) {
	require.NoError(s.t, s.kafka.plain.ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *groupSite) commit(tables ...string) { s.send(s.transaction("", tables...)...) }

// awaitGroup waits until the lag report's line for the group passes a check.
func (s *groupSite) awaitGroup(what string, check func(lag.Group) bool) (found lag.Group) {
	s.t.Helper()
	s.await(func() error {
		if all := s.lagReport().Groups; len(all) == 1 {
			found = all[0]
		}
		if !check(found) {
			return fmt.Errorf("the group isn't %s: %+v, with the cut %+v", what, found, found.Latest)
		}
		return nil
	})
	return found
}

func (s *groupSite) awaitHold(table string, layers ...progress.Layer) {
	s.t.Helper()
	s.awaitGroup("held by "+table, func(g lag.Group) bool {
		return !slices.ContainsFunc(layers, func(layer progress.Layer) bool {
			return !slices.ContainsFunc(g.HeldBy, func(h lag.Hold) bool { return h.Table == table && h.Layer == layer })
		})
	})
}

// rowsInCut counts each member's rows in the latest complete cut.
func (s *groupSite) rowsInCut() (counts map[string]int, err error) {
	s.with(func(b *bridge.Bridge) {
		ctx := s.t.Context()
		var cuts *cut.Cuts
		var latest *cut.Cut
		if cuts, err = b.Cuts(ctx, "orders"); err == nil {
			latest, err = cuts.Latest(ctx)
		}
		if err != nil {
			return
		}
		counts = map[string]int{}
		for _, name := range latest.Tables() {
			view, err := latest.View(ctx, name)
			require.NoError(s.t, err)
			// The tests only insert.
			counts[strings.TrimSuffix(name.Table, "_dedup")] = view.State.Metadata.SnapshotByID(view.ID).Summary.Properties.GetInt("total-records", 0)
		}
	})
	return counts, err
}

func (s *groupSite) awaitCut(want map[string]int) {
	s.t.Helper()
	s.await(func() error {
		got, err := s.rowsInCut()
		if err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			err = fmt.Errorf("the cut has %v and not %v", got, want)
		}
		return err
	})
}

// requireOnly checks that neither track has more of a table than the given keys.
func (s *groupSite) requireOnly(table string, ids ...string) {
	s.t.Helper()
	for _, layer := range []progress.Layer{progress.TrackA, progress.Bronze} {
		rows, err := s.tryDump(table, layer)
		require.NoError(s.t, err)
		require.Equal(s.t, ids, cells(rows, "id"), layer)
	}
}
