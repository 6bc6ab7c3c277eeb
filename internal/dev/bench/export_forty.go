package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strconv"

	"lakegate/bridge/change"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/exporters/publish"
	"lakegate/internal/dev/link"
	"lakegate/internal/dev/site"
	"lakegate/internal/iceberg/lake"
)

// Each of fortyRounds changes one row in fortyChange.
const fortyRounds, fortyChange = 40, 200

func init() {
	register("export-forty", func(ctx context.Context, r *Run) error { return measureForty(ctx, r, false) })
	// A deletion vector costs the same for any row, so it weighs less beside wider ones.
	registerApart("forty-wide", func(ctx context.Context, r *Run) error { return measureForty(ctx, r, true) })
}

// fortyBench is a silver table whose copy follows many small changes.
type fortyBench struct {
	exportBench
	// random, if set, makes up a text for each row.
	random *rand.Rand
	// relay counts the bytes to and from Azurite, and doesn't slow them.
	relay    *link.Link
	endpoint string
}

func measureForty(ctx context.Context, r *Run, withText bool) error {
	return r.onSite(func(s *site.Site) (err error) {
		b := &fortyBench{exportBench: exportBench{Run: r, site: s, silver: lake.Name{Namespace: s.Silver, Table: "orders_dedup"}}}
		if withText {
			b.random = rand.New(rand.NewPCG(40, 40))
		}
		azurite, err := url.Parse(r.Stack.Azure.Endpoint)
		if err != nil {
			return err
		}
		if b.relay, err = link.Open(azurite.Host, link.Shape{}); err != nil {
			return err
		}
		defer b.relay.Close()
		b.endpoint = "http://" + b.relay.Addr() + azurite.Path
		if b.lake, err = openStackLake(ctx, s); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.lake.Close()) }()
		if err := errors.Join(s.Configure(nil), b.createContainer(ctx)); err != nil {
			return err
		}
		crossed, err := b.follow(ctx)
		if err != nil {
			return err
		}
		var total float64
		for _, bytes := range crossed[1:] {
			total += bytes
		}
		b.Figure("the first export, for each row", crossed[0]/float64(b.Scale(exportRows)), "bytes", Target{})
		b.Figure("the first change of 0.5%, both ways", crossed[1]/1e3, "kB", Target{})
		b.Ratio(fmt.Sprintf("the mean of %d such exports, against the first", fortyRounds), total/fortyRounds, crossed[1], AtMost(2))
		return b.inSpark(ctx, crossed[0])
	})
}

// follow loads the table and changes it, and returns the bytes of each export.
func (b *fortyBench) follow(ctx context.Context) (crossed []float64, err error) {
	chain, err := silvertest.Open(ctx, b.lake, lake.Name{Namespace: b.site.Bronze, Table: "orders"}, filepath.Join(b.Dir, "index"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, chain.Close()) }()
	writer, err := chain.Derive(ctx, b.silver, silver.Live{})
	if err != nil {
		return nil, err
	}
	rows := b.Scale(exportRows)
	if err := loadAltered(ctx, chain, rows, b.addText); err != nil {
		return nil, err
	}
	for round := range fortyRounds + 1 {
		for i := 0; round > 0 && i < exportCommits; i++ {
			if err := chain.Commit(ctx, b.addText(chain.Changes(max(1, rows/fortyChange/exportCommits)))); err != nil {
				return nil, err
			}
		}
		if err := chain.Merge(ctx, writer, true); err != nil {
			return nil, err
		}
		result, bytes, err := b.update()
		if err != nil {
			return nil, err
		}
		slog.Info("exported", "round", round, "files", result.FilesSent, "vectors", result.VectorsSent, "bytes_of_files", result.BytesSent, "bytes_on_the_link", int64(bytes))
		crossed = append(crossed, bytes)
	}
	return crossed, nil
}

// loadAltered is Chain.Load of rows that alter has been through.
func loadAltered(ctx context.Context, chain *silvertest.Chain, rows int, alter func(*change.Batch) *change.Batch) error {
	slog.Info("filling silver", "rows", rows)
	const batchRows = 20_000
	for left := rows; left > 0; left -= batchRows {
		if err := chain.Bronze.Write(ctx, alter(chain.Inserts(min(left, batchRows))), &change.Counts{}); err != nil {
			return err
		}
	}
	return chain.Bronze.Commit(ctx)
}

// addText gives each row some 25 characters that don't repeat, as a description or a reference has.
func (b *fortyBench) addText(batch *change.Batch) *change.Batch {
	column := batch.Schema.Find("part_no")
	for i := 0; b.random != nil && i < len(batch.Events); i++ {
		batch.Events[i].Values[column] = change.StringValue(strconv.FormatUint(b.random.Uint64(), 36) + strconv.FormatUint(b.random.Uint64(), 36))
	}
	return batch
}

// update runs one export, and returns all bytes that crossed the link, both ways.
func (b *fortyBench) update() (publish.Result, float64, error) {
	before := b.relay.Counts()
	report, err := site.Output(b.export(b.silver, b.endpoint, "copy"))
	if err != nil {
		return publish.Result{}, 0, err
	}
	result, err := exportResult(string(report))
	after := b.relay.Counts()
	return result, float64(after.ToServer + after.ToClient - before.ToServer - before.ToClient), err
}
