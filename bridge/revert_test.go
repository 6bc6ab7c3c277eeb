package bridge_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/retain"
	"lakegate/internal/iceberg/snapshot"
)

func (s *site) revert() (edit string, err error) {
	s.with(func(b *bridge.Bridge) { edit, err = admin.Revert(s.t.Context(), b, "t") })
	return edit, err
}

func (s *site) withBronze(work func(*commit.Table)) {
	s.with(func(b *bridge.Bridge) {
		opened, err := b.Lake(s.t.Context())
		require.NoError(s.t, err)
		log, err := commit.Open(s.t.Context(), opened, b.Config.BronzeName("t"))
		require.NoError(s.t, err)
		work(log)
	})
}

func TestNoCommandHidesAnEditOfBronze(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.settings.History = nil
	s.ingest(rewrites(2, 0)...)
	s.ingest(rewrites(2, 10)...)
	before := s.dump(progress.Bronze)
	retire := func(purge bool) (err error) {
		s.with(func(b *bridge.Bridge) { _, err = admin.Retire(t.Context(), b, "t", purge) })
		return err
	}

	s.withBronze(func(log *commit.Table) {
		view, evolution := log.View(), log.Evolve()
		require.NoError(t, evolution.Drop("v"))
		schema := iceberg.NewSchema(view.Schema.ID+1, evolution.Schema().Fields()...)
		_, err := log.Lake().Catalog.Commit(t.Context(), view.Name, view.State, []table.Update{table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(schema.ID)})
		require.NoError(t, err)
		report, err := compact.Full(t.Context(), log.Lake(), view.Name)
		require.NoError(t, err)
		require.True(t, report.Committed)
	})
	require.ErrorIs(t, retire(false), bronze.ErrEdited)
	edit, err := s.revert()
	require.NoError(t, err)
	require.Contains(t, edit, "its column v was dropped")
	require.Equal(t, before, s.dump(progress.Bronze))

	s.withBronze(func(log *commit.Table) { laketest.CommitAsAnother(t, log, commit.Change{ReplaceAll: true}) })
	require.NoError(t, retire(true), "a purge needs none of the rows")
}

func TestAResetAcceptsARollbackAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.settings.History = nil
	s.ingest(event("c", 1, `{"ID":1,"V":10}`))
	first := s.bronzeLog().View().ID
	s.settings.Columns = map[string]string{"V": "string"}
	s.ingest(event("c", 2, `{"ID":2,"V":"text"}`))
	rollBack := func(log *commit.Table) { require.NoError(t, log.Rollback(t.Context(), first)) }

	s.withBronze(rollBack)
	s.withBronze(func(log *commit.Table) { laketest.CommitAsAnother(t, log, commit.Change{ReplaceAll: true}) })
	s.with(func(b *bridge.Bridge) {
		_, err := admin.Reset(t.Context(), b, "t")
		require.ErrorContains(t, err, "added or deleted rows")
	})
	_, err := s.revert()
	require.NoError(t, err)
	require.Len(t, s.dump(progress.Bronze), 2)

	// The change of type was lakegate's own.
	s.withBronze(rollBack)
	s.reset()
	require.Equal(t, []string{"1|10"}, cells(s.dump(progress.Silver), "id", "v"))
	s.ingest()
	require.Equal(t, []string{"1|10", "2|text"}, cells(s.dump(progress.Silver), "id", "v"))
}

// compactedAndExpired has another engine rewrite bronze, and expire all its other snapshots.
func (s *site) compactedAndExpired() {
	ctx := s.t.Context()
	s.withBronze(func(log *commit.Table) {
		laketest.CommitAsAnother(s.t, log, commit.Change{Audit: func(context.Context, *snapshot.View) error { return nil }})
		require.NoError(s.t, log.Reload(ctx))
		view := log.View()
		expiry := table.NewRemoveSnapshotsUpdate(retain.Expired(view.State.Metadata, 0), false)
		_, err := log.Lake().Catalog.Commit(ctx, view.Name, view.State, []table.Update{expiry})
		require.NoError(s.t, err)
	})
}

func (s *site) loseEarlierMetadata() {
	s.withBronze(func(log *commit.Table) {
		for entry := range log.View().State.Metadata.PreviousFiles() {
			require.NoError(s.t, log.Lake().Store.Remove(s.t.Context(), entry.MetadataFile))
		}
	})
}

func TestNoExpiryHidesAnEditOfBronze(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ingest(rewrites(3, 0)...)
	s.compactedAndExpired()
	require.Empty(t, s.ingest().Trust.Doubts)
	s.loseEarlierMetadata()
	require.Empty(t, s.ingest().Trust.Doubts, "what lakegate has seen stays known")

	s.compactedAndExpired()
	s.compactedAndExpired()
	s.loseEarlierMetadata()
	require.Contains(t, fmt.Sprint(s.ingest().Trust.Doubts), "that lakegate never saw")
	s.confirm(s.mark())
	require.Contains(t, fmt.Sprint(s.storedTrust().Doubts), "that lakegate never saw", "an equal silver says nothing of bronze")
	s.accept(false)
	require.Empty(t, s.storedTrust().Doubts)

	s.withBronze(func(log *commit.Table) { laketest.CommitAsAnother(t, log, commit.Change{}) })
	s.compactedAndExpired()
	_, err := s.try(rewrites(1, 10)...)
	require.ErrorIs(t, err, bronze.ErrEdited)
	require.ErrorContains(t, err, "added or deleted rows")
}

func TestUploadsOutliveTheCallThatBeganThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ingest(rewrites(1, 0)...)
	s.withTable(func(b *bridge.Bridge, table *bridge.Table) {
		w, err := b.OpenBronze(t.Context(), table)
		require.NoError(t, err)
		defer w.Close()
		schema, checkpoint := w.Stored()
		checkpoint.Seq++
		e := change.Event{Meta: change.Meta{Op: change.Truncate}, Seq: checkpoint.Seq, Order: checkpoint.Seq}
		round, end := context.WithCancel(t.Context())
		err = w.Write(round, &change.Batch{Schema: schema, Events: []change.Event{e}, Checkpoint: checkpoint}, &change.Counts{})
		end()
		require.NoError(t, err)
		require.NoError(t, w.Commit(t.Context()))
	})
	require.Len(t, s.dump(progress.Bronze), 2)
}
