// Package source reads the database that Debezium captures, within the limits that its owners set.
//
// A DB describes a Table, of which a Selection holds the columns that we store. A Snapshot cuts a selection into ranges, and
// gives a range's checksums or its rows, with the values that Debezium would deliver. A Hasher computes the same checksums
// from a copy's rows.
package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"lakegate/bridge/source/connectors"
	"lakegate/internal/dial"
)

// DB is a source. It is safe for concurrent use, and its limits hold for all its users together.
type DB struct {
	dialect  dialect
	session  session
	config   Config
	schedule schedule
	now      func() time.Time
	// limiter is nil if there is no cap.
	limiter *rate.Limiter
	pool    *pool
	usage   meter
	// connectors says what must not be read.
	connectors *connectors.Client
}

// Open checks the config and the URL, and connects once unless that is outside the time windows.
func Open(ctx context.Context, address string, config Config) (*DB, error) {
	db, err := newDB(address, config)
	if err != nil {
		return nil, err
	}
	err = db.withConn(ctx, func(context.Context, conn) error { return nil })
	if err != nil && !errors.Is(err, ErrOutsideWindow) {
		return nil, err
	}
	return db, nil
}

// CheckURL refuses a URL that Open would, without connecting.
func CheckURL(address string) error {
	_, err := parseURL(address)
	return err
}

func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err == nil && dialects[u.Scheme] != nil && u.Opaque == "" && !splitsPassword(u) {
		return u, nil
	}
	return nil, errors.New("the source's URL is not valid: write it as SCHEME://USER:PASSWORD@HOST:PORT/DATABASE, where SCHEME is one of " +
		strings.Join(slices.Sorted(maps.Keys(dialects)), ", ") + ", and percent-encode special characters")
}

// splitsPassword reports whether a sign in the password has ended the login early, and put a part of it where messages show it.
func splitsPassword(u *url.URL) bool {
	firstOption, _, _ := strings.Cut(u.RawQuery, "=")
	return u.Fragment != "" || strings.Contains(u.EscapedPath()+firstOption, "@") || u.Path == "" && strings.Contains(u.RawQuery, "@")
}

func newDB(address string, config Config) (*DB, error) {
	u, err := parseURL(address)
	if err := errors.Join(err, config.Validate()); err != nil {
		return nil, err
	}
	config = config.withDefaults()
	u.Host = cmp.Or(config.Standby, u.Host)
	db := &DB{dialect: dialects[u.Scheme], config: config, now: time.Now, pool: newPool(config.Connections)}
	db.session = session{url: u, standby: config.Standby != "", statementTimeout: config.StatementTimeout, lockTimeout: config.LockTimeout}
	if config.RowsPerSecond != Unlimited {
		db.limiter = rate.NewLimiter(rate.Limit(config.RowsPerSecond), max(int(config.RowsPerSecond)/10, 1))
	}
	if db.connectors, err = connectors.New(config.Connect, config.follows); err != nil {
		return nil, err
	}
	db.schedule, err = parseWindows(config.Windows, config.TimeZone)
	return db, err
}

// String names the source without its login.
func (db *DB) String() string {
	return db.dialect.name() + " at " + db.session.url.Host + db.session.url.Path
}

// Connections is how many statements can run at once.
func (db *DB) Connections() int { return db.config.Connections }

// Usage is what all work has cost the source so far.
func (db *DB) Usage() Usage { return db.usage.read() }

// Close closes the idle connections. Every snapshot must have been closed.
func (db *DB) Close() { db.pool.closeIdle() }

// maxGrace is the most by which lakegate outwaits a statement's timeout.
const maxGrace = 5 * time.Second

// patience is how long an exchange may take. It lets the server's own timeout speak first.
func (db *DB) patience() time.Duration {
	return db.config.StatementTimeout + min(max(db.config.StatementTimeout, time.Second), maxGrace)
}

// connect fills a slot of the pool, or frees it.
func (db *DB) connect(ctx context.Context) (*link, error) {
	if l := db.pool.takeIdle(); l != nil {
		return l, nil
	}
	l, s := &link{}, db.session
	s.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{Timeout: dial.Timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return countedConn{socket, &l.received}, nil
	}
	limited, cancel := context.WithTimeout(ctx, min(dial.Timeout, db.patience()))
	defer cancel()
	var err error
	if l.conn, err = db.dialect.connect(limited, &s); err != nil {
		db.pool.free()
		return nil, db.explain(ctx, cmp.Or(limited.Err(), err))
	}
	return l, nil
}

// acquire waits for a connection, which the caller releases to the pool.
func (db *DB) acquire(ctx context.Context) (*link, error) {
	if err := db.CheckWindow(); err != nil {
		return nil, err
	}
	select {
	case db.pool.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := db.CheckWindow(); err != nil {
		db.pool.free()
		return nil, err
	}
	return db.connect(ctx)
}

// exchange bounds the time of some work on a connection, and counts it. After an error the connection is closed.
func (db *DB) exchange(ctx context.Context, l *link, usage *meter, work func(context.Context, conn) error) error {
	limited, cancel := context.WithTimeout(ctx, db.patience())
	defer cancel()
	err := work(limited, l.conn)
	usage.add(Usage{Statements: 1, Bytes: l.received.Swap(0)})
	if err == nil {
		return nil
	}
	l.close()
	return db.explain(ctx, cmp.Or(limited.Err(), err))
}

func (db *DB) withConn(ctx context.Context, work func(context.Context, conn) error) error {
	l, err := db.acquire(ctx)
	if err != nil {
		return err
	}
	defer db.pool.release(l)
	return db.exchange(ctx, l, &db.usage, work)
}

// pay waits until the cap allows so many more rows.
func (db *DB) pay(ctx context.Context, rows int64) error {
	for db.limiter != nil && rows > 0 {
		n := min(rows, int64(db.limiter.Burst()))
		if err := db.limiter.WaitN(ctx, int(n)); err != nil {
			<-ctx.Done() // the limiter gives up early if it foresees the deadline
			return ctx.Err()
		}
		rows -= n
	}
	return nil
}
