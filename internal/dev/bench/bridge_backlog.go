package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/catalogs"
	"lakegate/catalogs/connect"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/workload"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	backlogPartitions = 2
	// lastRows is how many inserts end a backlog: enough that each partition ends in one.
	lastRows   = 32
	drainLimit = 10 * time.Minute
)

// A format is that of a backlog's records.
type format int

const (
	asJSON format = iota // with schemas
	asAvro
)

// A backlog is a topic of Oracle's changes to orders_tab, and what they should add up to.
type backlog struct {
	run   *Run
	topic string
	// registry is the URL of the schemas, if the records are Avro.
	registry string
	// events leaves out the tombstones, which records counts.
	events, records int64
	// customers is the sum of customer_no over all events.
	customers int64
	rows      []workload.Row
	last      []workload.Change
}

func withBacklog(f format, events int, bench func(context.Context, *backlog) error) benchmark {
	return func(ctx context.Context, r *Run) error {
		return r.onSite(func(s *site.Site) error {
			b, convert := &backlog{run: r}, func([]*kgo.Record) error { return nil }
			if f == asAvro {
				var avro workload.Avro
				registry := httptest.NewServer(avro.Registry())
				defer registry.Close()
				b.registry, convert = registry.URL, avro.Convert
			}
			if err := b.fill(ctx, s, int64(r.Scale(events)), convert); err != nil {
				return err
			}
			debug.FreeOSMemory() // so that this process doesn't collect garbage during a trial
			return bench(ctx, b)
		})
	}
}

func (r *Run) onSite(use func(*site.Site) error) error {
	s, err := site.New(r.Stack, r.Binary, site.Unique())
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

func (b *backlog) fill(ctx context.Context, s *site.Site, events int64, convert func([]*kgo.Record) error) error {
	slog.Info("filling a topic", "events", events)
	source, oracle := workload.New(5, workload.Orders), &workload.Oracle{Prefix: s.Prefix, Schema: "ifsapp"}
	b.topic = oracle.Topic(workload.Orders)
	if err := errors.Join(s.CreateTopic(ctx, b.topic, backlogPartitions), s.CreateTopic(ctx, oracle.TransactionTopic(), 1)); err != nil {
		return err
	}
	kafka, err := s.Kafka()
	if err != nil {
		return err
	}
	defer kafka.Close()
	var pending []*kgo.Record
	for b.last == nil {
		var changes []workload.Change
		if b.events < events {
			changes = source.Transaction()
		} else {
			b.last = source.Fill(workload.Orders, lastRows)
			changes = b.last
		}
		b.count(changes)
		pending = append(pending, oracle.Commit(changes)...)
		if len(pending) > 5000 || b.last != nil {
			if err := convert(pending); err != nil {
				return err
			}
			if err := kafka.ProduceSync(ctx, pending...).FirstErr(); err != nil {
				return err
			}
			b.records, pending = b.records+countIn(b.topic, pending), nil
		}
	}
	b.rows = source.Rows(workload.Orders)
	return nil
}

func countIn(topic string, records []*kgo.Record) (n int64) {
	for _, record := range records {
		if record.Topic == topic {
			n++
		}
	}
	return n
}

func (b *backlog) count(changes []workload.Change) {
	const customerNo = 4
	for _, c := range changes {
		if c.After != nil {
			b.events, b.customers = b.events+1, b.customers+int64(c.After[customerNo].(int32))
		}
		if c.After == nil || c.MovesKey() {
			b.events, b.customers = b.events+1, b.customers+int64(c.Before[customerNo].(int32))
		}
	}
}

// A drain moves the backlog to a new site, and calls arrived.
type drain func(s *site.Site, arrived wait) error

// A wait returns once the whole backlog shows at its destination.
type wait func(context.Context) error

func (b *backlog) intoPostgres(ctx context.Context, t *Trial, table string, move drain) error {
	return b.run.onSite(func(s *site.Site) error {
		conn, err := pgx.Connect(ctx, s.Stack.Postgres.In(s.Stack.TrackAWriter.Database).URL)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, "CHECKPOINT"); err != nil { // or one might fall into a trial
			return err
		}
		var keys []string
		for _, c := range b.last {
			keys = append(keys, fmt.Sprintf("('%s', %d)", c.After[0], c.After[1].(workload.Decimal).Unscaled))
		}
		from := " FROM " + s.Schema + "." + table
		if err := move(s, func(ctx context.Context) error {
			return until(ctx, lastRows, func() (found int64, err error) {
				err = conn.QueryRow(ctx, "SELECT count(*)"+from+" WHERE (order_no, line_no) IN ("+strings.Join(keys, ", ")+")").Scan(&found)
				return found, err
			})
		}); err != nil {
			return err
		}
		var rows int
		var hash string
		err = conn.QueryRow(ctx, `SELECT count(*), sum(hashtext(ROW(order_no, trim_scale(line_no::numeric), contract, part_no, customer_no,
			trim_scale(buy_qty_due::numeric), sale_unit_price, trim_scale(discount::numeric), wanted_delivery_date, note_text, rowstate,
			rowversion)::text))::text`+from).Scan(&rows, &hash)
		if err == nil && rows != len(b.rows) {
			err = fmt.Errorf("%d rows arrived, and the source has %d", rows, len(b.rows))
		}
		t.Answer = fmt.Sprintf("%d rows with the hash %s", rows, hash)
		return err
	})
}

func (b *backlog) intoIceberg(ctx context.Context, t *Trial, rows int64, move drain) error {
	return b.run.onSite(func(s *site.Site) error {
		opened, err := openStackLake(ctx, s)
		if err != nil {
			return err
		}
		defer opened.Close()
		name := lake.Name{Namespace: s.Bronze, Table: workload.Orders.Name}
		if err := move(s, func(ctx context.Context) error {
			return until(ctx, rows, func() (found int64, err error) {
				time.Sleep(40 * time.Millisecond) // a look costs more here than in PostgreSQL
				view, err := snapshot.Load(ctx, opened, name)
				if err != nil {
					return 0, err
				}
				for _, file := range view.Files {
					found += file.Rows
				}
				return found, nil
			})
		}); err != nil {
			return err
		}
		got, err := s.Trino(ctx, "SELECT count(customer_no), sum(customer_no) FROM lake."+name.String())
		if err != nil {
			return err
		}
		t.Answer = got[0]
		return site.RowsOf([][]any{{b.events, b.customers}}).Equal(got)
	})
}

func openStackLake(ctx context.Context, s *site.Site) (*lake.Lake, error) {
	for name, value := range s.Stack.Env {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	catalog, err := catalogs.ReadIceberg(s.Stack.LakeCatalog)
	if err != nil {
		return nil, err
	}
	return connect.Iceberg(ctx, catalog)
}

// until polls for a count. An error may only mean that the table doesn't exist yet.
func until(ctx context.Context, want int64, count func() (int64, error)) error {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		found, err := count()
		if err == nil && found >= want {
			return nil
		}
		if ctx.Err() != nil || time.Since(began) > drainLimit {
			return errors.Join(fmt.Errorf("only %d of %d arrived", found, want), err, context.Cause(ctx))
		}
	}
}
