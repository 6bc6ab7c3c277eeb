package bridge

import (
	"cmp"
	"context"

	"lakegate/bridge/bronze"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/tracka"
)

// BackfillCursor names the cursor of a Track A that is still being filled from bronze. Its ID is bronze's lineage.
const BackfillCursor = "(bronze)"

// OpenBronze opens a table's bronze, which need not exist yet.
func (b *Bridge) OpenBronze(ctx context.Context, t *Table) (*bronze.Writer, error) {
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	return bronze.Open(ctx, opened, b.Config.BronzeName(t.Name))
}

// OpenTrackA opens a table's Track A, which need not exist yet.
func (b *Bridge) OpenTrackA(ctx context.Context, t *Table) (*tracka.Writer, error) {
	pool, err := b.Postgres(ctx)
	if err != nil {
		return nil, err
	}
	return tracka.Open(ctx, pool, tracka.Target{Schema: t.Schema, Name: t.Name})
}

// OpenSink opens bronze or Track A. It writes nothing.
func (b *Bridge) OpenSink(ctx context.Context, t *Table, layer progress.Layer) (pump.Sink, error) {
	if layer == progress.TrackA {
		return b.OpenTrackA(ctx, t)
	}
	return b.OpenBronze(ctx, t)
}

// OpenPump opens bronze or Track A for writing. Unless it fails, the caller closes the sink.
func (b *Bridge) OpenPump(ctx context.Context, t *Table, layer progress.Layer) (*pump.Pump, pump.Sink, error) {
	sink, err := b.OpenSink(ctx, t, layer)
	if err != nil {
		return nil, nil, err
	}
	err = retiredError(t, sink)
	if w, ok := sink.(*bronze.Writer); ok && err == nil {
		err = cmp.Or(b.CheckDropped(ctx, t, w), w.Probe(ctx))
	}
	var p *pump.Pump
	if err == nil {
		p, err = b.NewPump(t, sink)
	}
	if err != nil {
		sink.Close()
		return nil, nil, err
	}
	return p, sink, nil
}

// NewPump returns a pump into a sink that the caller has opened.
func (b *Bridge) NewPump(t *Table, sink pump.Sink) (*pump.Pump, error) {
	p, err := pump.New(sink, t.Options, b.registry)
	if err == nil {
		p.BatchBytes, p.RoundTime = b.Limits.BatchBytes, b.Limits.Step.Round
	}
	return p, err
}

// ReadLog returns bronze as it is now, or nil if there is none. It refuses one that another program has edited.
func (b *Bridge) ReadLog(ctx context.Context, t *Table) (*bronze.Log, error) {
	w, err := b.OpenBronze(ctx, t)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := cmp.Or(b.CheckDropped(ctx, t, w), w.Check(ctx)); err != nil {
		return nil, err
	}
	return w.Log(), nil
}
