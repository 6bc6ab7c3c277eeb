package pump_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/txlog"
)

// partitioned reads a table's topic in a world, merged by time as kafka.Reader does.
type partitioned struct {
	world       *world
	table       int
	next, stops []int64
	held        []bool
	current     int
}

func (w *world) read(table int, from change.Cursor) *partitioned {
	n := w.partitions[table]
	r := &partitioned{world: w, table: table, next: make([]int64, n), stops: make([]int64, n), held: make([]bool, n)}
	for partition, next := range from.Next {
		r.next[partition] = next
	}
	return r
}

func (r *partitioned) at(partition int, offset int64) *change.Record {
	return &r.world.lanes[lane{r.table, partition}][offset].record
}

func (r *partitioned) Peek(context.Context) (first *change.Record, _ error) {
	for partition, next := range r.next {
		if !r.held[partition] && next < r.stops[partition] && (first == nil || r.at(partition, next).Time.Before(first.Time)) {
			first, r.current = r.at(partition, next), partition
		}
	}
	return first, nil
}

// SetStopOffsets asks for one partition after another, as if each had its own broker.
func (r *partitioned) SetStopOffsets(context.Context) error {
	for partition := range r.stops {
		r.stops[partition] = int64(len(r.world.arrived(lane{r.table, partition})))
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (r *partitioned) SaveCursor(cursors map[string]change.Cursor) {
	cursor := change.Cursor{Next: map[int32]int64{}}
	for partition, next := range r.next {
		cursor.Next[int32(partition)] = next
	}
	cursors[r.Name()] = cursor
}

func (r *partitioned) Stop(partition int32) (int64, bool) {
	return r.stops[partition], !r.held[partition] && r.next[partition] == r.stops[partition]
}

func (r *partitioned) Last(partition int32) *change.Record {
	for offset := r.stops[partition] - 1; offset >= r.next[partition]; offset-- {
		if record := r.at(int(partition), offset); record.Value != nil {
			return record
		}
	}
	return nil
}

func (r *partitioned) Advance()                             { r.next[r.current]++ }
func (r *partitioned) Hold()                                { r.held[r.current] = true }
func (r *partitioned) Release()                             { clear(r.held) }
func (r *partitioned) Name() string                         { return topicName(r.table) }
func (r *partitioned) Partitions() int                      { return len(r.next) }
func (r *partitioned) Linger(context.Context) (bool, error) { return false, nil }
func (r *partitioned) Doubts() []change.Doubt               { return nil }

// Find makes the world a pump.Recent.
func (w *world) Find(_ context.Context, id string, _ time.Time) (*txlog.End, txlog.Status, error) {
	status := txlog.Pending
	for _, s := range slices.Backward(w.arrived(endsLane)) {
		if s.end.ID == id {
			return s.end, txlog.Found, nil
		} else if len(s.end.ID) > len(id) || len(s.end.ID) == len(id) && s.end.ID > id {
			status = txlog.Missing
		}
	}
	return nil, status, nil
}

type endReader struct {
	world *world
	next  int64
}

func (w *world) open(_ context.Context, from change.Cursor, since time.Time) (pump.Ends, error) {
	if !w.metadata {
		return nil, fmt.Errorf("%w: there is none", txlog.ErrUnavailable)
	}
	r := &endReader{world: w, next: from.Next[0]}
	for ends := w.arrived(endsLane); len(from.Next) == 0 && r.next < int64(len(ends)) && ends[r.next].end.Sent.Before(since); {
		r.next++
	}
	return r, nil
}

func (r *endReader) Next(context.Context) (*txlog.End, error) {
	ends := r.world.arrived(endsLane)
	if r.next == int64(len(ends)) {
		return nil, nil
	}
	r.next++
	return ends[r.next-1].end, nil
}

func (r *endReader) Cursor() change.Cursor { return change.Cursor{Next: map[int32]int64{0: r.next}} }
func (r *endReader) Gap() error            { return r.world.endsLost }
func (r *endReader) Close()                {}
