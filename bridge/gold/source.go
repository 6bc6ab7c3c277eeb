package gold

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// source is a table of the lake that models read. It keeps what has been read of it from one round to the next.
type source struct {
	lake *lake.Lake
	name lake.Name

	mu    sync.Mutex
	table *commit.Table
	// probed is the last snapshot of one of lakegate's tables that was probed, and altered what that showed.
	probed  int64
	altered bool
	// lastCut is the table in the last cut that was read.
	lastCut *snapshot.View
}

// observation is a source's state at one moment.
type observation struct {
	// Version changes with the table's rows and columns, and not when its files are compacted.
	Version string `json:"version"`
	// Snapshot is the one that was checked. It is 0 if the table has none, or isn't in the lake.
	Snapshot int64 `json:"snapshot,omitempty"`

	view *snapshot.View
	// atCut is set if Snapshot was chosen by a cut, and needs no further check.
	atCut bool
}

// observe costs one query if nothing has changed.
func (s *source) observe(ctx context.Context) (observation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.reload(ctx)
	if err != nil {
		return observation{}, err
	}
	return s.observation(), nil
}

// reload refuses a table that is loading.
func (s *source) reload(ctx context.Context) (err error) {
	if s.table == nil {
		s.table, err = commit.OpenAny(ctx, s.lake, s.name)
	} else {
		err = s.table.Reload(ctx)
	}
	if err == nil && s.table.View().Properties[lake.LoadingProperty] == "true" {
		return fmt.Errorf("%s %w", s.name, ErrLoading)
	}
	return err
}

func (s *source) observation() observation {
	view, rows := s.table.View(), s.table.Checkpoint()
	if !s.table.Owned() {
		for ancestor := range snapshot.Ancestry(view.State.Metadata, view.State.Metadata.CurrentSnapshot()) {
			rows = fmt.Sprint(ancestor.SnapshotID)
			if !snapshot.Rewrites(ancestor) {
				break
			}
		}
	}
	return observation{Version: digest(view.UUID, view.Schema.String(), rows), view: view}
}

// check finds the snapshot that a model may read. For another program's table that is the latest, if the rewrites
// since the one that was last read are sound. For lakegate's it is one that holds the rows which lakegate left.
func (s *source) check(ctx context.Context, lastRead int64) (observation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.reload(ctx); err != nil {
		return observation{}, err
	}
	if !s.table.Owned() {
		r := s.observation()
		r.Snapshot = r.view.ID
		return r, compact.CheckRewrites(ctx, r.view, lastRead)
	}
	if s.table.Checkpoint() == "" {
		return observation{}, fmt.Errorf("%s has yet to get its first rows", s.name)
	}
	if s.table.View().ID != s.probed {
		finding, err := compact.Probe(ctx, s.table)
		if err != nil {
			return observation{}, err
		}
		s.probed, s.altered = s.table.View().ID, finding.Altered
	}
	r := s.observation()
	if !s.altered {
		r.Snapshot = r.view.ID
		return r, nil
	}
	for ancestor := range snapshot.Ancestry(r.view.State.Metadata, r.view.State.Metadata.CurrentSnapshot()) {
		if snapshot.Ours(ancestor) {
			r.Snapshot = ancestor.SnapshotID
			return r, nil
		}
	}
	return observation{}, errAltered(s.name)
}

func errAltered(name lake.Name) error {
	return fmt.Errorf("%s has changes that lakegate didn't make, or hasn't confirmed yet. A running bridge repairs that, and so does `lakegate reset`", name)
}

// checkSince makes sure that all which a query may have read of the table since an earlier check was sound,
// for a query that reads it through a view, and so can't be held to a snapshot.
func (s *source) checkSince(ctx context.Context, before observation) error {
	after, err := s.check(ctx, before.Snapshot)
	if err != nil {
		return err
	}
	if after.Snapshot != after.view.ID {
		return errAltered(s.name)
	}
	metadata := after.view.State.Metadata
	kept := map[int64]bool{}
	for ancestor := range snapshot.Ancestry(metadata, metadata.CurrentSnapshot()) {
		kept[ancestor.SnapshotID] = true
	}
	undone := func(other table.Snapshot) bool {
		return other.SequenceNumber > before.view.State.Metadata.LastSequenceNumber() && !kept[other.SnapshotID] && !commit.Detached(&other)
	}
	if after.view.UUID != before.view.UUID || slices.ContainsFunc(metadata.Snapshots(), undone) {
		return fmt.Errorf("%s was rolled back or replaced while it was read", s.name)
	}
	return nil
}
