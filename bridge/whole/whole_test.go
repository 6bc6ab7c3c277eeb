package whole_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/whole"
)

// Package pump tests the rules against a model. These tests are of their cost.

func TestAStreamOfTransactionsAllocatesNothingButItsQueue(t *testing.T) {
	const transactions = 3 * whole.Window
	var ids []string
	for i := range 3 * transactions {
		ids = append(ids, strconv.Itoa(i))
	}
	for _, group := range []bool{false, true} {
		g := whole.New([]whole.Table{{Name: "t"}}, group, 0, &whole.Memory{})
		g.Listed(0, 1, 0)
		g.Begin()
		head, end, next := whole.Head{Sent: 1, Message: &change.Message{Meta: change.Meta{Op: change.Create}}}, whole.End{Sent: 1, Counts: []int64{1}}, 0
		allocations := testing.AllocsPerRun(2, func() {
			for range transactions {
				if end.ID = ids[next]; group {
					g.Ended(&end)
				}
				head.Message.Tx = change.Transaction{ID: ids[next], Order: 1}
				head.Message.Position.Set(change.LastCommit, uint64(next))
				if g.Judge(&head) != whole.Take || !g.Take(&head) || g.Full() {
					t.Fatalf("transaction %d was not taken", next)
				}
				next++
				if g.Crowded() {
					g.Tidy()
				}
			}
		})
		require.Less(t, allocations, float64(transactions/50), "group: %v", group)
	}
}

func TestOneLargeTransactionTakesNoMemoryForItsEvents(t *testing.T) {
	const events = 100_000
	g := whole.New([]whole.Table{{Name: "t"}}, true, 0, &whole.Memory{})
	g.Listed(0, 2, 0)
	g.Begin()
	head := whole.Head{Sent: 1, Message: &change.Message{Meta: change.Meta{Op: change.Create}, Tx: change.Transaction{ID: "1"}}}
	require.Zero(t, testing.AllocsPerRun(1, func() {
		for range events / 2 {
			head.Message.Tx.Order++
			g.Judge(&head)
			g.Take(&head)
		}
	}))
	g.Close(true)
	require.Equal(t, whole.Ending, g.Prove().Kind)
	g.Ended(&whole.End{ID: "1", Sent: 1, Counts: []int64{events}})
	g.Reopen(0)
	require.Nil(t, g.Prove())
}
