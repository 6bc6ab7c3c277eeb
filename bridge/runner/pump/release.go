package pump

import (
	"cmp"
	"context"
	"errors"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
)

// maxReleased bounds the records that leave the quarantine in one commit, since the checkpoint lists them.
const maxReleased = 500

// Release says which records leave the quarantine, and how.
type Release struct {
	// Pick chooses records by id.
	Pick func(id string) bool
	// Value, if set, is applied in place of the record's own.
	Value []byte
	// Discard removes the records without applying them.
	Discard bool
	// Done is called for each picked record once its outcome is stored. The error says why it stays in the quarantine.
	Done func(id string, err error)
}

// Release retries quarantined records. Each is applied at its original position in the log, so that it never undoes a
// later change to its row.
func (p *Pump) Release(ctx context.Context, release Release) error {
	tried := map[string]bool{}
	for {
		picked, err := p.pick(ctx, func(id string) bool { return !tried[id] && release.Pick(id) })
		if err != nil || len(picked) == 0 {
			return err
		}
		batch, refused := &change.Batch{}, map[tie]string{}
		for _, bad := range picked {
			id := bad.ID()
			bad.behind = cmp.Or(bad.behind, refused[tieOf(bad.Bad)])
			switch err := p.readmit(ctx, batch, bad, release); {
			case err == nil:
				batch.Released = append(batch.Released, id)
			case errors.As(err, new(change.Reject)) || errors.As(err, new(change.Stop)):
				tried[id], refused[tieOf(bad.Bad)] = true, id
				release.Done(id, err)
			default:
				return err
			}
		}
		if len(batch.Released) == 0 {
			continue
		}
		if err := p.commit(ctx, batch, &change.Counts{}); err != nil {
			return err
		}
		for _, id := range batch.Released {
			release.Done(id, nil)
		}
	}
}

// tie is equal for records that may concern the same row, with no event between them to give their order.
type tie struct {
	after int64
	key   string
}

func tieOf(bad *change.Bad) tie { return tie{bad.After, string(bad.Key)} }

// candidate is a picked record. Behind names an earlier one of its tie that stays in the quarantine.
type candidate struct {
	*change.Bad
	behind string
}

var errEnough = errors.New("the batch is full")

func (p *Pump) pick(ctx context.Context, wanted func(id string) bool) ([]candidate, error) {
	var picked []candidate
	size, after, passed := 0, int64(0), map[tie]string{}
	err := p.sink.Quarantined(ctx, func(bad *change.Bad) error {
		if bad.After != after {
			after, passed = bad.After, map[tie]string{}
		}
		if id := bad.ID(); wanted(id) {
			picked, size = append(picked, candidate{bad, passed[tieOf(bad)]}), size+len(bad.Key)+len(bad.Value)
		} else {
			passed[tieOf(bad)] = id
		}
		if len(picked) == maxReleased || size > 4*p.BatchBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return picked, err
}

func (p *Pump) readmit(ctx context.Context, batch *change.Batch, bad candidate, release Release) error {
	if release.Discard {
		return nil
	}
	record := bad.Record
	if release.Value != nil {
		record = debezium.WithValue(record, release.Value)
	}
	if record.Withheld {
		return change.Rejectf("its value was not kept, as it may hold an excluded column: read it at %s, and give it with --value", record.Location)
	}
	if bad.behind != "" {
		if m, err := p.decoder.Decode(ctx, &record); err == nil && m.Position == (change.Position{}) {
			return change.Rejectf("it has no position, and may be of the same row as %s, which came just before it: replay or discard that first", bad.behind)
		}
	}
	message, err := p.decode(ctx, &record)
	if err != nil {
		return err
	}
	first := len(batch.Events)
	message.Late = true
	err = p.admit(batch, &record, message, time.Now())
	for i := first; i < len(batch.Events); i++ {
		batch.Events[i].Order = bad.After
	}
	return err
}
