// Package share serves Iceberg tables by the Delta Sharing protocol.
//
// At intervals each table advances: its current snapshot becomes a version, which is a list of pieces. A piece is
// a Parquet file that holds only live rows and present columns, and has been read back whole. It lies in the lake
// if a source file qualifies as it is, and otherwise in a cache on local disk. Recipients see nothing but pieces.
// The tables of a group advance together, to a cut. With a change feed, a version also has pieces of the rows that it changed.
package share

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/latest"
)

// Prefix is the path under which a Server answers.
const Prefix = "/delta-sharing"

const (
	// builders is how many pieces are made at a time.
	builders = 2
	// maxDownloads is how many requests for file bytes are served at a time. Each holds one block in memory.
	maxDownloads = 256
)

// Options are what a Server needs.
type Options struct {
	Shares    Config
	Retention lake.Retention
	// Dir holds the cache and the key that signs URLs. One Server at a time may use it.
	Dir string
	// Resolve turns a table as the config names it into its name in the lake.
	Resolve func(table string) (lake.Name, error)
	// GroupOf finds a table's group. Without it no table has one.
	GroupOf func(lake.Name) (cut.Group, bool)
	// Match lists the tables that a pattern matches, named as for Resolve.
	Match func(ctx context.Context, opened *lake.Lake, pattern string) ([]string, error)
	// Key finds the columns by which a change feed tells an update from a delete and an insert. Without it no table has any.
	Key func(*lake.Lake) func(context.Context, *snapshot.View) ([]string, error)
	// OpenLake is called until it succeeds. The Server closes the lake.
	OpenLake func(context.Context) (*lake.Lake, error)
	Gate     Gate
}

// A Server answers recipients, while Run keeps its tables current.
type Server struct {
	http.Handler
	gate      Gate
	folder    *folder
	source    *source
	options   *latest.Value[Options]
	downloads chan struct{}
	retryFor  time.Duration
	// matched is closed, by noteMatched, once the lake has been asked what the patterns match.
	matched     chan struct{}
	noteMatched func()

	// Only Run changes the layout, and reads it without the lock.
	mu sync.RWMutex
	layout
}

// A share is an entry of the config, with its defaults filled in.
type share struct {
	Share
	name, id string
	tables   []*table
	groups   map[string]*group
	cache    *cache
	// grace is how long the lake keeps a file that has left its table.
	grace time.Duration
}

// Open loads the versions that an earlier run has left. It doesn't touch the lake.
func Open(o Options) (*Server, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	s := &Server{
		gate: o.Gate, options: latest.Of(o), downloads: make(chan struct{}, maxDownloads), retryFor: lakePatience, matched: make(chan struct{}),
		source: &source{open: o.OpenLake, builders: make(chan struct{}, builders), sizes: defaultSizes},
	}
	s.source.options = s.options
	s.noteMatched = sync.OnceFunc(func() { close(s.matched) })
	if len(o.patterns()) == 0 {
		s.noteMatched()
	}
	var err error
	if s.folder, err = openFolder(o.Dir); err != nil {
		return nil, err
	}
	first, err := newLayout(o, s.folder.Matched, layout{})
	if err == nil {
		err = s.change(first)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.Handler = s.routes()
	return s, nil
}

// served returns the layout to any goroutine but Run's.
func (s *Server) served() layout {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.layout
}

// Tables names each table as recipients do: share.schema.table.
func (s *Server) Tables() (names []string) {
	for _, share := range s.served().shares {
		for _, t := range share.tables {
			names = append(names, t.String())
		}
	}
	return names
}

// Ready waits until Run has tried each table once, and says why any of them can't be served.
func (s *Server) Ready(ctx context.Context) error {
	select {
	case <-s.matched:
	case <-ctx.Done():
		return ctx.Err()
	}
	var problems []error
	for _, share := range s.served().shares {
		for _, t := range share.tables {
			select {
			case <-t.tried:
				problems = append(problems, t.unserved())
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return errors.Join(problems...)
}

// Close releases the folder and the lake, once Run has returned and no request is under way.
func (s *Server) Close() error { return errors.Join(s.source.close(), s.folder.lock.Close()) }

// source is the lake, opened when it is first needed so that a gateway starts while the lake is down.
type source struct {
	open     func(context.Context) (*lake.Lake, error)
	builders chan struct{}
	sizes    sizes
	options  *latest.Value[Options]

	mu     sync.Mutex
	opened *lake.Lake
}

func (s *source) lake(ctx context.Context) (opened *lake.Lake, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil {
		s.opened, err = s.open(ctx)
	}
	return s.opened, err
}

func (s *source) key(ctx context.Context, opened *lake.Lake, view *snapshot.View) ([]string, error) {
	if key := s.options.Get().Key; key != nil {
		return key(opened)(ctx, view)
	}
	return nil, nil
}

// openUnder gives the lake a context that outlasts the follower which opens it.
func (s *source) openUnder(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.open
	s.open = func(context.Context) (*lake.Lake, error) { return open(ctx) }
}

func (s *source) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil {
		return nil
	}
	return s.opened.Close()
}

// maxName is the protocol's limit on the name of a share, a schema or a table.
const maxName = 255

// objectName replaces what the protocol forbids in a name, and what its Python client doesn't escape.
func objectName(name string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == 0x7f || strings.ContainsRune("./#?%", r) {
			return '_'
		}
		return r
	}, name)
}

// objectID follows from the names alone, so it is the same on every replica and after the loss of a disk.
func objectID(names ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("lakegate:share/"+strings.ToLower(strings.Join(names, "/")))).String()
}
