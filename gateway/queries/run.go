package queries

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"lakegate/gateway/audit"
	"lakegate/gateway/clusters"
	"lakegate/gateway/fault"
	"lakegate/gateway/limits"
	"lakegate/gateway/spool"
	"lakegate/gateway/sqltext"
	"lakegate/gateway/trino"
	"lakegate/internal/diskspace"
)

const (
	maxQueueWait = 10 * time.Minute
	// followWait is how long a stock client has to ask for the first page of a statement that isn't a read.
	followWait = time.Minute
)

// A run takes one query from the queue to its end.
type run struct {
	manager *Manager
	query   *Query
	request Request
	route   *clusters.Route
	ticket  *limits.Ticket
	record  audit.Record

	// started is true once Trino may have begun the statement.
	started bool
	// last is the final page. It is published with the end, so that a small result is whole in one reply.
	last       *Page
	kept       bool
	trinoError json.RawMessage
}

func (r *run) run(ctx context.Context) {
	q := r.query
	defer close(q.done)
	defer q.cancel(nil)
	err := r.execute(ctx)
	r.ticket.Release()
	q.Touch()

	status := q.Status()
	var size int
	if err == nil {
		status.State, status.Kept = Finished, r.kept
		if r.last != nil {
			status.add(*r.last)
		}
		size, err = q.save(status)
	}
	if err != nil {
		if full, ok := errors.AsType[*spool.FullError](err); ok {
			err = r.manager.spoolFull(full)
		} else if diskspace.IsFull(err) {
			err = r.manager.spoolFull(&spool.FullError{Disk: true})
		}
		status.fail(q.clientError(err, r.started))
		status.TrinoError = r.trinoError
		defer q.folder.DropPages()
		if size, err = q.save(status); err != nil {
			slog.Error("gateway: can't record a query's end in the spool", "id", q.ID, "error", err)
		}
	}
	r.manager.chargeMemory(q, size)
	r.record.Seconds = time.Since(r.record.Time).Round(time.Millisecond).Seconds()
	r.manager.record(q.withOutcome(r.record, status))
	q.update(func(s *Status) { *s, q.auditRecord = status, audit.Record{} })
}

func (r *run) execute(ctx context.Context) (err error) {
	defer func() {
		// The Arrow and Parquet libraries report some errors by panic. One result must not end the others.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if err := r.manager.Audit.Begin(r.record, r.query.Kind == sqltext.Write); err != nil {
		return err
	}
	if _, err := r.query.save(r.query.Status()); err != nil {
		return err
	}
	select {
	case <-r.ticket.Granted:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(maxQueueWait):
		return fault.New(fault.QueueFull, "the query waited %s at the gateway for others to end: try again later", maxQueueWait)
	}
	for {
		err := r.attempt(ctx)
		if !fault.Is(err, fault.Unavailable) || !r.canFailOver() {
			return err
		}
		slog.Warn("gateway: moving a query to another cluster", "id", r.query.ID, "cause", err)
		r.trinoError = nil
	}
}

// canFailOver reports whether the query can start over on another cluster without anyone noticing.
func (r *run) canFailOver() bool {
	harmless := !r.started || (r.query.Kind == sqltext.Read && len(r.query.Status().Pages) == 0)
	return harmless && r.route.Available()
}

func (r *run) attempt(ctx context.Context) error {
	cluster, release, err := r.route.Take(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer release()
	err = r.runOn(ctx, cluster)
	// An error that Trino reports is the query's alone: any user can provoke one, with fail().
	if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Code == fault.Unavailable && failure.TrinoError == "" {
		r.manager.Clusters.MarkDown(cluster, err)
	}
	return err
}

func (r *run) runOn(ctx context.Context, cluster *clusters.Cluster) error {
	header := trino.SessionHeader(r.request.Header, r.request.Caller.User)
	if r.route.Transaction != "" {
		header.Set(trino.HeaderTransaction, r.route.Transaction)
	}
	cursor, first, err := cluster.Client.Submit(ctx, cmp.Or(r.request.Bound, r.request.SQL), header)
	if err != nil {
		return err
	}
	defer cursor.Close()
	pages := newPager(r.manager, r.query, r.request)
	defer pages.close()
	if err := r.handleReply(ctx, cluster, first, pages); err != nil {
		return err
	}
	if err := r.awaitClient(ctx); err != nil {
		return err
	}
	r.started = true

	replies, stop := prefetch(ctx, cursor, r.canFailOver)
	defer stop()
	for err == nil {
		select {
		case next, more := <-replies:
			if !more {
				r.last, err = pages.finish(ctx)
				r.kept = err == nil && pages.keep()
				return err
			}
			err = next.err
			if err == nil {
				err = r.handleReply(ctx, cluster, next.reply, pages)
			}
		case <-pages.due:
			err = pages.publish(ctx)
		}
	}
	return err
}

// awaitClient holds back what isn't a read until the stock client follows the first nextUri. Those clients
// repeat a POST whose reply was lost, trusting that, as with Trino, a POST alone runs nothing.
func (r *run) awaitClient(ctx context.Context) error {
	q := r.query
	if q.API != TrinoAPI || q.Kind == sqltext.Read {
		return nil
	}
	q.Wait(ctx, followWait, func(*Status) bool { return q.requested >= 0 })
	if ctx.Err() == nil && q.lastRequested() < 0 {
		return fault.New(fault.Cancelled, "the statement was not run, since its client didn't follow it up within %s", followWait)
	}
	return context.Cause(ctx)
}

type fetched struct {
	reply *trino.Reply
	err   error
}

// prefetch reads Trino's next two replies while the last is being encoded, so that Trino doesn't idle while a page is sealed.
// The channel is closed only after Trino's final reply; every other end is an error on it.
// After stop the cursor is the caller's again.
func prefetch(ctx context.Context, cursor *trino.Cursor, canFailOver func() bool) (_ <-chan fetched, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	replies, stopped, exited := make(chan fetched, 1), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		for !cursor.Done() {
			reply, err := cursor.Next(ctx, canFailOver)
			select {
			case replies <- fetched{reply, err}:
			case <-stopped:
				return
			}
			if err != nil {
				return
			}
		}
		close(replies)
	}()
	return replies, func() {
		close(stopped)
		cancel()
		<-exited
	}
}

func (r *run) handleReply(ctx context.Context, cluster *clusters.Cluster, reply *trino.Reply, pages *pager) error {
	defer reply.Release()
	if announced := r.query.Status().Columns; pages.encoder == nil && announced != nil && reply.Columns != nil && !sameColumns(announced, reply.Columns) {
		return fault.New(fault.Interrupted, "the query's cluster failed, and on the next one it has other columns")
	}
	r.query.update(func(s *Status) { s.merge(cluster, reply) })
	if failure := reply.Failure(); failure != nil {
		r.trinoError = reply.Error
		return failure
	}
	return pages.add(ctx, reply)
}

func sameColumns(a, b json.RawMessage) bool {
	shape := func(raw json.RawMessage) []byte {
		var columns []struct{ Name, Type string }
		if json.Unmarshal(raw, &columns) != nil {
			return raw
		}
		return fmt.Appendf(nil, "%q", columns)
	}
	return bytes.Equal(shape(a), shape(b))
}

func (s *Status) merge(cluster *clusters.Cluster, reply *trino.Reply) {
	s.State, s.Cluster, s.TrinoID = Running, cluster.Name, reply.ID
	s.FirstTrinoID = cmp.Or(s.FirstTrinoID, reply.ID)
	s.Stats, s.PartialCancelURI = reply.Stats, reply.PartialCancelURI
	s.UpdateType, s.UpdateCount = cmp.Or(reply.UpdateType, s.UpdateType), cmp.Or(reply.UpdateCount, s.UpdateCount)
	if reply.Columns != nil {
		s.Columns = reply.Columns
	}
	if len(reply.Warnings) > len("[]") {
		s.Warnings = reply.Warnings // each reply repeats the earlier ones
	}
	for name, values := range reply.Header {
		if !strings.HasPrefix(name, "X-Trino-") || strings.Contains(name, "Authorization") {
			continue
		}
		if name == trino.HeaderStartedTransaction {
			values = []string{cluster.TransactionID(values[0])}
		}
		s.Header = s.Header.Clone()
		if s.Header == nil {
			s.Header = http.Header{}
		}
		s.Header[name] = values
	}
}
