package share

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// matchEvery is how often the patterns are matched again, unless a share advances more often.
	matchEvery = time.Minute
	// matchTimeout keeps a lake that doesn't answer from holding back a changed config.
	matchTimeout = 10 * time.Second
)

// Use has Run change to the Shares, Resolve, GroupOf, Match and Key of other options, which must pass Check.
// The tables that are served as before go on undisturbed.
func (s *Server) Use(o Options) { s.options.Set(o) }

// Run advances the tables until ctx ends, and takes in those that come to match a pattern.
func (s *Server) Run(ctx context.Context) {
	s.source.openUnder(ctx)
	defer func() {
		for _, t := range s.tables {
			t.stop()
		}
	}()
	for ctx.Err() == nil {
		o, replaced := s.options.Watch()
		// What the config no longer shares goes before the lake is asked. A table whose name has given way to a pattern stays.
		s.apply(ctx, o, s.layout)
		pause := matchEvery
		if patterns := o.patterns(); len(patterns) > 0 {
			if err := s.match(ctx, o, patterns); err == nil {
				s.apply(ctx, o, layout{})
			} else if ctx.Err() == nil {
				slog.Warn("share: looking for the tables that the patterns match failed", "error", err)
				pause = outageRetry
			}
		}
		s.noteMatched()
		for _, share := range s.shares {
			pause = min(pause, share.Every)
		}
		select {
		case <-ctx.Done():
		case <-replaced:
		case <-time.After(pause):
		}
	}
}

// match stores which tables the patterns match now. One that has gone stays while a URL to its files works, since it may
// only be in the middle of being replaced.
func (s *Server) match(ctx context.Context, o Options, patterns []string) error {
	opened, err := s.source.lake(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, matchTimeout)
	defer cancel()
	var known []string
	for _, entry := range patterns {
		found, err := o.Match(ctx, opened, entry)
		if err != nil {
			return err
		}
		known = append(known, found...)
	}
	for _, t := range s.tables {
		if slices.Contains(s.folder.Matched, t.written) && t.leased() {
			known = append(known, t.written)
		}
	}
	slices.Sort(known)
	return s.folder.setMatched(slices.Compact(known))
}

// apply changes to the layout of some options, and starts the followers that it lacks.
func (s *Server) apply(ctx context.Context, o Options, meanwhile layout) {
	next, err := newLayout(o, s.folder.Matched, meanwhile)
	if err == nil {
		next.adopt(s.layout)
		err = s.change(next)
	}
	if err != nil {
		slog.Error("share: a change of the tables has failed, and will be tried again", "error", err)
	}
	for _, t := range s.tables {
		switch {
		case t.cancel != nil:
		case t.group == nil:
			s.startFollower(ctx, t.step, t)
		default:
			s.startFollower(ctx, t.group.step, t.group.tables...)
		}
	}
}

func (s *Server) startFollower(ctx context.Context, step func(context.Context, *source) error, tables ...*table) {
	ctx, cancel := context.WithCancel(ctx)
	running := new(sync.WaitGroup)
	for _, t := range tables {
		t.cancel, t.following = cancel, running
	}
	running.Go(func() {
		defer cancel()
		follow(ctx, s.source, step, tables...)
	})
}

// stop ends the table's follower, and waits for that.
func (t *table) stop() {
	if t.cancel != nil {
		t.cancel()
		t.following.Wait()
	}
}

// change serves another layout, even if it fails. A table that isn't adopted starts from its folder, as after a restart.
func (s *Server) change(next layout) (err error) {
	earlier := s.layout
	for id, t := range earlier.tables {
		if next.tables[id] != t {
			t.stop()
			t.share.cache.used.Add(-t.cachedBytes())
		}
	}
	// Requests wait, or one could take a lease that the table's successor doesn't know of.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.layout = next
	for id, t := range next.tables {
		if earlier.tables[id] != t {
			err = errors.Join(err, s.folder.load(t))
		}
	}
	for _, share := range next.shares {
		for name, g := range share.groups {
			var old *group
			if was := earlier.share(share.name); was != nil {
				old = was.groups[name]
			}
			if old != g {
				g.inheritHolds(old)
				err = errors.Join(err, g.restore())
			}
		}
	}
	return errors.Join(err, s.folder.keepOnly(next.tables))
}
