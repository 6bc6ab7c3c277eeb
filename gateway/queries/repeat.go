package queries

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"lakegate/gateway/bases"
	"lakegate/gateway/difference"
	"lakegate/gateway/encode"
	"lakegate/gateway/sqltext"
	"lakegate/gateway/trino"
)

// NoBase is the base of a client that holds no result yet, but will keep this one.
const NoBase = "none"

// optionalShare is how much of a quota may be in use for differences and held rows to get any, since pages come first.
const optionalShare = 0.5

// jsonCompression is about how much smaller a JSON page is in transit, at best.
const jsonCompression = 8

// A repeat remembers a result for its next run, and compares it with the base from its last.
//
// The pages are stored whole in any case. So a client that loses its base in the middle of a read goes on
// with those, and gets the same rows in the same order.
type repeat struct {
	query *Query
	draft *bases.Draft
	// The rest is nil without a base.
	base    *bases.Base
	builder *difference.Builder
	// order is nil too if the rows must stay in Trino's order.
	order *reorderer
}

// newRepeat returns nil for a result that no client will keep.
func newRepeat(store *bases.Store, q *Query, request Request, columns []trino.Column) (_ *repeat, err error) {
	if request.Base == "" || q.Kind != sqltext.Read || q.Format == encode.CSV {
		return nil, nil
	}
	r := &repeat{query: q}
	owner := bases.Owner{User: q.Caller.User, Shape: shapeOf(q.Format, columns)}
	var outcome bases.Outcome
	if request.Base != NoBase {
		r.base, outcome = store.Load(request.Base, owner)
	}
	r.draft = store.Draft(q.ID, owner, r.base)
	q.update(func(s *Status) {
		s.Base, s.BaseOutcome = "", outcome
		if r.base != nil {
			s.Base = request.Base
		}
	})
	if r.base != nil {
		r.order = newReorderer(r.base, request.SQL, columns, q.held)
		r.builder, err = difference.NewBuilder(q.Format, columns)
	}
	return r, err
}

func shapeOf(format encode.Format, columns []trino.Column) string {
	shape := []byte(format)
	for _, column := range columns {
		shape = fmt.Appendf(shape, "%q%q", column.Name, column.TypeName)
	}
	return sha256Of(shape)
}

func sha256Of(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// A row is Trino's JSON, with what is known of it.
type row struct {
	text []byte
	hash bases.Hash
	// position is where the base has it, or bases.NoRow.
	position int
}

// add takes Trino's next row, and emits those that come next in the result.
func (r *repeat) add(text []byte, emit func(row) error) error {
	next := row{text, bases.HashOf(text), bases.NoRow}
	if r.base != nil {
		next.position = r.base.Take(next.hash)
	}
	if r.order != nil {
		return r.order.add(next, emit)
	}
	return emit(next)
}

// flush emits the rows that are still held.
func (r *repeat) flush(emit func(row) error) error {
	if r.order == nil {
		return nil
	}
	return r.order.flush(emit)
}

// appended notes a row of the open page.
func (r *repeat) appended(next row) {
	r.draft.Add(next.hash)
	if next.position != bases.NoRow {
		r.builder.Reuse(next.position)
	} else if r.builder != nil {
		r.builder.Append(next.text)
	}
}

// sealed completes the description of a page that the encoder has just sealed, and stores its difference.
func (r *repeat) sealed(index int, page *Page, encoder encode.Encoder, data []byte) error {
	sent := page.Bytes
	if r.query.Format == encode.JSON {
		sent /= jsonCompression
	}
	r.draft.EndPage(sent)
	if r.base == nil {
		return nil
	}
	page.Checksum = encode.Checksum(encoder, data)
	encoded, err := r.builder.Seal(data)
	if encoded == nil {
		return err
	}
	err = r.query.differences.Put(index, encoded, optionalShare)
	if err == nil {
		page.Difference = &Difference{Bytes: int64(len(encoded)), SHA256: sha256Of(encoded)}
	}
	return unlessFull(err)
}

func (r *repeat) close() {
	r.draft.Discard()
	r.query.held.DropPages()
	if r.base != nil {
		r.base.Close()
	}
}
