package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/workload"
)

var (
	// Iceberg's sink doesn't start on Kafka Connect 4.4.
	peerRuntime = []string{"org.apache.kafka:connect-runtime:4.1.1", "org.slf4j:slf4j-simple:1.7.36"}

	// kafkaJVM has the options that Kafka's own start scripts set.
	kafkaJVM = []string{"-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35", "-XX:MaxInlineLevel=15"}

	jdbcSinkJars = []string{
		"io.debezium:debezium-connector-jdbc:3.5.0.Final",
		// Hibernate loads every Jackson module that it can see, and fails on the worker's copies.
		"com.fasterxml.jackson.datatype:jackson-datatype-jdk8:2.19.0",
		"com.fasterxml.jackson.module:jackson-module-blackbird:2.19.0",
		"com.fasterxml.jackson.module:jackson-module-jakarta-xmlbind-annotations:2.19.0",
	}
	icebergSinkJars = []string{
		"org.apache.iceberg:iceberg-kafka-connect:1.12.0", "org.apache.iceberg:iceberg-kafka-connect-transforms:1.12.0",
		"org.apache.iceberg:iceberg-parquet:1.12.0", "org.apache.iceberg:iceberg-orc:1.12.0",
		"org.apache.iceberg:iceberg-aws:1.12.0", "org.apache.iceberg:iceberg-aws-bundle:1.12.0",
		"org.apache.hadoop:hadoop-client-api:3.4.2", "org.apache.hadoop:hadoop-client-runtime:3.4.2",
		"org.postgresql:postgresql:42.7.13",
	}
)

const peerBatch = "5000"

// A connectPeer is a Kafka Connect worker with one sink. It lives through all rounds, so that its code is compiled.
type connectPeer struct {
	*backlog
	api     stack.Connect
	process *stack.Process
}

func (b *backlog) startPeer(ctx context.Context, jars []string) (*connectPeer, error) {
	plugin, err := b.run.Stack.Cache.Jars(ctx, jars...)
	if err != nil {
		return nil, err
	}
	options := stack.ConnectOptions{Dir: b.run.Dir, Group: b.topic + "-worker", Runtime: peerRuntime, Plugins: []string{plugin}, JVM: kafkaJVM}
	if b.registry != "" {
		converter, err := b.run.Stack.Cache.AvroPlugin(ctx)
		if err != nil {
			return nil, err
		}
		options.Plugins, options.Config = append(options.Plugins, converter), avroConverters(b.registry)
	}
	api, process, err := b.run.Stack.StartConnect(ctx, options)
	return &connectPeer{b, api, process}, err
}

// avroConverters has Apicurio's converter read Confluent's framing, and fetch each schema once.
func avroConverters(registry string) map[string]string {
	config := map[string]string{}
	for _, converter := range []string{"key.converter", "value.converter"} {
		config[converter] = stack.AvroConverter
		config[converter+".apicurio.registry.url"] = registry + workload.ApicurioPath
		config[converter+".apicurio.registry.headers.enabled"] = "false"
		config[converter+".apicurio.registry.id-handler"] = "io.apicurio.registry.serde.Legacy4ByteIdHandler"
		config[converter+".apicurio.registry.check-period-ms"] = "3600000"
	}
	return config
}

// drain times a connector from the moment that its tasks, one for each partition, are running.
func (p *connectPeer) drain(ctx context.Context, t *Trial, name string, config map[string]string, arrived wait) error {
	maps.Copy(config, map[string]string{
		"topics": p.topic, "tasks.max": strconv.Itoa(backlogPartitions),
		"header.converter":                   "org.apache.kafka.connect.storage.StringConverter",
		"consumer.override.max.poll.records": peerBatch, "consumer.override.max.partition.fetch.bytes": "8388608",
	})
	if err := p.api.Put(ctx, name, config); err != nil {
		return err
	}
	err := p.process.Await(ctx, func(ctx context.Context) error { return p.api.Started(ctx, name, backlogPartitions) })
	if err == nil {
		running, stop := context.WithCancelCause(ctx)
		go func() { stop(p.awaitFailure(running, name)) }()
		err = t.Time(func() error { return arrived(running) }, p.process.PID())
		stop(nil)
	}
	return errors.Join(err, p.api.Delete(context.WithoutCancel(ctx), name))
}

func (p *connectPeer) awaitFailure(ctx context.Context, name string) error {
	for ctx.Err() == nil {
		time.Sleep(3 * time.Second)
		if trace, _ := p.api.Failure(ctx, name); trace != "" {
			return errors.New(trace)
		}
	}
	return nil
}

func ordersTableIn(s *site.Site) string {
	return fmt.Sprintf("CREATE SCHEMA %[1]s; CREATE TABLE %[1]s.orders_tab (%s)", s.Schema, workload.Orders.Definition())
}

func (p *connectPeer) toPostgres(ctx context.Context, t *Trial) error {
	return p.intoPostgres(ctx, t, "orders_tab", func(s *site.Site, arrived wait) error {
		writer := s.Stack.TrackAWriter
		if err := writer.Execute(ctx, ordersTableIn(s)); err != nil {
			return err
		}
		return p.drain(ctx, t, s.Prefix, map[string]string{
			"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
			"connection.url":  writer.JDBC() + "?reWriteBatchedInserts=true", "connection.username": writer.User, "connection.password": writer.Password,
			"collection.name.format": s.Schema + ".orders_tab",
			"insert.mode":            "upsert", "primary.key.mode": "record_key", "delete.enabled": "true",
			// Its other speed-up, UNNEST, fails on Oracle's unscaled numbers. The driver joins the inserts instead.
			"batch.size": peerBatch, "use.reduction.buffer": "true",
		}, arrived)
	})
}

// The sink appends each event's row, as bronze does, and drops the tombstones.
func (p *connectPeer) toIceberg(ctx context.Context, t *Trial) error {
	return p.intoIceberg(ctx, t, p.events, func(s *site.Site, arrived wait) error {
		control := s.Prefix + "-control"
		if err := s.CreateTopic(ctx, control, 1); err != nil {
			return err
		}
		// Two tasks would race to create it.
		if _, err := s.Trino(ctx, "CREATE SCHEMA lake."+s.Bronze); err != nil {
			return err
		}
		config := map[string]string{
			"connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
			"transforms":      "debezium", "transforms.debezium.type": "org.apache.iceberg.connect.transforms.DebeziumTransform",
			"iceberg.tables": s.Bronze + ".orders_tab", "iceberg.tables.auto-create-enabled": "true",
			"iceberg.tables.auto-create-props.format-version": "2",
			// With the default of five minutes, the benchmark would measure the wait for a commit.
			"iceberg.control.commit.interval-ms": "2000", "iceberg.control.topic": control,
			"iceberg.kafka.auto.offset.reset": "earliest",
		}
		for key, value := range javaCatalog(s.Stack) {
			config["iceberg.catalog."+key] = value
		}
		config["iceberg.catalog"] = "lake"
		return p.drain(ctx, t, s.Prefix, config, arrived)
	})
}

// javaCatalog has the properties by which Iceberg's Java library reaches the stack's lake.
func javaCatalog(d *stack.Description) map[string]string {
	return map[string]string{
		"catalog-impl": "org.apache.iceberg.jdbc.JdbcCatalog", "uri": d.IcebergCatalog.JDBC(),
		"jdbc.user": d.IcebergCatalog.User, "jdbc.password": d.IcebergCatalog.Password,
		"warehouse": d.Env["LAKEGATE_WAREHOUSE"], "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
		"s3.endpoint": d.S3.Endpoint, "s3.path-style-access": "true", "client.region": d.S3.Region,
		"s3.access-key-id": d.S3.AccessKey, "s3.secret-access-key": d.S3.SecretKey,
	}
}

// copyAndUpsert is the floor: no Kafka, no JSON, and only each live key's last row.
func (b *backlog) copyAndUpsert(ctx context.Context, t *Trial) error {
	return b.intoPostgres(ctx, t, "orders_tab", func(s *site.Site, _ wait) error {
		conn, err := pgx.Connect(ctx, s.Stack.TrackAWriter.URL)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		table, names := s.Schema+".orders_tab", workload.Orders.Names()
		if _, err := conn.Exec(ctx, ordersTableIn(s)+"; CREATE TEMP TABLE staged (LIKE "+table+")"); err != nil {
			return err
		}
		values := slices.Clone(names[workload.Orders.Keys:])
		for i, name := range values {
			values[i] = name + " = excluded." + name
		}
		return t.Time(func() error {
			rows := pgx.CopyFromSlice(len(b.rows), func(i int) ([]any, error) { return b.rows[i], nil })
			if _, err := conn.CopyFrom(ctx, pgx.Identifier{"staged"}, names, rows); err != nil {
				return err
			}
			_, err := conn.Exec(ctx, "INSERT INTO "+table+" SELECT * FROM staged ON CONFLICT (order_no, line_no) DO UPDATE SET "+strings.Join(values, ", "))
			return err
		})
	})
}
