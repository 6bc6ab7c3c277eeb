//go:build integration

package bridge_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/progress"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/lake"
)

func (s *site) bronzeState() (state lake.State) {
	s.with(func(b *bridge.Bridge) {
		view, err := b.View(s.t.Context(), b.Config.BronzeName("t"))
		require.NoError(s.t, err)
		state = view.State
	})
	return state
}

func TestAnEditOfBronzeStopsCommandsUntilItIsReverted(t *testing.T) {
	t.Parallel()
	s, m, random := newSite(t).onStack(), newModel(), calmStream(3, 1)
	s.settings.History = new(false)
	more := func() error {
		_, err := s.try(m.lines("oracle", random.next(10))...)
		return err
	}
	require.NoError(t, more())
	require.NoError(t, more())
	first := s.trino(`SELECT snapshot_id FROM %s."t$snapshots" ORDER BY committed_at LIMIT 1`)[0]
	rollback := "CALL system.rollback_to_snapshot('%s', 't', " + first + ")"
	for _, c := range [][2]string{
		{"DELETE FROM %s.t WHERE __seq = 5", "added or deleted rows"},
		{"UPDATE %s.t SET v = 'by hand' WHERE __seq = 5", "added or deleted rows"},
		{"INSERT INTO %s.t (id) VALUES (1)", "added or deleted rows"},
		{"DELETE FROM %s.t", "added or deleted rows"},
		{"ALTER TABLE %s.t DROP COLUMN v", "its column v was dropped"},
		{rollback, "rolled back to __seq"},
	} {
		before := s.dump(progress.Bronze)
		s.trino(c[0])
		edited := s.bronzeState().Location
		require.ErrorContains(t, more(), "lakegate revert t", c[0])
		require.Equal(t, edited, s.bronzeState().Location, "nothing is committed on top, so nothing expires")
		_, err := s.tryDump("t", progress.Bronze)
		require.ErrorIs(t, err, bronze.ErrEdited)

		edit, err := s.revert()
		require.NoError(t, err)
		require.Contains(t, edit, c[1])
		require.Equal(t, before, s.dump(progress.Bronze))
		s.ingest()
	}

	s.trino(rollback)
	s.reset()
	s.trino("DELETE FROM %s.t WHERE __seq < 0")
	s.settings.History = new(true)
	s.ingest()
	m.check(s, "t")

	const expire = "ALTER TABLE %s.t EXECUTE expire_snapshots(retention_threshold => '0s')"
	s.trino("ALTER TABLE %s.t EXECUTE optimize")
	s.trino(expire)
	edit, err := s.revert()
	require.NoError(t, err)
	require.Empty(t, edit, "a compaction is harmless, even if it hides all before it")

	s.trino("UPDATE %s.t SET v = 'by hand' WHERE __seq = 5")
	s.trino("ALTER TABLE %s.t EXECUTE optimize")
	s.trino(expire)
	require.ErrorContains(t, more(), "added or deleted rows")
	_, err = s.revert()
	require.ErrorContains(t, err, "Restore the lake from a backup")
}

// editedBeforeCommit has Trino edit bronze while a commit to it is being prepared.
type editedBeforeCommit struct {
	lake.Store
	edit func()
}

func (s editedBeforeCommit) Create(ctx context.Context, path string) (lake.Upload, error) {
	s.edit()
	return s.Store.Create(ctx, path)
}

func TestNoCommitGoesOnTopOfAnEditOfBronze(t *testing.T) {
	t.Parallel()
	s := newSite(t).onStack()
	s.ingest(event("c", 1, `{"ID":1}`), event("c", 2, `{"ID":2}`))
	open, edit := s.options.OpenLake, sync.OnceFunc(func() { s.trino("DELETE FROM %s.t WHERE __seq = 1") })
	s.options.OpenLake = func(ctx context.Context) (*lake.Lake, error) {
		opened, err := open(ctx)
		if err == nil {
			opened.Store = editedBeforeCommit{opened.Store, edit}
		}
		return opened, err
	}
	_, err := s.try(event("c", 3, `{"ID":3}`))
	require.ErrorIs(t, err, bronze.ErrEdited)
	require.Equal(t, []string{"2"}, s.trino("SELECT id FROM %s.t"))
}

func TestAQuietTableNoticesAnEditOfBronze(t *testing.T) {
	t.Parallel()
	k := newBroker(t, stacktest.Get(t).Kafka)
	s, m, random := newSite(t).onStack().following(k), newModel(), calmStream(4, 1)
	k.create("T", 1)
	k.send(k.plain, "T", m, random.next(20))
	s.run()
	s.awaitModel(m, "t")

	s.trino("DELETE FROM %s.t WHERE __seq = 5")
	s.awaitProblem("t", progress.Bronze, "lakegate revert t")
	require.EqualValues(t, "stopped", s.status("t").State)
	k.send(k.plain, "T", m, random.next(20))
	_, err := s.revert()
	require.NoError(t, err)
	s.awaitModel(m, "t")

	s.trino("ALTER TABLE %[1]s.t RENAME TO %[1]s.moved")
	s.awaitProblem("t", progress.Bronze, "dropped or renamed")
}
