//go:build integration

// Package versions tests lakegate with what users run and the stack doesn't: older Sparks, the oldest Trino, and Keycloak.
package versions

import (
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
