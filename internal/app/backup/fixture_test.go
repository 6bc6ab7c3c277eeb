package backup_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/internal/app/backup"
	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// A plant is an embedded lake with a repository beside it, and the rows that its source would have.
type plant struct {
	*testing.T
	config     *config.Config
	repository *backup.Repository
	source     map[string]map[int]string
	changes    int
}

func newPlant(t *testing.T) *plant {
	t.Parallel()
	dir := t.TempDir()
	cfg, err := config.Parse(filepath.Join(dir, "lakegate.yaml"), []byte("retention: {snapshots: 2}\ntables: {parts: {history: true}}"))
	require.NoError(t, err)
	repository, err := backup.Open(filepath.Join(dir, "backups"), "")
	require.NoError(t, err)
	return &plant{T: t, config: cfg, repository: repository, source: map[string]map[int]string{}}
}

// change writes each id's row anew, and deletes that of a negative id. An id of 0 is a bad record.
func (p *plant) change(table string, ids ...int) {
	p.Helper()
	if p.source[table] == nil {
		p.source[table] = map[int]string{}
	}
	var events strings.Builder
	for _, id := range ids {
		p.changes++
		const source = `"source": {"connector": "oracle", "table": %q, "scn": "%d", "ts_ms": %[2]d}`
		switch from := fmt.Sprintf(source, table, p.changes); {
		case id == 0:
			fmt.Fprintf(&events, `{"op": "u", "after": {"id": null, "note": "bad"}, %s}`+"\n", from)
		case id < 0:
			delete(p.source[table], -id)
			fmt.Fprintf(&events, `{"op": "d", "before": {"id": %d}, %s}`+"\n", -id, from)
		default:
			p.source[table][id] = fmt.Sprint("change ", p.changes)
			fmt.Fprintf(&events, `{"op": "u", "after": {"id": %d, "note": %q}, %s}`+"\n", id, p.source[table][id], from)
		}
	}
	path := filepath.Join(p.TempDir(), "events.jsonl")
	require.NoError(p, os.WriteFile(path, []byte(events.String()), 0o600))
	p.withBridge(func(b *bridge.Bridge) {
		_, err := admin.Ingest(p.Context(), b, table, bridge.TableConfig{Key: []string{"id"}}, []string{path})
		require.NoError(p, err)
	})
}

func (p *plant) withBridge(work func(*bridge.Bridge)) {
	b, err := p.config.NewBridge("", true)
	require.NoError(p, err)
	defer b.Close()
	work(b)
}

func (p *plant) lake() *lake.Lake {
	opened := laketest.Embedded(p, p.config.DataDir)
	opened.Retention = p.config.Retention
	return opened
}

// rows reads every column of a table.
func (p *plant) rows(name string) []string {
	p.Helper()
	parsed, err := lake.ParseName(name)
	require.NoError(p, err)
	return slices.Sorted(slices.Values(laketest.JSONRows(p, laketest.Load(p, p.lake(), parsed))))
}

func (p *plant) everyRow() map[string][]string {
	all := map[string][]string{}
	for _, namespace := range []string{"bronze", "silver", "gold"} {
		names, err := p.lake().Catalog.Tables(p.Context(), namespace)
		require.NoError(p, err)
		for _, name := range names {
			all[name.String()] = p.rows(name.String())
		}
	}
	return all
}

func (p *plant) requireSource(table string) {
	p.Helper()
	rows := p.rows("silver." + table + "_dedup")
	require.Len(p, rows, len(p.source[table]))
	for id, note := range p.source[table] {
		require.Contains(p, strings.Join(rows, "\n"), fmt.Sprintf(`"id":%d,"note":%q`, id, note))
	}
}

// remember returns a function that takes the source back to what it is now.
func (p *plant) remember(table string) func() {
	rows := maps.Clone(p.source[table])
	return func() { p.source[table] = maps.Clone(rows) }
}

func (p *plant) tryBackup(opened *lake.Lake, keep int) (*backup.Report, error) {
	return backup.Create(p.Context(), backup.Site{Config: p.config, Lake: opened}, p.repository, keep)
}

func (p *plant) backup() *backup.Report {
	p.Helper()
	report, err := p.tryBackup(nil, backup.DefaultKeep)
	require.NoError(p, err)
	return report
}

func (p *plant) tryRestore(opened *lake.Lake, id string, replace bool) (*backup.Report, error) {
	m, err := p.repository.Find(p.Context(), id)
	if err != nil {
		return nil, err
	}
	return backup.Restore(p.Context(), backup.Site{Config: p.config, Lake: opened}, p.repository, m, replace)
}

func (p *plant) restore() *backup.Report {
	p.Helper()
	report, err := p.tryRestore(nil, "", false)
	require.NoError(p, err)
	return report
}

// destroy removes some entries of the data folder, or all of it.
func (p *plant) destroy(entries ...string) {
	if len(entries) == 0 {
		entries = []string{""}
	}
	for _, entry := range entries {
		require.NoError(p, os.RemoveAll(filepath.Join(p.config.DataDir, entry)))
	}
}

func filesUnder(t testing.TB, folder, ending string) (paths []string) {
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, ending) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// intercept lets a test fail the repository's requests.
func (p *plant) intercept() *laketest.Faults {
	faulty, faults := laketest.Intercept(&lake.Lake{Store: p.repository.Store})
	p.repository.Store = faulty.Store
	return faults
}
