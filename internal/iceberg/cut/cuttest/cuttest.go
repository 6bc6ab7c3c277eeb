// Package cuttest makes cuts of any tables, without a bridge.
package cuttest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// Group is a group of the given tables, which are in one namespace.
func Group(name string, tables ...lake.Name) cut.Group {
	namespace := tables[0].Namespace
	return cut.Group{Name: name, Namespace: namespace, Holds: func(table string) bool {
		return slices.Contains(tables, lake.Name{Namespace: namespace, Table: table})
	}}
}

// Step makes a step cut of the tables as they are now. Each must have had a commit, and none may get one meanwhile.
// With doubts it is incomplete.
func Step(t testing.TB, opened *lake.Lake, group string, tables []lake.Name, doubts ...string) *cut.Cut {
	t.Helper()
	cuts := cut.Of(opened, Group(group, tables...))
	earlier, err := cuts.List(t.Context())
	require.NoError(t, err)
	var after time.Time
	if len(earlier) > 0 {
		after = earlier[0].Made
	}
	d := cut.NewStep(group, nil, after)
	d.Time, d.Doubts = d.Made, doubts
	for _, name := range tables {
		d.Members = append(d.Members, name.Table)
	}
	for _, name := range tables {
		state, err := opened.Catalog.Load(t.Context(), name, lake.State{})
		require.NoError(t, err)
		require.NotNil(t, state.Metadata.CurrentSnapshot(), "%s has had no commit", name)
		_, err = opened.Catalog.Commit(t.Context(), name, state, d.Updates(state.Metadata.CurrentSnapshot().SnapshotID))
		require.NoError(t, err)
	}
	made, err := cuts.Get(t.Context(), d.Name)
	require.NoError(t, err)
	return made
}

// Named makes a step cut, and keeps it under a name.
func Named(t testing.TB, opened *lake.Lake, group, name string, tables []lake.Name, doubts ...string) *cut.Cut {
	t.Helper()
	kept, err := cut.Of(opened, Group(group, tables...)).Keep(t.Context(), Step(t, opened, group, tables, doubts...), name, time.Time{})
	require.NoError(t, err)
	return kept
}
