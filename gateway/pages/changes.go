package pages

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gin-gonic/gin"

	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/wire"
	"lakegate/internal/sqlquote"
)

const (
	defaultPositionTime = 7 * 24 * time.Hour
	maxPositionTime     = 35 * 24 * time.Hour
)

// Tables knows the bridge's tables, and how they have changed. Its faults reach the caller.
type Tables interface {
	// Resolve gives the full name of a table as the commands take it: a short name, or one with its schema.
	Resolve(schema, table string) TableName
	// Advance pins a table for a reader of its changes, who must be known to see it.
	Advance(ctx context.Context, caller access.Caller, asked Advance) (Position, error)
	// Changes writes the query for the changes in some columns. It uses no others than the visible ones.
	Changes(ctx context.Context, caller access.Caller, asked Range, wanted, visible []TableColumn) (string, error)
}

// A TableName is a table's name in Trino.
type TableName struct {
	Catalog string `json:"catalog"`
	Schema  string `json:"schema"`
	Table   string `json:"table"`
}

// Quoted is the name for a statement.
func (n TableName) Quoted() string { return sqlquote.Name(n.Catalog, n.Schema, n.Table) }

// A TableColumn has Trino's name for its type.
type TableColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// A Reader says whose changes are read, and from where.
type Reader struct {
	TableName
	// Since is empty for a reader who has no rows yet.
	Since      string   `json:"since"`
	ClientTags []string `json:"client_tags"`
}

// Advance is the body of POST /api/v1/positions.
type Advance struct {
	Reader
	Cut     *CutName `json:"cut"`
	Seconds float64  `json:"keep_seconds"`
}

// A Position is the reply to an Advance.
type Position struct {
	Name      string    `json:"position"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Range is the body of POST /api/v1/changes.
type Range struct {
	Reader
	Until   string   `json:"until"`
	Columns []string `json:"columns"`
}

var errNoTables = fault.New(fault.NotFound, "this gateway knows none of the bridge's tables")

func (h *Handler) resolve(c *gin.Context) error {
	table, err := url.PathUnescape(c.Param("table"))
	switch {
	case err != nil:
		return fault.New(fault.BadRequest, "the table's name is badly escaped")
	case h.Tables == nil:
		return errNoTables
	}
	return sendJSON(c, h.Tables.Resolve(c.Query("schema"), table))
}

func (h *Handler) advance(c *gin.Context) error {
	asked := Advance{Seconds: defaultPositionTime.Seconds()}
	if err := readRequest(c, &asked); err != nil {
		return err
	}
	if asked.Seconds < 1 || asked.Seconds > maxPositionTime.Seconds() {
		return fault.New(fault.BadRequest, "a position can be kept for 1 second to %.0f days", maxPositionTime.Hours()/24)
	}
	if _, err := h.visibleColumns(c.Request, asked.Reader); err != nil {
		return err
	}
	position, err := h.Tables.Advance(c.Request.Context(), access.From(c.Request.Context()), asked)
	if err != nil {
		return err
	}
	return sendJSON(c, position)
}

// changes replies with a query, and not with rows. The caller runs it like any other, so Trino's rules, the limits and the audit apply.
func (h *Handler) changes(c *gin.Context) error {
	var asked Range
	if err := readRequest(c, &asked); err != nil {
		return err
	}
	if asked.Until == "" {
		return fault.New(fault.BadRequest, "until is missing: POST /api/v1/positions gives a position for it")
	}
	visible, err := h.visibleColumns(c.Request, asked.Reader)
	if err != nil {
		return err
	}
	wanted, err := choose(visible, asked.Columns)
	if err != nil {
		return err
	}
	sql, err := h.Tables.Changes(c.Request.Context(), access.From(c.Request.Context()), asked, wanted, visible)
	if err != nil {
		return err
	}
	return sendJSON(c, map[string]any{"sql": sql, "columns": wanted})
}

func choose(visible []TableColumn, names []string) (wanted []TableColumn, _ error) {
	if len(names) == 0 {
		return visible, nil
	}
	for _, name := range names {
		at := slices.IndexFunc(visible, func(c TableColumn) bool { return c.Name == name })
		if at < 0 || slices.Contains(wanted, visible[at]) {
			return nil, fault.New(fault.BadRequest, "the column %.80q is named twice, or the table has none of that name that this token may read", name)
		}
		wanted = append(wanted, visible[at])
	}
	return wanted, nil
}

// visibleColumns asks Trino as the caller, so it also refuses a table that they may not see.
func (h *Handler) visibleColumns(r *http.Request, of Reader) (columns []TableColumn, _ error) {
	switch {
	case h.Tables == nil:
		return nil, errNoTables
	case of.Catalog == "" || of.Schema == "" || of.Table == "":
		return nil, fault.New(fault.BadRequest, "give catalog, schema and table: GET /api/v1/tables/NAME has them for a short name")
	}
	items, err := h.show(r, Submission{SQL: "SHOW COLUMNS FROM " + of.Quoted(), ClientTags: of.ClientTags})
	if err == nil && len(items) == 0 {
		return nil, fault.New(fault.Forbidden, "this token may read no column of %.200s", of.Quoted())
	}
	for _, column := range items {
		columns = append(columns, TableColumn{column.Name, column.Type})
	}
	return columns, err
}

func readRequest(c *gin.Context, into any) error {
	body, err := wire.ReadBody(c.Writer, c.Request)
	if err != nil {
		return err
	}
	return decodeBody(body, into, `{"catalog": "lake", "schema": "silver", "table": "ledger_dedup"}`)
}

func sendJSON(c *gin.Context, reply any) error {
	c.Header("Content-Type", "application/json")
	wire.Send(c.Writer, c.Request, wire.Text, func(w io.Writer) error { return json.NewEncoder(w).Encode(reply) })
	return nil
}
