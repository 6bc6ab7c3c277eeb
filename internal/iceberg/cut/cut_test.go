package cut_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"lakegate/internal/formatversion"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/retain"
)

var (
	headName, lineName = lake.Name{Namespace: "silver", Table: "head"}, lake.Name{Namespace: "silver", Table: "line"}
	both               = []lake.Name{headName, lineName}
)

// orders is a group of two tables, which have the parts 0 and 1.
type orders struct {
	*cut.Cuts
	lake       *lake.Lake
	faults     *laketest.Faults
	head, line *commit.Table
}

func newOrders(t *testing.T) orders {
	t.Parallel()
	opened, faults := laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	o := orders{cut.Of(opened, cuttest.Group("orders", both...)), opened, faults, laketest.Create(t, opened, headName, nil), laketest.Create(t, opened, lineName, nil)}
	o.append(t, 0, 2)
	return o
}

func (o orders) append(t *testing.T, first, end int64) {
	laketest.Append(t, o.head, laketest.Parts(first, end))
	laketest.Append(t, o.line, laketest.Parts(first, end))
}

func (o orders) find(t *testing.T, name string) *cut.Cut {
	t.Helper()
	c, err := o.Find(t.Context(), name)
	require.NoError(t, err)
	return c
}

func requireParts(t *testing.T, c *cut.Cut, end int64) {
	t.Helper()
	for _, name := range both {
		view, err := c.View(t.Context(), name)
		require.NoError(t, err)
		require.Equal(t, laketest.Parts(0, end), laketest.Read(t, view), name)
	}
}

func TestReadersGetTheLatestCompleteCutOrTheReason(t *testing.T) {
	o := newOrders(t)
	_, err := o.Find(t.Context(), "")
	require.ErrorIs(t, err, cut.ErrNone)
	cuttest.Named(t, o.lake, "orders", "early", both, "line: 1 record waits")
	for _, name := range []string{"", "early"} {
		_, err = o.Find(t.Context(), name)
		require.ErrorIs(t, err, cut.ErrIncomplete)
		require.ErrorContains(t, err, "line: 1 record waits")
	}

	complete := cuttest.Step(t, o.lake, "orders", both)
	require.Empty(t, o.find(t, "").Behind)
	o.append(t, 2, 4)
	d := cut.NewStep("orders", complete.Members, complete.Made)
	require.NoError(t, o.head.Amend(t.Context(), d.Tagging()))
	require.Equal(t, complete.Name, o.find(t, "").Name, "one member's tag is no cut")
	d.Doubts = []string{"line: a gap"}
	require.NoError(t, o.line.Amend(t.Context(), d.Tagging()))
	found := o.find(t, "")
	requireParts(t, found, 2)
	require.Contains(t, found.Behind, "line: a gap", "one member's doubt is the whole cut's")
	_, err = found.View(t.Context(), lake.Name{Namespace: "silver", Table: "other"})
	require.ErrorIs(t, err, cut.ErrNotMember)

	o.AllowIncomplete = true
	requireParts(t, o.find(t, ""), 4)
	require.False(t, o.find(t, "").Complete())
}

func TestANamedCutThatACrashLeftUnfinishedIsNoneAndCanBeMadeAgain(t *testing.T) {
	o := newOrders(t)
	first := cuttest.Step(t, o.lake, "orders", both)
	var commits atomic.Int64
	o.faults.Fail(func(call laketest.Call) error {
		if call.Kind == "commit" && commits.Add(1) == 2 {
			return laketest.ErrInjected
		}
		return nil
	})
	_, err := o.Keep(t.Context(), first, "close", time.Time{})
	require.ErrorIs(t, err, laketest.ErrInjected)
	_, err = o.Find(t.Context(), "close")
	require.ErrorIs(t, err, cut.ErrNone)
	require.ErrorContains(t, err, "never finished")

	o.append(t, 2, 3)
	requireParts(t, cuttest.Named(t, o.lake, "orders", "close", both), 3)
	requireParts(t, o.find(t, "close"), 3)
	_, err = o.Keep(t.Context(), first, "close", time.Time{})
	require.ErrorIs(t, err, cut.ErrExists)
}

func TestANamedCutOutlivesMaintenanceARebuildAndItsTablesLayer(t *testing.T) {
	o := newOrders(t)
	ctx := t.Context()
	o.lake.Retention.Snapshots, o.InactiveSuffix = 1, "__old"
	kept := cuttest.Named(t, o.lake, "orders", "close", both)
	ownFile := o.head.View().Files[0].Path
	for id := int64(2); id < 6; id++ {
		o.append(t, id, id+1)
	}
	maintainer := &compact.Maintainer{Table: o.head}
	defer maintainer.Close()
	require.NoError(t, maintainer.Finish(ctx))
	require.Len(t, o.head.View().Files, 1)
	retyped := o.head.Evolve()
	require.NoError(t, retyped.Drop("note"))
	require.NoError(t, retyped.Add("note", iceberg.PrimitiveTypes.Int64))
	require.NoError(t, o.head.Commit(ctx, commit.Change{ReplaceAll: true, Schema: retyped.Schema(), Amend: cut.Expiry(time.Now().Add(time.Hour))}))

	now := time.Now()
	removeOrphans := func() (removed int) {
		require.NoError(t, o.head.Commit(ctx, commit.Change{}))
		for range 2 {
			now = now.Add(24 * time.Hour)
			outcome, err := retain.RemoveOrphans(ctx, o.lake, o.head.View(), o.head.Uncommitted, now)
			require.NoError(t, err)
			removed += outcome.Removed
		}
		return removed
	}
	require.Positive(t, removeOrphans())
	require.NoError(t, o.lake.Catalog.Rename(ctx, lineName, "line__old"))
	found := o.find(t, "close")
	requireParts(t, found, 2)
	require.Equal(t, kept.Origin(), found.Origin())
	name, _, err := found.Snapshot(lineName)
	require.NoError(t, err)
	require.Equal(t, "line__old", name.Table)

	require.NoError(t, o.Delete(ctx, "close"))
	require.ErrorIs(t, o.Delete(ctx, "close"), cut.ErrNone)
	removeOrphans()
	_, err = lake.ReadFile(ctx, o.lake.Store, ownFile)
	require.Error(t, err, "the files go with the cut")
}

func TestStepCutsStayBoundedAndTheKeptOneStays(t *testing.T) {
	o := newOrders(t)
	var many []string
	for i := range 64 {
		many = append(many, fmt.Sprintf("%058d", i))
	}
	for _, c := range []struct {
		member      *commit.Table
		members     []string
		steps, want int
	}{{o.head, []string{"head"}, 70, 61}, {o.line, many, 12, 9}} {
		first := cut.NewStep("orders", c.members, time.Time{})
		for i, d := 0, first; i < c.steps; i, d = i+1, cut.NewStep("orders", c.members, d.Made) {
			require.NoError(t, c.member.Amend(t.Context(), d.Tagging(first.Name)))
		}
		tags, err := cut.Tags(c.member.View().State.Metadata)
		require.NoError(t, err)
		require.InDelta(t, c.want, len(tags), 1)

		require.NoError(t, c.member.Amend(t.Context(), cut.Expiry(time.Now().Add(2*cut.StepTime), first.Name)))
		var refs []string
		for name := range c.member.View().State.Metadata.Refs() {
			refs = append(refs, name)
		}
		require.ElementsMatch(t, []string{"main", first.Name}, refs)
		require.Equal(t, 1, strings.Count(fmt.Sprint(c.member.View().Properties), lake.CutPrefix))
	}
}

func TestAPinOutlastsItsStepAndExpires(t *testing.T) {
	o := newOrders(t)
	ctx, step := t.Context(), cuttest.Step(t, o.lake, "orders", both)
	pin, err := o.Pin(ctx, step, "", time.Hour)
	require.NoError(t, err)
	o.faults.Calls()
	again, err := o.Pin(ctx, pin, "", time.Minute)
	require.NoError(t, err)
	require.Equal(t, pin.Name, again.Name)
	require.Empty(t, o.faults.Calls())
	_, err = o.Pin(ctx, step, "", 2*cut.MaxPinTime)
	require.ErrorContains(t, err, "lakegate cut create")

	expire := func(after time.Duration) {
		for _, member := range []*commit.Table{o.head, o.line} {
			require.NoError(t, member.Reload(ctx))
			require.NoError(t, member.Amend(ctx, cut.Expiry(time.Now().Add(after))))
		}
	}
	o.append(t, 2, 3)
	expire(30 * time.Minute)
	requireParts(t, o.find(t, pin.Name), 2)
	_, err = o.Pin(ctx, step, "late", time.Hour)
	require.ErrorIs(t, err, cut.ErrNone, "the step has expired")
	expire(2 * time.Hour)
	_, err = o.Find(ctx, pin.Name)
	require.ErrorIs(t, err, cut.ErrNone)

	step = cuttest.Step(t, o.lake, "orders", both[:1])
	require.NoError(t, o.head.Amend(ctx, func(_ table.Metadata, current int64) (updates []table.Update) {
		for i := range cut.MaxPins {
			d := step.Description
			d.Name, d.Kind = fmt.Sprint("pin_", i), cut.Pinned
			updates = append(updates, d.Updates(current)...)
		}
		return updates
	}))
	_, err = o.Pin(ctx, step, "", time.Hour)
	require.ErrorIs(t, err, cut.ErrTooMany)
}

func TestBadNamesAndNewerFormatsAreRefused(t *testing.T) {
	o := newOrders(t)
	for _, name := range []string{"", "main", "step_1", "pin_x", "2026", "it's", strings.Repeat("x", 65)} {
		require.ErrorContains(t, o.Reserve(t.Context(), name), "can't be a cut's name")
	}
	require.NoError(t, o.line.Amend(t.Context(), func(_ table.Metadata, current int64) []table.Update {
		return []table.Update{table.NewSetSnapshotRefUpdate("audit", current, table.TagRef, 0, 0, 0)}
	}))
	require.ErrorIs(t, o.Reserve(t.Context(), "audit"), cut.ErrExists, "a user's own tag")

	require.NoError(t, o.head.Commit(t.Context(), commit.Change{Properties: iceberg.Properties{lake.CutPrefix + "later": `{"format":2}`}}))
	_, err := o.Find(t.Context(), "")
	require.ErrorIs(t, err, formatversion.ErrNewer)
}
