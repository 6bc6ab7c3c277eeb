package tracka

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/change"
)

// lookUp fills in each change's Was, and gives the rows' ids.
func (w *Writer) lookUp(ctx context.Context, changes []change.Change) ([]rowID, error) {
	keys := newArrays(len(changes))
	defer keys.release()
	columns, key := w.next.schema.Columns, w.next.schema.KeyColumns()
	var wanted, stored []string
	for _, i := range key {
		wanted, stored = append(wanted, keys.declare(columns[i].Type)), append(stored, quote(columns[i].Name))
	}
	number := keys.declare(change.Type{Kind: change.Int})
	for _, n := range probingOrder(changes) {
		for column, i := range key {
			keys.put(column, &columns[i].Type, changes[n].First.Values, i)
		}
		keys.values[len(key)] = wire.AppendUint32(wire.AppendUint32(keys.values[len(key)], 4), uint32(n))
	}
	// OFFSET 0 makes it one probe of the index for each key, whatever the statistics say. Keys beyond the table's
	// last need none, which is all new rows where ids rise.
	result := keys.run(ctx, w.tx, fmt.Sprintf(`SELECT %s, t.* FROM %s, LATERAL (SELECT %s FROM %s t WHERE (%s) = (%s) OFFSET 0) t
		WHERE (%[6]s) <= (SELECT %[5]s FROM %[4]s t ORDER BY %[7]s DESC LIMIT 1)`, number, keys.from(), stateColumns, w.next.target.identifier(),
		"t."+strings.Join(stored, ", t."), strings.Join(wanted, ", "), "t."+strings.Join(stored, " DESC, t.")))
	ids := make([]rowID, len(changes))
	var parseErr error
	for parseErr == nil && result.NextRow() {
		row := result.Values()
		i := wire.Uint32(row[0])
		ids[i], changes[i].Was, parseErr = parseState(row[1:])
	}
	if _, err := result.Close(); err != nil {
		return nil, err
	}
	return ids, parseErr
}

// probingOrder numbers the changes so that the keys that are likely to exist come in nearly the index's order,
// where one probe finds the pages of the last at hand.
func probingOrder(changes []change.Change) []int32 {
	type probe struct {
		key string
		n   int32
	}
	order, known := make([]int32, 0, len(changes)), make([]probe, 0, len(changes))
	for n := range changes {
		if c := &changes[n]; c.First.Op == change.Create || c.First.Op == change.Read {
			order = append(order, int32(n))
		} else {
			known = append(known, probe{c.Key, int32(n)})
		}
	}
	slices.SortFunc(known, func(a, b probe) int { return strings.Compare(a.key, b.key) })
	for _, p := range known {
		order = append(order, p.n)
	}
	return order
}
