package autoloader

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/snapshot"
)

func TestRangesCoverEachPendingEventOnce(t *testing.T) {
	events := &eventLog{last: 30, files: []eventFile{
		{&snapshot.File{Size: 100}, seqRange{1, 10}},
		{&snapshot.File{Size: 2000}, seqRange{11, 30}},
	}}
	ranges := func(fileBytes int64, l *ledger) []seqRange {
		return (&Stream{Folder: Folder{FileBytes: fileBytes}, events: events, ledger: l}).ranges()
	}
	require.Equal(t, []seqRange{{1, 19}, {20, 29}, {30, 30}}, ranges(1000, &ledger{done: true}))
	require.Equal(t, []seqRange{{5, 28}, {29, 29}, {30, 30}}, ranges(1, &ledger{last: claimed{seqRange: seqRange{5, 28}}}),
		"an unfinished claim keeps its range, and a file has at least one event")
	require.Empty(t, ranges(1000, &ledger{last: claimed{seqRange: seqRange{5, 30}}, done: true}))
}

func TestAClaimHasOneWinnerAndAnyoneFinishesIt(t *testing.T) {
	ctx, folder := t.Context(), delta.Folder(t.TempDir())
	read := func() *ledger {
		l, err := readLedger(ctx, folder)
		require.NoError(t, err)
		return l
	}
	winner, loser, first := read(), read(), seqRange{1, 5}
	require.NoError(t, winner.claim(ctx, claimed{seqRange: first, Offset: "__offset=4"}))
	require.ErrorIs(t, loser.claim(ctx, claimed{seqRange: seqRange{1, 9}, Offset: "__offset=8"}), delta.ErrConflict)
	stored, err := folder.Read(ctx, first.claimName())
	require.NoError(t, err)
	require.JSONEq(t, `{"first": 1, "last": 5, "place": "__offset=4"}`, string(stored))

	restarted := read()
	require.Zero(t, restarted.published())
	require.NoError(t, restarted.writeClaimed(ctx, []byte("first")))
	require.NoError(t, winner.writeClaimed(ctx, []byte("second")))
	require.EqualValues(t, 5, read().published())
	stored, err = folder.Read(ctx, first.fileName())
	require.NoError(t, err)
	require.Equal(t, "first", string(stored), "a file never changes")

	require.NoError(t, folder.Replace(ctx, first.claimName(), []byte("{}")))
	_, err = readLedger(ctx, folder)
	require.ErrorAs(t, err, new(status.Stop))
}
