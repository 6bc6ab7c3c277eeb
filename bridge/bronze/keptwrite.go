package bronze

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cespare/xxhash/v2"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/snapshot"
)

// keptWriter writes the rows that a collapse has found. It copies cells as they are stored, with their values under former
// types and their exact texts, so that a later change of type finds what it would have in the whole log.
//
// A row has the schema's columns, Own, the retired fields, and last the StateColumn.
type keptWriter struct {
	*collapse
	draft *columnar.Draft
	names []string
	// retired has, for each of the schema's columns, where its retired fields are in a row.
	retired map[int][]int
	// wanted are the rows that are written again, and donors those with a value of a later row.
	wanted, donors *roaring64.Bitmap

	rows     int64
	checksum *xxhash.Digest
	packed   []byte
}

func (w *Writer) newKeptWriter(c *collapse) *keptWriter {
	columns, own := c.log.Schema.Columns, slices.Clone(Own)
	k := &keptWriter{collapse: c, retired: map[int][]int{}, wanted: roaring64.New(), donors: roaring64.New(), checksum: xxhash.New()}
	for _, o := range c.log.origins(Range{}) {
		if field, _ := c.log.view.Schema.FindFieldByName(o.name); o.retired {
			k.retired[o.column] = append(k.retired[o.column], len(columns)+len(own))
			own = append(own, change.Column{Name: o.name, Type: columnar.TypeOf(field.Type)})
		}
	}
	own = append(own, stateColumn)
	k.draft, k.names = columnar.NewDraft(w.table, own), columnar.Names(columns, own)
	k.draft.Distinct = distinct
	return k
}

// write returns the new files, once it has read them back.
func (k *keptWriter) write(ctx context.Context) ([]*snapshot.File, error) {
	if err := k.plan(); err != nil {
		return nil, err
	}
	if err := k.draft.Fit(ctx, k.log.Schema.Columns, true); err != nil {
		return nil, err
	}
	// A donor comes before the rows that need it: a kept row has all its own values, and events are read in order.
	for row, err := range k.log.storedKept(ctx, k.names, k.replaced) {
		if err == nil {
			err = k.take(row)
		}
		if err != nil {
			return nil, err
		}
	}
	for row, err := range inOrder(ctx, k.log.view, Own[ownSeq].Name, k.log.Horizon.Seq, k.names) {
		if err == nil {
			err = k.take(row)
		}
		if err != nil {
			return nil, err
		}
		if row[k.scratch.width+ownSeq].N >= k.horizon.Seq {
			break
		}
	}
	if !k.wanted.IsEmpty() {
		return nil, fmt.Errorf("%s: %w: the row of __seq %d is needed, and was not found", k.log.Name(), compact.ErrAudit, k.wanted.Minimum())
	}
	if _, err := k.draft.Flush(); err != nil {
		return nil, err
	}
	files, err := k.draft.Files()
	if err != nil {
		return nil, err
	}
	return files, k.audit(ctx, files)
}

func (k *keptWriter) plan() error {
	want := func(seq int64, row []change.Value) {
		k.wanted.Add(uint64(seq))
		for _, from := range row {
			if from.N != seq && from.N != 0 {
				k.donors.Add(uint64(from.N))
			}
		}
	}
	if moved := k.table.MovedRow; moved != nil {
		want(k.horizon.Moved, moved.Row)
	}
	return k.scratch.eachKey(func(_ string, key *keyEntry) error {
		if !key.altered {
			return nil
		}
		want(key.last, key.row)
		for _, parked := range key.parked() {
			want(key.writer(parked.Row), parked.Row)
		}
		return nil
	})
}

func (k *keyEntry) parked() []change.Occupant {
	if k.Memo == nil {
		return nil
	}
	return k.Memo.Parked
}

// take is given each row that the trim removes, and writes what is kept of it.
func (k *keptWriter) take(row []change.Value) error {
	width := k.scratch.width
	own := row[width:]
	seq, op := own[ownSeq].N, change.Op(own[ownOp].S)
	if k.donors.Contains(uint64(seq)) {
		if err := k.scratch.putRow(seq, row); err != nil {
			return err
		}
	}
	wanted := k.wanted.CheckedRemove(uint64(seq))
	if !wanted && op != change.Truncate && op != change.Tombstone {
		return nil
	}
	e, err := k.identify(row)
	switch {
	case err != nil:
		return err
	case wanted:
		return k.keepRow(row, &e)
	case op == change.Truncate && (e.Order == k.table.TruncatedAt || slices.Contains(k.table.Truncates, e.Point)):
		return k.append(row, nil, keptState{Role: truncateRow})
	case op == change.Tombstone && k.table.IsOrphan(&e):
		return k.append(row, nil, keptState{Role: orphanRow})
	}
	return nil
}

// identify returns a row's event, with only its key's values.
func (k *keptWriter) identify(row []change.Value) (change.Event, error) {
	schema, width := k.log.Schema, k.scratch.width
	key, values := schema.KeyColumns(), make([]change.Value, width)
	for _, i := range key {
		values[i] = row[i]
		for _, at := range k.retired[i] {
			if row[at].Kind == change.Null {
				continue
			}
			var err error
			if values[i], err = convert(schema.Columns[i], row[at], row[width+ownExact], false, &change.Counts{}); err != nil {
				return change.Event{}, err
			}
		}
	}
	return toEvent(schema, key, values, row[width:])
}

func (k *keptWriter) keepRow(row []change.Value, e *change.Event) error {
	own := row[k.scratch.width:]
	if moved := k.table.MovedRow; e.Seq == k.horizon.Moved {
		own[ownOp], own[ownMoved] = change.Value{}, change.BooleanValue(true)
		own[ownPosition], own[ownOldRow] = positionValue(moved.From.Position), fingerprintValue(moved.Fingerprint)
		return k.append(row, moved.Row, keptState{Role: movedRow, MissingSeq: moved.MissingSeq})
	}
	key, err := k.scratch.key(e.Key)
	if err != nil {
		return err
	}
	if key.last == e.Seq {
		return k.append(row, key.row, describeKey(own, key))
	}
	for _, parked := range key.parked() {
		if key.writer(parked.Row) == e.Seq {
			own[ownOp], own[ownMoved] = change.Value{}, change.Value{}
			return k.append(row, parked.Row, keptState{Role: parkedRow})
		}
	}
	return fmt.Errorf("%s: %w: the row of __seq %d is not of the key that needs it", k.log.Name(), compact.ErrAudit, e.Seq)
}

// append writes a row with each value from the row that sources names, if it is given.
func (k *keptWriter) append(row, sources []change.Value, state keptState) error {
	width := k.scratch.width
	if err := k.complete(row, sources); err != nil {
		return err
	}
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	row[width+ownUnavailable], row[len(row)-1] = change.Value{}, change.StringValue(string(text))
	k.draft.Append(row[:width], row[width:])
	k.rows++
	k.sum(k.checksum, row)
	if k.draft.Full() {
		_, err = k.draft.Flush()
	}
	return err
}

func (k *keptWriter) complete(row, sources []change.Value) error {
	width := k.scratch.width
	stored, err := exactTexts(row[width+ownExact])
	if err != nil {
		return err
	}
	texts, donor, donorSeq := map[string]string{}, row, row[width+ownSeq].N
	donorTexts, original := stored, slices.Clone(row)
	for i, column := range k.log.Schema.Columns {
		if sources != nil && sources[i].N != donorSeq {
			donorSeq = sources[i].N
			switch donorSeq {
			case original[width+ownSeq].N:
				donor = original
			case 0:
				donor = make([]change.Value, len(row))
			default:
				if donor, err = k.scratch.row(donorSeq); err != nil {
					return err
				}
			}
			if donorTexts, err = exactTexts(donor[width+ownExact]); err != nil {
				return err
			}
		}
		row[i] = donor[i]
		for _, at := range k.retired[i] {
			row[at] = donor[at]
		}
		if text, rounded := donorTexts[column.ID()]; rounded && !column.Blank {
			texts[column.ID()] = text
		}
	}
	if maps.Equal(texts, stored) {
		return nil
	}
	row[width+ownExact] = change.Value{}
	if len(texts) > 0 {
		text, _ := json.Marshal(texts) // which can't fail for strings
		row[width+ownExact] = change.StringValue(string(text))
	}
	return nil
}

func (k *keptWriter) sum(digest *xxhash.Digest, row []change.Value) {
	k.packed = change.PackValues(k.packed[:0], row)
	_, _ = digest.Write(k.packed) // which never fails
}

// audit checks that the store has the rows that were written.
func (k *keptWriter) audit(ctx context.Context, files []*snapshot.File) error {
	read := xxhash.New()
	for _, file := range files {
		selection := snapshot.Selection{Columns: k.names, WithDeleted: true}
		for row, err := range columnar.Read(ctx, k.log.view, snapshot.NewFile(file.Data), selection) {
			if err != nil {
				return fmt.Errorf("reading back the trimmed rows of %s: %w", k.log.Name(), err)
			}
			k.sum(read, row.Values)
		}
	}
	if read.Sum64() != k.checksum.Sum64() {
		return fmt.Errorf("%s: %w: the rows that were read back are not those written. Nothing was trimmed", k.log.Name(), compact.ErrAudit)
	}
	return nil
}
