package bench

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/bronze"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/iceberg/compact"
)

const (
	mergeRows    = 10_000_000
	mergeChanges = 5000
	// A trial has this many merges, so that it holds compactions of every size.
	trialMerges = 30
)

func init() {
	register("silver-merge", withSilverLake(benchMerge))
	register("silver-steady", withSilverLake(benchSteady))
}

func benchMerge(ctx context.Context, l *silverLake) error {
	r := l.run
	large, small, peers, err := l.prepareMerges(ctx)
	if err != nil {
		return err
	}
	results, err := r.Compare(ctx, large.contender(), Contender{"Trino's MERGE", peers.onTrino}, Contender{"Spark's MERGE, warm", peers.onSpark})
	if err != nil {
		return err
	}
	peers.spark.Kill()
	if err := peers.checkAll(ctx); err != nil {
		return err
	}
	if _, err := r.Compare(ctx, small.contender()); err != nil {
		return err
	}
	share, err := small.rewriteShare(ctx)
	if err != nil {
		return err
	}
	ours := large.mean() + share
	r.Figure("a merge's share of rewriting the large files", share, "s", Target{})
	r.Figure("a merge with all maintenance: the mean, and that share", ours, "s", Target{})
	r.Ratio("speed against Trino", results[1].Seconds, ours, AtLeast(10))
	r.Ratio("speed against Spark", results[2].Seconds, ours, AtLeast(20))
	r.Ratio("mean cost against a tenth of the rows", large.mean(), small.mean(), AtMost(1.5))
	return nil
}

// prepareMerges keeps every core busy, since none of this is timed. Bronze has only inserts as yet, so the peers
// copy their rows from there while silver is being built.
func (l *silverLake) prepareMerges(ctx context.Context) (large, small *mergeTrials, peers *mergePeers, err error) {
	defer debug.FreeOSMemory()
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	large, small = &mergeTrials{}, &mergeTrials{}
	logged := make(chan *silverTable, 1)
	loads, ctx := errgroup.WithContext(ctx)
	loads.Go(func() (err error) {
		if large.silverTable, err = l.loadBronze(ctx, "large", l.run.Scale(mergeRows)); err != nil {
			return err
		}
		logged <- large.silverTable
		return large.build(ctx)
	})
	loads.Go(func() (err error) {
		if small.silverTable, err = l.load(ctx, "small", l.run.Scale(mergeRows/10)); err != nil {
			return err
		}
		if peers, err = l.startPeers(ctx); err != nil {
			return err
		}
		select {
		case table := <-logged:
			return peers.copy(ctx, table)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	err = loads.Wait()
	return large, small, peers, err
}

// mergeTrials times merges into one silver table.
type mergeTrials struct {
	*silverTable
	seconds []float64
}

func (m *mergeTrials) contender() Contender {
	return Contender{fmt.Sprintf("lakegate, into %d rows", m.rows), m.trial}
}

func (m *mergeTrials) trial(ctx context.Context, t *Trial) (err error) {
	if err := m.time(ctx, t); err != nil {
		return err
	}
	if err := m.stage(ctx, m.Seq-int64(m.changes())); err != nil {
		return err
	}
	t.Answer, err = m.changedRows(ctx, m.silver)
	return err
}

// time fills bronze first, and then merges without a pause, so that no work in the background falls outside the trial.
func (m *mergeTrials) time(ctx context.Context, t *Trial) error {
	logs := make([]*bronze.Log, trialMerges)
	if t.Round == 0 {
		logs = logs[:trialMerges/6]
	}
	for i := range logs {
		if err := m.Append(ctx, m.Changes(m.changes())); err != nil {
			return err
		}
		logs[i] = m.Bronze.Log()
	}
	if err := m.Bronze.Maintain(ctx, true); err != nil {
		return err
	}
	err := timeSelf(t, func() error {
		for i, log := range logs {
			if err := silvertest.MergeLog(ctx, m.writer, log, i == len(logs)-1); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.Seconds, t.CPUSeconds = t.Seconds/float64(len(logs)), t.CPUSeconds/float64(len(logs))
	if t.Round > 0 {
		m.seconds = append(m.seconds, t.Seconds)
	}
	return nil
}

// mean is of all measured merges. A median would leave out the trial that holds the largest compaction.
func (m *mergeTrials) mean() (mean float64) {
	for _, seconds := range m.seconds {
		mean += seconds / float64(len(m.seconds))
	}
	return mean
}

// rewriteShare is what each merge owes for a rewrite that the large table's trials are too short to reach: that of
// its first files, once a third of their rows are dead. It times a rewrite of this table, to learn the cost of a row.
func (m *mergeTrials) rewriteShare(ctx context.Context) (float64, error) {
	m.writer.Close()
	began := time.Now()
	report, err := compact.Full(ctx, m.lake, m.silver)
	if err == nil {
		m.writer, err = m.Derive(ctx, m.silver, silver.Live{})
	}
	if err == nil {
		err = m.Merge(ctx, m.writer, true)
	}
	if err != nil {
		return 0, err
	}
	if report.RowsAudited == 0 {
		return 0, fmt.Errorf("%s had nothing to rewrite", m.silver)
	}
	perRow := time.Since(began).Seconds() / float64(report.RowsAudited)
	slog.Info("rewrote a table", "rows", report.RowsAudited, "seconds", digits(time.Since(began).Seconds()))
	// Of N rows, a third have been hit after N × ln(3/2) random changes, and the other two thirds are copied.
	return perRow * float64(m.changes()) * (2.0 / 3) / math.Log(1.5), nil
}
