package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
)

func TestTheReportNamesWhatHoldsAGroupBack(t *testing.T) {
	s := newSite(t)
	head, line, lone := s.follow("head", progress.Bronze), s.follow("line", progress.Bronze), s.follow("taxes", progress.Bronze)
	for _, r := range []*progress.Recorder{head, line, lone} {
		s.took(r, time.Second)
	}
	stored := progress.Group{Name: "orders", Entries: []string{"head", "l*", "taxs"}, Members: []string{"head", "line"}}
	require.NoError(t, stored.Write(s.DataDir))
	awaits := func(r *progress.Recorder, table string) {
		r.Ran(progress.Run{Awaits: progress.Wait{Table: table, Since: s.Now, Detail: "transaction 7"}})
	}
	after := func(d time.Duration) Report {
		s.pass(d)
		s.beat()
		return s.report(Options{})
	}
	awaits(head, "line")
	awaits(line, "line")
	awaits(lone, "taxes")
	require.Empty(t, after(time.Second).Groups[0].HeldBy, "every step waits for a moment")

	m := after(19 * time.Second)
	require.Equal(t, []Hold{{"line", progress.Bronze, 20, "transaction 7"}}, m.Groups[0].HeldBy)
	require.Equal(t, []string{
		"head: a change has waited 20.0s for bronze; the group orders waits for line",
		"line: a change has waited 20.0s for bronze; the group orders waits for line",
		"taxes: a change has waited 20.0s for bronze; it waits for the rest of a source transaction",
	}, m.Breaches)
	require.Equal(t, []string{"groups.orders.tables names taxs, which matches no table so far; the nearest outside a group is taxes."}, m.Typos(m.Groups[0]))

	s.took(head, time.Second)
	s.took(line, time.Second)
	require.Empty(t, after(time.Minute).Groups[0].HeldBy)
	head.Failed(change.Stopf("a value"))
	m = after(time.Minute)
	require.Equal(t, []Hold{{"head", progress.Bronze, 60, "head has stopped"}}, m.Groups[0].HeldBy)

	idle := Report{Groups: []Group{{Group: "orders", Unmatched: stored.Entries}}}
	require.Equal(t, m.Groups, Merge(Options{}, idle, m, idle).Groups, "only the replica that runs a group knows it")
	require.Empty(t, s.report(Options{Tables: []string{"taxes"}}).Groups)
}
