// Package bridge is the config of the pipeline from Kafka, or from files, to a table's layers, and opens those layers:
// Track A in PostgreSQL, and bronze, silver and history in Iceberg.
//
// It runs nothing. Package runner schedules the work of a running bridge, and package admin serves the commands.
package bridge

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/keyindex"
	"lakegate/bridge/source"
	"lakegate/bridge/txlog"
	"lakegate/internal/iceberg/lake"
)

// Options say where a bridge's tables and its own files are.
type Options struct {
	DataDir  string
	OpenLake func(context.Context) (*lake.Lake, error)
	// PostgresURL is Track A's database, or empty if there is none.
	PostgresURL string
	// WithTrackA puts a table on Track A whatever its SLA, unless its tracks are set explicitly.
	WithTrackA bool
	// SourceURL is the database that Debezium captures, or empty if there is none. SourceErr says why one that is named
	// can't be used, which only fails work that needs it.
	SourceURL string
	SourceErr error
	// KeepBronze is retention.bronze, or 0 for ever.
	KeepBronze time.Duration
	// Needs, if set, tells which of a table's events are still needed outside the bridge.
	Needs func(ctx context.Context, table string) ([]Need, error)
}

// Need says that a reader has yet to get the events after a Seq, so that no trim may pass it.
type Need struct {
	Reader string
	After  int64
}

// Limits are the sizes and times that the config doesn't set.
type Limits struct {
	// BatchBytes is the size at which a batch for Track A or bronze is cut.
	BatchBytes int
	Silver     silver.Limits
	Step       pump.Limits
	// Idle is how long a table is quiet before it closes its connection to Kafka, and then how often it runs maintenance.
	Idle time.Duration
}

// Bridge connects to each server on first use, so that an outage of one doesn't block the others.
// It is safe for concurrent use, and its fields must not change once it is in use.
type Bridge struct {
	Config  Config
	DataDir string
	Limits  Limits
	// KeepBronze and Needs are as in Options.
	KeepBronze time.Duration
	Needs      func(ctx context.Context, table string) ([]Need, error)

	postgresURL string
	withTrackA  bool
	hasSource   bool
	registry    *debezium.Registry
	pool        *lazy[*pgxpool.Pool]

	*connections
}

// connections are shared by a bridge and all that With makes of it.
type connections struct {
	lake     lazy[*lake.Lake]
	postgres postgresPools
	indexes  lazy[*keyindex.Store]
	source   lazy[*source.DB]
	// tempIndex is the folder of a key index that Close removes.
	tempIndex string
}

// New validates the config. It connects to nothing.
func New(config Config, options Options) (*Bridge, error) {
	if err := config.Validate(options.PostgresURL != ""); err != nil {
		return nil, err
	}
	registry, err := debezium.NewRegistry(config.Registry)
	if err != nil {
		return nil, err
	}
	b := &Bridge{
		Config: config, DataDir: options.DataDir, KeepBronze: options.KeepBronze, Needs: options.Needs,
		Limits:      Limits{BatchBytes: pump.BatchBytes, Silver: silver.DefaultLimits, Step: pump.DefaultLimits, Idle: 10 * time.Second},
		postgresURL: options.PostgresURL, withTrackA: options.WithTrackA, registry: registry, connections: &connections{},
	}
	b.lake.open, b.indexes.open = options.OpenLake, b.openIndexesOrTemp
	b.pool = b.postgres.atLeast(b.postgresURL, config.TrackAConnections())
	b.hasSource = options.SourceURL != "" || options.SourceErr != nil
	b.source.open = func(ctx context.Context) (*source.DB, error) { return b.openSource(ctx, options) }
	return b, nil
}

// Lake returns the shared lake, which Close closes.
func (b *Bridge) Lake(ctx context.Context) (*lake.Lake, error) { return b.lake.get(ctx) }

// Postgres returns the shared pool of Track A, which Close closes.
func (b *Bridge) Postgres(ctx context.Context) (*pgxpool.Pool, error) { return b.pool.get(ctx) }

// HasPostgres reports whether there is a database for Track A.
func (b *Bridge) HasPostgres() bool { return b.postgresURL != "" }

// Source returns the shared source, whose limits hold for all its users together. Close closes it.
func (b *Bridge) Source(ctx context.Context) (*source.DB, error) { return b.source.get(ctx) }

// HasSource reports whether a source is named.
func (b *Bridge) HasSource() bool { return b.hasSource }

func (b *Bridge) openSource(ctx context.Context, options Options) (*source.DB, error) {
	switch {
	case !b.hasSource:
		return nil, errors.New("there is no source: give --source URL, or set catalogs.source")
	case options.SourceErr != nil:
		return nil, options.SourceErr
	}
	return source.Open(ctx, options.SourceURL, b.Config.Source.Following(b.Config.Kafka.Matches))
}

// NewDecoder returns a decoder that uses the shared schema registry.
func (b *Bridge) NewDecoder() *debezium.Decoder { return debezium.NewDecoder(b.registry) }

// TransactionLogs returns the connectors' transaction topics, which the caller closes.
func (b *Bridge) TransactionLogs(cluster *kafka.Cluster) *txlog.Logs {
	return txlog.New(cluster, b.registry)
}

// RequireOwnIndex makes silver and history fail while another process has the data folder's key index open, where
// they would otherwise build a temporary one. It must be called before any of them is opened.
func (b *Bridge) RequireOwnIndex() { b.indexes.open = b.openIndexes }

func (b *Bridge) openIndexes(context.Context) (*keyindex.Store, error) {
	return keyindex.Open(filepath.Join(b.DataDir, "index"))
}

func (b *Bridge) openIndexesOrTemp(ctx context.Context) (*keyindex.Store, error) {
	store, err := b.openIndexes(ctx)
	if !errors.Is(err, keyindex.ErrBusy) {
		return store, err
	}
	if b.tempIndex, err = os.MkdirTemp(b.DataDir, "spare-index-"); err != nil {
		return nil, err
	}
	return keyindex.Open(b.tempIndex)
}

// Close closes what was opened. All work must have ended.
func (b *Bridge) Close() {
	var problems []error
	if indexes, opened := b.indexes.finish(); opened {
		problems = append(problems, indexes.Close())
	}
	if b.tempIndex != "" {
		problems = append(problems, os.RemoveAll(b.tempIndex))
	}
	b.postgres.close()
	if db, opened := b.source.finish(); opened {
		db.Close()
	}
	if value, opened := b.lake.finish(); opened {
		problems = append(problems, value.Close())
	}
	if err := errors.Join(problems...); err != nil {
		slog.Warn("closing", "error", err)
	}
}
