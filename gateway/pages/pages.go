// Package pages serves the paged API that openapi.yaml specifies.
package pages

import (
	_ "embed"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"lakegate/gateway/access"
	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/queries"
	"lakegate/gateway/replicas"
	"lakegate/gateway/wire"
)

// OpenAPI is the API's specification.
//
//go:embed openapi.yaml
var OpenAPI []byte

const (
	defaultWait = 10 * time.Second
	maxWait     = time.Minute
)

// A Handler serves the /api/v1 routes.
type Handler struct {
	Queries  *queries.Manager
	Replicas *replicas.Set
	// Cuts is nil if the lake has no groups.
	Cuts Cuts
	// Tables is nil if the gateway knows no bridge.
	Tables Tables
}

// Register adds the routes. Those on authenticated need a caller, and are forwarded by their :id.
// Those on readable also take the query's read token.
func (h *Handler) Register(public, authenticated, readable gin.IRoutes) {
	public.GET("/api/v1/openapi.yaml", func(c *gin.Context) { c.Data(http.StatusOK, "application/yaml", OpenAPI) })
	authenticated.POST("/api/v1/queries", fault.Handler(h.submit))
	authenticated.POST("/api/v1/cuts", fault.Handler(h.pinCut))
	authenticated.GET("/api/v1/tables/:table", fault.Handler(h.resolve))
	authenticated.POST("/api/v1/positions", fault.Handler(h.advance))
	authenticated.POST("/api/v1/changes", fault.Handler(h.changes))
	readable.GET("/api/v1/queries/:id", h.withQuery(poll))
	readable.GET("/api/v1/queries/:id/pages/:n", h.withQuery(servePage))
	readable.GET("/api/v1/queries/:id/pages/:n/difference", h.withQuery(serveDifference))
	authenticated.DELETE("/api/v1/queries/:id", h.withQuery(h.delete))
	authenticated.GET("/api/v1/catalogs", h.browse("SHOW CATALOGS"))
	authenticated.GET("/api/v1/catalogs/:catalog/schemas", h.browse("SHOW SCHEMAS FROM "))
	authenticated.GET("/api/v1/catalogs/:catalog/schemas/:schema/tables", h.browse("SHOW TABLES FROM "))
	authenticated.GET("/api/v1/catalogs/:catalog/schemas/:schema/tables/:table/columns", h.browse("SHOW COLUMNS FROM "))
}

func (h *Handler) withQuery(handle func(*gin.Context, *queries.Query) error) gin.HandlerFunc {
	return fault.Handler(func(c *gin.Context) error {
		q, err := h.Queries.Get(access.From(c.Request.Context()), queries.PagedAPI, c.Param("id"))
		if err != nil {
			return err
		}
		return handle(c, q)
	})
}

func waitOf(c *gin.Context) (time.Duration, error) {
	text, given := c.GetQuery("wait")
	if !given {
		return defaultWait, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds >= 0) {
		return 0, fault.New(fault.BadRequest, "wait must be a number of seconds, 0 or more")
	}
	return time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second)), nil
}

func poll(c *gin.Context, q *queries.Query) error {
	from, err := strconv.Atoi(c.DefaultQuery("from", "0"))
	if err != nil || from < 0 {
		return fault.New(fault.BadRequest, "from must be a page's number, 0 or more")
	}
	wait, err := waitOf(c)
	if err != nil {
		return err
	}
	return report(c, q, from, wait)
}

func (h *Handler) delete(c *gin.Context, q *queries.Query) error {
	h.Queries.Delete(q)
	c.Status(http.StatusNoContent)
	return nil
}

func pageNumber(c *gin.Context, status queries.Status) (int, error) {
	if status.Error != nil {
		return 0, fault.New(fault.Gone, "the query's pages are gone, since it didn't finish: %s", status.Error.Message)
	}
	n, err := strconv.Atoi(c.Param("n"))
	if err != nil || n < 0 || n >= len(status.Pages) {
		return 0, fault.New(fault.NotFound, "the query has no such page; it has %d so far", len(status.Pages))
	}
	return n, nil
}

func serveDifference(c *gin.Context, q *queries.Query) error {
	status := q.Status()
	n, err := pageNumber(c, status)
	if err != nil {
		return err
	}
	difference := status.Pages[n].Difference
	if difference == nil {
		return fault.New(fault.NotFound, "page %d has no difference: fetch the page", n)
	}
	file, err := q.OpenDifference(n)
	if err != nil {
		return err
	}
	defer file.Close()
	if n == len(status.Pages)-1 {
		q.MarkDelivered()
	}
	c.Header("Content-Type", "application/zstd")
	c.Header("ETag", `"`+difference.SHA256+`"`)
	http.ServeContent(c.Writer, c.Request, "", time.Time{}, file)
	return nil
}

func servePage(c *gin.Context, q *queries.Query) error {
	status := q.Status()
	n, err := pageNumber(c, status)
	if err != nil {
		return err
	}
	file, err := q.Open(n)
	if err != nil {
		return err
	}
	defer file.Close()
	if n == len(status.Pages)-1 {
		q.MarkDelivered()
	}
	c.Header("Content-Type", q.Format.ContentType())
	c.Header("ETag", `"`+status.Pages[n].SHA256+`"`)
	isText := q.Format == encode.JSON || q.Format == encode.CSV
	conditional := strings.Contains(c.GetHeader("If-None-Match"), status.Pages[n].SHA256)
	if !isText || conditional || c.GetHeader("Range") != "" || !wire.AcceptsGzip(c.Request) {
		http.ServeContent(c.Writer, c.Request, "", time.Time{}, file)
		return nil
	}
	wire.Send(c.Writer, c.Request, wire.Text, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
	return nil
}
