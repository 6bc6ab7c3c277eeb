package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakegate/catalogs"
	"lakegate/internal/dial"
	"lakegate/internal/iceberg/lake"
)

// maxListPages ends a listing whose server never does.
const maxListPages = 10_000

// restCatalog is an Iceberg REST catalog: the server checks each commit, and writes the metadata.
//
// iceberg-go's client isn't used. It sends no If-None-Match, so every poll of an idle table would download and parse its
// metadata: measured at 100 snapshots, 78 KB and 4 ms of CPU, or 23 MB for 300 tables. It also takes a proxy's 404 for a
// dropped table, and any 409 for a certain conflict, after which the files of a commit that a proxy sent twice would be
// deleted.
type restCatalog struct {
	*restClient
	// namespaces is the path of that collection, with any prefix.
	namespaces string
	separator  string
	seen       sync.Map // a version by the path that it was fetched from
}

type restVersion struct{ etag, location string }

type restTable struct {
	Location string          `json:"metadata-location"`
	Metadata json.RawMessage `json:"metadata"`
}

// OpenREST connects to a REST catalog, and reads its configuration.
func OpenREST(ctx context.Context, config catalogs.RESTServer) (lake.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, dial.Timeout)
	defer cancel()
	c, path := &restCatalog{restClient: newRESTClient(config), namespaces: "namespaces"}, "config"
	if config.Warehouse != "" {
		path += "?warehouse=" + url.QueryEscape(config.Warehouse)
	}
	var server struct{ Defaults, Overrides map[string]string }
	if err := c.do(ctx, restRequest{method: http.MethodGet, path: path}, &server); err != nil {
		_ = c.Close()
		return nil, c.failure(err)
	}
	if prefix := strings.Trim(cmp.Or(server.Overrides["prefix"], config.Prefix, server.Defaults["prefix"]), "/"); prefix != "" {
		// A server sends it ready for a path, but for Nessie's |.
		c.namespaces = strings.ReplaceAll(prefix, "|", "%7C") + "/namespaces"
	}
	c.separator = cmp.Or(server.Overrides["namespace-separator"], server.Defaults["namespace-separator"], "%1F")
	return c, nil
}

func (c *restCatalog) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// namespacePath takes the dots in a name for nesting, as Trino does.
func (c *restCatalog) namespacePath(namespace string) string {
	return c.namespaces + "/" + strings.ReplaceAll(segment(namespace), ".", c.separator)
}

func (c *restCatalog) tablePath(name lake.Name) string {
	return c.namespacePath(name.Namespace) + "/tables/" + segment(name.Table)
}

// fetch gets a table. Its metadata is left out if the server says that the location is still one that the caller knows.
func (c *restCatalog) fetch(ctx context.Context, name lake.Name, query string, knows func(location string) bool) (found restTable, err error) {
	path := c.tablePath(name) + query
	var version restVersion
	if last, ok := c.seen.Load(path); ok && knows(last.(restVersion).location) {
		version = last.(restVersion)
	}
	switch err := c.do(ctx, restRequest{method: http.MethodGet, path: path, etag: &version.etag}, &found); {
	case errors.Is(err, errNotModified):
		return restTable{Location: version.location}, nil
	case refused(err, http.StatusNotFound):
		c.seen.Delete(path)
		// The same status may mean that the server has the table but can't find its metadata file.
		if refusal := new(restRefusal); errors.As(err, &refusal) && !strings.HasPrefix(refusal.Type, "NoSuch") {
			if names, listErr := c.Tables(ctx, name.Namespace); listErr != nil || slices.Contains(names, name) {
				return found, cmp.Or(listErr, c.failure(err))
			}
		}
		return found, fmt.Errorf("%s: %w", name, lake.ErrNoTable)
	case err != nil:
		return found, c.failure(err)
	case found.Location == "":
		return found, c.failure(fmt.Errorf("it names no metadata file for %s", name))
	}
	c.seen.Store(path, restVersion{version.etag, found.Location})
	return found, nil
}

func (t restTable) state(name lake.Name) (lake.State, error) {
	metadata, err := table.ParseMetadataBytes(t.Metadata)
	if err != nil {
		return lake.State{}, fmt.Errorf("%s: %w %s: %w", name, lake.ErrDamaged, t.Location, err)
	}
	return lake.State{Location: t.Location, Metadata: metadata}, nil
}

func (c *restCatalog) Load(ctx context.Context, name lake.Name, known lake.State) (lake.State, error) {
	found, err := c.fetch(ctx, name, "", func(location string) bool { return location == known.Location })
	if err != nil {
		return lake.State{}, err
	}
	if found.Location == known.Location {
		return known, nil
	}
	return found.state(name)
}

// Locations has to ask for each table, since a listing holds only names. A server with ETags answers for an idle
// table with no body; any other sends its metadata without the older snapshots.
func (c *restCatalog) Locations(ctx context.Context, namespace string) (map[string]string, error) {
	names, err := c.Tables(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	locations := map[string]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(catalogConnections / 2)
	for _, name := range names {
		group.Go(func() error {
			found, err := c.fetch(ctx, name, "?snapshots=refs", func(string) bool { return true })
			if errors.Is(err, lake.ErrNoTable) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			locations[name.Table] = found.Location
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return locations, nil
}

func (c *restCatalog) Tables(ctx context.Context, namespace string) ([]lake.Name, error) {
	var tables []string
	query := ""
	for range maxListPages {
		var page struct {
			Identifiers []struct{ Name string }
			Next        string `json:"next-page-token"`
		}
		err := c.do(ctx, restRequest{method: http.MethodGet, path: c.namespacePath(namespace) + "/tables" + query}, &page)
		if refused(err, http.StatusNotFound) {
			return nil, nil
		}
		if err != nil {
			return nil, c.failure(err)
		}
		for _, identifier := range page.Identifiers {
			tables = append(tables, identifier.Name)
		}
		if page.Next == "" {
			return namesIn(namespace, tables), nil
		}
		query = "?pageToken=" + url.QueryEscape(page.Next)
	}
	return nil, c.failure(fmt.Errorf("its list of the tables in %s has more than %d pages", namespace, maxListPages))
}

func (c *restCatalog) Rename(ctx context.Context, name lake.Name, to string) error {
	identifier := func(table string) any {
		return map[string]any{"namespace": strings.Split(name.Namespace, "."), "name": table}
	}
	body := map[string]any{"source": identifier(name.Table), "destination": identifier(to)}
	err := c.do(ctx, restRequest{method: http.MethodPost, path: strings.TrimSuffix(c.namespaces, "namespaces") + "tables/rename", body: body}, nil)
	switch {
	case refused(err, http.StatusNotFound):
		return fmt.Errorf("%s: %w", name, lake.ErrNoTable)
	case refused(err, http.StatusConflict):
		return fmt.Errorf("%s.%s: %w", name.Namespace, to, lake.ErrTableExists)
	}
	return c.failure(err)
}

func (c *restCatalog) Drop(ctx context.Context, name lake.Name) error {
	err := c.do(ctx, restRequest{method: http.MethodDelete, path: c.tablePath(name) + "?purgeRequested=false"}, nil)
	if refused(err, http.StatusNotFound) {
		return fmt.Errorf("%s: %w", name, lake.ErrNoTable)
	}
	return c.failure(err)
}

func (c *restCatalog) Locks(context.Context, string) ([]lake.Lock, error) { return nil, nil }

func (c *restCatalog) Folder(ctx context.Context, namespace string) (string, error) {
	folder, err := c.folder(ctx, namespace)
	if refused(err, http.StatusNotFound) {
		return "", nil
	}
	return folder, c.failure(err)
}

func (c *restCatalog) folder(ctx context.Context, namespace string) (string, error) {
	var found struct{ Properties map[string]string }
	err := c.do(ctx, restRequest{method: http.MethodGet, path: c.namespacePath(namespace)}, &found)
	return found.Properties["location"], err
}

// namespaceFolder creates the namespace and its parents if need be.
func (c *restCatalog) namespaceFolder(ctx context.Context, namespace string) (string, error) {
	folder, err := c.folder(ctx, namespace)
	if !refused(err, http.StatusNotFound) {
		return folder, c.failure(err)
	}
	levels := strings.Split(namespace, ".")
	var createErr error
	for depth := range levels {
		// Losing a race with another process is no failure: the second look decides.
		createErr = c.do(ctx, restRequest{method: http.MethodPost, path: c.namespaces, body: map[string]any{"namespace": levels[:depth+1]}}, nil)
	}
	if folder, err = c.folder(ctx, namespace); err != nil {
		return "", c.failure(cmp.Or(createErr, err))
	}
	return folder, nil
}

func (c *restCatalog) Create(ctx context.Context, name lake.Name, schema *iceberg.Schema, properties iceberg.Properties) (lake.State, error) {
	parent, err := c.namespaceFolder(ctx, name.Namespace)
	if err != nil {
		return lake.State{}, err
	}
	all := iceberg.Properties{"format-version": "2"}
	maps.Copy(all, properties)
	request := map[string]any{"name": name.Table, "schema": schema, "properties": all}
	if parent == "" {
		// A staged table, which is never committed, shows where the server would put it.
		request["stage-create"] = true
		staged, err := c.create(ctx, name, request)
		if err != nil {
			return lake.State{}, err
		}
		location := strings.TrimSuffix(staged.Metadata.Location(), "/")
		parent = location[:max(strings.LastIndexByte(location, '/'), 0)]
	}
	if !catalogs.OnS3(parent) {
		return lake.State{}, notOnS3(name.Namespace, parent)
	}
	request["stage-create"], request["location"] = false, tableFolder(parent, name, uuid.New())
	return c.create(ctx, name, request)
}

func (c *restCatalog) create(ctx context.Context, name lake.Name, request any) (lake.State, error) {
	var created restTable
	switch err := c.do(ctx, restRequest{method: http.MethodPost, path: c.namespacePath(name.Namespace) + "/tables", body: request}, &created); {
	case refused(err, http.StatusConflict):
		return lake.State{}, fmt.Errorf("%s: %w", name, lake.ErrTableExists)
	case refused(err, http.StatusBadRequest):
		return lake.State{}, fmt.Errorf("%w: the REST catalog refuses to create %s: %w", errors.ErrUnsupported, name, err)
	case err != nil:
		return lake.State{}, c.failure(err)
	}
	return created.state(name)
}

func (c *restCatalog) Register(ctx context.Context, name lake.Name, state lake.State) error {
	if _, err := c.namespaceFolder(ctx, name.Namespace); err != nil {
		return err
	}
	body := map[string]any{"name": name.Table, "metadata-location": state.Location}
	err := c.do(ctx, restRequest{method: http.MethodPost, path: c.namespacePath(name.Namespace) + "/register", body: body}, nil)
	if refused(err, http.StatusConflict) {
		return fmt.Errorf("%s: %w", name, lake.ErrTableExists)
	}
	return c.failure(err)
}

// MayCommit sends a commit that must fail its own requirement. A server checks the caller's rights first.
func (c *restCatalog) MayCommit(ctx context.Context, namespace string) error {
	names, err := c.Tables(ctx, namespace)
	if len(names) == 0 {
		return cmp.Or(err, errors.ErrUnsupported)
	}
	body := restCommit{
		Requirements: []table.Requirement{table.AssertTableUUID(uuid.New())},
		Updates:      []any{table.NewRemovePropertiesUpdate([]string{probeTable()})},
	}
	err = c.do(ctx, restRequest{method: http.MethodPost, path: c.tablePath(names[0]), body: body}, nil)
	if refused(err, http.StatusConflict) || refused(err, http.StatusBadRequest) {
		return nil
	}
	return c.failure(err)
}
