package cost_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// table is the one that the jobs work on. The site's others only exist.
const table = "orders"

// began is the time of a site's first event. Each further one is a millisecond later.
var began = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// size is a site's: the rows of its table, the commits that changed them, and the number of tables.
type size struct{ rows, commits, tables int }

// site is an embedded lake and a data folder.
type site struct {
	*testing.T
	size
	dir    string
	config *config.Config
	meter  laketest.Meter
	random *rand.Rand
	events int
}

func newSite(t *testing.T, of size) *site {
	dir := t.TempDir()
	cfg, err := config.Parse(filepath.Join(dir, config.DefaultFile), []byte("retention: {snapshots: 4}\ngroups: {books: {tables: [ledger]}}"))
	require.NoError(t, err)
	s := &site{T: t, size: of, dir: dir, config: cfg, random: rand.New(rand.NewPCG(1, 2))}
	s.withBridge(func(b *bridge.Bridge) {
		s.ingest(b, table, of.rows, func(n int) int { return n })
		for range of.commits {
			s.change(b)
		}
		for n := 1; n < of.tables; n++ {
			s.ingest(b, fmt.Sprint("other_", n), 1, func(int) int { return 0 })
		}
	})
	return s
}

func (s *site) openLake(ctx context.Context) (*lake.Lake, error) {
	opened, err := s.config.OpenLake(ctx, true)
	if err != nil {
		return nil, err
	}
	return s.meter.Wrap(opened), nil
}

// withBridge opens and closes all that a command does.
func (s *site) withBridge(work func(*bridge.Bridge)) {
	b, err := bridge.New(s.config.Bridge, bridge.Options{DataDir: s.config.DataDir, OpenLake: s.openLake})
	require.NoError(s, err)
	defer b.Close()
	work(b)
}

func (s *site) withLake(work func(*lake.Lake)) {
	opened, err := s.openLake(s.Context())
	require.NoError(s, err)
	work(opened)
	require.NoError(s, opened.Close())
}

// change commits a few updates, scattered over the table.
func (s *site) change(b *bridge.Bridge) {
	s.ingest(b, table, 5, func(int) int { return s.random.IntN(s.rows) })
}

// ingest loads a file with an event for each of some ids.
func (s *site) ingest(b *bridge.Bridge, name string, count int, id func(n int) int) {
	summary := s.ingestLines(b, name, func(out io.Writer) {
		for n := range count {
			s.events++
			key := id(n)
			_, _ = fmt.Fprintf(out, `{"id":%d}`+"\t"+`{"after":{"id":%[1]d,"note":"%x"},"source":{"connector":"postgresql","schema":"erp","table":%q,"ts_ms":%d,"lsn":%d},"op":"u"}`+"\n",
				key, []uint64{s.random.Uint64(), s.random.Uint64()}, name, began.UnixMilli()+int64(s.events), s.events)
		}
	})
	require.EqualValues(s, count, summary.Layers["silver"].Events)
}

func (s *site) ingestLines(b *bridge.Bridge, name string, write func(io.Writer)) admin.Summary {
	file, err := os.Create(filepath.Join(s.dir, name+".jsonl"))
	require.NoError(s, err)
	out := bufio.NewWriter(file)
	write(out)
	require.NoError(s, out.Flush())
	require.NoError(s, file.Close())
	summary, err := admin.Ingest(s.Context(), b, name, bridge.TableConfig{}, []string{file.Name()})
	require.NoError(s, err)
	return summary
}

// processBytes is all that the process has read and written, so nothing else may run beside a job.
func (s *site) processBytes() (read, written int64) {
	text, err := os.ReadFile("/proc/self/io")
	require.NoError(s, err)
	_, err = fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", &read, &written)
	require.NoError(s, err)
	return read, written
}
