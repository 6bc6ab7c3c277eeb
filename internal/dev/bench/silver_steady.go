package bench

import (
	"context"
	"fmt"
	"slices"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	steadyRows   = 2_000_000
	steadyMerges = 100
	// A trial scans this many snapshots, spread over the run.
	trialScans = 5
)

// The scan does little with its rows, so that what shows is the cost of reading them.
const steadyScan = `SELECT rowstate, count(*), sum(qty), sum(price), max(rowversion), max(order_no) FROM lake.%s FOR VERSION AS OF %d GROUP BY rowstate`

func benchSteady(ctx context.Context, l *silverLake) error {
	r := l.run
	l.lake.Retention.Snapshots = 3 * steadyMerges
	table, err := l.load(ctx, "steady", r.Scale(steadyRows))
	if err != nil {
		return err
	}
	for range steadyMerges {
		if err := table.Commit(ctx, table.Changes(table.changes())); err != nil {
			return err
		}
	}
	table.writer.Close()
	clean := l.name("clean")
	if _, err := l.trino(ctx, "CREATE TABLE lake.%s WITH (format = 'PARQUET') AS SELECT * FROM lake.%s", clean, table.silver); err != nil {
		return err
	}
	changing, files, err := l.snapshots(ctx, table.silver)
	if err != nil {
		return err
	}
	copied, _, err := l.snapshots(ctx, clean)
	if err != nil {
		return err
	}
	results, err := r.Compare(ctx,
		Contender{"Trino's scan of silver, under steady change", l.scans(table.silver, changing[1:])},
		Contender{"Trino's scan of a clean copy", l.scans(clean, copied[len(copied)-1:])})
	if err != nil {
		return err
	}
	r.Figure(fmt.Sprintf("live files, at most, in %d snapshots", len(changing)), float64(files), "", AtMost(20))
	r.Ratio("median scan against the clean copy", results[0].Seconds, results[1].Seconds, AtMost(2))
	return nil
}

// snapshots lists a table's snapshots, oldest first, with the most data and delete files that any of them has.
func (l *silverLake) snapshots(ctx context.Context, name lake.Name) (ids []int64, files int, err error) {
	state, err := l.lake.Catalog.Load(ctx, name, lake.State{})
	if err != nil {
		return nil, 0, err
	}
	view := snapshot.Blank(l.lake.Store, name)
	for s := range snapshot.Ancestry(state.Metadata, state.Metadata.CurrentSnapshot()) {
		if view, err = view.At(ctx, state, s, nil); err != nil {
			return nil, 0, err
		}
		ids, files = append(ids, view.ID), max(files, len(view.Files)+len(view.DeleteFiles))
	}
	slices.Reverse(ids)
	return ids, files, nil
}

// scans gives the median time of some snapshots, others in each round, and the answer of the last.
func (l *silverLake) scans(name lake.Name, ids []int64) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) (err error) {
		pid, err := l.run.Stack.ServerPID("trino")
		if err != nil {
			return err
		}
		rounds, seconds := l.run.Repeats+1, make([]float64, trialScans)
		for i := range seconds {
			var scan Trial
			err := scan.Time(func() error {
				_, err := l.trino(ctx, steadyScan, name, ids[(i*rounds+t.Round)*len(ids)/(trialScans*rounds)])
				return err
			}, pid)
			if err != nil {
				return err
			}
			seconds[i], t.CPUSeconds, t.PeakBytes = scan.Seconds, t.CPUSeconds+scan.CPUSeconds/trialScans, max(t.PeakBytes, scan.PeakBytes)
		}
		t.Seconds = median(seconds)
		t.Answer, err = l.trino(ctx, steadyScan, name, ids[len(ids)-1])
		return err
	}
}
