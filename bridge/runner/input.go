package runner

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
)

// offsetInterval is how long offsets stay uncommitted if only heartbeats and transaction markers have moved them.
const offsetInterval = 5 * time.Minute

// input is one table of a consumer.
type input struct {
	*member
	layer    progress.Layer
	recorder *progress.Recorder
	pause    datadir.Pause
	// fill runs before the layer is opened.
	fill func(context.Context) error
	// feeds are those of silver and history. Track A has none.
	feeds []*feed

	// lastPause is when the last repair began to write, before the layer was opened.
	lastPause time.Time
	// oldest is the source time of the first committed change that hasn't been published.
	oldest time.Time
	state  inputState
}

// inputState lasts as long as the consumer's.
type inputState struct {
	pump *pump.Pump
	sink pump.Sink
	// bronze is the sink, or nil for Track A.
	bronze *bronze.Writer
	// reader is nil for a table without a topic.
	reader *kafka.Reader

	// schema and seq are as the last recorded round left them.
	schema *change.Schema
	seq    int64
	// uncommitted is since when the reader has been past the stored offsets, or zero.
	uncommitted time.Time
	// location is bronze's metadata location, as the catalog poller last checked it.
	location string
}

func (in *input) open(ctx context.Context, b *bridge.Bridge, slot slot) error {
	in.lastPause = in.pause.Await(ctx)
	p, sink, err := b.OpenPump(ctx, in.table, in.layer)
	if err != nil {
		return err
	}
	p.Throttle = slot.throttle
	schema, checkpoint := sink.Stored()
	in.state = inputState{pump: p, sink: sink, schema: schema, seq: checkpoint.Seq}
	in.state.bronze, _ = sink.(*bronze.Writer)
	return nil
}

// read starts at the stored offsets.
func (in *input) read(ctx context.Context, cluster *kafka.Cluster) (pump.Member, error) {
	stepping := pump.Member{Name: in.table.Name, Pump: in.state.pump}
	if in.topic == "" {
		return stepping, nil
	}
	_, checkpoint := in.state.sink.Stored()
	reader, err := cluster.Read(ctx, in.topic, checkpoint.Cursors[in.topic])
	in.state.reader, stepping.Topic = reader, reader
	return stepping, err
}

// disconnect drops the reader's connections and buffers. It fetches the same records again when it is next used.
func (in *input) disconnect() {
	if in.state.reader != nil {
		in.state.reader.Close()
	}
}

func (in *input) close() {
	in.disconnect()
	if in.state.sink != nil {
		in.state.sink.Close()
	}
	in.state = inputState{}
}

func (in *input) repaired() bool { return !in.pause.Latest().Equal(in.lastPause) }

func (in *input) offsetsDue() bool {
	return !in.state.uncommitted.IsZero() && time.Since(in.state.uncommitted) >= offsetInterval
}

// record notes the table's share of a round.
func (in *input) record(ctx context.Context, run progress.Run, result pump.Result) {
	s := &in.state
	schema, stored := s.sink.Stored()
	run.Next = stored.Cursors[in.topic].Next
	run.Counts, run.Changes = result.Counts, result.Changes
	if s.bronze != nil {
		run.After, run.Through = s.seq, stored.Seq
	}
	if run.Err == nil || result.Committed {
		layers.NoteTrust(ctx, in.table, in.layer, s.sink, s.schema, &run)
	}
	s.schema, s.seq = schema, stored.Seq
	in.recorder.Ran(run)
	if result.Committed && result.Quarantined > 0 {
		slog.Warn("records were quarantined; see lakegate quarantine list", "table", in.table.Name, "layer", in.layer,
			"count", result.Quarantined, "first", result.FirstBad)
	}
}

func (in *input) noteOffsets(offsets *offsets) {
	if in.state.reader == nil {
		return
	}
	_, stored := in.state.sink.Stored()
	cursors := map[string]change.Cursor{}
	in.state.reader.SaveCursor(cursors)
	offsets.set(in.topic, in.layer, cursors[in.topic].Next)
	if maps.Equal(stored.Cursors[in.topic].Next, cursors[in.topic].Next) {
		in.state.uncommitted = time.Time{}
	} else if in.state.uncommitted.IsZero() {
		in.state.uncommitted = time.Now()
	}
}

// publishLog tells a lone table's silver and history what bronze holds now.
func (in *input) publishLog() {
	if in.state.bronze == nil || in.state.bronze.Log() == nil {
		return
	}
	for _, feed := range in.feeds {
		feed.put(in.state.bronze.Log(), in.oldest)
	}
	in.oldest = time.Time{}
}
