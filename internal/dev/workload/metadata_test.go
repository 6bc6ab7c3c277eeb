package workload

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// metadata is what an event, a BEGIN or an END says of its transaction.
type metadata struct {
	Status, ID  string
	Collections []struct {
		Name  string `json:"data_collection"`
		Count int    `json:"event_count"`
	} `json:"data_collections"`
	Transaction struct {
		ID    string
		Order int `json:"data_collection_order"`
	}
	Source struct{ DB, Schema, Table string }
}

func metadataOf(t *testing.T, records []*kgo.Record) (all []metadata) {
	t.Helper()
	for _, r := range records {
		if r.Value != nil {
			var value struct{ Payload metadata }
			require.NoError(t, json.Unmarshal(r.Value, &value))
			all = append(all, value.Payload)
		}
	}
	return all
}

func TestEachEndCountsItsEventsAndComesAgainInAReplay(t *testing.T) {
	c := Connector{Oracle: Oracle{Schema: "ifsapp"}, Database: NewDatabase(1, 20, Orders, Costs)}
	c.Database.Run(500)
	sent := metadataOf(t, c.Poll())
	var id string
	var seen map[string]int
	for _, m := range sent {
		switch m.Status {
		case "BEGIN":
			require.Empty(t, id, "the transaction before has no END")
			id, seen = m.ID, map[string]int{}
		case "END":
			counted := map[string]int{}
			for _, collection := range m.Collections {
				counted[collection.Name] = collection.Count
			}
			require.Equal(t, id, m.ID)
			require.Equal(t, seen, counted)
			id = ""
		default:
			table := strings.Join([]string{m.Source.DB, m.Source.Schema, m.Source.Table}, ".")
			seen[table]++
			require.Equal(t, id, m.Transaction.ID)
			require.Equal(t, seen[table], m.Transaction.Order)
		}
	}
	c.Restart(30)
	replay := metadataOf(t, c.Poll())
	require.True(t, slices.ContainsFunc(replay, func(m metadata) bool { return m.Status == "END" }))
	require.Equal(t, sent[len(sent)-len(replay):], replay)
}

func TestTheBooksBalanceBetweenTransactionsAndNotWithin(t *testing.T) {
	clerks, books, split := []*Clerk{NewClerk(1, 0), NewClerk(1, 1)}, map[*Table]Totals{}, 0
	balanced := func() bool {
		return books[Vouchers].Cents+books[VoucherLines].Cents+books[VoucherTaxes].Cents == 0 && books[Journal].Cents == 0
	}
	for i := range 500 {
		changes := clerks[i%2].Transaction()
		if i%100 == 0 {
			changes = append(changes, clerks[0].PostJournal(5)...)
		}
		for _, c := range changes {
			books[c.Table] = books[c.Table].After(c)
			if !balanced() {
				split++
			}
		}
		require.True(t, balanced(), "after transaction %d", i)
	}
	require.Greater(t, split, 1000)
}
