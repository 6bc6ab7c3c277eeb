package tracka

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// transaction is the PostgreSQL transaction of one writer, or of a group's. A writer joins it with its first batch.
type transaction struct {
	writers []*Writer

	// mu gives the connection to one writer at a time.
	mu sync.Mutex
	tx pgx.Tx
	// exclusive is set once tx has locked readers out of every table.
	exclusive bool
	// failed keeps the others from committing without a writer whose work was lost.
	failed error
}

// Share makes writers that have written nothing yet use one transaction. They may then write at the same time.
// The first Commit stores what all of them have written, and the first Close gives it all up.
func Share(writers ...*Writer) {
	shared := &transaction{writers: writers}
	for _, w := range writers {
		w.shared = shared
	}
}

// use calls work with the connection to itself.
func (t *transaction) use(work func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed == nil {
		t.failed = work()
	}
	return t.failed
}

func (t *transaction) commit(ctx context.Context) error {
	joined := slices.DeleteFunc(slices.Clone(t.writers), func(w *Writer) bool { return w.tx == nil })
	if len(joined) == 0 {
		return nil
	}
	for _, w := range joined {
		if err := w.next.save(ctx, t.tx); err != nil {
			return explain(w.next.target, err)
		}
	}
	if err := t.tx.Commit(ctx); err != nil {
		return explain(joined[0].next.target, err)
	}
	for _, w := range joined {
		w.stored, w.tx = w.next, nil
	}
	t.tx, t.exclusive = nil, false
	return nil
}

var errRolledBack = errors.New("the PostgreSQL transaction was rolled back")

func (t *transaction) rollBack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tx == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = t.tx.Rollback(ctx) // if this fails, pgx drops the connection, which rolls back too
	t.tx, t.failed = nil, errRolledBack
}

// maxLockOrders is in how many orders lockReadersOut tries the tables before the step is given up.
const maxLockOrders = 8

// lockReadersOut comes before a group's DDL. Locking one table after another would deadlock with a query that joins them, and
// PostgreSQL may end that query after a second. So this takes all locks or none within half a second, beginning with each table in turn.
func (t *transaction) lockReadersOut(ctx context.Context) error {
	if t.exclusive || len(t.writers) == 1 {
		return nil
	}
	var names []string
	for _, w := range t.writers {
		if w.next.hasTable() {
			names = append(names, viewName(w.next.target), w.next.target.identifier())
		}
	}
	rows, _ := t.tx.Query(ctx, `SELECT name FROM unnest($1::text[]) name WHERE to_regclass(name) IS NOT NULL`, names)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, first := range rand.Perm(len(names))[:min(len(names), maxLockOrders)] {
		if t.exclusive, err = t.tryLocks(ctx, slices.Concat(names[first:], names[:first])); t.exclusive || err != nil {
			return err
		}
	}
	return ErrLocked
}

func (t *transaction) tryLocks(ctx context.Context, names []string) (locked bool, err error) {
	if _, err := t.tx.Exec(ctx, "SAVEPOINT locks; SET LOCAL statement_timeout = '500ms'"); err != nil {
		return false, err
	}
	end := "SET LOCAL statement_timeout TO DEFAULT; RELEASE locks"
	_, err = t.tx.Exec(ctx, "LOCK TABLE "+strings.Join(names, ", "))
	locked = err == nil
	if refusal := new(pgconn.PgError); errors.As(err, &refusal) && refusal.Code == "57014" {
		end = "ROLLBACK TO locks; RELEASE locks"
	} else if err != nil {
		return false, err
	}
	_, err = t.tx.Exec(ctx, end)
	return locked, err
}
