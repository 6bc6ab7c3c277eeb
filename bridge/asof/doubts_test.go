package asof

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
)

var shape = &change.Shape{Fields: []change.Field{{Name: "id"}, {Name: "v"}}}

func rowOf(id int64, v string) [][]change.Value {
	return [][]change.Value{{change.LongValue(id), change.StringValue(v)}}
}

func (s *site) repair(at int, v string) {
	s.pump("head", func(p *pump.Pump, sink pump.Sink) error {
		_, err := p.Repair(s.t.Context(), change.NewMark(sink.Stored()), &change.Correction{ReadAt: second(at), Shape: shape, Rows: rowOf(2, v)}, 0)
		return err
	})
}

func (s *site) gap() {
	s.pump("head", func(p *pump.Pump, _ pump.Sink) error {
		return p.Doubt(s.t.Context(), change.CauseGap, "records were skipped")
	})
}

func (s *site) accept() {
	s.pump("head", func(p *pump.Pump, _ pump.Sink) error { return p.Accept(s.t.Context(), false) })
}

// load replaces the table by one row, in a load that began and ended at the given seconds.
func (s *site) load(began, ended int) {
	ctx := s.t.Context()
	sink, err := s.OpenSink(ctx, s.table("head"), progress.Bronze)
	require.NoError(s.t, err)
	defer sink.Close()
	schema, checkpoint := sink.Stored()
	table, err := change.NewTable(s.table("head").Options, schema, checkpoint)
	require.NoError(s.t, err)
	events, err := table.Load(shape, rowOf(3, "loaded"), second(began))
	require.NoError(s.t, err)
	events = append(events, table.EndLoadedRows(checkpoint.Seq, second(began), true)...)
	for i := range events {
		events[i].Received = second(ended).UnixMicro()
	}
	require.NoError(s.t, sink.Write(ctx, &change.Batch{Schema: table.Schema(), Events: events, Checkpoint: table.Checkpoint(nil)}, &change.Counts{}))
	require.NoError(s.t, sink.Commit(ctx))
}

func TestWhatBelongsToNoTransaction(t *testing.T) {
	t.Parallel()
	newYear, bad := event("u", 1, 1, `"v":"new"`), with(event("u", -2, 2, `"v":"late"`), "{", "{,")
	untouched, tombstone := []string{"1|a", "2|b"}, record(2, second(5), nil)
	for name, c := range map[string]struct {
		then  func(*site)
		rows  []string
		doubt string
	}{
		"an earlier repair":             {func(s *site) { s.repair(-1, "fixed"); s.accept() }, []string{"1|a", "2|fixed"}, ""},
		"an unfinished repair":          {func(s *site) { s.repair(-1, "fixed") }, []string{"1|a", "2|fixed"}, "not ended in a proof"},
		"a later repair":                {func(s *site) { s.log("head", newYear); s.repair(2, "fixed") }, untouched, "1 repair since"},
		"an open gap":                   {func(s *site) { s.gap(); s.log("head", newYear) }, untouched, "records were skipped"},
		"a settled gap":                 {func(s *site) { s.gap(); s.log("head", newYear); s.accept() }, untouched, "unconfirmed (gap)"},
		"a later gap":                   {func(s *site) { s.log("head", newYear); s.gap() }, untouched, ""},
		"an earlier load":               {func(s *site) { s.load(-5, -1); s.log("head", newYear) }, []string{"3|loaded"}, ""},
		"a later load":                  {func(s *site) { s.log("head", newYear); s.load(2, 3) }, untouched, ""},
		"a load in place of the stream": {func(s *site) { s.load(2, 3) }, untouched, "later snapshot or load"},
		"a snapshot that left a row out": {func(s *site) {
			s.log("head", event("c", -8, 3, `"v":"c"`))
			s.log("head", snapshotOf(-5, `"v":"a"`, `"v":"b"`)...)
		}, []string{"1|a", "2|b", "3|c"}, "without naming 1 live row"},
		"a quarantined record":       {func(s *site) { s.log("head", bad, newYear) }, untouched, "quarantine"},
		"a later quarantined record": {func(s *site) { s.log("head", newYear, bad) }, untouched, ""},
		"a replayed record": {func(s *site) {
			s.log("head", bad, newYear)
			s.pump("head", func(p *pump.Pump, _ pump.Sink) error {
				return p.Release(s.t.Context(), pump.Release{
					Pick: func(string) bool { return true }, Value: with(bad, "{,", "{").Value, Done: func(_ string, err error) { require.NoError(s.t, err) },
				})
			})
		}, []string{"1|a", "2|late"}, ""},
		"a tombstone before an earlier change": {func(s *site) { s.log("head", tombstone, event("u", -1, 1, `"v":"old"`)) }, []string{"1|old"}, ""},
		"a tombstone after a later change":     {func(s *site) { s.log("head", newYear, tombstone) }, untouched, ""},
		"a tombstone between the two":          {func(s *site) { s.log("head", tombstone, newYear) }, untouched, "1 tombstone"},
		"no commit order":                      {func(s *site) { s.log("head", with(newYear, "commit_scn", "other")) }, untouched, "don't show their commits"},
		"a clock that was far ahead": {func(s *site) {
			s.log("head", with(event("u", -200, 1, `"v":"x"`), "1767221800000", "1900000000000"), event("u", -100, 2, `"v":"y"`))
		}, untouched, "are left out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.log("head", snapshotOf(-900, `"v":"a"`, `"v":"b"`)...)
			c.then(s)
			s.build("head")
			made := s.close()
			require.Equal(t, c.rows, s.rows(made, "head", "id", "v"))
			require.Contains(t, cmp.Or(made.Why(), "complete"), cmp.Or(c.doubt, "complete"))
			require.Equal(t, c.doubt == "", made.Complete(), made.Why())
		})
	}
}

func TestATableThatIsFilledLaterIsIncomplete(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("head", event("c", -1, 1, `"v":"a"`), event("u", 1, 1, `"v":"b"`), with(event("r", 2, 2, `"v":"old"`), `"true"`, `"incremental"`))
	require.Contains(t, s.close().Why(), "a later snapshot")
}

func TestAGapThatWasSettledBeforeIsNoDoubt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("head", snapshotOf(-9, `"v":"a"`, `"v":"b"`)...)
	s.gap()
	s.accept()
	s.pass(time.Now().Add(time.Hour))
	c, err := s.before("later", time.Now().Add(time.Minute))
	require.NoError(t, err)
	require.Empty(t, c.Doubts)
}

func TestATimeWithinALoadIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("head", snapshotOf(-9, `"v":"a"`, `"v":"b"`)...)
	s.load(-5, 5)
	s.pass(second(60))
	_, err := s.before("close", midnight)
	require.ErrorIs(t, err, ErrUnknowable)
	require.ErrorContains(t, err, "head was being loaded")
}

func TestATransactionThatOnlyOneLogHasIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, table := range tables {
		s.apply(table, snapshotOf(-9, `"v":"a"`, `"v":"b"`)...)
	}
	// Another table's commit has passed the time. The next one is dated earlier, and its step is half committed.
	s.pass(second(1))
	s.apply("head", event("u", -1, 1, `"v":"old"`))
	_, err := s.before("close", midnight)
	require.ErrorIs(t, err, ErrNotYet)

	s.apply("line", event("u", -1, 1, `"v":"old"`))
	require.Equal(t, []string{"1|old", "2|b"}, s.rows(s.close(), "line", "id", "v"))
}
