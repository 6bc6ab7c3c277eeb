package bench

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/site"
)

const (
	clusterWorkers = 2
	clusterRows    = 500_000
	// clusterTransactions make about as many changes as a merge of silver-merge has.
	clusterTransactions = 480
)

func init() {
	registerApart("cluster", func(ctx context.Context, r *Run) error {
		return r.onSite(func(s *site.Site) error { return benchCluster(ctx, &laneFixture{run: r, site: s}) })
	})
}

// benchCluster has the program keep a table with `engine: trino`, on a coordinator that does none of the work itself.
// The stack's own Trino then compares silver with the source.
func benchCluster(ctx context.Context, p *laneFixture) error {
	r := p.run
	if err := p.open(ctx); err != nil {
		return err
	}
	defer p.close()
	table, err := p.newStream(ctx, "ledger", 0, r.Scale(clusterRows), true)
	if err != nil {
		return err
	}
	coordinator, stop, err := r.Stack.StartTrinoCluster(ctx, r.Dir, clusterWorkers)
	if err != nil {
		return err
	}
	defer stop()
	err = p.site.Configure(site.Map{
		"kafka":    site.Map{"topics": table.topic},
		"trino":    site.Map{"url": coordinator, "user": "lakegate"},
		"defaults": site.Map{"tracks": []string{"b"}, "engine": "trino", "interval": "1s"},
	})
	if err != nil {
		return err
	}
	bridge, err := p.site.Start("--only", "bridge")
	if err != nil {
		return err
	}
	defer bridge.Kill()
	inSilver := func(t *Trial) error { return t.Time(func() error { return p.await(ctx, table) }, bridge.PID()) }
	if _, err := r.Once(fmt.Sprintf("a snapshot of %d rows, from Kafka into silver", table.records), inSilver); err != nil {
		return err
	}
	_, err = r.Compare(ctx, Contender{"some 5,000 changes, from Kafka into silver", func(ctx context.Context, t *Trial) error {
		var records []*kgo.Record
		for range clusterTransactions {
			records = append(records, p.oracle.Commit(table.source.Transaction())...)
		}
		table.records += countIn(table.topic, records)
		if err := p.kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		t.Answer = fmt.Sprint(table.records, " events")
		return inSilver(t)
	}})
	if err != nil {
		return err
	}
	if err := p.checkWorkers(ctx, coordinator); err != nil {
		return err
	}
	return p.checkSilver(ctx, []*stream{table})
}

// checkWorkers shows that the MERGEs were spread over the workers.
func (p *laneFixture) checkWorkers(ctx context.Context, coordinator string) error {
	cluster := *p.run.Stack
	cluster.Trino = coordinator
	workers, err := (&site.Site{Stack: &cluster}).Trino(ctx, `SELECT DISTINCT node_id
		FROM system.runtime.tasks JOIN system.runtime.queries q USING (query_id) JOIN system.runtime.nodes USING (node_id)
		WHERE NOT coordinator AND processed_input_rows > 0 AND q.state = 'FINISHED' AND q."user" = 'lakegate' AND query LIKE '%MERGE INTO%'`)
	if err != nil {
		return fmt.Errorf("asking which workers merged: %w", err)
	}
	p.run.Figure("workers that had rows of a MERGE", float64(len(workers)), "", AtLeast(clusterWorkers))
	return nil
}
