package bronze

import (
	"encoding/json"
	"fmt"

	"github.com/go-faster/jx"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
)

// The indexes of Own.
const (
	ownOp = iota
	ownSeq
	ownSourceTime
	ownPosition
	ownIncremental
	ownTopic
	ownPartition
	ownOffset
	ownReceived
	ownUnavailable
	ownExact
	ownOrder
	ownOldRow
	ownNewRow
	ownMoved
	ownRepair
	ownCount
)

// Own are the columns that bronze has besides the source's.
var Own = []change.Column{
	ownOp:          columnar.Own("__op", change.String),
	ownSeq:         columnar.Own("__seq", change.Long),
	ownSourceTime:  columnar.Own("__source_ts", change.Timestamptz),
	ownPosition:    columnar.Own("__position", change.String),
	ownIncremental: columnar.Own("__incremental", change.Boolean),
	ownTopic:       columnar.Own("__topic", change.String),
	ownPartition:   columnar.Own("__partition", change.Int),
	ownOffset:      columnar.Own("__offset", change.Long),
	ownReceived:    columnar.Own("__received_ts", change.Timestamptz),
	// The IDs of the columns that held a placeholder.
	ownUnavailable: {Name: "__unavailable", Type: change.Type{Kind: change.String, List: true}},
	// A JSON object with the exact text of each value that was rounded.
	ownExact: columnar.Own("__exact", change.String),
	// For an event released from the quarantine, the __seq that it first came after. For a repair, the last before the source was read.
	ownOrder: columnar.Own("__after_seq", change.Long),
	// Fingerprints of the row that the event means, and of the one that it leaves.
	ownOldRow: columnar.Own("__old_row", change.Long),
	ownNewRow: columnar.Own("__new_row", change.Long),
	// True on the delete and the create of a key change whose large values move.
	ownMoved: columnar.Own("__moved", change.Boolean),
	// True on an update or delete that lakegate made of what it read from the source.
	ownRepair: columnar.Own("__repair", change.Boolean),
}

// distinct are the columns of Own in which values seldom repeat.
var distinct = []string{Own[ownPosition].Name, Own[ownOldRow].Name, Own[ownNewRow].Name}

// toRow rounds an event's values in place, and gives those of Own.
func toRow(e *change.Event, columns []change.Column, counts *change.Counts) [ownCount]change.Value {
	own := [ownCount]change.Value{
		ownOp:          change.StringValue(string(e.Op)),
		ownSeq:         change.LongValue(e.Seq),
		ownSourceTime:  e.SourceTime(),
		ownPosition:    positionValue(e.Position),
		ownIncremental: change.BooleanValue(e.Incremental),
		ownTopic:       change.StringValue(e.Location.Topic),
		ownPartition:   change.LongValue(int64(e.Location.Partition)),
		ownOffset:      change.LongValue(e.Location.Offset),
		ownReceived:    {Kind: change.Timestamptz, N: e.Received},
		ownOldRow:      fingerprintValue(e.OldRow),
		ownNewRow:      fingerprintValue(e.NewRow),
	}
	if e.Late() {
		own[ownOrder] = change.LongValue(e.Order)
	}
	if e.Moved {
		own[ownMoved] = change.BooleanValue(true)
	}
	if e.Repair {
		own[ownRepair] = change.BooleanValue(true)
	}
	var unavailable []change.Value
	var exact jx.Encoder
	for i := range e.Values {
		switch v := &e.Values[i]; {
		case columns[i].Blank:
		case v.Kind == change.Unavailable:
			unavailable = append(unavailable, change.StringValue(columns[i].ID()))
		case v.Kind >= change.Decimal && v.Kind != change.String:
			stored, rounded := columns[i].Type.Round(*v)
			if rounded {
				if len(exact.Bytes()) == 0 {
					exact.ObjStart()
				}
				exact.FieldStart(columns[i].ID())
				exact.Str(v.Text())
				counts.Rounded++
			}
			*v = stored
		}
	}
	if unavailable != nil {
		own[ownUnavailable] = change.ListValue(unavailable)
	}
	if len(exact.Bytes()) > 0 {
		exact.ObjEnd()
		own[ownExact] = change.StringValue(exact.String())
	}
	return own
}

func positionValue(p change.Position) change.Value {
	if text := p.String(); text != "" {
		return change.StringValue(text)
	}
	return change.Value{}
}

func fingerprintValue(f change.Fingerprint) change.Value {
	if f == 0 {
		return change.Value{}
	}
	return change.LongValue(int64(f))
}

// toEvent is the reverse of toRow, but that the values stay rounded.
func toEvent(schema *change.Schema, key []int, values, own []change.Value) (change.Event, error) {
	e := change.Event{
		Meta:     change.Meta{Op: change.Op(own[ownOp].S), Incremental: own[ownIncremental].N != 0, Point: change.Point{Time: own[ownSourceTime].N}},
		Location: change.Location{Topic: own[ownTopic].S, Partition: int32(own[ownPartition].N), Offset: own[ownOffset].N},
		Seq:      own[ownSeq].N,
		Order:    own[ownSeq].N,
		Received: own[ownReceived].N,
		Values:   values,
		OldRow:   change.Fingerprint(own[ownOldRow].N),
		NewRow:   change.Fingerprint(own[ownNewRow].N),
		Moved:    own[ownMoved].N != 0,
	}
	e.Repair = own[ownRepair].N != 0
	if own[ownOrder].Kind != change.Null {
		e.Order = own[ownOrder].N
	}
	if names := own[ownUnavailable].Items; names != nil {
		for _, name := range *names {
			if i := schema.Find(name.S); i >= 0 && !schema.Columns[i].Blank {
				values[i].Kind = change.Unavailable
			}
		}
	}
	if hasKey(schema, values, key) {
		e.Key = change.KeyOf(values, key)
	}
	var err error
	e.Position, err = change.ParsePosition(own[ownPosition].S)
	return e, err
}

// hasKey allows for a null in some of the key's columns, where the schema says that there has been one.
func hasKey(schema *change.Schema, values []change.Value, key []int) bool {
	found := false
	for _, i := range key {
		switch values[i].Kind {
		case change.Unavailable:
			return false
		case change.Null:
			if !schema.Columns[i].NullKey {
				return false
			}
		default:
			found = true
		}
	}
	return found
}

func exactTexts(exact change.Value) (texts map[string]string, err error) {
	if exact.Kind == change.Null {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(exact.S), &texts); err != nil {
		return nil, fmt.Errorf("__exact: %w", err)
	}
	return texts, nil
}

// unround puts the exact decimals and the infinite times back into a row that has the schema's columns and then Own.
func unround(schema *change.Schema, row []change.Value) error {
	texts, err := exactTexts(row[len(schema.Columns)+ownExact])
	for i, c := range schema.Columns {
		if texts != nil && row[i].Kind != change.Null {
			row[i] = infinite(row[i], texts[c.ID()])
		}
		if err != nil || c.Type.Kind != change.Decimal || !c.Type.Unbounded || row[i].Kind == change.Null {
			continue
		}
		text, rounded := texts[c.ID()]
		if !rounded {
			text = row[i].Text() // without the zeros that fill Iceberg's scale
		}
		if !c.Type.List {
			row[i] = change.ParseDecimal(text)
			continue
		}
		var items []*string
		err = json.Unmarshal([]byte(text), &items)
		values := make([]change.Value, len(items))
		for j, item := range items {
			if item != nil {
				values[j] = change.ParseDecimal(*item)
			}
		}
		row[i] = change.ListValue(values)
	}
	return err
}

// convert returns a value that was stored under a column's former type as one of its present type.
func convert(c change.Column, old, exact change.Value, unrounded bool, counts *change.Counts) (change.Value, error) {
	texts, err := exactTexts(exact)
	if err != nil {
		return old, err
	}
	text, wasRounded := texts[c.ID()]
	if wasRounded {
		old = change.StringValue(text)
	}
	v, err := c.Type.Fit(old, true)
	if err != nil {
		return v, fmt.Errorf("column %s: %w", c.Name, err)
	}
	stored, rounded := c.Type.Round(v)
	if rounded && !wasRounded {
		counts.Rounded++
	}
	if unrounded && v.Kind == change.Decimal && c.Type.Unbounded {
		return v, nil
	}
	return stored, nil
}
