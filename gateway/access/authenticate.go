package access

import (
	"cmp"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"lakegate/gateway/fault"
	"lakegate/gateway/limits"
	"lakegate/gateway/trino"
)

// A Mode says when a request needs a token.
type Mode string

const (
	// Auto needs one permanently, once a token has been created or OIDC is configured.
	Auto Mode = "auto"
	// Always needs one.
	Always Mode = "token"
	// Never trusts the user name that a request gives.
	Never Mode = "none"
)

// An Authenticator turns requests into callers.
type Authenticator struct {
	mode     Mode
	tokens   *Tokens
	oidc     OIDC
	keys     *providerKeys // nil without OIDC
	defaults limits.Set
	// required never turns false again: losing the token file must not open the gateway.
	required atomic.Bool
}

// NewAuthenticator checks that the tokens can be read.
func NewAuthenticator(mode Mode, tokens *Tokens, oidc OIDC, defaults limits.Set) (*Authenticator, error) {
	oidc.Claim = cmp.Or(oidc.Claim, "oid")
	a := &Authenticator{mode: mode, tokens: tokens, oidc: oidc, defaults: defaults}
	_, err := tokens.List()
	if err == nil && oidc.Issuer != "" {
		a.keys, err = newProviderKeys(oidc)
	}
	a.required.Store(mode == Always || a.keys != nil)
	return a, err
}

// Required reports whether requests need a token.
func (a *Authenticator) Required() bool {
	if a.mode == Auto && !a.required.Load() && a.tokens.Needed() {
		a.required.Store(true)
	}
	return a.required.Load()
}

// Secret returns a request's bearer token or, as JDBC sends it, its password.
func Secret(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// Authenticate returns the caller. Where tokens are required, only the token decides who that is.
// A token that has only shares is refused.
func (a *Authenticator) Authenticate(r *http.Request) (Caller, error) {
	caller, err := a.Identify(r)
	if err == nil && !caller.MayQuery() {
		return Caller{}, fault.New(fault.Forbidden, "this token is for Delta Sharing only: for SQL, ask for another")
	}
	return caller, err
}

// Identify returns the caller, whatever it may do.
func (a *Authenticator) Identify(r *http.Request) (caller Caller, err error) {
	switch secret := Secret(r); {
	case !a.Required():
		caller, err = claimed(r)
	case secret == "":
		err = fault.New(fault.Unauthorized, "a token is needed, as a bearer token or as the password; the gateway's operator makes one with: lakegate token create")
	case a.keys != nil && strings.Count(secret, ".") == 2:
		caller, err = a.oidc.verify(r.Context(), a.keys, secret)
	default:
		caller, err = a.byToken(hash(secret))
	}
	caller.Limits = caller.Limits.Or(a.defaults)
	return caller, err
}

// Recheck reports whether the lakegate token that a caller authenticated with is still valid.
func (a *Authenticator) Recheck(caller Caller) (err error) {
	if caller.TokenHash != "" {
		_, err = a.byToken(caller.TokenHash)
	}
	return err
}

// ByAccount returns the caller that an account stands for now. It proves nothing about a request.
func (a *Authenticator) ByAccount(account string) (Caller, error) {
	if id, ok := strings.CutPrefix(account, "oidc:"); ok && a.keys != nil {
		if grant, listed := a.oidc.Principals[id]; listed {
			return Caller{Grant: grant, Account: account}, nil
		}
	}
	return a.byToken(account)
}

func (a *Authenticator) byToken(key string) (Caller, error) {
	token, found, err := a.tokens.find(key)
	switch {
	case err != nil:
		return Caller{}, err
	case !found:
		return Caller{}, fault.New(fault.Unauthorized, "the token is unknown or has been revoked")
	case token.Suspended:
		return Caller{}, fault.New(fault.Unauthorized, "the token was restored from a backup, and is suspended: ask an operator to run lakegate token resume %s", token.Name)
	case time.Now().After(token.Expires):
		return Caller{}, fault.New(fault.Unauthorized, "the token expired at %s: ask for a new one", token.Expires.Format(time.RFC3339))
	}
	return Caller{Grant: token.Grant, Account: token.account(), TokenHash: token.SHA256}, nil
}

// claimed trusts the request's user name, as a Trino without authentication does, and leaves writes to Trino's rules.
func claimed(r *http.Request) (Caller, error) {
	login, _, _ := r.BasicAuth()
	user := cmp.Or(r.Header.Get(trino.HeaderUser), login)
	caller := Caller{Grant: Grant{User: cmp.Or(user, "lakegate"), Write: true, Operator: true}, Account: "open", Unnamed: user == ""}
	if err := caller.Validate(); err != nil {
		return Caller{}, fault.New(fault.BadRequest, "%v", err)
	}
	return caller, nil
}
