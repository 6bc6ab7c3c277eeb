package stack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// TrinoOptions describes a one-node Trino. It always has the catalogs tpch and memory.
type TrinoOptions struct {
	// Dir receives its configuration and log.
	Dir string
	// Config adds to or overrides config.properties.
	Config map[string]string
	// Files are written under Dir, which is also Trino's working folder: "etc/catalog/x.properties",
	// "etc/access-control.properties", and so on.
	Files map[string]string
	// Plugins names the folders of Trino's plugin/ to load besides tpch and memory. Each slows the start.
	Plugins []string
	// Optimized turns on Java's optimising compiler, and the collector that Trino asks for: more CPU in all, and faster large queries.
	Optimized bool
	// Oldest starts Trino 434, the oldest that lakegate supports, and not TrinoVersion.
	Oldest bool
}

// trino installs a Trino, and returns its folder and the Java that it needs.
func (c Cache) trino(ctx context.Context, oldest bool) (home, java string, err error) {
	if oldest {
		bin, err := c.Bin(ctx, oldestTrino)
		return filepath.Join(bin, "../opt/trino-server"), filepath.Join(bin, "java"), err
	}
	bin, err := c.Bin(ctx, trinoJava)
	if err != nil {
		return "", "", err
	}
	home, err = c.unpack(ctx, "trino-server", trinoPin)
	return home, filepath.Join(bin, "java"), err
}

// StartTrino starts a Trino, with the stack's variables in its environment, and returns its URL.
func (d *Description) StartTrino(ctx context.Context, o TrinoOptions) (string, *Process, error) {
	home, java, err := d.Cache.trino(ctx, o.Oldest)
	if err != nil {
		return "", nil, err
	}
	port, err := FreePort()
	if err != nil {
		return "", nil, err
	}
	if err := o.write(home, port); err != nil {
		return "", nil, err
	}
	server := exec.Command(java, "-cp", filepath.Join(home, "lib", "*"),
		"-Xms512m", "-Xmx4g", "-XX:-UsePerfData", "-XX:ReservedCodeCacheSize=256m", "-Dfile.encoding=UTF-8",
		"-Djdk.attach.allowAttachSelf=true", "-Duser.timezone=UTC", "-Dconfig=etc/config.properties")
	if !o.Oldest {
		// Trino's launcher passes these.
		server.Args = append(server.Args, "--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow")
	}
	if o.Optimized {
		server.Args = append(server.Args, "-XX:+UseG1GC")
	} else {
		server.Args = append(server.Args, quickJIT, "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-Xmn1g", "-Xms2g")
		// Trino compiles classes for each query, and a test needs no check of their bytecode.
		server.Args = append(server.Args, "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")
	}
	server.Args = append(server.Args, "io.trino.server.TrinoServer")
	server.Env = append(os.Environ(), d.Environ()...)
	endpoint := "http://" + address(port)
	p, err := launch(ctx, server, o.Dir, trinoStarted(endpoint))
	return endpoint, p, err
}

func (o TrinoOptions) write(home string, port int) error {
	var plugins []string
	for _, name := range append([]string{"tpch", "memory"}, o.Plugins...) {
		plugins = append(plugins, filepath.Join(home, "plugin", name))
	}
	if err := linkAll(filepath.Join(o.Dir, "plugin"), plugins); err != nil {
		return err
	}
	files := map[string]string{
		"etc/catalog/tpch.properties":   "connector.name=tpch\n",
		"etc/catalog/memory.properties": "connector.name=memory\nmemory.max-data-per-node=1GB\n",
		"etc/config.properties": properties(map[string]string{
			"node.environment":        "lakegate",
			"node.id":                 rand.Text(),
			"node.bind-ip":            loopback,
			"node.internal-address":   loopback,
			"http-server.http.port":   strconv.Itoa(port),
			"http-server.log.enabled": "false",
			"discovery.uri":           "http://" + address(port),
			"plugin.dir":              filepath.Join(o.Dir, "plugin"),
			// Trino walks all its finished tasks five times a second, and by default keeps them for 15 minutes.
			"task.info.max-age": "1m",
		}, o.Config),
	}
	maps.Copy(files, o.Files)
	return writeFiles(o.Dir, files)
}

// CatalogPlugins are those that the shipped catalog files need. PostgreSQL's needs the type Geometry.
var CatalogPlugins = []string{"iceberg", "postgresql", "geospatial"}

// shippedCatalogs returns the shipped catalog files, byte for byte, as TrinoOptions takes them.
func shippedCatalogs() (map[string]string, error) {
	files := map[string]string{}
	for _, name := range []string{"lake.properties", "tracka.properties"} {
		text, err := ReadCheckout("catalogs/" + name)
		if err != nil {
			return nil, err
		}
		files["etc/catalog/"+name] = text
	}
	return files, nil
}

func (s *Stack) startTrino(ctx context.Context, dir string) (*Process, error) {
	files, err := shippedCatalogs()
	if err != nil {
		return nil, err
	}
	s.LakeCatalog = filepath.Join(dir, "etc/catalog/lake.properties")
	s.TrackACatalog = filepath.Join(dir, "etc/catalog/tracka.properties")

	url, p, err := s.StartTrino(ctx, TrinoOptions{Dir: dir, Files: files, Plugins: CatalogPlugins, Optimized: s.options.Optimized})
	if err != nil {
		return nil, err
	}
	s.Trino = url
	return p, p.Await(ctx, trinoWorks(s.Trino))
}

func trinoStarted(endpoint string) func(context.Context) error {
	return answers(endpoint+"/v1/info", `"starting":false`)
}

// trinoWorks runs a query, since for a moment after it has started Trino knows of no node. It sends none before that:
// each one that is refused slows the start.
func trinoWorks(endpoint string) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := trinoStarted(endpoint)(ctx); err != nil {
			return err
		}
		return trinoRuns(ctx, endpoint, "SELECT * FROM tpch.tiny.region")
	}
}

func trinoRuns(ctx context.Context, endpoint, sql string) error {
	method, url := http.MethodPost, endpoint+"/v1/statement"
	for url != "" {
		body, err := request(ctx, method, url, sql, http.Header{"X-Trino-User": {"stack"}})
		if err != nil {
			return err
		}
		var page struct {
			NextURI string
			Error   *struct{ Message string }
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return err
		}
		if page.Error != nil {
			return errors.New(page.Error.Message)
		}
		method, url, sql = http.MethodGet, page.NextURI, ""
	}
	return nil
}
