package laketest

import (
	"context"
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"

	"lakegate/internal/iceberg/lake"
)

// Cost is what some work asked of a lake.
type Cost struct {
	// Requests counts the calls of the store, and the catalog's loads, commits and listings.
	Requests int64
	// Read and Written are bytes of files, those of a table's metadata included.
	Read, Written int64
	// Listed counts the files in the store's listings.
	Listed int64
}

func (c Cost) String() string {
	return fmt.Sprintf("%d requests, %d bytes read, %d written, %d files listed", c.Requests, c.Read, c.Written, c.Listed)
}

// Plus returns the sum of two costs.
func (c Cost) Plus(more Cost) Cost {
	return Cost{c.Requests + more.Requests, c.Read + more.Read, c.Written + more.Written, c.Listed + more.Listed}
}

// AtMost fails the test if any figure of large is more than factor times that of small.
func AtMost(t testing.TB, large Cost, factor float64, small Cost) {
	t.Helper()
	within := func(large, small int64) bool { return float64(large) <= factor*float64(small) }
	assert.True(t, within(large.Requests, small.Requests) && within(large.Read, small.Read) &&
		within(large.Written, small.Written) && within(large.Listed, small.Listed),
		"the cost grew more than %v times\nfrom %v\nto   %v", factor, small, large)
}

// Meter adds up a Cost. It is safe for concurrent use.
type Meter struct {
	mu   sync.Mutex
	cost Cost
}

// Count returns a lake that works as the given one, and a Meter of all that passes through it.
func Count(opened *lake.Lake) (*lake.Lake, *Meter) {
	m := &Meter{}
	return m.Wrap(opened), m
}

// Wrap has the Meter count a further lake.
func (m *Meter) Wrap(opened *lake.Lake) *lake.Lake {
	wrapped := *opened
	wrapped.Catalog, wrapped.Store = meteredCatalog{opened.Catalog, opened.Store, m}, meteredStore{opened.Store, m}
	return &wrapped
}

// Take returns the cost since it was last called.
func (m *Meter) Take() (cost Cost) {
	m.mu.Lock()
	defer m.mu.Unlock()
	cost, m.cost = m.cost, Cost{}
	return cost
}

func (m *Meter) add(more Cost) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cost = m.cost.Plus(more)
}

type meteredCatalog struct {
	lake.Catalog
	files lake.Store
	meter *Meter
}

// size is that of a metadata file, which the catalog reads and writes through a store of its own.
func (c meteredCatalog) size(ctx context.Context, state, known lake.State) int64 {
	if state.Location == "" || state.Location == known.Location {
		return 0
	}
	content, _ := lake.ReadFile(ctx, c.files, state.Location) // a later commit may have removed it
	return int64(len(content))
}

func (c meteredCatalog) Load(ctx context.Context, name lake.Name, known lake.State) (lake.State, error) {
	state, err := c.Catalog.Load(ctx, name, known)
	c.meter.add(Cost{Requests: 1, Read: c.size(ctx, state, known)})
	return state, err
}

func (c meteredCatalog) Commit(ctx context.Context, name lake.Name, base lake.State, updates []table.Update) (lake.State, error) {
	state, err := c.Catalog.Commit(ctx, name, base, updates)
	c.meter.add(Cost{Requests: 1, Written: c.size(ctx, state, base)})
	return state, err
}

func (c meteredCatalog) Tables(ctx context.Context, namespace string) ([]lake.Name, error) {
	c.meter.add(Cost{Requests: 1})
	return c.Catalog.Tables(ctx, namespace)
}

func (c meteredCatalog) Locations(ctx context.Context, namespace string) (map[string]string, error) {
	c.meter.add(Cost{Requests: 1})
	return c.Catalog.Locations(ctx, namespace)
}

type meteredStore struct {
	files lake.Store
	meter *Meter
}

func (s meteredStore) Get(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	s.meter.add(Cost{Requests: 1})
	body, err := s.files.Get(ctx, path, offset, length)
	if err != nil {
		return nil, err
	}
	return meteredBody{body, s.meter}, nil
}

func (s meteredStore) Create(ctx context.Context, path string) (lake.Upload, error) {
	s.meter.add(Cost{Requests: 1})
	upload, err := s.files.Create(ctx, path)
	if err != nil {
		return nil, err
	}
	return meteredUpload{upload, s.meter}, nil
}

func (s meteredStore) Remove(ctx context.Context, path string) error {
	s.meter.add(Cost{Requests: 1})
	return s.files.Remove(ctx, path)
}

func (s meteredStore) List(ctx context.Context, folder string, visit func(lake.Object) error) error {
	s.meter.add(Cost{Requests: 1})
	return s.files.List(ctx, folder, func(object lake.Object) error {
		s.meter.add(Cost{Listed: 1})
		return visit(object)
	})
}

type meteredBody struct {
	io.ReadCloser
	meter *Meter
}

func (b meteredBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.meter.add(Cost{Read: int64(n)})
	return n, err
}

type meteredUpload struct {
	lake.Upload
	meter *Meter
}

func (u meteredUpload) Write(data []byte) (int, error) {
	n, err := u.Upload.Write(data)
	u.meter.add(Cost{Written: int64(n)})
	return n, err
}
