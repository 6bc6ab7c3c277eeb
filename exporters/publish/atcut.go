package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	// sequenceApplication names the transaction whose number is the sequence number of the snapshot that the copy shows.
	sequenceApplication = "lakegate.sourceSequence"
	// namedProperty marks a copy whose versions are named cuts, in whatever order they were sent.
	namedProperty = "lakegate.namedCuts"
	// namedRetention keeps every engine's vacuum and log cleanup from such a copy. It doesn't reach back before 1970.
	namedRetention = 50 * 365 * 24 * time.Hour
)

// errAhead means that an export would move a live copy back in time.
var errAhead = errors.New("shows a later state")

// at returns a source that gives a member as it is in a cut.
func (s Source) at(c *cut.Cut, name lake.Name) Source {
	s.cut = c
	s.Pin = func(ctx context.Context, _ string) (*snapshot.View, error) { return c.View(ctx, name) }
	if c.Kind == cut.Named {
		s.Position = nil // A cut as of a time is at no place in the log.
	}
	return s
}

func (p *publication) named() bool { return p.cut != nil && p.cut.Kind == cut.Named }

// checkPurpose keeps named cuts and a live copy in separate folders. In one, a cut would either move the copy back in time, or
// keep all its versions for ever.
func (p *publication) checkPurpose() error {
	switch ofNamed := p.target.Metadata.Configuration[namedProperty] != ""; {
	case p.named() && !ofNamed:
		return status.Stopf("%s is a live copy, which the cut %s could move back in time; nothing was changed. Export named cuts to a folder of their own", p.Location, p.cut.Name)
	case !p.named() && ofNamed:
		return status.Stopf("%s holds named cuts; nothing was changed. Name one with --cut, or export to another folder", p.Location)
	}
	return nil
}

// laterThanCut reports whether a live copy has changes that the step cut lacks. The commit is conditional on the version that
// this has seen, so no other exporter can overtake it.
func (p *publication) laterThanCut(ctx context.Context) (bool, error) {
	if p.cut == nil || p.named() || p.restored() || p.target.Txns[sequenceApplication].Version <= sequenceOf(p.view) {
		return false, nil
	}
	last, err := readOrigin(ctx, p.target)
	if errors.Is(err, errExpired) {
		return true, nil
	}
	// A later snapshot at the same position is a compaction.
	return last.position == "" || last.position != p.position, err
}

func (p *publication) checkOrder(ctx context.Context) (startOver bool, err error) {
	later, err := p.laterThanCut(ctx)
	if err != nil || !later || p.config.Replace {
		return later, err
	}
	return false, fmt.Errorf("the copy in %s %w than the cut %s; nothing was changed. The next cut that passes it will be sent. "+
		"To go back, run lakegate export once with --replace", p.Location, errAhead, p.cut.Name)
}

func sequenceOf(view *snapshot.View) int64 {
	if s := view.State.Metadata.SnapshotByID(view.ID); s != nil {
		return s.SequenceNumber
	}
	return 0
}

// regainsColumn reports whether a named cut or a restored table has a column that the copy lacks. Either may be older than the
// copy, so the files that were sent without it may have had values in it.
func (p *publication) regainsColumn() (bool, error) {
	fields, err := p.target.Metadata.Fields()
	return (p.named() || p.restored()) && slices.ContainsFunc(p.view.Schema.Fields(), func(field iceberg.NestedField) bool {
		return !layout.Shows(fields, field)
	}), err
}

func (p *publication) markNamed(properties delta.Properties) {
	if p.named() {
		properties[namedProperty] = "true"
		properties[delta.FileRetentionProperty], properties[delta.LogRetentionProperty] = delta.Interval(namedRetention), delta.Interval(namedRetention)
	}
}
