package queries

import (
	"context"
	"errors"
	"math"
	"time"

	"lakegate/gateway/bases"
	"lakegate/gateway/encode"
	"lakegate/gateway/spool"
	"lakegate/gateway/trino"
)

// The first page is small, so that something shows at once. The next are large enough to hide the link's delay and
// to compress well. Sizes are of Trino's JSON. A page that fills slowly is published after pageDelay anyway.
const (
	firstPageBytes = 192 << 10
	pageGrowth     = 16
	// A stock client holds a page as objects, many times the size of its JSON.
	trinoPageBytes = 8 << 20

	firstPageDelay = 500 * time.Millisecond
	pageDelay      = 3 * time.Second

	// trinoQuotaShare leaves some of a quota to other queries when one stock client's result is larger than it.
	trinoQuotaShare = 0.875
	// readerTimeout is how long a full spool waits for a stock client to read on. It ends before Trino's default
	// client timeout does, so that the error names the real cause.
	readerTimeout = 4 * time.Minute
)

// A pager cuts one query's rows into pages and stores them.
type pager struct {
	manager *Manager
	query   *Query
	request Request
	encoder encode.Encoder
	// repeat is nil unless the client keeps its results.
	repeat *repeat
	// minRowBytes keeps rows of short values, such as nulls, from filling far more memory than their JSON.
	minRowBytes int

	index           int
	rows            int64
	size            int
	target, largest int
	// due fires when the open page has waited long enough. It is nil while that page is empty.
	due <-chan time.Time
}

func newPager(m *Manager, q *Query, request Request) *pager {
	largest := min(m.PageBytes, q.Caller.Limits.SpoolBytes/4, m.Spool.Max()/4)
	if q.API == TrinoAPI {
		largest = min(largest, trinoPageBytes)
	}
	return &pager{manager: m, query: q, request: request, largest: int(largest), target: int(min(largest, firstPageBytes))}
}

func (p *pager) add(ctx context.Context, reply *trino.Reply) error {
	if p.encoder == nil {
		columns, err := trino.ParseColumns(reply.Columns)
		if err != nil {
			return err
		}
		if len(columns) == 0 && len(reply.Rows) == 0 {
			return nil
		}
		if p.encoder, err = encode.New(p.query.Format, columns); err != nil {
			return err
		}
		p.minRowBytes = 8 * len(columns)
		if p.repeat, err = newRepeat(p.manager.Bases, p.query, p.request, columns); err != nil {
			return err
		}
	}
	emit := func(next row) error { return p.append(ctx, next) }
	for _, text := range reply.Rows {
		var err error
		if p.repeat != nil {
			err = p.repeat.add(text, emit)
		} else {
			err = p.append(ctx, row{text: text, position: bases.NoRow})
		}
		if err != nil {
			return err
		}
	}
	if p.due == nil && p.rows > 0 {
		p.due = time.After(pageDelay)
		if p.index == 0 {
			p.due = time.After(firstPageDelay)
		}
	}
	return nil
}

func (p *pager) append(ctx context.Context, next row) error {
	if p.size >= p.target {
		if err := p.publish(ctx); err != nil {
			return err
		}
	}
	if p.repeat != nil {
		p.repeat.appended(next)
	}
	p.rows++
	p.size += max(len(next.text), p.minRowBytes)
	return p.encoder.Append(next.text)
}

func (p *pager) publish(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx) // held rows make many pages with no request to Trino between them
	}
	page, err := p.store(ctx)
	if err == nil {
		p.query.update(func(s *Status) { s.add(page) })
	}
	return err
}

// finish stores the last page, if there is one. In the paged API an empty result has a page, for its schema.
func (p *pager) finish(ctx context.Context) (*Page, error) {
	if p.repeat != nil {
		if err := p.repeat.flush(func(next row) error { return p.append(ctx, next) }); err != nil {
			return nil, err
		}
	}
	if p.rows == 0 && (p.encoder == nil || p.index > 0 || p.query.API == TrinoAPI) {
		return nil, nil
	}
	page, err := p.store(ctx)
	return &page, err
}

// keep makes the finished result a base, and reports whether it is one.
func (p *pager) keep() bool { return p.repeat != nil && p.repeat.draft.Keep() }

func (p *pager) close() {
	if p.repeat != nil {
		p.repeat.close()
	}
}

func (p *pager) store(ctx context.Context) (Page, error) {
	data, err := p.encoder.Seal()
	if err == nil {
		err = p.put(ctx, data)
	}
	page := Page{Rows: p.rows, Bytes: int64(len(data)), SHA256: sha256Of(data)}
	if err == nil && p.repeat != nil {
		err = p.repeat.sealed(p.index, &page, p.encoder, data)
	}
	p.index, p.rows, p.size, p.due = p.index+1, 0, 0, nil
	p.target = min(p.target*pageGrowth, p.largest)
	return page, err
}

// put makes room if it must. A stock client's result may exceed the quota: it then moves at the client's pace.
func (p *pager) put(ctx context.Context, data []byte) error {
	q, share := p.query, 1.0
	switch {
	case p.index == 0 && q.Status().UpdateType != "":
		share = math.Inf(1) // a write that has happened must not fail for want of room for its row count
	case p.index > 0 && q.API == TrinoAPI:
		share = trinoQuotaShare
	}
	for {
		requested := q.lastRequested()
		err := q.folder.Put(p.index, data, share)
		full, ok := errors.AsType[*spool.FullError](err)
		if !ok {
			return err
		}
		if p.manager.evict(q.Caller.Account, full) {
			continue
		}
		if q.API != TrinoAPI || requested >= p.index {
			if share != trinoQuotaShare {
				return err
			}
			share = 1 // the client has read everything, so waiting for it would free nothing
			continue
		}
		q.Wait(ctx, readerTimeout, func(*Status) bool { return q.requested > requested })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if q.lastRequested() == requested {
			return err
		}
	}
}
