package bench

import (
	"context"
	"errors"
	"slices"

	"lakegate/internal/dev/workload"
	"lakegate/internal/iceberg/cut"
)

// A unit is some tables that each transaction changes together.
type unit struct {
	streams []*stream
	// grouped makes them a group, whose changes count as visible only in a complete cut.
	grouped bool
}

func lone(s *stream) unit { return unit{streams: []*stream{s}} }

func (u unit) records() (n int64) {
	for _, s := range u.streams {
		n += s.records
	}
	return n
}

func (u unit) transaction() (changes []workload.Change) {
	for _, s := range u.streams {
		changes = append(changes, s.source.Transaction()...)
	}
	return changes
}

// visible counts the unit's records that a reader of silver sees.
func (p *laneFixture) visible(ctx context.Context, u unit) (n int64, err error) {
	for _, s := range u.streams {
		seq, err := p.silverSeq(ctx, s)
		if err != nil {
			return 0, err
		}
		n += seq
	}
	if !u.grouped {
		return n, nil
	}
	return u.inLatestCut()
}

// inLatestCut reads the metadata that silverSeq has loaded.
func (u unit) inLatestCut() (n int64, err error) {
	tags := make([]map[string]cut.Tag, len(u.streams))
	for i, s := range u.streams {
		if s.silver.Metadata == nil {
			return 0, nil
		}
		if tags[i], err = cut.Tags(s.silver.Metadata); err != nil {
			return 0, err
		}
	}
	var latest string
	for name := range tags[0] {
		lacks := func(of map[string]cut.Tag) bool {
			tag, ok := of[name]
			return !ok || !tag.Complete()
		}
		if name > latest && !slices.ContainsFunc(tags, lacks) {
			latest = name
		}
	}
	if latest == "" {
		return 0, errors.New("the group has no complete cut")
	}
	for _, s := range u.streams {
		seq, err := seqOf(s.silver.Metadata.SnapshotByName(latest))
		if err != nil {
			return 0, err
		}
		n += seq
	}
	return n, nil
}
