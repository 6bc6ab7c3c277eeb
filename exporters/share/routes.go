package share

import (
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

// maxPage is the most items in one page of a listing.
const maxPage = 500

// A call is one request by a known recipient.
type call struct {
	w http.ResponseWriter
	r *http.Request
	// Access is recorded if the handler says What.
	Access
	// share and table are set if the path names them.
	share *share
	table *table
}

func (s *Server) routes() http.Handler {
	const share, table = "/shares/{share}", "/shares/{share}/schemas/{schema}/tables/{table}"
	mux := http.NewServeMux()
	for route, handle := range map[string]func(*call) error{
		"GET /shares":               s.listShares,
		"GET " + share:              getShare,
		"GET " + share + "/schemas": listSchemas,
		"GET " + share + "/schemas/{schema}/tables": listTables,
		"GET " + share + "/all-tables":              listTables,
		"HEAD " + table:                             getVersion,
		"GET " + table + "/version":                 getVersion,
		"GET " + table + "/metadata":                getMetadata,
		"POST " + table + "/query":                  s.query,
		"GET " + table + "/changes":                 s.getChanges,
		"POST " + table + "/temporary-table-credentials": func(c *call) error {
			return Errorf(http.StatusBadRequest, "%s is shared by URL only, and has no directory to give credentials for", c.table)
		},
		" /": func(*call) error { return Errorf(http.StatusNotFound, "Delta Sharing has no such route") },
	} {
		method, path, _ := strings.Cut(route, " ")
		mux.Handle(strings.TrimSpace(method+" "+Prefix+path), gzhttp.GzipHandler(s.handler(s.admit, handle)))
	}
	mux.Handle("GET "+Prefix+"/files/{table_id}/{file}", s.handler(s.admitURL, s.download))
	return mux
}

func (s *Server) handler(admit, handle func(*call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		c := &call{w: w, r: r, Access: Access{Started: time.Now()}}
		defer func() {
			if c.What != "" {
				s.gate.Record(r, c.Access)
			}
		}()
		err := admit(c)
		if err == nil {
			err = handle(c)
		}
		if errors.Is(err, errHungUp) {
			panic(http.ErrAbortHandler)
		}
		c.Error = public(err)
		if c.Error == nil {
			return
		}
		if c.Bytes > 0 {
			panic(http.ErrAbortHandler) // so that a short body can't pass for a whole one
		}
		WriteError(w, c.Error)
	}
}

// admit finds the recipient and what the path names. A share that isn't granted looks like one that doesn't exist.
func (s *Server) admit(c *call) (err error) {
	if c.Recipient, err = s.gate.Admit(c.r); err != nil {
		return err
	}
	shareName, schema, name := c.r.PathValue("share"), c.r.PathValue("schema"), c.r.PathValue("table")
	if shareName == "" {
		return nil
	}
	found := s.served().share(shareName)
	if found == nil || !c.Recipient.granted(found) {
		if found != nil {
			c.What = "OPEN " + found.name
		}
		return Errorf(http.StatusNotFound, "there is no share %.255q, or this token doesn't have it", shareName)
	}
	c.share = found
	if name == "" {
		return nil
	}
	at := slices.IndexFunc(c.share.tables, func(t *table) bool { return strings.EqualFold(t.schema, schema) && strings.EqualFold(t.name, name) })
	if at < 0 {
		return Errorf(http.StatusNotFound, "the share %s has no table %.511q: list its tables", c.share.name, schema+"."+name)
	}
	c.table = c.share.tables[at]
	return nil
}

type item map[string]any

func (s *share) item() item { return item{"name": s.name, "id": s.id} }

func (s *Server) listShares(c *call) error {
	items := map[string]item{}
	for _, share := range s.served().shares {
		if c.Recipient.granted(share) {
			items[share.name] = share.item()
		}
	}
	return c.page(items)
}

func getShare(c *call) error {
	writeJSON(c.w, http.StatusOK, item{"share": c.share.item()})
	return nil
}

func listSchemas(c *call) error {
	items := map[string]item{}
	for _, t := range c.share.tables {
		items[strings.ToLower(t.schema)] = item{"name": t.schema, "share": c.share.name}
	}
	return c.page(items)
}

func listTables(c *call) error {
	items, schema := map[string]item{}, c.r.PathValue("schema")
	for _, t := range c.share.tables {
		if schema == "" || strings.EqualFold(schema, t.schema) {
			items[t.key()] = item{"name": t.name, "schema": t.schema, "share": c.share.name, "shareId": c.share.id, "id": t.id, "accessModes": []string{"url"}}
		}
	}
	if len(items) == 0 && schema != "" {
		return Errorf(http.StatusNotFound, "the share %s has no schema %.255q: list its schemas", c.share.name, schema)
	}
	return c.page(items)
}

// page sends items in the order of their keys. A page's token is its first key, so it holds when the config changes.
func (c *call) page(items map[string]item) error {
	parameters, size := c.r.URL.Query(), int64(maxPage)
	from, err := base64.RawURLEncoding.DecodeString(parameters.Get("pageToken"))
	if err != nil {
		return Errorf(http.StatusBadRequest, "pageToken is not one that this server gave out")
	}
	if parameters.Has("maxResults") {
		size, err = strconv.ParseInt(parameters.Get("maxResults"), 10, 32)
		if err != nil || size < 0 {
			return Errorf(http.StatusBadRequest, "maxResults must be a whole number, 0 or more")
		}
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(items)), func(key string) bool { return key < string(from) })
	shown, reply := []item{}, item{}
	for i, key := range keys {
		if int64(i) == min(size, maxPage) {
			reply["nextPageToken"] = base64.RawURLEncoding.EncodeToString([]byte(key))
			break
		}
		shown = append(shown, items[key])
	}
	reply["items"] = shown
	writeJSON(c.w, http.StatusOK, reply)
	return nil
}
