package pages

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gin-gonic/gin"

	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/wire"
	"lakegate/internal/sqlquote"
	"lakegate/internal/sqltables"
)

const (
	defaultPinTime = 4 * time.Hour
	maxPinTime     = 24 * time.Hour
)

// Cuts is the lake's groups and their cuts. It tells a caller only what they may know, and its faults reach them.
type Cuts interface {
	// Schema is where Trino has the tables of all cuts.
	Schema() (catalog, schema string)
	// GroupOf names the group of a table in any layer or track, or is empty.
	GroupOf(table sqltables.Name) string
	// Find returns a cut by its name.
	Find(ctx context.Context, caller access.Caller, of CutName) (Cut, error)
	// Pin is Find, also for the latest cut. One that would soon expire is kept for the given time, under a name of its own.
	Pin(ctx context.Context, caller access.Caller, of CutName, keep time.Duration) (Cut, error)
}

// A CutName names a cut of a group. Without Name it means the latest.
type CutName struct {
	Group string `json:"group"`
	Name  string `json:"name,omitempty"`
}

// A Cut is the reply of POST /api/v1/cuts.
type Cut struct {
	CutName
	SourceTime time.Time `json:"source_time,omitzero"`
	AsOf       time.Time `json:"as_of,omitzero"`
	Complete   bool      `json:"complete"`
	// Warning says why the cut is incomplete, or isn't the newest.
	Warning   string    `json:"warning,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Tables    []string  `json:"tables"`
	// Members maps each table of the cut to its present name, which is another if it is no longer written.
	Members map[string]string `json:"-"`
}

func (h *Handler) pinCut(c *gin.Context) error {
	body, err := wire.ReadBody(c.Writer, c.Request)
	if err != nil {
		return err
	}
	asked := struct {
		CutName
		Seconds float64 `json:"keep_seconds"`
	}{Seconds: defaultPinTime.Seconds()}
	if err := decodeBody(body, &asked, `{"group": "orders"}`); err != nil {
		return err
	}
	if asked.Seconds < 1 || asked.Seconds > maxPinTime.Seconds() {
		return fault.New(fault.BadRequest, "a cut can be pinned for 1 second to %s: to keep it longer, ask for lakegate cut create", maxPinTime)
	}
	visible, err := h.visibleTables(c.Request, asked.Group, nil)
	if err != nil {
		return err
	}
	pinned, err := h.Cuts.Pin(c.Request.Context(), access.From(c.Request.Context()), asked.CutName, time.Duration(asked.Seconds)*time.Second)
	if err != nil {
		return err
	}
	catalog, schema := h.Cuts.Schema()
	pinned.Tables = []string{}
	for _, member := range slices.Sorted(maps.Keys(pinned.Members)) {
		if visible[pinned.Members[member]] {
			pinned.Tables = append(pinned.Tables, catalog+"."+schema+"."+member)
		}
	}
	c.Header("Content-Type", "application/json")
	return json.NewEncoder(c.Writer).Encode(pinned)
}

// visibleTables asks Trino which tables of the cuts' schema the caller may see. A group of which they see none gets
// the same answer as one that doesn't exist. The statement names no table, since a caller can read their own statements.
func (h *Handler) visibleTables(r *http.Request, group string, tags []string) (map[string]bool, error) {
	if h.Cuts == nil {
		return nil, fault.New(fault.NotFound, "this gateway serves no cuts: its config needs groups and catalogs.lake")
	}
	catalog, schema := h.Cuts.Schema()
	tables, err := h.show(r, Submission{SQL: "SHOW TABLES FROM " + sqlquote.Name(catalog, schema), ClientTags: tags})
	if err != nil && !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.Forbidden) {
		return nil, err
	}
	visible, seesGroup := map[string]bool{}, false
	for _, table := range tables {
		visible[table.Name] = true
		seesGroup = seesGroup || h.Cuts.GroupOf(sqltables.Name{Catalog: catalog, Schema: schema, Table: table.Name}) == group
	}
	if !seesGroup || group == "" {
		return nil, fault.New(fault.NotFound, "there is no group %.80q, or it has no table yet that this token may read", group)
	}
	return visible, nil
}
