package compare

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/change"
)

// maxHints bounds the keys in flight that a segment takes out of its sums.
const maxHints = 200_000

// hint is a key in flight, in a bucket whose sums differ. It is the likely cause, and cheaper to ask for than the whole bucket.
type hint struct {
	key    []change.Value
	bucket uint32
	// hash is that of the source's row, if one was found.
	hash  uint64
	found bool
}

// doubtful are the rows that the sums don't show to be equal: those of some buckets, and of some other keys.
type doubtful struct {
	buckets []bool
	hints   map[uint64]*hint
}

func (d *doubtful) has(e entry) bool { return d.buckets[e.bucket] || d.hints[e.keyHash] != nil }

// differing marks the buckets in which any copy's sum differs from the source's.
func (s *segment) differing() []bool {
	buckets := make([]bool, len(s.source.sums))
	for _, c := range s.copies {
		for b := range buckets {
			buckets[b] = buckets[b] || c != nil && c.sums[b] != s.source.sums[b]
		}
	}
	return buckets
}

// drillDown fetches the hashes of the source's doubtful rows. The sums of the other buckets are left without them.
func (s *segment) drillDown(ctx context.Context) (*doubtful, error) {
	d := &doubtful{buckets: s.differing(), hints: map[uint64]*hint{}}
	if !slices.Contains(d.buckets, true) {
		return d, nil
	}
	if s.layout.sel.Indexed() {
		if err := s.findHints(ctx, d); err != nil {
			return nil, err
		}
		if err := s.subtractHints(ctx, d); err != nil {
			return nil, err
		}
		d.buckets = s.differing()
	}
	for keyHash, h := range d.hints {
		if h.found && !d.buckets[h.bucket] {
			if err := s.source.entries.add(entry{keyHash: keyHash, rowHash: h.hash, bucket: h.bucket}, h.key); err != nil {
				return nil, err
			}
		}
	}
	return d, s.fetchBuckets(ctx, d.buckets)
}

func (s *segment) findHints(ctx context.Context, d *doubtful) error {
	_, err := s.inFlight(ctx, s.moment, func(_ int, key []change.Value, _ *change.Event) error {
		row := s.keyer.rowOf(key)
		if !s.layout.within(row, s.span) {
			return nil
		}
		if bucket := s.bucketOf(row, key); d.buckets[bucket] {
			d.hints[s.keyer.hash(key)] = &hint{key: detached(key), bucket: bucket}
		}
		if len(d.hints) == maxHints {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// detached copies values, so that they keep no record or batch in memory.
func detached(values []change.Value) []change.Value {
	values = slices.Clone(values)
	for i := range values {
		values[i].S = strings.Clone(values[i].S)
	}
	return values
}

func (s *segment) subtractHints(ctx context.Context, d *doubtful) error {
	if len(d.hints) == 0 {
		return nil
	}
	keys := make([][]change.Value, 0, len(d.hints))
	for h := range maps.Values(d.hints) {
		keys = append(keys, h.key)
	}
	err := s.snap.HashesOf(ctx, s.layout.hashed, keys, func(key []change.Value, hash uint64) error {
		if h := d.hints[s.keyer.hash(key)]; h != nil && !h.found {
			h.key, h.hash, h.found = key, hash, true
			s.source.sums[h.bucket].Remove(hash)
		}
		return nil
	})
	for _, c := range s.copies {
		if c != nil && err == nil {
			err = c.entries.all(func(e entry) {
				if d.hints[e.keyHash] != nil {
					c.sums[e.bucket].Remove(e.rowHash)
				}
			})
		}
	}
	return err
}

// fetchBuckets uses all of the source's connections, unless the run is unasked.
func (s *segment) fetchBuckets(ctx context.Context, wanted []bool) error {
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(s.db.Connections())
	if s.Unasked {
		fetches.SetLimit(1)
	}
	var adding sync.Mutex
	add := func(key []change.Value, hash uint64) error {
		adding.Lock()
		defer adding.Unlock()
		return s.source.entries.add(entry{keyHash: s.keyer.hash(key), rowHash: hash}, key)
	}
	for i, next := range s.ranges {
		first := 0
		if s.layout.ordered {
			first = i * s.perRange
		}
		var buckets []int
		for b := range s.perRange {
			if wanted[first+b] {
				buckets = append(buckets, b)
			}
		}
		if len(buckets) == 0 {
			continue
		}
		if len(buckets) == s.perRange {
			buckets = nil
		}
		s.Throttle()
		fetches.Go(func() error { return s.snap.Hashes(ctx, s.layout.hashed, next, s.perRange, buckets, add) })
	}
	return fetches.Wait()
}
