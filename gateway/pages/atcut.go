package pages

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/sqltext"
	"lakegate/internal/sqllex"
	"lakegate/internal/sqlquote"
	"lakegate/internal/sqltables"
)

// maxOtherTables bounds the names in a query at a cut that aren't the cut's. Trino is asked about each.
const maxOtherTables = 64

// atCut returns the submission's statement with each table of its cut pinned. It refuses one that would read any of
// the group's tables as they are now, unless the statement itself asks for a version.
func (h *Handler) atCut(r *http.Request, s Submission) (string, error) {
	sql := sqltext.Trim(s.SQL)
	tokens, err := sqllex.Tokens(sql)
	kind, _ := sqltext.Classify(sql, nil)
	switch {
	case err != nil:
		return "", fault.New(fault.BadRequest, "%v", err)
	case s.Cut.Name == "":
		return "", fault.New(fault.BadRequest, "cut needs a name: POST /api/v1/cuts gives that of the latest")
	case kind != sqltext.Read || tokens[0].Is("EXECUTE"):
		return "", fault.New(fault.BadRequest, "only a query can run at a cut: send this statement without it, and name a cut by FOR VERSION AS OF")
	case tokens[0].Is("SHOW", "DESCRIBE", "DESC"):
		return sql, nil
	}
	visible, err := h.visibleTables(r, s.Cut.Group, s.ClientTags)
	if err != nil {
		return "", err
	}
	at, err := h.Cuts.Find(r.Context(), access.From(r.Context()), *s.Cut)
	if err != nil {
		return "", err
	}
	catalog, schema := h.Cuts.Schema()
	var others []sqltables.Name
	sql = sqltables.Rewrite(sql, sqltables.Find(tokens), func(found sqltables.Reference) string {
		name := found.Name
		name.Catalog, name.Schema = cmp.Or(name.Catalog, strings.ToLower(s.Catalog)), cmp.Or(name.Schema, strings.ToLower(s.Schema))
		switch now := at.Members[name.Table]; {
		case found.Fixed:
		case name.Catalog == catalog && name.Schema == schema && visible[now]:
			pinned := sqlquote.Name(catalog, schema, now) + " FOR VERSION AS OF " + sqlquote.Literal(at.Name)
			if now != name.Table && !found.Aliased {
				pinned += " " + sqlquote.Name(name.Table) // by which the query names its columns
			}
			return pinned
		case !slices.Contains(others, found.Name):
			others = append(others, found.Name)
		}
		return ""
	})
	if len(others) > maxOtherTables {
		return "", fault.New(fault.BadRequest, "a query at a cut may name %d other tables and views, and this one has %d: split it", maxOtherTables, len(others))
	}
	for _, name := range others {
		if err := h.checkOutside(r, s, at, name); err != nil {
			return "", err
		}
	}
	return sql, nil
}

// checkOutside refuses a name that leads to one of the group's tables. The error gives only the name that the caller wrote.
func (h *Handler) checkOutside(r *http.Request, s Submission, at Cut, name sqltables.Name) error {
	parts := slices.DeleteFunc([]string{name.Catalog, name.Schema, name.Table}, func(part string) bool { return part == "" })
	read, err := h.planned(r, s, "SELECT * FROM "+sqlquote.Name(parts...))
	if fault.Is(err, fault.Forbidden) { // Trino's rules may allow only some columns
		read, err = h.planned(r, s, "SELECT 1 FROM "+sqlquote.Name(parts...))
	}
	if fault.Is(err, fault.NotFound) {
		return nil // The query itself will fail, and give the line.
	} else if err != nil {
		return err
	}
	catalog, schema := h.Cuts.Schema()
	for _, table := range read {
		if h.Cuts.GroupOf(table) == at.Group || table.Catalog == catalog && table.Schema == schema && at.Members[table.Table] != "" {
			return fault.New(fault.BadRequest, "%.200s reads a table of group %s as it is now, and can't be held at the cut %s: "+
				"name the cut's own tables, or send the query without the cut", strings.Join(parts, "."), at.Group, at.Name)
		}
	}
	return nil
}

// planned asks Trino which tables a query would read in a submission's session.
func (h *Handler) planned(r *http.Request, s Submission, query string) ([]sqltables.Name, error) {
	session := map[string]string{}
	maps.Copy(session, s.Session)
	session[sqltables.Pushdown] = "false"
	plan, err := h.show(r, Submission{SQL: sqltables.Explain + query, Catalog: s.Catalog, Schema: s.Schema, Session: session, ClientTags: s.ClientTags})
	if err != nil {
		return nil, err
	}
	if len(plan) != 1 {
		return nil, fault.New(fault.Trino, "Trino gave %d plans for one query", len(plan))
	}
	return sqltables.Planned(plan[0].Name)
}
