package backup_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/bronze"
	"lakegate/bridge/layers"
	"lakegate/internal/app/backup"
	"lakegate/internal/formatversion"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/retain"
)

func TestOnlyWhatChangedIsCopiedAndOldBackupsGo(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2, 3)
	p.change("sites", 1)
	first := p.backup()
	counted, faults := laketest.Intercept(p.lake())
	idle, err := p.tryBackup(counted, 3)
	require.NoError(t, err)
	assert.Zero(t, idle.CopiedFiles)
	assert.Equal(t, first.Bytes, idle.Bytes)
	for _, call := range faults.Calls() {
		if !strings.HasSuffix(call.Path, "/lakegate-restore.json") {
			assert.Equal(t, "load", call.Kind, "an idle table costs no request for its files")
		}
	}

	p.change("sites", 2)
	third := p.backup()
	assert.Positive(t, third.CopiedBytes)
	assert.Less(t, third.CopiedBytes, first.CopiedBytes/2)

	p.withBridge(func(b *bridge.Bridge) {
		_, err := admin.Retire(t.Context(), b, "sites", true)
		require.NoError(t, err)
	})
	last, err := p.tryBackup(nil, 2)
	require.NoError(t, err)
	assert.Equal(t, []string{first.ID, idle.ID}, last.Removed)
	kept, err := p.repository.Find(t.Context(), third.ID)
	require.NoError(t, err)
	require.NoError(t, p.repository.Check(t.Context(), kept))

	_, err = p.tryBackup(nil, 1)
	require.NoError(t, err)
	assert.Len(t, filesUnder(t, p.repository.String(), ".parquet"), 3, "the purged rows have left the backups")
	p.destroy()
	p.restore()
	p.requireSource("parts")
}

func TestAFailedBackupIsNoneAndTheNextGoesOn(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2, 0)
	p.change("parts", -1, 3)
	faults := p.intercept()
	var puts, done atomic.Int64
	faults.Fail(func(call laketest.Call) error {
		switch {
		case !strings.Contains(call.Path, "/files/"):
		case call.Kind == "put done":
			done.Add(1)
		case call.Kind == "put" && puts.Add(1) > 8:
			return laketest.ErrInjected
		}
		return nil
	})
	_, err := p.tryBackup(nil, 1)
	require.ErrorIs(t, err, laketest.ErrInjected)
	_, err = p.repository.Find(t.Context(), "")
	require.ErrorContains(t, err, "no finished backup")

	// What kill -9 leaves besides: a torn record, and a file that was cut short.
	faults.Fail(nil)
	copied := filesUnder(t, filepath.Join(p.repository.String(), "tables"), "")[0]
	require.Contains(t, copied, "/files/")
	require.NoError(t, os.Truncate(copied, 3))
	require.NoError(t, os.WriteFile(filepath.Join(copied, "../../records/20990101T000000.000Z.json.gz"), []byte{0x1f}, 0o600))
	report := p.backup()
	all := int64(len(filesUnder(t, p.repository.String(), ".parquet")) + len(filesUnder(t, p.repository.String(), ".avro")))
	assert.Equal(t, all-done.Load()+1, report.CopiedFiles)
	want := p.everyRow()
	p.destroy()
	p.restore()
	assert.Equal(t, want, p.everyRow())
}

// busyCatalog lets a test commit before each table is read.
type busyCatalog struct {
	lake.Catalog
	mu     sync.Mutex
	before func(lake.Name)
}

func (c *busyCatalog) Load(ctx context.Context, name lake.Name, known lake.State) (lake.State, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.before(name)
	return c.Catalog.Load(ctx, name, known)
}

func (p *plant) backupDuring(before func(lake.Name)) {
	opened := p.lake()
	opened.Catalog = &busyCatalog{Catalog: opened.Catalog, before: before}
	_, err := p.tryBackup(opened, 1)
	require.NoError(p, err)
}

func TestNoLayerIsAheadOfBronzeAndNoBadRecordIsLost(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 0)
	bad := 1
	seen := map[lake.Name]bool{}
	p.backupDuring(func(name lake.Name) {
		if !seen[name] {
			seen[name], bad = true, bad+1
			p.change("parts", bad, 0)
		}
	})
	require.Len(t, seen, 5)
	p.destroy()
	p.restore()
	events := len(p.rows("bronze.parts"))
	assert.Less(t, len(p.rows("silver.parts_dedup")), events)
	assert.Less(t, len(p.rows("silver.parts_history")), events)
	assert.Len(t, p.rows("bronze.parts__quarantine"), events, "each commit had one event and one bad record")
}

func TestATrimMeanwhileCostsHistoryNoVersion(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2)
	var once sync.Once
	p.backupDuring(func(name lake.Name) {
		if name.Namespace != "bronze" {
			return
		}
		once.Do(func() {
			p.change("parts", 1, 1, -2)
			p.withBridge(func(b *bridge.Bridge) {
				_, err := admin.Trim(t.Context(), b, "parts", time.Nanosecond)
				require.NoError(t, err)
			})
		})
	})
	p.destroy()
	p.restore()
	require.Len(t, p.rows("bronze.parts"), 2, "it was trimmed")
	p.change("parts", 3)
	p.requireSource("parts")
	assert.Len(t, p.rows("silver.parts_history"), 5)
}

func TestATableThatIsRenamedMeanwhileIsKept(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1)
	var once sync.Once
	p.backupDuring(func(lake.Name) {
		once.Do(func() {
			require.NoError(t, p.lake().Catalog.Rename(t.Context(), p.config.Bridge.HistoryName("parts"), "parts_history__old"))
		})
	})
	p.destroy()
	p.restore()
	assert.Len(t, p.rows("silver.parts_history__old"), 1)
}

func TestFilesThatAreRemovedMeanwhileMoveTheBackupOn(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2)
	faulty, faults := laketest.Intercept(p.lake())
	var once sync.Once
	var removed int
	faults.Fail(func(call laketest.Call) error {
		if call.Kind != "get" {
			return nil
		}
		once.Do(func() {
			p.withBridge(func(b *bridge.Bridge) {
				table, err := b.TableNamed("parts")
				require.NoError(t, err)
				_, err = layers.CatchUpAll(t.Context(), b, table, true)
				require.NoError(t, err)
			})
			p.change("parts", 3)
			p.change("parts", -1)
			opened := p.lake()
			view := laketest.Load(t, opened, p.config.Bridge.SilverName("parts"))
			for _, later := range []time.Duration{time.Hour * 24, time.Hour * 48} {
				outcome, err := retain.RemoveOrphans(t.Context(), opened, view, func() []string { return nil }, time.Now().Add(later))
				require.NoError(t, err)
				removed += outcome.Removed
			}
		})
		return nil
	})
	_, err := p.tryBackup(faulty, 1)
	require.NoError(t, err)
	require.Positive(t, removed)
	p.destroy()
	p.restore()
	p.requireSource("parts")

	view := laketest.Load(t, p.lake(), p.config.Bridge.BronzeName("parts"))
	require.NoError(t, p.lake().Store.Remove(t.Context(), view.State.Metadata.CurrentSnapshot().ManifestList))
	_, err = p.tryBackup(nil, 1)
	require.ErrorIs(t, err, lake.ErrDamaged)
	assert.ErrorContains(t, err, "bronze.parts")
}

func TestCutsAreWholeOrLeftOut(t *testing.T) {
	p := newPlant(t)
	members := []string{"a", "b"}
	tables, opened := map[string]*commit.Table{}, p.lake()
	for _, member := range members {
		tables[member+"_dedup"] = laketest.Create(t, opened, p.config.Bridge.SilverName(member), nil)
	}
	both := []string{"a_dedup", "b_dedup"}
	var last cut.Description
	rows := int64(0)
	step := func(kind cut.Kind, doubts []string, tagged ...string) string {
		last, rows = cut.NewStep("g", both, last.Made), rows+1
		last.Kind, last.Doubts, last.Expires = kind, doubts, time.Time{}
		for _, member := range tagged {
			laketest.Append(t, tables[member], laketest.Parts(rows, rows+1))
			require.NoError(t, tables[member].Amend(t.Context(), last.Tagging()))
		}
		return last.Name
	}
	named := step(cut.Named, nil, both...)
	step(cut.Step, nil, both...)
	complete := step(cut.Step, nil, both...)
	step(cut.Step, []string{"a gap"}, both...)
	latest := step(cut.Step, []string{"a gap"}, both...)
	step(cut.Named, nil, "b_dedup")
	step(cut.Step, nil, "a_dedup")
	p.backup()
	p.destroy()
	p.restore()

	cuts := cut.Of(p.lake(), cut.Group{Name: "g", Namespace: "silver", Holds: func(string) bool { return true }})
	for _, member := range members {
		name := p.config.Bridge.SilverName(member)
		tags, err := cut.Tags(laketest.Load(t, p.lake(), name).State.Metadata)
		require.NoError(t, err)
		assert.Len(t, tags, 3)
		for tag, count := range map[string]int{named: 1, complete: 3, latest: 5} {
			found, err := cuts.Get(t.Context(), tag)
			require.NoError(t, err)
			view, err := found.View(t.Context(), name)
			require.NoError(t, err)
			assert.Len(t, laketest.Read(t, view), count)
		}
	}
}

func TestAnEditedBronzePushesOutNoBackup(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1)
	before := laketest.Load(t, p.lake(), p.config.Bridge.BronzeName("parts"))
	p.change("parts", 2)
	good := p.backup()
	require.NoError(t, commit.Rollback(t.Context(), p.lake(), before.Name, laketest.Load(t, p.lake(), before.Name).State, before.ID))
	for range 2 {
		report, err := p.tryBackup(nil, 1)
		require.ErrorIs(t, err, bronze.ErrEdited)
		assert.Empty(t, report.Removed)
	}
	_, err := p.tryRestore(nil, good.ID, true)
	require.NoError(t, err)
	p.change("parts", 3)
	p.requireSource("parts")
}

func TestBackupsThatWouldDoHarmAreRefused(t *testing.T) {
	p := newPlant(t)
	_, err := p.tryBackup(nil, 1)
	require.ErrorContains(t, err, "nothing to back up")
	p.change("parts", 1)
	first := p.backup()

	_, err = backup.Create(t.Context(), backup.Site{Config: p.config, Only: backup.Tokens}, p.repository, 1)
	require.ErrorContains(t, err, "another --only")

	lease := filepath.Join(p.repository.String(), "running", "other-host@0")
	require.NoError(t, os.WriteFile(lease, nil, 0o600))
	_, err = p.tryBackup(nil, 1)
	require.ErrorIs(t, err, backup.ErrBusy)
	require.ErrorContains(t, err, "other-host")
	require.NoError(t, os.Chtimes(lease, time.Time{}, time.Now().Add(-time.Hour)))

	var second error
	var once sync.Once
	p.backupDuring(func(lake.Name) { once.Do(func() { _, second = p.tryBackup(nil, 1) }) })
	require.ErrorIs(t, second, backup.ErrBusy)

	p.destroy()
	p.change("parts", 2)
	_, err = p.tryBackup(nil, 1)
	require.ErrorContains(t, err, "of another lake")

	var newer bytes.Buffer
	zipped := gzip.NewWriter(&newer)
	_, err = zipped.Write([]byte(`{"format": 2, "tables": "of another shape"}`))
	require.NoError(t, err)
	require.NoError(t, zipped.Close())
	require.NoError(t, os.WriteFile(filepath.Join(p.repository.String(), "backups", first.ID+".json.gz"), newer.Bytes(), 0o600))
	_, err = p.tryBackup(nil, 1)
	require.ErrorIs(t, err, formatversion.ErrNewer)
	_, err = p.tryRestore(nil, first.ID, true)
	require.ErrorIs(t, err, formatversion.ErrNewer)
}

func TestADroppedBronzePushesOutNoBackup(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1)
	good := p.backup()
	require.NoError(t, p.lake().Catalog.Drop(t.Context(), p.config.Bridge.BronzeName("parts")))
	for range 2 {
		_, err := p.tryBackup(nil, 1)
		require.ErrorIs(t, err, bronze.ErrEdited)
		require.ErrorContains(t, err, good.ID)
	}
	_, err := p.tryRestore(nil, good.ID, true)
	require.NoError(t, err)
	p.change("parts", 2)
	p.requireSource("parts")
	last, err := p.tryBackup(nil, 1)
	require.NoError(t, err)
	assert.Len(t, last.Removed, 3)
}
