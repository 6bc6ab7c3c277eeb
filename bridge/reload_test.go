//go:build integration

package bridge_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/progress"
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
