//go:build integration

package compare_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/compare"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/bridge/trim"
	"lakegate/internal/formatversion"
)

func TestEachCopyNamesItsOwnDifferences(t *testing.T) {
	t.Parallel()
	s := newSite(t, plainTable, fill(1000)).copied()
	s.requireEqualRows()
	small := compare.Options{}.Small()
	equal := s.compare(small)
	require.Equal(t, compare.Equal, equal.Verdict)
	assert.Equal(t, []string{"id", "qty", "note"}, equal.Columns)
	assert.Equal(t, 3, equal.Source.Segments)
	for _, c := range equal.Copies {
		assert.Equal(t, [3]int64{1000, 1000, 1000}, [3]int64{equal.Source.Rows, c.SourceRows, c.Rows})
		assert.Equal(t, equal.Copies[0].SourceChecksum, c.Checksum)
	}
	older := s.silver()

	s.exec(`UPDATE erp.t SET qty = NULL, note = '' WHERE id = 400`, `DELETE FROM erp.t WHERE id IN (1, 1000)`, `INSERT INTO erp.t VALUES (-5, 1, 'a'), (5000, 1, 'b')`)
	s.execInTrackA(`UPDATE t SET note = note || ' ' WHERE id = 401`)
	common := []string{
		"id=1: not in the source", "id=-5: only in the source", "id=400: values differ qty,note", "id=1000: not in the source", "id=5000: only in the source",
	}
	found := s.compare(small)
	require.Equal(t, compare.Different, found.Verdict)
	assert.ElementsMatch(t, append(common, "id=401: values differ note"), texts(found.Copies[0].Differences))
	assert.Equal(t, common, texts(found.Copies[1].Differences))
	assert.Equal(t, compare.Counts{Missing: 2, Extra: 2, Changed: 1, Columns: map[string]int64{"qty": 1, "note": 1}}, found.Copies[1].Counts)
	assert.NotEqual(t, found.Copies[1].SourceChecksum, found.Copies[1].Checksum)
	assert.Equal(t, equal.Copies[1].Checksum, found.Copies[1].Checksum, "silver hasn't changed")

	onRead := *s.table
	onRead.Lane = lanes.OnRead
	scratch, err := compare.Table(t.Context(), s.bridge, &onRead, small)
	require.NoError(t, err)
	assert.Equal(t, common, texts(scratch.Copies[1].Differences))
	assert.Nil(t, scratch.Copies[1].View)

	repaired := s.repair(small)
	assert.Equal(t, compare.Equal, repaired.Verdict)
	assert.True(t, repaired.Confirmed)
	assert.Equal(t, [2]int64{4, 2}, [2]int64{repaired.Repair.Written, repaired.Repair.Deleted})
	s.requireEqualRows()

	// The keys that have had an event since an older snapshot are in flight there.
	small.Copies, small.Snapshots = []progress.Layer{progress.Silver}, []compare.Snapshot{{Name: "export", View: older}}
	again := s.compare(small)
	require.Equal(t, compare.Equal, again.Verdict)
	assert.Equal(t, [2]compare.Checksum{again.Copies[0].Checksum, again.Copies[0].SourceChecksum}, [2]compare.Checksum{repaired.Copies[1].Checksum, repaired.Copies[0].Checksum})
	assert.Equal(t, [3]any{"export", int64(5), int64(997)}, [3]any{again.Copies[1].Name, again.Copies[1].InFlight, again.Copies[1].Rows})

	// A trim takes those events away. The other copies are still compared.
	_, err = trim.Table(t.Context(), s.bridge, s.table, 0)
	require.NoError(t, err)
	trimmed := s.compare(small)
	assert.Equal(t, again.Copies[0].Checksum, trimmed.Copies[0].Checksum)
	assert.Contains(t, trimmed.Copies[1].Reason, "bronze has trimmed")
}

func TestEveryKindOfKeyAndPlacement(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key, id  string
		segments int
		policy   lanes.Policy
	}{
		"no index, null in key": {key: `id text`, id: `CASE WHEN n <> 7 THEN chr(65 + n % 2 * 32) || n END`, segments: 1},
		"composite":             {key: `id text COLLATE "C", PRIMARY KEY (qty, id)`, id: `chr(65 + n % 2 * 32) || n`, segments: 2},
		"only silver":           {key: `id numeric, PRIMARY KEY (id)`, id: `n * 10`, segments: 2, policy: lanes.Policy{Tracks: []string{"b"}}},
		"only Track A":          {key: `id int, PRIMARY KEY (id)`, id: `n - 300`, segments: 2, policy: lanes.Policy{Tracks: []string{"a"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, `CREATE TABLE erp.t (qty bigint NOT NULL, note text, `+c.key+`)`,
				`INSERT INTO erp.t SELECT n % 3, n, `+c.id+` FROM generate_series(1, 600) n`)
			s.config.Defaults = c.policy
			if !strings.Contains(c.key, "KEY") {
				s.config.Tables = map[string]bridge.TableConfig{"t": {Key: []string{"id", "qty"}}}
			}
			s.copied()
			equal := s.compare(compare.Options{}.Small())
			require.Equal(t, compare.Equal, equal.Verdict)
			assert.Equal(t, c.segments, equal.Source.Segments)
			s.exec(`UPDATE erp.t SET note = 'other' WHERE note IN ('7', '598')`, `DELETE FROM erp.t WHERE note = '300'`)
			result := s.repair(compare.Options{}.Small())
			for i, found := range result.Repair.Found {
				assert.Equal(t, compare.Counts{Extra: 1, Changed: 2, Columns: map[string]int64{"note": 2}}, found.Counts)
				assert.Zero(t, equal.Copies[i].CaughtUp+found.CaughtUp, "an equal row has an equal hash")
			}
			assert.Equal(t, compare.Equal, result.Verdict)
			s.requireEqualRows()
		})
	}
}

func TestAValueThatAStoreCannotHoldIsNoDifference(t *testing.T) {
	t.Parallel()
	s := newSite(t, `CREATE TABLE erp.t (id int PRIMARY KEY, loose numeric, price numeric(12,2), day date, at timestamp, zoned timestamptz,
			clock time, single real, double float8, flag boolean, raw bytea, list int[])`,
		`INSERT INTO erp.t VALUES
			(1, 1.0000000000000000001, -0.05, 'infinity', '-infinity', 'infinity', '23:59:59.999999', 0.1, 'NaN', true, '\x00ff', '{1,NULL}'),
			(2, 12345678901234567890.5, 1000000000, '1969-12-31', '2026-08-11 12:00:00.123456', '1900-01-01 00:00Z', '00:00', -1e30, -1.5, false, '', '{}'),
			(3, 0.00001, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`).copied()
	for _, c := range s.compare(compare.Options{}).Copies {
		assert.Equal(t, compare.Equal, c.Verdict)
		assert.Zero(t, c.CaughtUp, "the sums of %s agree, so no row is fetched", c.Name)
	}
	assert.Equal(t, compare.Equal, s.compare(compare.Options{Copies: []progress.Layer{progress.Silver}}).Verdict)

	s.exec(`UPDATE erp.t SET loose = 1.0000000000000000002 WHERE id = 1`)
	result := s.compare(compare.Options{})
	assert.Equal(t, []string{"id=1: values differ loose"}, texts(result.Copies[0].Differences), "Track A keeps every digit")
	assert.Equal(t, compare.Equal, result.Copies[1].Verdict, "silver keeps 12")
}

// interrupt runs a comparison up to its second segment.
func (s *site) interrupt(run func(context.Context, compare.Options) error, meanwhile func()) {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	o := compare.Options{Progress: func(p compare.Progress) {
		if p.Rows > 400 && ctx.Err() == nil {
			cancel()
			meanwhile()
		}
	}}
	require.ErrorIs(s, run(ctx, o.Small()), context.Canceled)
}

func (s *site) compareOnly(ctx context.Context, o compare.Options) error {
	_, err := compare.Table(ctx, s.bridge, s.table, o)
	return err
}

func TestSumsOverUnorderedKeysResumeInALaterSnapshot(t *testing.T) {
	t.Parallel()
	s := newSite(t, `CREATE TABLE erp.t (id float8 PRIMARY KEY, qty bigint, note text)`, fill(700)).copied()
	s.exec(`UPDATE erp.t SET qty = -1 WHERE id IN (10, 650)`)
	s.interrupt(s.compareOnly, func() {})
	s.exec(`UPDATE erp.t SET qty = -1 WHERE id = 20`)
	s.execInTrackA(`UPDATE t SET qty = -1 WHERE id = 20`)
	result := s.compare(compare.Options{}.Small())
	assert.Equal(t, [3]any{true, 1, int64(700)}, [3]any{result.Resumed, result.Source.Segments, result.Source.Rows})
	assert.Equal(t, []string{"id=10: values differ qty", "id=650: values differ qty"}, texts(result.Copies[0].Differences))
}

func TestWhatAnInterruptedRunFoundIsNotTakenForTheLatest(t *testing.T) {
	t.Parallel()
	s := newSite(t, plainTable, fill(500)).copied()
	s.interrupt(func(ctx context.Context, o compare.Options) error {
		o.Unasked = true
		_, err := compare.Repair(ctx, s.bridge, s.table, o)
		return err
	}, func() {})
	s.exec(`UPDATE erp.t SET qty = -1`)
	small := compare.Options{Limit: 2}.Small()
	s.interrupt(s.compareOnly, func() {})
	shorter := s.compare(small)
	assert.Equal(t, [3]any{true, 2, true}, [3]any{shorter.Resumed, len(shorter.Copies[0].Differences), shorter.Copies[0].More})

	s.interrupt(s.compareOnly, func() {})
	assert.EqualValues(t, 500, s.repair(compare.Options{}).Repair.Written, "an operator's repair doesn't resume the bridge's")
	after := s.compare(small)
	assert.Equal(t, [2]any{false, compare.Equal}, [2]any{after.Resumed, after.Verdict})
}

func TestAnInterruptedRunResumes(t *testing.T) {
	t.Parallel()
	s := newSite(t, plainTable, fill(1000))
	s.config.Source.Connections = 2
	s.copied()
	s.exec(`UPDATE erp.t SET qty = -1 WHERE id IN (10, 900)`)
	small, path := compare.Options{}.Small(), filepath.Join(s.options.DataDir, "compare", "t.verify.json")
	var whole *compare.Result
	s.interrupt(s.compareOnly, func() { whole = s.compare(small) })
	assert.False(t, whole.Resumed, "a second run leaves the first one's state alone")
	stored, err := os.ReadFile(path)
	require.NoError(t, err)

	var firstRows int64
	watching := small
	watching.Progress = func(p compare.Progress) {
		if firstRows == 0 {
			firstRows = p.Rows
		}
	}
	resumed := s.compare(watching)
	assert.True(t, resumed.Resumed)
	assert.EqualValues(t, 500, firstRows)
	assert.Equal(t, []string{"id=10: values differ qty", "id=900: values differ qty"}, texts(resumed.Copies[1].Differences))
	assert.Equal(t, [2]any{whole.Source.Rows, whole.Copies[1].Checksum}, [2]any{resumed.Source.Rows, resumed.Copies[1].Checksum})
	assert.NoFileExists(t, path)

	restore := func(field string, value any) {
		var state map[string]any
		require.NoError(t, json.Unmarshal(stored, &state))
		state[field] = value
		text, err := json.Marshal(state)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, text, 0o600))
	}
	restore("saved", "2020-01-01T00:00:00Z")
	assert.False(t, s.compare(small).Resumed, "too old")
	require.NoError(t, os.WriteFile(path, stored[:len(stored)/2], 0o600))
	assert.False(t, s.compare(small).Resumed, "damaged")
	restore("format", 99)
	require.ErrorIs(t, s.compareOnly(t.Context(), small), formatversion.ErrNewer)
	require.NoError(t, os.WriteFile(path, stored, 0o600))
	s.exec(`ALTER TABLE erp.t DROP COLUMN note`)
	other := s.compare(small)
	assert.False(t, other.Resumed, "of other columns")
	assert.Equal(t, []string{"note"}, other.GoneColumns)
}
