package access

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/fault"
	"lakegate/gateway/limits"
)

func TestSharesAndSQLAreGrantedApart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens.json")
	earlier := `{"format": 1, "tokens": [{"name": "old", "user": "etl", "write": true,
		"created": "2024-01-01T00:00:00Z", "expires": "2999-01-01T00:00:00Z", "sha256": "` + hash("lg_old") + `"}]}`
	require.NoError(t, os.WriteFile(path, []byte(earlier), 0o600))
	tokens := NewTokens(path, path+".needed")
	auth, err := NewAuthenticator(Auto, tokens, OIDC{}, limits.Default)
	require.NoError(t, err)
	create := func(name string, grant Grant) (string, error) {
		grant.User = name
		return tokens.Create(Token{Name: name, Grant: grant, Expires: time.Now().Add(time.Hour)})
	}
	bearing := func(secret string) *http.Request {
		return &http.Request{Header: http.Header{"Authorization": {"Bearer " + secret}}}
	}
	stored := func() string {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(data)
	}

	only, err := create("only", Grant{Shares: []string{"erp"}})
	require.NoError(t, err)
	both, err := create("both", Grant{Shares: []string{"erp"}, SQL: true})
	require.NoError(t, err)
	_, err = create("writer", Grant{Shares: []string{"erp"}, Write: true})
	require.ErrorContains(t, err, "add sql")
	require.Contains(t, stored(), `"format": 2`, "a gateway of format 1 would give these tokens SQL")

	old, err := auth.Authenticate(bearing("lg_old"))
	require.NoError(t, err)
	require.Equal(t, Grant{User: "etl", Write: true, Limits: limits.Default}, old.Grant)
	_, err = auth.Authenticate(bearing(both))
	require.NoError(t, err)
	_, err = auth.Authenticate(bearing(only))
	require.True(t, fault.Is(err, fault.Forbidden), err)
	recipient, err := auth.Identify(bearing(only))
	require.NoError(t, err)
	require.Equal(t, []string{"erp"}, recipient.Shares)

	_, err = auth.Identify(bearing(recipient.Account))
	require.True(t, fault.Is(err, fault.Unauthorized), "an account's name is no secret")
	found, err := auth.ByAccount(recipient.Account)
	require.NoError(t, err)
	require.Equal(t, recipient.TokenHash, found.TokenHash)

	require.NoError(t, tokens.Revoke("only"))
	require.NoError(t, tokens.Revoke("both"))
	_, err = auth.ByAccount(recipient.Account)
	require.True(t, fault.Is(err, fault.Unauthorized), err)
	require.Contains(t, stored(), `"format": 1`)
}

func TestARestoredTokenWorksOnlyOnceItIsResumed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens.json")
	tokens := NewTokens(path, path+".needed")
	secrets := map[string]string{}
	for _, name := range []string{"kept", "leaked"} {
		secret, err := tokens.Create(Token{Name: name, Grant: Grant{User: name}, Expires: time.Now().Add(time.Hour)})
		require.NoError(t, err)
		secrets[name] = secret
	}
	auth, err := NewAuthenticator(Auto, tokens, OIDC{}, limits.Default)
	require.NoError(t, err)
	try := func(name string) error {
		_, err := auth.Authenticate(&http.Request{Header: http.Header{"Authorization": {"Bearer " + secrets[name]}}})
		return err
	}
	backup, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, tokens.Revoke("leaked"))
	require.ErrorIs(t, tokens.Restore(backup), os.ErrExist)
	require.NoError(t, os.Remove(path))
	require.NoError(t, tokens.Restore(backup))

	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(stored), `"format": 3`, "a gateway of format 2 would accept them")
	require.Error(t, tokens.Resume("kept", "unknown"))
	require.ErrorContains(t, try("kept"), "lakegate token resume kept")
	require.NoError(t, tokens.Resume("kept"))
	require.NoError(t, try("kept"))
	require.True(t, fault.Is(try("leaked"), fault.Unauthorized))
}
