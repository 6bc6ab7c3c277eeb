package bridge

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"lakegate/catalogs/connect"
)

// postgresPools are the pools of Track A. A pool can't grow, so a config that needs more connections than any before it gets
// a new one. The tables that go on under an earlier config keep theirs.
type postgresPools struct {
	mu    sync.Mutex
	pools []*lazy[*pgxpool.Pool]
	// size is that of the last pool.
	size int
}

func (p *postgresPools) atLeast(url string, size int) *lazy[*pgxpool.Pool] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if size > p.size {
		open := func(ctx context.Context) (*pgxpool.Pool, error) { return openPostgres(ctx, url, size) }
		p.pools, p.size = append(p.pools, &lazy[*pgxpool.Pool]{open: open}), size
	}
	return p.pools[len(p.pools)-1]
}

func (p *postgresPools) close() {
	for _, l := range p.pools {
		if pool, opened := l.finish(); opened {
			pool.Close()
		}
	}
}

func openPostgres(ctx context.Context, url string, size int) (*pgxpool.Pool, error) {
	if url == "" {
		return nil, errors.New("there is no Track A: give --postgres URL, or set catalogs.tracka")
	}
	checked, err := connect.Postgres(ctx, url)
	if err != nil {
		return nil, err
	}
	defer checked.Close()
	config := checked.Config()
	config.MaxConns = int32(size)
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}
