package pump

import (
	"context"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/txlog"
)

// Topic is a Source with partitions, each of which can be left unread.
type Topic interface {
	Source
	Name() string
	// SetStopOffsets makes Peek read as far as the partitions reach now.
	SetStopOffsets(ctx context.Context) error
	Partitions() int
	// Stop returns a partition's stop offset, and whether it has been read up to there.
	Stop(partition int32) (offset int64, reached bool)
	// Hold leaves the record that Peek returned unread. Peek passes over its partition until Release.
	Hold()
	Release()
	// Last returns a partition's newest unread record that is at hand, or nil.
	Last(partition int32) *change.Record
}

// Recent finds the ENDs of single transactions.
type Recent interface {
	Find(ctx context.Context, id string, sent time.Time) (*txlog.End, txlog.Status, error)
}

// Ends reads a transaction topic in order.
type Ends interface {
	// Next returns nil if there is no further END now.
	Next(ctx context.Context) (*txlog.End, error)
	Cursor() change.Cursor
	// Gap says why ENDs may be missing before the first, or is nil.
	Gap() error
	Close()
}

// sequence makes any Source a Topic of one partition, whatever its records say.
type sequence struct {
	Source
	held bool
}

func (s *sequence) Peek(ctx context.Context) (*change.Record, error) {
	if s.held {
		return nil, nil
	}
	return s.Source.Peek(ctx)
}

func (s *sequence) Name() string                         { return "" }
func (s *sequence) SetStopOffsets(context.Context) error { return nil }
func (s *sequence) Partitions() int                      { return 1 }
func (s *sequence) Stop(int32) (int64, bool)             { return 0, !s.held }
func (s *sequence) Hold()                                { s.held = true }
func (s *sequence) Release()                             { s.held = false }
func (s *sequence) Last(int32) *change.Record            { return nil }
