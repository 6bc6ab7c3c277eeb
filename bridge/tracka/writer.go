// Package tracka keeps a PostgreSQL table equal to its source: one row a key, with soft deletes.
//
// A batch is reduced to one change a key. One query finds the rows that exist and what the rules remember of
// them; new rows go in by COPY, and the others are changed by one UPDATE. Rows, quarantined records and the
// checkpoint share a transaction: a crash before its commit replays the batch, and a crash after it resumes
// past the batch.
package tracka

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"lakegate/bridge/change"
	"lakegate/catalogs/connect"
)

// Target names a table. With no Schema it is the table of that name in any schema, or else a new one in the
// schema of its source.
type Target struct {
	Schema, Name string
	// inactive is set while the table's name in PostgreSQL ends in change.InactiveSuffix.
	inactive bool
}

func (t Target) String() string { return change.Origin{Schema: t.Schema, Table: t.Name}.String() }

// relation is the table's name in PostgreSQL.
func (t Target) relation() string {
	if t.inactive {
		return t.Name + change.InactiveSuffix
	}
	return t.Name
}

func (t Target) identifier() string { return pgx.Identifier{t.Schema, t.relation()}.Sanitize() }

// Writer writes one table. After an error it must be closed.
type Writer struct {
	pool *pgxpool.Pool
	// stored is the state as committed, and next as the open transaction has it.
	stored, next state
	shared       *transaction
	// tx is shared's, once this writer has joined it.
	tx pgx.Tx
	// quarantined is how many records wait, or nil until they have been counted.
	quarantined *int64
}

// Open reads a table's state. It changes nothing in the database.
func Open(ctx context.Context, pool *pgxpool.Pool, target Target) (*Writer, error) {
	stored, err := loadState(ctx, pool, target)
	if err != nil {
		return nil, explain(target, err)
	}
	w := &Writer{pool: pool, stored: stored, next: stored}
	Share(w)
	return w, nil
}

// Stored is what the last commit left.
func (w *Writer) Stored() (*change.Schema, change.Checkpoint) {
	return w.stored.schema, w.stored.checkpoint
}

// Trust returns the table's trust status as of the last commit.
func (w *Writer) Trust(ctx context.Context) (change.Trust, error) {
	s := &w.stored
	if s.id == 0 {
		return change.Trust{}, nil
	}
	if w.quarantined == nil {
		if err := w.pool.QueryRow(ctx, `SELECT count(*) FROM lakegate.quarantine WHERE table_id = $1`, s.id).Scan(&w.quarantined); err != nil {
			return change.Trust{}, explain(s.target, err)
		}
	}
	return s.checkpoint.Evidence.Trust(s.checkpoint.Seq, &s.tableState.RowCounts, *w.quarantined), nil
}

// Write applies a batch in the open transaction.
func (w *Writer) Write(ctx context.Context, batch *change.Batch, counts *change.Counts) error {
	return w.shared.use(func() error {
		err := w.write(ctx, batch, counts)
		return explain(w.next.target, err)
	})
}

func (w *Writer) write(ctx context.Context, batch *change.Batch, counts *change.Counts) error {
	if err := w.begin(ctx); err != nil {
		return err
	}
	if err := w.evolve(ctx, batch.Schema); err != nil {
		return err
	}
	w.next.checkpoint = batch.Checkpoint
	w.next.tableState.RowCounts.Track(&batch.Checkpoint.Evidence)
	w.next.tableState.RowCounts.TrackColumns(w.next.current.Columns)
	batch.Schema.KeepCurrent(batch.Events)
	adapt(w.next.current, batch.Events, counts)
	for run := range w.next.tableState.Runs(batch.Events) {
		apply := w.applyRows
		if run[0].Op == change.Truncate {
			apply = w.applyTruncate
		}
		if err := apply(ctx, run, counts); err != nil {
			return err
		}
	}
	return w.quarantine(ctx, batch)
}

// The planner knows nothing of a batch's arrays, and would scan the whole table for a large one. The timeouts
// keep a user's lock from holding a worker, and a writer that vanished from holding its table.
const beginning = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
	SET LOCAL lock_timeout = '1s'; SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL client_encoding = 'UTF8'`

func (w *Writer) begin(ctx context.Context) (err error) {
	if w.tx != nil {
		return nil
	}
	if w.stored.id == 0 {
		if err := install(ctx, w.pool); err != nil {
			return err
		}
	}
	if w.shared.tx == nil {
		if w.shared.tx, err = w.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginning}); err != nil {
			return err
		}
	}
	w.tx = w.shared.tx
	if err := w.next.claim(ctx, w.tx); err != nil {
		return err
	}
	return w.next.upgrade(ctx, w.tx)
}

// Commit ends the transaction, for all writers that share it.
func (w *Writer) Commit(ctx context.Context) error {
	return w.shared.use(func() error { return w.shared.commit(ctx) })
}

// Close rolls back what was not committed.
func (w *Writer) Close() { w.shared.rollBack() }

// ErrLocked means that the writer timed out waiting for a lock.
var ErrLocked = errors.New("another session holds a lock on it; pg_locks shows which")

// explain adds the table's name to an error, and turns one that retrying can't fix into a Stop.
func explain(target Target, err error) error {
	var refusal *pgconn.PgError
	if err == nil || errors.As(err, new(change.Stop)) {
		return err
	}
	if !errors.As(err, &refusal) || errors.As(err, new(*pgconn.ConnectError)) {
		return fmt.Errorf("PostgreSQL table %s: %w", target, connect.ExplainPostgres(err))
	}
	if refusal.Code == "55P03" {
		return fmt.Errorf("PostgreSQL table %s: %w", target, ErrLocked)
	}
	remedy, stops := remedies[refusal.Code]
	if !stops {
		remedy, stops = remedies[refusal.Code[:2]]
	}
	if !stops {
		return fmt.Errorf("PostgreSQL table %s: %w", target, err)
	}
	return change.Stopf("PostgreSQL table %s: %w.\nNothing was lost. %s", target, err, remedy)
}

// remedies are by SQLSTATE, or by its class.
var remedies = map[string]string{
	"42P07": "lakegate writes only to tables that it created: rename or drop that one, or set another name under `tables`",
	"42501": "Make the writer's role the owner of the table, and let it create in the database and in the schema",
	"2BP01": "A column has to change: drop the views that use it, and create them again afterwards",
	"0A000": "A column has to change: drop the views that use it, and create them again afterwards",
	"22P05": "The database's encoding can't hold the source's text: use a UTF8 database",
	"54":    "Leave some columns out with `exclude`",
	"23":    "Drop the constraint that was added to the table",
	"42":    "Undo the change that was made to the table by hand",
}
