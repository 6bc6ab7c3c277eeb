//go:build integration

package books

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/link"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/dev/workload"
)

// A database is a real one, with real Debezium in a Connect worker of its own.
type database struct {
	*run
	db *sql.DB
	// rowBytes is about what an inserted row takes on the wire, which is the connector's link to the database.
	rowBytes int64
	wire     *link.Link

	options stack.ConnectOptions
	connect stack.Connect
	worker  *stack.Process
}

type capture func(context.Context, stack.Connect, site.Connector) (string, error)

func newPostgres(r *run, opening []workload.Change) source {
	src, err := r.site.NewSource(r.Context(), site.DDL(allTables...))
	require.NoError(r, err)
	d := &database{run: r, rowBytes: 80, db: r.open("pgx", src.URL+"&default_query_exec_mode=simple_protocol&search_path="+r.site.Schema)}
	d.start(opening, src.Host, stack.DebeziumPostgres, src.Capture)
	return d
}

func newMySQL(r *run, opening []workload.Change) source {
	admin := stacktest.MySQL(r.T)
	src, err := r.site.NewMySQLSource(r.Context(), admin, site.DDL(allTables...))
	require.NoError(r, err)
	d := &database{run: r, rowBytes: 20, db: r.open("mysql", admin.DSN(r.site.Schema))}
	d.start(opening, admin.Host, stack.DebeziumMySQL, src.Capture)
	return d
}

func (r *run) open(driver, address string) *sql.DB {
	db, err := sql.Open(driver, address)
	require.NoError(r, err)
	db.SetMaxIdleConns(2 * clerks)
	r.Cleanup(func() { require.NoError(r, db.Close()) })
	return db
}

func (d *database) start(opening []workload.Change, address, plugin string, capture capture) {
	require.NoError(d, write(d.Context(), d.db, opening, (*sql.Tx).Commit))
	d.createTopics(d)
	jars, err := d.site.Stack.Cache.Jars(d.Context(), plugin)
	require.NoError(d, err)
	// Offsets are stored only when a task stops in good order, so kill -9 repeats all since then.
	d.options = stack.ConnectOptions{
		Dir: filepath.Join(d.site.Dir, "connect"), Group: d.site.Prefix + "-connect", Plugins: []string{jars},
		Config: map[string]string{
			"offset.flush.interval.ms": "86400000", "offset.flush.timeout.ms": "100000", "task.shutdown.graceful.timeout.ms": "100000",
			"session.timeout.ms": "6000", "heartbeat.interval.ms": "1000",
		},
	}
	d.startWorker()
	d.wire, err = link.Open(address, link.Shape{})
	require.NoError(d, err)
	d.Cleanup(d.wire.Close)
	_, port, err := net.SplitHostPort(d.wire.Addr())
	require.NoError(d, err)
	_, err = capture(d.Context(), d.connect, site.Connector{Tables: []string{".*"}, Settings: map[string]string{
		"database.port": port, "slot.retry.delay.ms": "1000", "slot.max.retries": "100",
		// A broken connection is mended only by the restart that follows it.
		"retriable.restart.connector.wait.ms": "60000", "connect.keep.alive": "false",
	}})
	require.NoError(d, err)
}

func (d *database) startWorker() {
	var err error
	d.connect, d.worker, err = d.site.Stack.StartConnect(d.Context(), d.options)
	require.NoError(d, err)
	d.Cleanup(d.worker.Kill)
}

func (d *database) topic(t *workload.Table) string {
	return d.site.Prefix + "." + d.site.Schema + "." + t.Name
}

func (d *database) commit(ctx context.Context, _ int, changes []workload.Change) error {
	return write(ctx, d.db, changes, func(tx *sql.Tx) error { return d.ledger.commit(changes, tx.Commit) })
}

// stall opens a Kafka transaction in each of the topic's partitions. Until it is aborted, the broker withholds all that
// Debezium writes there from readers of committed records.
func (d *database) stall(t *workload.Table) (waiting func() int64, release func()) {
	ctx, topic := d.Context(), d.topic(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(d.site.Stack.Kafka), kgo.DisableClientMetrics(), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.TransactionalID(topic), kgo.TransactionTimeout(15*time.Minute))
	require.NoError(d, err)
	d.Cleanup(client.Close)
	require.NoError(d, client.BeginTransaction())
	for partition := range int32(partitions) {
		require.NoError(d, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: partition, Value: []byte("never committed")}).FirstErr())
	}
	waiting = func() (records int64) {
		readable, err := kadm.NewClient(client).ListCommittedOffsets(ctx, topic)
		require.NoError(d, errors.Join(err, readable.Error()))
		readable.Each(func(end kadm.ListedOffset) { records -= end.Offset })
		return records + d.records(topic) - partitions
	}
	return waiting, func() { require.NoError(d, client.EndTransaction(ctx, kgo.TryAbort)) }
}

// breakIn slows the wire, and stalls it when Kafka has a tenth of the transaction. The connector is then restarted, so it stores an
// offset within the transaction, and goes on from there.
func (d *database) breakIn(changes []workload.Change, meanwhile func()) {
	const crossing = 20 // seconds
	topic := d.topic(workload.VoucherLines)
	var before int64
	require.NoError(d, write(d.Context(), d.db, changes, func(tx *sql.Tx) error {
		before = d.records(topic)
		d.wire.Reshape(link.Shape{BitsPerSecond: 8 * d.rowBytes * int64(len(changes)) / crossing})
		return d.ledger.commit(changes, tx.Commit)
	}))
	d.awaitRecords(topic, before+int64(len(changes)/10))
	d.wire.Stall()
	meanwhile()
	d.wire.Cut()
	d.wire.Reshape(link.Shape{})
	d.wire.Restore()
	require.NoError(d, d.connect.RestartTask(d.Context(), d.site.Prefix))
}

func (d *database) crash() {
	d.worker.Kill()
	d.startWorker()
}

// write makes the changes in one transaction, with SQL that both databases take, and leaves the commit to the caller.
func write(ctx context.Context, db *sql.DB, changes []workload.Change, commit func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for len(changes) > 0 {
		var statement string
		statement, changes = nextStatement(changes)
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return commit(tx)
}

func nextStatement(changes []workload.Change) (statement string, rest []workload.Change) {
	c, n := changes[0], 0
	var list []string
	switch {
	case c.Before == nil:
		for ; n < min(len(changes), 5000) && changes[n].Table == c.Table && changes[n].Before == nil; n++ {
			list = append(list, "("+strings.Join(literals(changes[n].After), ", ")+")")
		}
		return fmt.Sprintf("INSERT INTO %s VALUES %s", c.Table.Name, strings.Join(list, ", ")), changes[n:]
	case c.After == nil:
		statement = "DELETE FROM " + c.Table.Name
	default:
		statement = fmt.Sprintf("UPDATE %s SET %s", c.Table.Name, equations(c.Table, c.After, ", "))
	}
	return statement + " WHERE " + equations(c.Table, c.Before[:c.Table.Keys], " AND "), changes[1:]
}

func equations(t *workload.Table, row workload.Row, separator string) string {
	list := literals(row)
	for i := range list {
		list[i] = t.Columns[i].Name + " = " + list[i]
	}
	return strings.Join(list, separator)
}

func literals(row workload.Row) []string {
	list := make([]string, len(row))
	for i, value := range row {
		list[i] = fmt.Sprint(value)
		if amount, ok := value.(workload.Decimal); ok {
			list[i] = fmt.Sprintf("%d * 0.01", amount.Unscaled)
		}
	}
	return list
}
