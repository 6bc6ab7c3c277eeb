//go:build integration

// Package versions tests lakegate with what users run and the stack doesn't: older Sparks, the oldest Trino, and Keycloak.
package versions

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

// inCheckout returns the full paths of some files in one of the checkout's folders.
func inCheckout(t *testing.T, dir string, names ...string) (paths []string) {
	root, err := stack.Checkout()
	require.NoError(t, err)
	for _, name := range names {
		paths = append(paths, filepath.Join(root, dir, name))
	}
	return paths
}

// python runs one of the stack's Pythons, and returns its output.
func python(t *testing.T, tool stack.Tool, env []string, args ...string) string {
	t.Helper()
	bin, err := stacktest.Get(t).Cache.Bin(t.Context(), tool)
	require.NoError(t, err)
	cmd := exec.Command(filepath.Join(bin, "python"), args...)
	cmd.Dir = t.TempDir() // Spark 4.0 leaves a folder there
	cmd.Env = append(append(os.Environ(), "LAKEGATE_BIN="+stacktest.Binary(t), "no_proxy=127.0.0.1"), env...)
	p, err := stack.Spawn(cmd, filepath.Join(t.TempDir(), "python.log"))
	require.NoError(t, err)
	defer p.Kill()
	failure := p.Wait(t.Context())
	out, err := os.ReadFile(p.Log)
	require.NoError(t, err)
	if failure != nil {
		t.Fatalf("%s failed:\n%s", tool, out)
	}
	return string(out)
}

// pytest runs some of the Python package's tests. It fails if one of the names is no test's.
func pytest(t *testing.T, tool stack.Tool, env []string, tests ...string) {
	t.Helper()
	args := []string{"-m", "pytest", "--quiet", "--tb=short", "--durations=10", "-p", "no:cacheprovider", "--basetemp", t.TempDir()}
	t.Log(python(t, tool, env, append(args, inCheckout(t, "notebooks/tests", tests...)...)...))
}

// sized picks all the tests that a version should pass for `make test-versions`, and else the most telling.
func sized(few, all []string) []string {
	if os.Getenv("LAKEGATE_TEST_VERSIONS") == "all" {
		return all
	}
	return few
}

func TestSpark40(t *testing.T) {
	t.Parallel()
	pytest(t, stack.Spark40, nil, sized([]string{
		"test_spark.py::test_types_arrive_and_the_token_stays_out_of_the_plan",
		"test_notebooks.py::test_c0_over_http",
	}, []string{"test_spark.py", "test_cache_spark.py", "test_changes.py", "test_notebooks.py", "test_probe.py"})...)
}

// Open-source Spark 3.5 has no Python data sources, so it reads only exports, shares and JDBC.
func TestSpark35(t *testing.T) {
	t.Parallel()
	exports := sized([]string{"test_export.py::test_a_partitioned_table_that_spark_writes"}, []string{"test_export.py"})
	pytest(t, stack.Spark35, nil, append(exports,
		"test_export_spark.py::test_old_dates_stay_whichever_calendar_spark_assumes",
		"test_notebooks.py::test_c0_over_jdbc[classic]")...)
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
