package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/change"
	"lakegate/internal/diskspace"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	scaleRows = 200_000_000
	scaleDisk = 25e9
	// scaleMemory is the most that the process may hold, in MB.
	scaleMemory = 2000
)

func init() { registerApart("scale", withSilverLake(benchScale)) }

// scaleBench takes one large table through a load, merges and exports. The bridge's writers run in this process, with
// no Kafka before them and Go's default memory settings. Each export is a run of the program.
type scaleBench struct {
	*silverTable
	// peak is this process's, over all phases so far.
	peak float64
}

func benchScale(ctx context.Context, l *silverLake) error {
	if err := diskspace.Check(l.run.Dir, int64(l.run.Size*scaleDisk)); err != nil {
		return err
	}
	large, err := l.open(ctx, "large", l.run.Scale(scaleRows))
	if err != nil {
		return err
	}
	b := &scaleBench{silverTable: large}
	for _, step := range []func(context.Context) error{b.loadAll, b.compareMerges, b.exportDays} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	l.run.Figure("the process's peak memory", b.peak/1e6, "MB", AtMost(scaleMemory))
	return nil
}

// phase measures work in this process, and shows each minute that it is alive.
func (b *scaleBench) phase(name string, work func() error) (Result, error) {
	debug.FreeOSMemory()
	done := make(chan struct{})
	defer close(done)
	go func() {
		for minute := 1; ; minute++ {
			select {
			case <-done:
				return
			case <-time.After(time.Minute):
				slog.Info(name, "minutes", minute, "mb", digits(usageOf(os.Getpid()).residency/1e6))
			}
		}
	}()
	result, err := b.run.Once(name, func(t *Trial) error { return timeSelf(t, work) })
	b.peak = max(b.peak, result.PeakBytes)
	return result, err
}

func (b *scaleBench) loadAll(ctx context.Context) error {
	_, err := b.phase(fmt.Sprintf("loading %d rows into bronze", b.rows), func() error { return b.loadAhead(ctx) })
	if err != nil {
		return err
	}
	if _, err := b.phase("building silver and its key index", func() error { return b.build(ctx) }); err != nil {
		return err
	}
	inBronze, bronzeErr := b.liveBytes(ctx, b.bronze)
	inSilver, silverErr := b.liveBytes(ctx, b.silver)
	inIndex, indexErr := folderBytes(b.indexDir)
	b.run.Figure("bronze, for each event", inBronze/float64(b.rows), "bytes", Target{})
	b.run.Figure("silver, for each row", inSilver/float64(b.rows), "bytes", Target{})
	b.run.Figure("the key index, for each row", inIndex/float64(b.rows), "bytes", Target{})
	return errors.Join(bronzeErr, silverErr, indexErr)
}

// loadAhead writes bronze as `lakegate load` does: in one commit, and while the next rows are being read.
func (t *silverTable) loadAhead(ctx context.Context) error {
	const rangeRows = 20_000
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	batches := make(chan *change.Batch, 1)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(batches)
		for left := t.rows; left > 0; left -= rangeRows {
			batch := t.Inserts(min(left, rangeRows))
			for i := range batch.Events {
				batch.Events[i].Location = change.LoadLocation
			}
			select {
			case batches <- batch:
			case <-running.Done():
				return running.Err()
			}
		}
		return nil
	})
	group.Go(func() error {
		for batch := range batches {
			if err := t.Bronze.Write(ctx, batch, &change.Counts{}); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return t.Bronze.Commit(ctx)
}

// compareMerges lets the large table take turns with one of silver-merge's size.
func (b *scaleBench) compareMerges(ctx context.Context) error {
	small, err := b.open(ctx, "small", b.run.Scale(mergeRows))
	if err != nil {
		return err
	}
	if err := small.loadAhead(ctx); err != nil {
		return err
	}
	if err := small.build(ctx); err != nil {
		return err
	}
	debug.FreeOSMemory()
	tables, trials := [2]*mergeTrials{{silverTable: b.silverTable}, {silverTable: small}}, [2][]Trial{}
	for round := range b.run.Repeats + 1 {
		for i, m := range tables {
			t := Trial{Round: round}
			if err := m.time(ctx, &t); err != nil {
				return err
			}
			t.log(m.contender().Name)
			trials[i], b.peak = append(trials[i], t), max(b.peak, t.PeakBytes)
		}
	}
	for i, m := range tables {
		b.run.summarize(fmt.Sprintf("a merge of %d changes into %d rows", m.changes(), m.rows), trials[i][1:])
	}
	b.run.Ratio("mean cost against a twentieth of the rows", tables[0].mean(), tables[1].mean(), AtMost(1.5))
	_, err = small.checkSlices(ctx)
	return err
}

// checkSlices has Trino work out from bronze what silver must hold: how many rows, and all values in three ranges of
// keys, the last of which has the new ones. It returns the number of rows.
func (t *silverTable) checkSlices(ctx context.Context) (rows string, err error) {
	order := func(line int) int { return 10_000_000 + line/4 }
	width := min(t.rows/10, 100_000)
	for _, keys := range [][2]int{{0, width}, {t.rows / 2, t.rows/2 + width}, {t.rows - width, t.rows + width}} {
		within := fmt.Sprintf("order_no BETWEEN '*%d' AND '*%d'", order(keys[0]), order(keys[1]))
		_, err := t.agree(ctx, fmt.Sprintf("SELECT %s FROM lake.%s t WHERE %s", orderSummary, t.silver, within),
			fmt.Sprintf(`SELECT %s FROM (SELECT *, row_number() OVER (PARTITION BY order_no, line_no ORDER BY __seq DESC) AS n FROM lake.%s WHERE %s) t
				WHERE n = 1 AND __op <> 'd'`, orderSummary, t.bronze, within))
		if err != nil {
			return "", err
		}
	}
	// Each key is created once, and is gone if its last event is a delete.
	return t.agree(ctx, fmt.Sprintf("SELECT count(line_no) FROM lake.%s", t.silver),
		fmt.Sprintf(`SELECT %[1]d + sum(created) - count_if(op = 'd') FROM
			(SELECT count_if(__op = 'c') AS created, max_by(__op, __seq) AS op FROM lake.%[2]s WHERE __seq > %[1]d GROUP BY order_no, line_no)`, t.rows, t.bronze))
}

func (l *silverLake) agree(ctx context.Context, query, oracle string) (string, error) {
	got, gotErr := l.trino(ctx, "%s", query)
	want, wantErr := l.trino(ctx, "%s", oracle)
	err := errors.Join(gotErr, wantErr)
	if err == nil && got != want {
		err = fmt.Errorf("%s gives %s in place of %s", query, got, want)
	}
	return got, err
}

// liveBytes is the size of a table's data files.
func (l *silverLake) liveBytes(ctx context.Context, name lake.Name) (bytes float64, err error) {
	view, err := snapshot.Load(ctx, l.lake, name)
	if err != nil {
		return 0, err
	}
	for _, file := range view.Files {
		bytes += float64(file.Size)
	}
	return bytes, nil
}

// folderBytes passes over files that vanish meanwhile, as those of an open index do.
func folderBytes(dir string) (bytes float64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return err
	})
	return bytes, err
}
