package silver

import (
	"context"
	"iter"
	"sync"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
)

// manyEvents are worth reading, applying and encoding on a core each.
const manyEvents = 50_000

// readAhead is log.Events, but decodes the next batch while the caller works on this one. Two batches share the memory of one.
func readAhead(ctx context.Context, log *bronze.Log, r bronze.Range) iter.Seq2[[]change.Event, error] {
	type batch struct {
		events []change.Event
		counts change.Counts
		err    error
	}
	return func(yield func([]change.Event, error) bool) {
		// The caller gets the counts of only those batches that it takes.
		total, counts := r.Counts, &change.Counts{}
		r.Counts, r.BatchBytes = counts, r.BatchBytes/2
		batches, stopped := make(chan batch), make(chan struct{})
		var reading sync.WaitGroup
		reading.Go(func() {
			defer close(batches)
			for events, err := range log.Events(ctx, r) {
				select {
				case batches <- batch{events, *counts, err}:
					*counts = change.Counts{}
				case <-stopped:
					return
				}
			}
		})
		defer reading.Wait()
		defer close(stopped)
		for next := range batches {
			total.Add(next.counts)
			if !yield(next.events, next.err) {
				return
			}
		}
	}
}
