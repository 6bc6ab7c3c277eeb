package layers

import (
	"context"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/tracka"
)

// Backfill copies to Track A the events of bronze that it lacks, calling committed after each commit. Each commit leaves
// the table as it was at a commit of bronze, under the same __seq. So it splits no source transaction, and an interrupted backfill resumes.
// The last commit takes over bronze's offsets in Kafka.
func Backfill(ctx context.Context, source *bronze.Writer, target *tracka.Writer, batchBytes int, committed func(change.Counts)) error {
	log := source.Log()
	_, stored := target.Stored()
	if !log.Continues(stored.Seq) { // what the trim has kept replaces each row
		stored.Seq = 0
	}
	checkpoint := change.Checkpoint{Seq: stored.Seq, Evidence: log.Evidence, Cursors: map[string]change.Cursor{bridge.BackfillCursor: {ID: log.View().Lineage()}}}
	var counts change.Counts
	store := func(batch change.Batch) error {
		counts.Events, counts.Quarantined = counts.Events+int64(len(batch.Events)), counts.Quarantined+int64(len(batch.Bad))
		batch.Schema, batch.Checkpoint = log.Schema, checkpoint
		if err := target.Write(ctx, &batch, &counts); err != nil || !log.IsEnd(checkpoint.Seq) {
			return err
		}
		if err := target.Commit(ctx); err != nil {
			return err
		}
		committed(counts)
		counts = change.Counts{}
		return nil
	}
	for events, err := range log.Events(ctx, bronze.Range{After: stored.Seq, Through: log.Seq, Exact: true, BatchBytes: batchBytes, AtEnds: true}) {
		if err == nil {
			checkpoint.Seq = events[len(events)-1].Reached()
			err = store(change.Batch{Events: events})
		}
		if err != nil {
			return err
		}
	}
	// The quarantine is copied too, so that a replay reaches both tracks.
	var bad []change.Bad
	size := 0
	err := source.Quarantined(ctx, func(record *change.Bad) error {
		bad, size = append(bad, *record), size+len(record.Key)+len(record.Value)+len(record.Reason)
		if size < batchBytes {
			return nil
		}
		full := bad
		bad, size = nil, 0
		return store(change.Batch{Bad: full})
	})
	if err != nil {
		return err
	}
	_, checkpoint = source.Stored()
	return store(change.Batch{Bad: bad})
}
