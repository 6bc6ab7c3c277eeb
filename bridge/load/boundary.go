package load

import (
	"context"
	"errors"

	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/runner/pump"
	"lakegate/internal/backoff"
)

// boundary returns offsets between two transactions: at or just after the given ends, or before a transaction whose rest
// doesn't come. It finds them by steps from a checkpoint that store nothing. If those fail, it returns the ends, and leaves
// the failure to the track that reads that far.
func (s *stream) boundary(ctx context.Context, schema *change.Schema, from change.Checkpoint, ends kafka.Offsets) kafka.Offsets {
	logs := s.bridge.TransactionLogs(s.cluster)
	defer logs.Close()
	from.Evidence.Hold = nil
	sink, plan := &dryRun{schema: schema, stored: from}, pump.Plan{Memory: &pump.Memory{}, Limits: s.bridge.Limits.Step, Recent: logs.Recent(s.topic)}
	for {
		switch err := s.rehearse(ctx, sink, plan, ends); {
		case err == nil:
			return sink.stored.Cursors[s.topic].Next
		case !errors.Is(err, pump.ErrRolledBack):
			return ends
		}
	}
}

func (s *stream) rehearse(ctx context.Context, sink *dryRun, plan pump.Plan, ends kafka.Offsets) error {
	reader, err := s.cluster.Read(ctx, s.topic, sink.stored.Cursors[s.topic])
	if err != nil {
		return err
	}
	defer reader.Close()
	p, err := s.bridge.NewPump(s.table, sink)
	if err != nil {
		return err
	}
	step := pump.NewStep([]pump.Member{{Name: s.table.Name, Pump: p, Topic: reader}}, plan)
	for {
		out, err := step.Run(ctx, true)
		switch {
		case err != nil || out.Wait != nil || ends.Beyond(sink.stored.Cursors[s.topic].Next) == 0:
			return err
		case !out.More && out.Retry == 0:
			return errors.New("Kafka doesn't send the topic's last records")
		}
		if err := backoff.Sleep(ctx, out.Retry); err != nil {
			return err
		}
	}
}

// dryRun is a sink that keeps only the schema and the checkpoint.
type dryRun struct {
	schema  *change.Schema
	stored  change.Checkpoint
	written *change.Batch
}

func (d *dryRun) Stored() (*change.Schema, change.Checkpoint) { return d.schema, d.stored }

func (d *dryRun) Write(_ context.Context, batch *change.Batch, _ *change.Counts) error {
	d.written = batch
	return nil
}

func (d *dryRun) Commit(context.Context) error {
	d.schema, d.stored = d.written.Schema, d.written.Checkpoint
	return nil
}

func (d *dryRun) Quarantined(context.Context, func(*change.Bad) error) error { return nil }
func (d *dryRun) Trust(context.Context) (change.Trust, error)                { return change.Trust{}, nil }
func (d *dryRun) Close()                                                     {}
