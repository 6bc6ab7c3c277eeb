// Package autoloader publishes the events of one bronze table as Parquet files that never change, each event in exactly one.
package autoloader

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/snapshot"
)

// format is the version of the owner file and the ledger.
const format = 1

// FileBytes is the size of a file of events. One that is interrupted is sent again whole.
const FileBytes = 16 << 20

// Folder is where a table's events go.
type Folder struct {
	Table, Location string
	// Store is the table's own folder, and Root the one above it.
	Root, Store delta.Store
	FileBytes   int64
}

// Stream sends a folder the events that it lacks.
type Stream struct {
	Folder
	View *snapshot.View

	owned  bool
	events *eventLog
	ledger *ledger
}

// Open writes nothing. It reads the ledger before it pins the source, which is therefore never behind another exporter's
// claim.
func Open(ctx context.Context, folder Folder, pin func() (*snapshot.View, error)) (s *Stream, err error) {
	s = &Stream{Folder: folder}
	if s.ledger, err = readLedger(ctx, s.Store); err != nil {
		return nil, err
	}
	if s.View, err = pin(); err != nil {
		return nil, err
	}
	if s.events, err = openEventLog(ctx, s.View); err != nil {
		return nil, err
	}
	if err := s.checkOwner(ctx); err != nil {
		return nil, err
	}
	return s, s.checkSameEvents(ctx)
}

// Last is the source's last event.
func (s *Stream) Last() int64 { return s.events.last }

// Published is the last event that is known to be in a file.
func (s *Stream) Published() int64 { return s.ledger.published() }

// checkSameEvents notices a rollback, even once bronze has grown again and given the same numbers to other events.
func (s *Stream) checkSameEvents(ctx context.Context) error {
	sent := s.ledger.last
	if sent.Last == 0 {
		return nil
	}
	if s.events.last < sent.Last {
		return status.Stopf("%s has events up to %s %d, and %s only up to %d, so it was rolled back; export to a new folder",
			s.Location, seqColumn, sent.Last, s.View.Name, s.events.last)
	}
	if s.Published() < s.events.horizon && sent.Horizon != s.events.horizon {
		return status.Stopf("%s has events up to %s %d, and %s has been trimmed up to %d, so those between can't be sent; export to a new folder",
			s.Location, seqColumn, s.Published(), s.View.Name, s.events.horizon)
	}
	if sent.Last <= s.events.horizon {
		return nil
	}
	offset, err := s.events.offsetOf(ctx, sent.Last)
	if err == nil && offset != sent.Offset {
		return status.Stopf("%s %d is the event at %s in %s, and at %s in %s, which was rolled back and has grown again; export to a new folder",
			seqColumn, sent.Last, sent.Offset, s.Location, offset, s.View.Name)
	}
	return err
}

// ranges are the files to write, the first of which may have been claimed already.
func (s *Stream) ranges() (ranges []seqRange) {
	if !s.ledger.done {
		ranges = append(ranges, s.ledger.last.seqRange)
	}
	for last := s.ledger.last.Last; last < s.events.last; last = ranges[len(ranges)-1].Last {
		ranges = append(ranges, s.events.next(last+1, s.FileBytes))
	}
	return ranges
}

// Pending counts the files that Run would write, and estimates their bytes.
func (s *Stream) Pending() (files int, bytes int64) {
	ranges := s.ranges()
	for _, r := range ranges {
		bytes += s.events.bytes(r)
	}
	return len(ranges), bytes
}

// File is a file of events on its way.
type File struct {
	First, Last int64
	// Estimate is what Pending counted for it.
	Estimate, Size int64
}

// Run writes the pending files in order. For each it calls send, which must call upload.
func (s *Stream) Run(ctx context.Context, send func(file File, upload func(context.Context) error) error) error {
	if err := s.writeOwner(ctx); err != nil {
		return err
	}
	for _, r := range s.ranges() {
		content, err := s.build(ctx, r)
		if err == nil && r != s.ledger.last.seqRange {
			err = s.claim(ctx, r)
		}
		if err == nil {
			file := File{r.First, r.Last, s.events.bytes(r), int64(len(content))}
			err = send(file, func(ctx context.Context) error { return s.ledger.writeClaimed(ctx, content) })
		}
		if err != nil {
			return err
		}
	}
	if err := s.ledger.prune(ctx); err != nil {
		slog.Warn("the events are up to date, but pruning their ledger failed", "table", s.Table, "error", err)
	}
	return nil
}

func (s *Stream) claim(ctx context.Context, r seqRange) error {
	offset, err := s.events.offsetOf(ctx, r.Last)
	if err != nil {
		return err
	}
	return s.ledger.claim(ctx, claimed{r, offset, s.events.horizon})
}

// build returns a file whose every column has been read back.
func (s *Stream) build(ctx context.Context, r seqRange) ([]byte, error) {
	scratch, err := datafile.NewScratch()
	if err != nil {
		return nil, err
	}
	defer func() { _ = scratch.Close() }()
	draft, err := datafile.Write(ctx, s.events.layout.Files, scratch, s.events.rows(ctx, r))
	if err != nil {
		return nil, fmt.Errorf("preparing %s: %w", r.fileName(), err)
	}
	if _, err := draft.Audit(ctx); err != nil {
		return nil, fmt.Errorf("checking %s: %w; it was not published", r.fileName(), err)
	}
	data := make([]byte, draft.Content.Size())
	_, err = io.ReadFull(io.NewSectionReader(draft.Content, 0, draft.Content.Size()), data)
	return data, err
}
