package bench

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"lakegate/internal/dev/link"
	"lakegate/internal/dev/site"
)

const (
	// A day changes this share of the rows, at random, in a commit each hour.
	dayShare = 0.01
	dayHours = 24
)

// A scaleCopy is the large table's Delta copy in Azurite.
type scaleCopy struct {
	*exportBench
	// relay counts the bytes of the days' exports, and doesn't slow them.
	relay         *link.Link
	relayEndpoint string
	rows          int64
	peak          float64
}

// exportDays makes the first copy, and follows two days: one with an export at its end, and one with an export each hour.
func (b *scaleBench) exportDays(ctx context.Context) error {
	c := &scaleCopy{exportBench: &exportBench{Run: b.run, site: b.site, lake: b.lake, silver: b.silver}}
	if err := errors.Join(b.site.Configure(nil), c.createContainer(ctx)); err != nil {
		return err
	}
	azurite, err := url.Parse(c.Stack.Azure.Endpoint)
	if err != nil {
		return err
	}
	if c.relay, err = link.Open(azurite.Host, link.Shape{}); err != nil {
		return err
	}
	defer c.relay.Close()
	c.relayEndpoint = "http://" + c.relay.Addr() + azurite.Path

	var sent int64
	_, err = b.run.Once("the first export", func(t *Trial) (err error) {
		sent, err = c.update(ctx, t, c.Stack.Azure.Endpoint)
		return err
	})
	if err != nil {
		return err
	}
	b.run.Figure("the first export, for each row", float64(sent)/float64(c.rows), "bytes", Target{})
	indexed, err := folderBytes(filepath.Join(b.site.Dir, "data"))
	if err != nil {
		return err
	}
	b.run.Figure("the exporter's data folder, for each row", indexed/float64(c.rows), "bytes", Target{})
	if err := b.day(ctx, c, "once", dayHours, AtMost(2)); err != nil {
		return err
	}
	if err := b.day(ctx, c, "each hour", 1, Target{}); err != nil {
		return err
	}
	b.run.Figure("the exporter's peak memory", c.peak/1e6, "MB", AtMost(scaleMemory))
	rows, err := b.checkSlices(ctx)
	if err == nil && rows != site.RowsOf([][]any{{c.rows}})[0] {
		err = fmt.Errorf("silver has %s rows, and its copy %d", rows, c.rows)
	}
	return err
}

// update runs one export, and returns the bytes of the files that it sent.
func (c *scaleCopy) update(ctx context.Context, t *Trial, endpoint string) (int64, error) {
	report, err := t.Exec(ctx, c.export(c.silver, endpoint, "copy"))
	if err != nil {
		return 0, err
	}
	result, err := exportResult(report)
	if err == nil && !result.Committed {
		err = fmt.Errorf("the export found nothing to send: %s", report)
	}
	c.rows, c.peak = result.Rows, max(c.peak, t.PeakBytes)
	return result.BytesSent, err
}

// day changes the table for a day, and exports it after every so many hours.
func (b *scaleBench) day(ctx context.Context, c *scaleCopy, how string, every int, target Target) error {
	changes, after, before := max(1, int(float64(b.rows)*dayShare/dayHours)), b.Seq, c.relay.Counts()
	var exporting float64
	_, err := b.phase(fmt.Sprintf("a day of %d changes, exported %s", changes*dayHours, how), func() error {
		for hour := 1; hour <= dayHours; hour++ {
			if err := b.Append(ctx, b.Changes(changes)); err != nil {
				return err
			}
			// An export comes after the compactions that are due, which must not add to its bytes.
			if err := b.Merge(ctx, b.writer, hour%every == 0); err != nil {
				return err
			}
			if hour%every == 0 {
				t := Trial{dir: b.run.Dir}
				if _, err := c.update(ctx, &t, c.relayEndpoint); err != nil {
					return err
				}
				exporting += t.Seconds
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	own, err := b.ownBytes(ctx, after)
	if err != nil {
		return err
	}
	now := c.relay.Counts()
	crossed := float64(now.ToServer + now.ToClient - before.ToServer - before.ToClient)
	b.run.Figure("of that time, exports", exporting, "s", Target{})
	b.run.Figure("the day's own bytes", own/1e6, "MB", Target{})
	b.run.Figure("bytes on the link, both ways", crossed/1e6, "MB", Target{})
	b.run.Ratio("a day exported "+how+", against its own bytes", crossed, own, target)
	return nil
}

// ownBytes is the size of the events beyond a __seq, when Trino writes the source's columns of them as Parquet with zstd.
func (t *silverTable) ownBytes(ctx context.Context, after int64) (float64, error) {
	day := t.name(fmt.Sprint("day_", after))
	_, err := t.trino(ctx, "CREATE TABLE lake.%s WITH (format = 'PARQUET') AS SELECT %s FROM lake.%s WHERE __seq > %d", day, orderList("?"), t.bronze, after)
	if err != nil {
		return 0, err
	}
	return t.liveBytes(ctx, day)
}
