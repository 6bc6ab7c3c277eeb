package gateway_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/gateway"
	"lakegate/gateway/access"
)

func TestASuspendedTokenGivesItsUserNoRightsInTrino(t *testing.T) {
	var config gateway.Config
	dir := t.TempDir()
	rules := func() string {
		text, err := config.Rules(dir, access.Roles{})
		require.NoError(t, err)
		return string(text)
	}
	backup := `{"format": 1, "tokens": [{"name": "dbt", "user": "nightly", "write": true, "expires": "2999-01-01T00:00:00Z", "sha256": "00"}]}`
	require.NoError(t, config.Tokens(dir).Restore([]byte(backup)))
	require.NotContains(t, rules(), "nightly")
	require.NoError(t, config.Tokens(dir).Resume("dbt"))
	require.Contains(t, rules(), "nightly")
}
