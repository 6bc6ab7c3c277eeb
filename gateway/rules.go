package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"lakegate/gateway/access"
)

const (
	rulesInterval = 10 * time.Minute
	rulesTimeout  = time.Minute
)

// Rules renders Trino's access rules for the given users, and for this gateway's tokens, principals and logins.
func (c Config) Rules(dataDir string, roles access.Roles) ([]byte, error) {
	tokens, err := c.Tokens(dataDir).List()
	if err != nil {
		return nil, err
	}
	grants := slices.Collect(maps.Values(c.OIDC.Principals))
	for _, token := range tokens {
		if !token.Suspended && time.Now().Before(token.Expires) {
			grants = append(grants, token.Grant)
		}
	}
	for _, grant := range grants {
		if grant.Write {
			roles.Writers = append(roles.Writers, grant.User)
		}
		if grant.Operator {
			roles.Operators = append(roles.Operators, grant.User)
		}
	}
	for name, cluster := range c.AllClusters() {
		endpoint, err := cluster.Endpoint()
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", name, err)
		}
		if endpoint.User != nil {
			roles.Logins = append(roles.Logins, endpoint.User.Username())
		}
	}
	return roles.Rules()
}

// watchRules reports, in the log and in a gauge, whether the nth cluster enforces access rules. It waits until tokens are needed.
func (s *Server) watchRules(ctx context.Context, n int) {
	pool := s.queries.Clusters
	cluster := pool.Named(pool.Health()[n].Name)
	var due time.Time
	var logged string
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if time.Now().Before(due) || !s.auth.Required() || !pool.Health()[n].Up {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, rulesTimeout)
		enforced, err := cluster.Client.EnforcesRules(limited)
		cancel()
		due = time.Now().Add(rulesInterval)
		value, level, message := 1.0, slog.LevelInfo, "gateway: Trino enforces access rules"
		if err != nil {
			due = time.Now().Add(rulesTimeout)
			value, level, message = math.NaN(), slog.LevelWarn, "gateway: can't tell whether Trino enforces access rules: "+err.Error()
		} else if !enforced {
			value, level = 0, slog.LevelWarn
			message = "gateway: Trino enforces no access rules, so whoever reaches it without the gateway may do anything. See: lakegate gateway rules --help"
		}
		s.metrics.rules.WithLabelValues(cluster.Name).Set(value)
		if message != logged && ctx.Err() == nil {
			slog.Log(ctx, level, message, "cluster", cluster.Name)
			logged = message
		}
	}
}
