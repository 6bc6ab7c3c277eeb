package backup_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/datadir"
	"lakegate/gateway"
	"lakegate/gateway/access"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestEverythingComesBack(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2, 3, 0)
	p.change("parts", 2, -3)
	p.change("sites", 1)
	p.withBridge(func(b *bridge.Bridge) {
		_, err := admin.Retire(t.Context(), b, "sites", false)
		require.NoError(t, err)
	})
	laketest.Append(t, laketest.Create(t, p.lake(), lake.Name{Namespace: "gold", Table: "margins"}, nil), laketest.Parts(0, 5))
	tokens := p.config.Gateway.Tokens(p.config.DataDir)
	secret, err := tokens.Create(access.Token{Name: "finance", Grant: access.Grant{User: "finance"}})
	require.NoError(t, err)
	day := filepath.Join(gateway.AuditDir(p.config.DataDir), "2026-12-31.jsonl")
	require.NoError(t, os.MkdirAll(filepath.Dir(day), 0o700))
	require.NoError(t, os.WriteFile(day, []byte("{}\n"), 0o600))
	wantTokens, err := tokens.List()
	require.NoError(t, err)
	want := p.everyRow()
	require.Len(t, want, 7)

	p.backup()
	for _, path := range filesUnder(t, p.repository.String(), "") {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NotContains(t, string(content), secret)
	}
	p.destroy()
	assert.Contains(t, strings.Join(p.restore().Notes, "\n"), "revoked")
	assert.Equal(t, want, p.everyRow())
	gotTokens, err := tokens.List()
	require.NoError(t, err)
	require.True(t, gotTokens[0].Suspended)
	require.NoError(t, tokens.Resume("finance"))
	gotTokens, err = tokens.List()
	require.NoError(t, err)
	assert.Equal(t, wantTokens, gotTokens)
	assert.FileExists(t, day)
	assert.FileExists(t, filepath.Join(p.config.DataDir, "gateway", "needs-tokens"))
	p.change("parts", -1, 4)
	p.requireSource("parts")

	require.NoError(t, tokens.Revoke("finance"))
	_, err = p.tryRestore(nil, "", true)
	require.NoError(t, err)
	gotTokens, err = tokens.List()
	require.NoError(t, err)
	assert.Empty(t, gotTokens, "a revoked token stays revoked")
}

// A replica that was down meanwhile has an index of the lost events, whose numbers bronze has since given to others.
func TestAStaleIndexGivesNoWrongRow(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2, 3)
	p.backup()
	back := p.remember("parts")
	p.changes += 100
	p.change("parts", 1, 2) // to that index, any later change of these keys is a replay
	index, stale := filepath.Join(p.config.DataDir, "index"), filepath.Join(t.TempDir(), "index")
	require.NoError(t, os.Rename(index, stale))

	p.destroy()
	p.restore()
	back()
	p.changes -= 100
	p.change("parts", 3, 3)
	p.destroy("index")
	require.NoError(t, os.Rename(stale, index))
	p.change("parts", 2)
	p.requireSource("parts")
	p.change("parts", 1)
	p.requireSource("parts")
}

func TestRestoreOverwritesOnlyIfToldTo(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2)
	first, want := p.backup(), p.everyRow()
	p.change("parts", -1)
	p.change("sites", 1)
	p.backup()
	now := p.everyRow()

	_, err := p.tryRestore(nil, "", false)
	require.ErrorContains(t, err, "already has 5 tables")
	lock, err := datadir.Lock(p.config.DataDir)
	require.NoError(t, err)
	_, err = p.tryRestore(nil, first.ID, true)
	require.ErrorContains(t, err, "a bridge is running")
	require.NoError(t, lock.Close())
	require.Equal(t, now, p.everyRow())

	report, err := p.tryRestore(nil, first.ID, true)
	require.NoError(t, err)
	assert.Contains(t, strings.Join(report.Notes, "\n"), "bronze.sites, silver.sites_dedup")
	assert.Equal(t, want, p.everyRow())

	for _, lost := range []string{"catalog.db", "warehouse"} {
		p.destroy(lost)
		_, err = p.tryRestore(nil, "", false)
		require.ErrorContains(t, err, "add --replace", lost)
		_, err = p.tryRestore(nil, "", true)
		require.NoError(t, err, lost)
		assert.Equal(t, now, p.everyRow(), lost)
	}
}

func TestAnotherFolderNeedsALink(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2)
	p.backup()
	p.destroy()
	original := p.config.DataDir
	p.config.DataDir = t.TempDir()
	_, err := p.tryRestore(nil, "", false)
	require.ErrorContains(t, err, "make that path a link")
	require.NoError(t, os.Symlink(p.config.DataDir, original))
	p.restore()
	p.change("parts", -1)
	p.requireSource("parts")
	p.backup()
	p.destroy("catalog.db", "warehouse")
	p.restore()
	p.requireSource("parts")
}

// failingCatalog registers only so many tables.
type failingCatalog struct {
	lake.Catalog
	left int
}

func (c *failingCatalog) Register(ctx context.Context, name lake.Name, state lake.State) error {
	c.left--
	if c.left < 0 {
		return laketest.ErrInjected
	}
	return c.Catalog.Register(ctx, name, state)
}

func TestAnInterruptedRestoreGoesOn(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2, 0)
	p.change("parts", -1)
	made, want := p.backup(), p.everyRow()
	p.destroy()

	faulty, faults := laketest.Intercept(p.lake())
	faults.Fail(func(call laketest.Call) error {
		if call.Kind == "put" && strings.Contains(call.Path, "parts_dedup") && strings.HasSuffix(call.Path, ".parquet") {
			return laketest.ErrInjected
		}
		return nil
	})
	_, err := p.tryRestore(faulty, "", false)
	require.ErrorIs(t, err, laketest.ErrInjected)
	require.Empty(t, p.everyRow(), "no table shows before all files are back")

	opened := p.lake()
	opened.Catalog = &failingCatalog{opened.Catalog, 2}
	_, err = p.tryRestore(opened, "", false)
	require.ErrorIs(t, err, laketest.ErrInjected)
	require.Len(t, p.everyRow(), 2)
	require.Contains(t, p.everyRow(), "bronze.parts")

	report := p.restore()
	assert.Equal(t, made.ID, report.ID)
	assert.Zero(t, report.CopiedFiles)
	assert.Equal(t, want, p.everyRow())
	_, err = p.tryRestore(nil, "", false)
	require.ErrorContains(t, err, "already has")
}

func TestADamagedBackupIsNotRestored(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2)
	p.backup()
	damaged := filesUnder(t, p.repository.String(), ".parquet")[0]
	content, err := os.ReadFile(damaged)
	require.NoError(t, err)
	content[len(content)/2] ^= 1
	require.NoError(t, os.WriteFile(damaged, content, 0o600))
	m, err := p.repository.Find(t.Context(), "")
	require.NoError(t, err)
	require.ErrorContains(t, p.repository.Check(t.Context(), m), damaged)

	aside := p.config.DataDir + ".aside"
	require.NoError(t, os.Rename(p.config.DataDir, aside))
	_, err = p.tryRestore(nil, "", false)
	require.ErrorIs(t, err, lake.ErrDamaged)
	require.Empty(t, p.everyRow())

	p.destroy()
	require.NoError(t, os.Rename(aside, p.config.DataDir))
	require.NoError(t, os.Remove(damaged))
	assert.EqualValues(t, 1, p.backup().CopiedFiles)
	require.NoError(t, p.repository.Check(t.Context(), m))
}

func TestWhatFollowsAHalfRestore(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2)
	_, err := p.config.Gateway.Tokens(p.config.DataDir).Create(access.Token{Name: "finance", Grant: access.Grant{User: "finance"}})
	require.NoError(t, err)
	p.backup()
	want := p.everyRow()
	p.destroy()
	opened := p.lake()
	opened.Catalog = &failingCatalog{opened.Catalog, 1}
	_, err = p.tryRestore(opened, "", false)
	require.ErrorIs(t, err, laketest.ErrInjected)

	_, err = p.tryBackup(nil, 1)
	require.ErrorContains(t, err, "is unfinished")
	p.change("parts", 3)
	report, err := p.tryRestore(nil, "", true)
	require.NoError(t, err)
	assert.Equal(t, want, p.everyRow(), "a table that had come back is taken back too")
	assert.Contains(t, strings.Join(report.Notes, "\n"), "revoked", "the first attempt brought the tokens back")
	p.backup()
}

func TestNoSilverStaysAheadOfABackupThatHasNone(t *testing.T) {
	p := newPlant(t)
	p.change("sites", 1)
	require.NoError(t, p.lake().Catalog.Drop(t.Context(), p.config.Bridge.SilverName("sites")))
	p.backup()
	want := p.everyRow()
	p.change("sites", 2)
	require.Contains(t, p.everyRow(), "silver.sites_dedup")
	_, err := p.tryRestore(nil, "", true)
	require.NoError(t, err)
	assert.Equal(t, want, p.everyRow())
}
