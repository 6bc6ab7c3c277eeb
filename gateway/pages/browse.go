package pages

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/queries"
	"lakegate/internal/sqlquote"
)

const (
	browseWait      = time.Minute
	maxListingBytes = 16 << 20
)

type item struct {
	Name    string `json:"name"`
	Type    string `json:"type,omitempty"`
	Comment string `json:"comment,omitempty"`
}

// browse runs a SHOW statement on the path's names.
func (h *Handler) browse(show string) gin.HandlerFunc {
	return fault.Handler(func(c *gin.Context) error {
		var names []string
		for _, param := range c.Params {
			name, err := url.PathUnescape(param.Value)
			if err != nil || name == "" {
				return fault.New(fault.BadRequest, "the %s's name is empty or badly escaped", param.Key)
			}
			names = append(names, name)
		}
		items, err := h.show(c.Request, Submission{SQL: show + sqlquote.Name(names...)})
		if err != nil {
			return err
		}
		return sendJSON(c, map[string][]item{"items": items})
	})
}

// show runs a statement whose result is a short list. It is a query like any other: the caller's own, limited and audited.
func (h *Handler) show(r *http.Request, s Submission) ([]item, error) {
	s.Format = encode.JSON
	request, err := s.request(r)
	if err != nil {
		return nil, err
	}
	q, err := h.Queries.Submit(r.Context(), request)
	if err != nil {
		return nil, err
	}
	defer h.Queries.Delete(q)
	return listing(q, q.Wait(r.Context(), browseWait, func(*queries.Status) bool { return false }))
}

func listing(q *queries.Query, status queries.Status) ([]item, error) {
	switch {
	case status.Error != nil:
		return nil, asRefusal(*status.Error)
	case status.State != queries.Finished:
		return nil, fault.New(fault.Unavailable, "Trino didn't produce the list within %s: try again later", browseWait)
	case status.Bytes > maxListingBytes:
		return nil, fault.New(fault.TooLarge, "the list is larger than %d MiB: query information_schema instead", maxListingBytes>>20)
	}
	items := []item{}
	for n := range status.Pages {
		var rows [][4]string // SHOW COLUMNS gives name, type, extra and comment; the others only a name
		page, err := readPage(q, n)
		if err == nil {
			err = json.Unmarshal(page, &rows)
		}
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			items = append(items, item{row[0], row[1], row[3]})
		}
	}
	return items, nil
}

func asRefusal(e fault.Error) error {
	switch {
	case strings.HasSuffix(e.TrinoError, "NOT_FOUND"):
		e.Code = fault.NotFound
	case e.TrinoError == "PERMISSION_DENIED":
		e.Code = fault.Forbidden
	case e.Retryable:
		e.Code = fault.Unavailable
	case e.Code == fault.Trino:
		e.Code = fault.BadRequest
	}
	e.Message = strings.TrimPrefix(e.Message, "line 1:1: ")
	e.Line, e.Column = 0, 0
	return &e
}
