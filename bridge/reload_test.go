//go:build integration

package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/repair"
	"lakegate/bridge/runner"
	"lakegate/internal/latest"
)

// runReloading starts a bridge, and gives the function that hands it the site's config as it is then.
func (s *site) runReloading() (reload func()) {
	b, err := bridge.New(s.config, s.options)
	require.NoError(s.t, err)
	b.Limits.Step.Quiet = 100 * time.Millisecond
	s.adjust(b)
	ctx, cancel := context.WithCancel(context.Background())
	bridges, ended := latest.Of(b), make(chan error)
	go func() { ended <- runner.RunLatest(ctx, bridges) }()
	s.t.Cleanup(func() {
		cancel()
		require.NoError(s.t, <-ended)
		b.Close()
	})
	return func() {
		next, err := b.With(s.config)
		require.NoError(s.t, err)
		require.NoError(s.t, runner.CheckReload(bridges.Get(), next))
		bridges.Set(next)
	}
}

func TestAReloadRestartsOnlyWhatItChanges(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	s := newGroupSite(t, []string{"head", "line"}, "head", "line", "emp_pay", "emp_later", "other")
	starts := func(tables ...string) (counts []int) {
		text, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		for _, table := range tables {
			counts = append(counts, strings.Count(string(text), "msg=following topic="+s.kafka.prefix+table+" "))
		}
		return counts
	}
	commit := func(tables ...string) { s.send(s.transaction(`,"PIN":"secret"`, tables...)...) }
	commit("head", "line", "emp_pay", "other")
	reload := s.runReloading()
	s.awaitCut(map[string]int{"head": 1, "line": 1})
	s.awaitRows("emp_pay", progress.Silver, "pin", "secret")
	s.awaitRows("other", progress.Silver, "id", "1")

	// The hot lane needs more of Track A's connections than the first pool has.
	s.config.Tables = map[string]bridge.TableConfig{
		"emp_*":  {Exclude: []string{"pin"}, Policy: bridge.Policy{SLA: 2 * time.Second, History: new(true)}},
		"otehr*": {Exclude: []string{"note"}},
	}
	reload()
	s.await(func() error {
		if starts("emp_pay")[0] == 1 {
			return errors.New("emp_pay has not been restarted")
		}
		return nil
	})
	commit("head", "line", "emp_pay", "emp_later", "other")
	for _, layer := range []progress.Layer{progress.TrackA, progress.Silver, progress.History} {
		s.awaitRows("emp_pay", layer, "pin", "null", "null")
	}
	s.awaitRows("emp_later", progress.Silver, "id", "2")
	rows, err := s.tryDump("emp_later", progress.Bronze)
	require.NoError(t, err)
	require.NotContains(t, rows[0], "pin", "its topic was empty at the reload")
	s.awaitRows("other", progress.Silver, "pin", "secret", "secret")
	s.awaitCut(map[string]int{"head": 2, "line": 2})
	require.Equal(t, []int{1, 1, 1, 2}, starts("head", "line", "other", "emp_pay"))
	s.awaitProblem("(tables)", progress.Source, "tables.otehr* excludes note, but matches no table so far; the nearest is other")

	// One table joins the group as another leaves it, in the middle of a transaction.
	third := s.transaction(`,"PIN":"secret"`, "head", "line", "other")
	s.send(third[0], third[1], third[3])
	s.config.Groups = groups{"orders": {Tables: []string{"head", "other"}}}
	s.config.Tables = map[string]bridge.TableConfig{"emp_*": s.config.Tables["emp_*"]}
	reload()
	s.awaitRows("line", progress.Silver, "id", "1", "2", "3")
	s.send(third[2])
	s.awaitCut(map[string]int{"head": 3, "other": 3})
	s.awaitRows("other", progress.TrackA, "id", "1", "2", "3")
	require.Equal(t, []int{2, 2, 2, 2}, starts("head", "line", "other", "emp_pay"))
	s.awaitHealth()
}

func TestTwoReplicasReloadAmidTheirRepairs(t *testing.T) {
	first := newSourced(t)
	first.config.Source.LockTimeout = time.Minute
	tables := map[string]*model{"t0": nil, "t1": nil}
	second := first.replica()
	first.nameReplica("one")
	second.nameReplica(first.kafka.rivalOf("one", tables))
	for table := range tables {
		first.capture(table)
	}
	reloadFirst, reloadSecond := first.runReloading(), second.runReloading()
	first.await(func() error {
		if a, b := len(first.topics()), len(second.topics()); a != 1 || b != 1 {
			return fmt.Errorf("the replicas have %d and %d topics", a, b)
		}
		return nil
	})
	for table := range tables {
		first.awaitEqual(table, "id", "note")
	}

	// No event tells of these changes. Each replica's comparison waits for the lock, under the old config.
	first.exec("UPDATE t0 SET note = 'secret', qty = 0 WHERE id = 1; UPDATE t1 SET note = 'secret', qty = 0 WHERE id = 1")
	first.exec("BEGIN; LOCK t0, t1")
	for _, replica := range []*site{first.site, second} {
		replica.with(func(b *bridge.Bridge) {
			table, err := b.TableNamed(strings.TrimPrefix(replica.topics()[0], first.kafka.prefix))
			require.NoError(t, err)
			require.NoError(t, repair.Doubt(t.Context(), b, table, change.CauseGap, "an outage"))
		})
	}
	first.await(func() error {
		var waiting int
		err := first.conn.QueryRow(t.Context(), "SELECT count(DISTINCT relation) FROM pg_locks WHERE NOT granted AND relation IN ('t0'::regclass, 't1'::regclass)").Scan(&waiting)
		if err == nil && waiting < len(tables) {
			err = fmt.Errorf("%d tables are being read", waiting)
		}
		return err
	})
	first.config.Tables = map[string]bridge.TableConfig{"t*": {Exclude: []string{"note"}}}
	second.config.Tables = first.config.Tables
	reloadFirst()
	reloadSecond()
	nulls := slices.Repeat([]string{"null"}, 20)
	for table := range tables {
		first.awaitRows(table, progress.TrackA, "note", nulls...)
	}
	first.exec("COMMIT")
	for table := range tables {
		first.awaitEqual(table, "id", "qty")
		for _, layer := range []progress.Layer{progress.TrackA, progress.Bronze, progress.Silver} {
			rows, err := first.tryDump(table, layer)
			require.NoError(t, err)
			require.NotContains(t, fmt.Sprint(rows), "secret")
		}
	}
}
