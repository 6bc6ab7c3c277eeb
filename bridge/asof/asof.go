// Package asof makes named cuts: of a group as it is now, or as the source had it at a commit time.
//
// A cut as of a time is built from bronze. A change.Horizon divides the group's transactions, a chooser picks each member's
// events by it, and silver.Past writes what they make. The cut exists once its last table has the tag, so a crash leaves
// nothing that a reader takes for one.
package asof

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"lakegate/bridge"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/cut"
)

// Errors, sorted by what the caller may do.
var (
	// ErrNotYet means that changes from before the time may still come. The same request may succeed later.
	ErrNotYet = errors.New("the stream has not passed that time")
	// ErrUnknowable means that bronze doesn't tell what a member held at the time, and never will.
	ErrUnknowable = errors.New("bronze doesn't show that time")
	// ErrBusy means that another cut of the group is being made on this data folder.
	ErrBusy = errors.New("another named cut is being made")
)

const (
	pollInterval   = 250 * time.Millisecond
	cleanupTimeout = 10 * time.Second
)

// Request asks for a named cut.
type Request struct {
	Group, Name string
	// At is the latest commit time that counts. Zero asks for the group's latest cut.
	At time.Time
	// Expires is zero for a cut that lasts until it is deleted.
	Expires time.Time
	// Wait is how long to wait for the stream to pass At.
	Wait time.Duration
}

// Create makes a named cut. One as of a time is made even if it is incomplete. It may run beside a bridge.
func Create(ctx context.Context, b *bridge.Bridge, r Request) (*cut.Cut, error) {
	cuts, err := b.Cuts(ctx, r.Group)
	if err != nil {
		return nil, err
	}
	lock, err := lockGroup(b, r.Group)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if r.At.IsZero() {
		latest, err := cuts.Latest(ctx)
		if err != nil {
			return nil, err
		}
		kept, err := cuts.Keep(ctx, latest, r.Name, r.Expires)
		if err != nil && !errors.Is(err, cut.ErrExists) && !errors.Is(err, cut.ErrTooMany) {
			removeUnfinished(ctx, cuts, r.Name)
		}
		return kept, err
	}
	if err := cuts.Reserve(ctx, r.Name); err != nil {
		return nil, err
	}
	s, err := awaitSurvey(ctx, b, cuts, r)
	if err != nil {
		return nil, fmt.Errorf("group %s as of %s: %w", r.Group, r.At.Format(time.RFC3339), err)
	}
	if err := s.write(ctx, s.describe(r)); err != nil {
		removeUnfinished(ctx, cuts, r.Name)
		return nil, fmt.Errorf("making the cut %s: %w", r.Name, err)
	}
	return cuts.Get(ctx, r.Name)
}

// groupPath is that of one of a group's files in the data folder.
func groupPath(b *bridge.Bridge, group, suffix string) string {
	return filepath.Join(b.DataDir, "cuts", group+suffix)
}

// lockGroup keeps two attempts from taking each other's tags for leftovers, and from sharing the scratch index.
func lockGroup(b *bridge.Bridge, group string) (*flock.Flock, error) {
	path := groupPath(b, group, ".lock")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%w of group %s: try again when that has ended", ErrBusy, group)
	}
	return lock, err
}

func awaitSurvey(ctx context.Context, b *bridge.Bridge, cuts *cut.Cuts, r Request) (*survey, error) {
	deadline := time.Now().Add(r.Wait)
	for {
		s, err := newSurvey(ctx, b, cuts, r.At)
		if err == nil {
			err = s.choose(ctx)
		}
		switch {
		case !errors.Is(err, ErrNotYet):
			return s, err
		case r.At.After(deadline):
			return nil, fmt.Errorf("%w, which is in the future. Ask again after it, or set a schedule under groups.%s.cuts", ErrNotYet, r.Group)
		case time.Now().After(deadline):
			return nil, err
		}
		if err := backoff.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// removeUnfinished takes the tags of a failed attempt off, so that they keep no files.
func removeUnfinished(ctx context.Context, cuts *cut.Cuts, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := cuts.Reserve(ctx, name); err != nil && !errors.Is(err, cut.ErrExists) {
		slog.Warn("some tables may have the tag of the unfinished cut: make it again, or run lakegate cut delete", "cut", name, "error", err)
	}
}
