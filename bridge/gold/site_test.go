//go:build integration

package gold_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/gold"
	"lakegate/catalogs/connect"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// site has a table of parts on the stack's lake, and a folder of models. In its SQL, SILVER and GOLD stand for its namespaces.
type site struct {
	t       *testing.T
	lake    *lake.Lake
	parts   *commit.Table
	config  gold.Config
	builder *gold.Builder
}

func newSite(t *testing.T) *site {
	opened, name := laketest.Stack(t)
	s := &site{t: t, lake: opened, parts: laketest.Create(t, opened, name, nil), config: gold.Config{Dir: t.TempDir(), Namespace: stacktest.Namespace(t)}}
	laketest.Append(t, s.parts, laketest.Parts(0, 4))
	s.restart()
	return s
}

func (s *site) restart() {
	var err error
	s.builder, err = gold.Open(s.t.Context(), s.config, connect.TrinoConfig{URL: stacktest.Get(s.t).Trino, ViewCatalog: "memory"}, s.lake)
	require.NoError(s.t, err)
	s.t.Cleanup(s.builder.Close)
}

func (s *site) expand(sql string) string {
	return strings.NewReplacer("SILVER", s.parts.View().Name.Namespace, "GOLD", s.config.Namespace).Replace(sql)
}

func (s *site) write(file, sql string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.config.Dir, file), []byte(s.expand(sql)), 0o600))
}

func (s *site) remove(file string) {
	require.NoError(s.t, os.Remove(filepath.Join(s.config.Dir, file)))
}

func (s *site) trino(sql string) []string {
	s.t.Helper()
	return laketest.Trino(s.t, "%s", s.expand(sql))
}

func (s *site) name(model string) lake.Name {
	return lake.Name{Namespace: s.config.Namespace, Table: model}
}

// round requires each model's state, or for a failure some words of its error.
func (s *site) round(o gold.Options, want map[string]string) {
	s.t.Helper()
	models, err := gold.Read(s.config, "lake")
	require.NoError(s.t, err)
	require.Len(s.t, models, len(want))
	for _, outcome := range s.builder.Round(s.t.Context(), models, o) {
		name := outcome.Model.Name.Table
		switch state := gold.State(want[name]); state {
		case gold.Built, gold.Unchanged, gold.Busy:
			require.NoError(s.t, outcome.Err, name)
			require.Equal(s.t, state, outcome.State, name)
		case gold.Waiting:
			require.True(s.t, errors.Is(outcome.Err, gold.ErrLoading) || errors.Is(outcome.Err, cut.ErrNone), "%s: %v", name, outcome.Err)
			require.Equal(s.t, state, outcome.State, name)
		default:
			require.ErrorContains(s.t, outcome.Err, s.expand(want[name]), name)
		}
	}
}

func (s *site) expect(want map[string]string) {
	s.t.Helper()
	s.round(gold.Options{}, want)
}
