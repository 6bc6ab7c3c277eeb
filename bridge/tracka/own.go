package tracka

import (
	"slices"

	"lakegate/bridge/change"
)

// ownColumns hold what the rules remember about a key, and when it last changed.
var ownColumns = []change.Column{
	{Name: "__deleted", Type: change.Type{Kind: change.Boolean}},
	{Name: "__op", Type: change.Type{Kind: change.String}},
	{Name: "__seq", Type: change.Type{Kind: change.Long}},
	{Name: "__source_ts", Type: change.Type{Kind: change.Timestamptz}},
	{Name: "__position", Type: change.Type{Kind: change.String}},
	{Name: "__skipped_delete", Type: change.Type{Kind: change.Boolean}},
}

// appendOwn writes the value of one of ownColumns after a change. Only the last has one if nothing took effect.
func appendOwn(b []byte, c *change.Change, column int) []byte {
	switch column {
	case 0:
		return appendBoolean(b, !c.Now.Live)
	case 1:
		return append(wire.AppendUint32(b, uint32(len(c.Last.Op))), c.Last.Op...)
	case 2:
		return wire.AppendUint64(wire.AppendUint32(b, 8), uint64(c.Now.Order))
	case 3:
		at := c.Last.SourceTime()
		return appendValue(b, change.Timestamptz, &at)
	case 4:
		start := len(b)
		b, _ = c.Now.Position.AppendText(append(b, 0, 0, 0, 0))
		return withLength(b, start)
	}
	return appendBoolean(b, c.Now.SkippedDelete)
}

// rowID is a row's ctid. It holds within a transaction, since the writer is the table's only one.
type rowID [6]byte

// stateColumns are read by parseState.
const stateColumns = "t.ctid, t.__deleted, t.__op, t.__seq, t.__position, t.__skipped_delete"

func parseState(row [][]byte) (rowID, change.State, error) {
	if slices.ContainsFunc(row, func(value []byte) bool { return value == nil }) {
		return rowID{}, change.State{}, change.Stopf("a row has a null in one of lakegate's own columns, so lakegate didn't write it: delete the rows where __seq is null")
	}
	position, err := change.ParsePosition(string(row[4]))
	return rowID(row[0]), change.State{
		Seen: true, Live: row[1][0] == 0, Snapshot: string(row[2]) == string(change.Read),
		Order: int64(wire.Uint64(row[3])), Position: position, SkippedDelete: row[5][0] == 1,
	}, err
}
