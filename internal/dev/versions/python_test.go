//go:build integration && versions

package versions

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

// pytest runs some of the Python package's tests. It fails if one of the names is no test's.
func pytest(t *testing.T, tool stack.Tool, env []string, tests ...string) {
	t.Helper()
	args := []string{"-m", "pytest", "--quiet", "--tb=short", "--durations=10", "-p", "no:cacheprovider", "--basetemp", t.TempDir()}
	t.Log(python(t, tool, env, append(args, inCheckout(t, "notebooks/tests", tests...)...)...))
}

func TestSpark40(t *testing.T) {
	t.Parallel()
	pytest(t, stack.Spark40, nil, "test_spark.py", "test_cache_spark.py", "test_changes.py", "test_notebooks.py", "test_probe.py")
}

// Open-source Spark 3.5 has no Python data sources, so it reads only exports, shares and JDBC.
func TestSpark35(t *testing.T) {
	t.Parallel()
	pytest(t, stack.Spark35, nil, "test_export.py",
		"test_export_spark.py::test_old_dates_stay_whichever_calendar_spark_assumes", "test_notebooks.py::test_c0_over_jdbc[classic]")
}

func TestKeycloak(t *testing.T) {
	t.Parallel()
	keycloak, p, err := stacktest.Get(t).StartKeycloak(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	login, err := json.Marshal(keycloak)
	require.NoError(t, err)
	pytest(t, stack.Python, []string{"LAKEGATE_TEST_KEYCLOAK=" + string(login)}, "with_keycloak.py")
}
