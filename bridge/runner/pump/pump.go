// Package pump moves records from a source into a writer: it decodes them, admits them to the table, and commits them
// atomically with the source's offsets. A Step does so for one table or several, and commits only between source transactions.
//
// After any error a Pump must be discarded. Its owner reopens the writer and resumes from the stored checkpoint, which
// also resolves a commit whose outcome was unknown.
package pump

import (
	"context"
	"errors"
	"maps"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/progress"
)

// Source is a topic, or some files.
type Source interface {
	// Peek returns the next record without consuming it, or nil if there is no more to read for now.
	Peek(ctx context.Context) (*change.Record, error)
	// Advance moves past the record that Peek returned.
	Advance()
	// SaveCursor stores in cursors the offsets after the last consumed record.
	SaveCursor(cursors map[string]change.Cursor)
	// Linger waits a moment for records that other partitions may be about to get, and reports whether there are any.
	Linger(ctx context.Context) (bool, error)
	// Doubts tells what the source has found missing since the last call.
	Doubts() []change.Doubt
}

// Sink is one track's writer for one table.
type Sink interface {
	// Stored is what the last commit left. The schema is nil before the first.
	Stored() (*change.Schema, change.Checkpoint)
	// Write takes a batch. Nothing of it shows before Commit.
	Write(ctx context.Context, batch *change.Batch, counts *change.Counts) error
	// Commit stores all that was written, and the last batch's checkpoint, or nothing.
	Commit(ctx context.Context) error
	// Quarantined visits the records in the quarantine, in log order.
	Quarantined(ctx context.Context, visit func(*change.Bad) error) error
	// Trust returns the table's trust status as of the last commit.
	Trust(ctx context.Context) (change.Trust, error)
	// Close gives up what was not committed.
	Close()
}

// Limits on a round. A pump holds two batches at a time: one that it decodes, and one that is being written.
const (
	BatchBytes = 8 << 20
	RoundTime  = 5 * time.Second
	// MaxBatchBytes is how far a batch may grow while it waits for the delete or create of a key change.
	MaxBatchBytes = 64 << 20
)

// Pump serves one table on one track.
type Pump struct {
	// BatchBytes is the size at which a batch is cut.
	BatchBytes int
	// RoundTime is the Round of the steps that Drain makes.
	RoundTime time.Duration
	// Throttle is called often during a long round, and may pause it for a moment.
	Throttle func()

	sink     Sink
	registry *debezium.Registry
	decoder  *debezium.Decoder
	// uncounted is set if no END's count can be met.
	uncounted bool
	table     *change.Table
	cursors   map[string]change.Cursor
	// lingeredForSnapshot keeps a busy topic from holding a batch open at a snapshot's end.
	lingeredForSnapshot bool
	// redacted are the excluded columns that the quarantine is known to be free of.
	redacted []string
}

// New makes a pump that resumes from the sink's checkpoint.
func New(sink Sink, opts change.Options, registry *debezium.Registry) (*Pump, error) {
	schema, checkpoint := sink.Stored()
	if checkpoint.Evidence.Hold != nil {
		return nil, change.ErrHeld
	}
	table, err := change.NewTable(opts, schema, checkpoint)
	if err != nil {
		return nil, err
	}
	cursors := map[string]change.Cursor{}
	maps.Copy(cursors, checkpoint.Cursors)
	return &Pump{
		BatchBytes: BatchBytes, RoundTime: RoundTime, Throttle: func() {}, sink: sink, registry: registry, decoder: debezium.NewDecoder(registry),
		uncounted: opts.Uncounted || opts.MergeSources, table: table, cursors: cursors,
	}, nil
}

// Result tells what a round committed.
type Result struct {
	change.Counts
	Committed bool
	// More is set when the round ran out of time before it ran out of records.
	More    bool
	Changes progress.Sample
	// FirstBad says why the first quarantined record was refused, and where it is.
	FirstBad string
}

func (r *Result) note(batch *change.Batch) {
	r.Events += int64(len(batch.Events))
	r.Quarantined += int64(len(batch.Bad))
	r.Rounded += batch.Rounded
	if r.FirstBad == "" && len(batch.Bad) > 0 {
		r.FirstBad = batch.Bad[0].Location.String() + ": " + batch.Bad[0].Reason
	}
	r.Changes.Note(batch.Events)
}

// Round makes one step from a source that won't grow, and so waits for nothing. A round that only moved the cursors commits
// if always is set. When a record stops the table, the result tells what was committed before it, and comes with the error.
func (p *Pump) Round(ctx context.Context, source Source, always bool) (Result, error) {
	var memory Memory
	out, err := p.Drain(source, &memory).Run(ctx, always)
	if errors.Is(err, ErrRolledBack) {
		err = memory.failure
	}
	return out.Members[0], err
}

// Drain returns the steps that read a source which won't grow. Its end counts as that of a transaction.
func (p *Pump) Drain(source Source, memory *Memory) *Step {
	topic, partitioned := source.(Topic)
	if !partitioned {
		topic = &sequence{Source: source}
	}
	return NewStep([]Member{{Pump: p, Topic: topic}}, Plan{Memory: memory, Limits: Limits{Round: p.RoundTime}, final: true})
}

// Due reports whether a round would commit although the source has nothing new.
func (p *Pump) Due() bool { return p.table.Due() }

func (p *Pump) seal(batch *change.Batch, drained bool) {
	batch.Events, batch.Rounded = p.table.Seal(batch.Events, drained), p.table.TakeRounded()
	batch.Schema = p.table.Schema()
	batch.Checkpoint = p.table.Checkpoint(p.cursors)
	p.lingeredForSnapshot = false
}

func (p *Pump) decode(ctx context.Context, record *change.Record) (*change.Message, error) {
	p.decoder.KeepBefore = p.table.Schema().KeyOverride
	return p.decoder.Decode(ctx, record)
}

func (p *Pump) admit(batch *change.Batch, record *change.Record, message *change.Message, received time.Time) (err error) {
	if !record.Time.IsZero() {
		received = record.Time
	}
	first := len(batch.Events)
	batch.Events, err = p.table.Admit(batch.Events, message, record.Location)
	for i := first; i < len(batch.Events); i++ {
		batch.Events[i].Received = received.UnixMicro()
	}
	return err
}

// Skip commits new offsets for one topic, beyond a gap. With reload, the next complete snapshot deletes the rows that it
// omits.
func (p *Pump) Skip(ctx context.Context, topic string, to change.Cursor, gap string, reload bool) error {
	_, stored := p.sink.Stored()
	p.cursors[topic] = to
	p.table.SetWhole(stored.Wholeness().PassOver(time.Now()))
	p.table.Doubt(change.CauseGap, gap)
	if reload {
		p.table.Reload()
	}
	return p.commit(ctx, &change.Batch{}, &change.Counts{})
}

// Accept records an operator's confirmation that the table is right. With deleteUnnamed, the rows missing from the last
// snapshot are deleted.
func (p *Pump) Accept(ctx context.Context, deleteUnnamed bool) error {
	events, err := p.table.Accept(deleteUnnamed)
	if err != nil {
		return err
	}
	return p.commit(ctx, &change.Batch{Events: events}, &change.Counts{})
}

func (p *Pump) commit(ctx context.Context, batch *change.Batch, counts *change.Counts) error {
	p.seal(batch, false)
	if err := p.sink.Write(ctx, batch, counts); err != nil {
		return err
	}
	return p.sink.Commit(ctx)
}
