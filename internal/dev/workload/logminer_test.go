package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

var notes = &Table{Name: "notes", Keys: 1, Columns: []Column{{"id", Integer, nil}, {"title", Text, nil}, {"body", LOB, nil}}}

type payload struct {
	Op            string
	Before, After map[string]any
	Source        map[string]any
}

func payloads(t *testing.T, records []*kgo.Record) (all []payload) {
	t.Helper()
	for _, r := range records {
		if r.Value != nil && !strings.HasSuffix(r.Topic, ".transaction") {
			var value struct{ Payload payload }
			require.NoError(t, json.Unmarshal(r.Value, &value))
			all = append(all, value.Payload)
		}
	}
	return all
}

// The expected events are traced from TransactionCommitConsumer's acceptDmlEvent, tryMerge and close.
func TestChangesToATableWithALOBAreMergedAndHeldBack(t *testing.T) {
	row := func(id int, title, body string) Row { return Row{id, title, body} }
	change := func(slot int, before, after Row) Change { return Change{notes, before, after, slot} }
	for want, changes := range map[string][]Change{
		"c 1 b x":          {change(0, nil, row(1, "a", "x")), change(0, row(1, "a", "x"), row(1, "b", "x"))},
		"u 1 b y":          {change(0, row(1, "a", "x"), row(1, "b", "x")), change(0, row(1, "b", "x"), row(1, "b", "y"))},
		"u 1 a y, u 1 b ?": {change(0, row(1, "a", "x"), row(1, "a", "y")), change(0, row(1, "a", "y"), row(1, "b", "y"))},
		"d 1 a ?, c 2 a x, d 2 b ?, c 3 b y": {
			change(0, row(1, "a", "x"), row(2, "a", "x")), change(1, row(2, "b", "y"), row(3, "b", "y")),
		},
		// The first update is overtaken by the change of key.
		"d 1 b ?, c 2 b x, u 1 b ?, u 2 c ?": {
			change(0, row(1, "a", "x"), row(1, "b", "x")), change(0, row(1, "b", "x"), row(2, "b", "x")),
			change(0, row(2, "b", "x"), row(2, "c", "x")),
		},
	} {
		var got []string
		for _, p := range payloads(t, new(Oracle).Commit(changes)) {
			image := p.After
			if image == nil {
				image = p.Before
			}
			got = append(got, fmt.Sprintf("%s %v %s %s", p.Op, image["ID"], image["TITLE"], image["BODY"]))
		}
		assert.Equal(t, want, strings.ReplaceAll(strings.Join(got, ", "), placeholder, "?"))
	}
}

// A reader who goes by row_id alone needs no rule for keys, so this checks the generator without lakegate.
func TestEventsAppliedByRowIDGiveTheDatabasesTable(t *testing.T) {
	for seed := range uint64(10) {
		d := NewDatabase(seed, 20, Orders)
		c := Connector{Database: d}
		got := map[any]map[string]any{}
		for slot, p := range payloads(t, c.InitialSnapshot()) {
			got[rowID(Orders.Name, slot)] = p.After
		}
		d.Run(500)
		for _, p := range payloads(t, c.Poll()) {
			id := p.Source["row_id"]
			require.Equal(t, got[id], p.Before, "seed %d", seed)
			got[id] = p.After
		}
		_, rows := d.Table(Orders.Name)
		require.NotEmpty(t, rows)
		var want []map[string]any
		for _, p := range payloads(t, c.Snapshot(Orders, rows)) {
			want = append(want, p.After)
		}
		live := slices.DeleteFunc(slices.Collect(maps.Values(got)), func(row map[string]any) bool { return row == nil })
		require.ElementsMatch(t, want, live, "seed %d", seed)
	}
}
