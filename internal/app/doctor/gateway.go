package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"lakegate/catalogs/connect"
	"lakegate/gateway/access"
	"lakegate/gateway/trino"
	"lakegate/internal/app/config"
	"lakegate/internal/textfmt"
	"lakegate/internal/tlsconfig"
)

// tokenNotice is how long before a token's expiry doctor warns.
const tokenNotice = 7 * 24 * time.Hour

func (c *scope) checkGateway(e *checker) {
	g := c.Gateway
	if g.TLS.Cert != "" {
		host := ""
		if public, err := url.Parse(g.PublicURL); err == nil && !g.TLS.AtProxy {
			host = public.Hostname()
		}
		e.checkCertificate("gateway.tls", g.TLS.Cert, g.TLS.Key, host)
	}
	e.step("tokens", "Restore the tokens file, or let this user read it", func(context.Context) (string, error) {
		tokens, err := c.validTokens()
		var ending []string
		for _, token := range tokens {
			if left := time.Until(token.Expires); left < min(tokenNotice, token.Expires.Sub(token.Created)/4) {
				ending = append(ending, fmt.Sprintf("%s (in %s)", token.Name, textfmt.Span(left)))
			}
		}
		return textfmt.Count(len(tokens), "valid token"), cmp.Or(err, ifAny(ending, warn, "Give its holder a new one: lakegate token create", "a token will soon expire: %s"))
	})
	if g.OIDC.Issuer != "" {
		if secure, err := (tlsconfig.Files{CA: g.OIDC.CA}).Load(); err != nil {
			e.note("tls", "Set gateway.oidc.ca to a PEM file", "", err)
		} else {
			e.reachURL("gateway.oidc.issuer", g.OIDC.Issuer, secure)
		}
	}
}

func (c *scope) validTokens() ([]access.Token, error) {
	tokens, err := c.Gateway.Tokens(c.DataDir).List()
	return slices.DeleteFunc(tokens, func(token access.Token) bool { return token.Suspended || time.Now().After(token.Expires) }), err
}

func (c *scope) checkCluster(e *checker, name string) {
	cluster, key := c.Gateway.AllClusters()[name], "gateway.clusters."+name
	if c.Gateway.Trino != "" {
		key = "gateway.trino"
	}
	endpoint, err := cluster.Endpoint()
	if err != nil {
		e.note("settings", "Correct "+key, "", err)
		return
	}
	login := connect.TrinoConfig{URL: endpoint.String(), Catalog: c.Bridge.Trino.Catalog}
	if endpoint.Scheme == "https" {
		login.CA = cluster.CA
	}
	// Without a login of its own, the gateway acts as each token's user.
	tokens, _ := c.validTokens()
	tokens = slices.DeleteFunc(tokens, func(token access.Token) bool { return token.User == "" })
	if endpoint.User == nil && len(tokens) > 0 {
		login.User = tokens[0].User
	}
	e.withTrino(key, login, func(trino *trinoSession) {
		if _, password := login.Login(); password != "" && len(tokens) > 0 {
			trino.checkImpersonation(tokens[0].User)
		}
		if len(tokens) > 0 || c.Gateway.OIDC.Issuer != "" {
			checkRules(e, endpoint, login.CA)
		}
		if c.chosen.Has(config.Bridge) && login.String() == c.Bridge.Trino.String() {
			return // The subject "trino" runs the remaining checks.
		}
		if c.lake != nil && trino.hasCatalog(login.LakeCatalog(), warn) {
			trino.checkLakeVisible(*c.lake, c.use)
		}
		c.checkColumns(trino)
	})
}

func checkRules(e *checker, endpoint *url.URL, ca string) {
	const remedy = "Give Trino the access rules of lakegate gateway rules"
	e.step("rules", remedy, func(ctx context.Context) (string, error) {
		trusted, err := tlsconfig.Files{CA: ca}.Load()
		if err != nil {
			return "", err
		}
		client := trino.NewClient(endpoint, trusted)
		defer client.Close()
		enforced, err := client.EnforcesRules(ctx)
		switch {
		case err != nil:
			return "", warn(remedy, "can't tell whether Trino enforces access rules: %v", err)
		case !enforced:
			return "", warn(remedy, "Trino enforces no access rules, so whoever reaches it without the gateway may do anything")
		}
		return "Trino refuses a stranger's write", nil
	})
}
