package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"lakegate/gateway/clusters"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/gateway/statement"
	"lakegate/gateway/ui"
)

func init() { gin.SetMode(gin.ReleaseMode) }

func (s *Server) routes() *gin.Engine {
	engine := gin.New()
	// A name in a path may hold a slash or a plus, so handlers unescape it themselves.
	engine.UseEscapedPath, engine.UnescapePathValues, engine.RedirectTrailingSlash = true, false, false
	engine.Use(s.metrics.observe, func(c *gin.Context) {
		c.Header("Cache-Control", "no-store")
		c.Header("X-Content-Type-Options", "nosniff")
	})
	authenticated := engine.Group("", fault.Handler(s.forward), fault.Handler(s.authenticate))
	readable := engine.Group("", fault.Handler(s.forward), fault.Handler(s.authenticateReader))

	engine.GET("/livez", live)
	engine.GET("/readyz", fault.Handler(s.ready))
	(&pages.Handler{Queries: s.queries, Replicas: s.replicas, Cuts: s.Cuts, Tables: s.Tables}).Register(engine, authenticated, readable)
	(&statement.Handler{Queries: s.queries, Replicas: s.replicas, PublicURL: strings.TrimSuffix(s.config.PublicURL, "/")}).Register(engine, authenticated)
	(&ui.Handler{
		Reports: s.Reports, Mounts: s.mountStatus, Queries: s.queries, Recent: &s.recent,
		Link: s.link, Replicas: s.replicas, Bandwidth: s.config.Bandwidth,
	}).Register(engine, authenticated)
	engine.NoRoute(serveMounts(s.link, s.mounts...))
	return engine
}

func live(c *gin.Context) { c.String(http.StatusOK, "ok\n") }

// ready can leave Trino out of it, so that a load balancer goes on sending requests for spooled results while Trino is down.
func (s *Server) ready(c *gin.Context) error {
	if err := s.Ready(c.Query("exclude") != "trino"); err != nil {
		return err
	}
	live(c)
	return nil
}

// Ready says why the gateway should get no requests, if it shouldn't.
func (s *Server) Ready(needTrino bool) error {
	if s.queries.Draining() {
		return fault.New(fault.Unavailable, "the gateway is stopping")
	}
	if needTrino && !slices.ContainsFunc(s.queries.Clusters.Health(), func(h clusters.Health) bool { return h.Up }) {
		return fault.New(fault.Unavailable, "no Trino is available")
	}
	return nil
}
