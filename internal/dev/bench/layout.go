package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/iceberg/lake"
)

const (
	layoutRows = 2_000_000
	// Each of layoutDays changes one row in layoutChange, in layoutCommits commits, and is exported.
	layoutDays, layoutChange, layoutCommits = 30, 200, 5
	layoutMonths                            = 120
	layoutColumn                            = "rowversion"
)

var layoutStart = time.Date(2016, 1, 1, 0, 0, 0, 0, time.UTC)

func init() {
	register("layout", func(ctx context.Context, r *Run) error {
		return r.onSite(func(s *site.Site) error {
			return (&layoutBench{exportBench: exportBench{Run: r, site: s}, random: rand.New(rand.NewPCG(19, 19))}).measure(ctx)
		})
	})
}

// layoutBench is a silver table that is sorted by a time, whose rows arrive in random order. It has a copy and a share.
type layoutBench struct {
	exportBench
	random  *rand.Rand
	gateway string
}

func (b *layoutBench) measure(ctx context.Context) (err error) {
	if b.lake, err = openStackLake(ctx, b.site); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.lake.Close()) }()
	if b.gateway, err = stack.FreeAddress(); err != nil {
		return err
	}
	b.silver, b.container = lake.Name{Namespace: b.site.Silver, Table: "orders_dedup"}, "layout-"+site.Unique()[1:]
	err = b.site.Configure(site.Map{
		"gateway": site.Map{"listen": b.gateway, "trino": b.Stack.Trino, "auth": "token"},
		"shares":  site.Map{"erp": site.Map{"tables": []string{"orders"}}},
	})
	if err := errors.Join(err, b.createContainer(ctx)); err != nil {
		return err
	}
	if err := errors.Join(b.live(ctx), ctx.Err()); err != nil {
		return err
	}
	if err := b.compareCopy(ctx, "copy"); err != nil {
		return err
	}
	return b.readMonths(ctx)
}

// live loads the table, and then changes and exports it day by day.
func (b *layoutBench) live(ctx context.Context) (err error) {
	chain, err := silvertest.Open(ctx, b.lake, lake.Name{Namespace: b.site.Bronze, Table: "orders"}, b.Dir+"/index")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, chain.Close()) }()
	writer, err := chain.Derive(ctx, b.silver, silver.Live{})
	if err != nil {
		return err
	}
	writer.Sorting = silver.Sorting{By: []string{layoutColumn}}
	rows := b.Scale(layoutRows)
	if err := loadAltered(ctx, chain, rows, b.scatter); err != nil {
		return err
	}
	var sent [layoutDays + 1]float64
	for day := range sent {
		for i := 0; day > 0 && i < layoutCommits; i++ {
			if err := chain.Commit(ctx, b.scatter(chain.Changes(max(1, rows/layoutChange/layoutCommits)))); err != nil {
				return err
			}
		}
		if err := chain.Merge(ctx, writer, true); err != nil {
			return err
		}
		report, err := site.Output(b.export(b.silver, b.Stack.Azure.Endpoint, "copy"))
		if err != nil {
			return err
		}
		result, err := exportResult(string(report))
		if err != nil {
			return err
		}
		sent[day] = float64(result.BytesSent)
	}
	b.reportDays(sent[0], sent[1:])
	return nil
}

// scatter gives each row a time in a random month.
func (b *layoutBench) scatter(batch *change.Batch) *change.Batch {
	column, span := batch.Schema.Find(layoutColumn), month(layoutMonths).Unix()-layoutStart.Unix()
	for _, event := range batch.Events {
		event.Values[column].N = time.Unix(layoutStart.Unix()+b.random.Int64N(span), 0).UnixMicro()
	}
	return batch
}

func month(n int) time.Time { return layoutStart.AddDate(0, n, 0) }

// reportDays takes a change's own bytes to be its share of the table's.
func (b *layoutBench) reportDays(first float64, days []float64) {
	var total float64
	for _, sent := range days {
		total += sent
	}
	b.Figure("the first export", first/1e6, "MB", Target{})
	b.Ratio("the median day's export, against its change's bytes", median(days), first/layoutChange, AtMost(2))
	b.Ratio(fmt.Sprintf("the mean of %d days, with the copy's merges", len(days)), total/float64(len(days)), first/layoutChange, Target{})
}
