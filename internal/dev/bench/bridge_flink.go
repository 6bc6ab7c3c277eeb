package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/workload"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/sqlquote"
)

const (
	// flinkEvents leave a table whose scan takes Trino longer than its planning.
	flinkEvents = 1_000_000
	// currentScans follow each trial.
	currentScans = 3
	currentScan  = "SELECT rowstate, count(*), sum(buy_qty_due), sum(sale_unit_price), max(rowversion), max(order_no) FROM lake.%s GROUP BY rowstate"
)

var (
	// The heap is the sum of those that Flink's shipped configuration gives a job manager and a task manager.
	// The parallel collector has the best throughput.
	flinkJVM = []string{"-Xmx1536m", "-XX:+UseParallelGC"}

	flinkConfig = map[string]string{
		"parallelism.default":   strconv.Itoa(backlogPartitions),
		"pipeline.object-reuse": "true",
		// A checkpoint is a commit. Silver too commits about this often while it catches up.
		"execution.checkpointing.interval": "10s",
		// Each key's events are in order in one partition, so the sink needs no copy of the table in Flink's state.
		"table.exec.sink.upsert-materialize": "NONE",
	}
)

// benchFlink races from Kafka into current rows, and then has Trino scan what each contender left.
func benchFlink(ctx context.Context, b *backlog) error {
	r := b.run
	flink, err := r.Stack.StartFlink(ctx, stack.FlinkOptions{Dir: r.Dir, JVM: flinkJVM, Config: flinkConfig})
	if err != nil {
		return err
	}
	defer flink.Kill()
	ours := &currentRows{backlog: b, fill: b.lakegateToSilver}
	theirs := &currentRows{backlog: b, fill: func(ctx context.Context, t *Trial, s *site.Site, table lake.Name) error {
		if err := flink.Submit(ctx, b.flinkJob(table)...); err != nil {
			return err
		}
		return t.Time(func() error { return flink.Finish(ctx) }, flink.PID())
	}}
	results, err := r.CompareLong(ctx, Contender{"lakegate, bronze and silver", ours.trial}, Contender{"Flink with Iceberg's upsert sink", theirs.trial})
	if err != nil {
		return err
	}
	ourScan, theirScan := r.summarize("Trino's scan of silver", ours.scans), r.summarize("Trino's scan of Flink's table", theirs.scans)
	r.Ratio("speed against Flink", results[1].Seconds, results[0].Seconds, AtLeast(4))
	r.Ratio("share of Flink's memory", results[0].PeakBytes, results[1].PeakBytes, AtMost(0.25))
	r.Ratio("speed of the scan against Flink's table", theirScan.Seconds, ourScan.Seconds, AtLeast(2))
	return nil
}

// currentRows is a way to turn the backlog into a table of live rows, and the scans of the tables that it made.
type currentRows struct {
	*backlog
	fill  func(ctx context.Context, t *Trial, s *site.Site, table lake.Name) error
	scans []Trial
}

func (c *currentRows) trial(ctx context.Context, t *Trial) error {
	return c.run.onSite(func(s *site.Site) error {
		table := lake.Name{Namespace: s.Silver, Table: workload.Orders.Name + "_dedup"}
		if err := c.fill(ctx, t, s, table); err != nil {
			return err
		}
		got, err := s.Trino(ctx, fmt.Sprintf("SELECT to_hex(checksum(ROW(%s))) FROM lake.%s HAVING count(*) = %d",
			strings.Join(workload.Orders.Names(), ", "), table, len(c.rows)))
		if err != nil {
			return err
		}
		if len(got) == 0 {
			return fmt.Errorf("%s doesn't have the source's %d rows", table, len(c.rows))
		}
		t.Answer = "the checksum " + got[0]
		return c.scan(ctx, s, table, t.Round)
	})
}

func (c *currentRows) scan(ctx context.Context, s *site.Site, table lake.Name, round int) error {
	trino, err := s.Stack.ServerPID("trino")
	for i := 0; i < currentScans && err == nil; i++ {
		var scan Trial
		err = scan.Time(func() error {
			_, err := s.Trino(ctx, fmt.Sprintf(currentScan, table))
			return err
		}, trino)
		if round > 0 {
			c.scans = append(c.scans, scan)
		}
	}
	return err
}

func (b *backlog) lakegateToSilver(ctx context.Context, t *Trial, s *site.Site, table lake.Name) error {
	opened, err := openStackLake(ctx, s)
	if err != nil {
		return err
	}
	defer opened.Close()
	var state lake.State
	return b.lakegate(ctx, t, s, "b", func(ctx context.Context) error {
		return until(ctx, b.records, func() (int64, error) {
			time.Sleep(40 * time.Millisecond) // a look costs more here than in PostgreSQL
			loaded, err := opened.Catalog.Load(ctx, table, state)
			if err != nil || loaded.Metadata.CurrentSnapshot() == nil {
				return 0, errors.Join(errors.New("silver has no snapshot"), err)
			}
			state = loaded
			return seqOf(state.Metadata.CurrentSnapshot())
		})
	})
}

// flinkTypes has, for each kind of column: its type in an event, its type in the table, and how the one becomes the other.
var flinkTypes = map[workload.Kind]struct{ event, stored, conversion string }{
	workload.Text:    {"STRING", "STRING", "?"},
	workload.Integer: {"INT", "INT", "?"},
	workload.Date:    {"BIGINT", "TIMESTAMP(6)", "from_millis(?)"},
	workload.Money:   {"BYTES", "DECIMAL(14, 2)", "CAST(to_decimal(2, ?) AS DECIMAL(14, 2))"},
	workload.Number:  {"ROW<`scale` INT, `value` BYTES>", "DECIMAL(38, 12)", "to_decimal(?.`scale`, ?.`value`)"},
}

// flinkJob ends with the topic, so that its last commit waits for no checkpoint.
func (b *backlog) flinkJob(table lake.Name) []string {
	var event, stored, selected []string
	for _, c := range workload.Orders.Columns {
		types, field := flinkTypes[c.Kind], strings.ToUpper(c.Name)
		event, stored = append(event, field+" "+types.event), append(stored, c.Name+" "+types.stored)
		selected = append(selected, strings.ReplaceAll(types.conversion, "?", "e."+field))
	}
	source := map[string]string{
		"connector": "kafka", "topic": b.topic, "properties.bootstrap.servers": b.run.Stack.Kafka, "properties.group.id": b.topic + "-flink",
		"scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset",
		"properties.max.poll.records": peerBatch, "properties.max.partition.fetch.bytes": "1048576",
	}
	if b.registry == "" {
		source["format"], source["debezium-json.schema-include"] = "debezium-json", "true"
	} else {
		source["format"], source["debezium-avro.schemas"] = "debezium-avro", b.registry+workload.ApicurioPath+"/ids/globalIds/"
	}
	return []string{
		"CREATE CATALOG lake " + flinkOptions(withEntry(javaCatalog(b.run.Stack), "type", "iceberg")),
		"CREATE DATABASE lake." + table.Namespace,
		fmt.Sprintf("CREATE TABLE lake.%s (%s, PRIMARY KEY (order_no, line_no) NOT ENFORCED) %s", table, strings.Join(stored, ", "),
			flinkOptions(map[string]string{"format-version": "2", "write.upsert.enabled": "true", "write.parquet.compression-level": "1"})),
		fmt.Sprintf("CREATE TABLE events (%s) %s", strings.Join(event, ", "), flinkOptions(source)),
		fmt.Sprintf("INSERT INTO lake.%s SELECT %s FROM events e", table, strings.Join(selected, ", ")),
	}
}

func flinkOptions(options map[string]string) string {
	var pairs []string
	for key, value := range options {
		pairs = append(pairs, sqlquote.Literal(key)+" = "+sqlquote.Literal(value))
	}
	return "WITH (" + strings.Join(pairs, ", ") + ")"
}
