//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/internal/dev/stack"
)

func avroSettings(registry string) map[string]string {
	settings := map[string]string{"schema.name.adjustment.mode": "avro"}
	for _, side := range []string{"key", "value"} {
		settings[side+".converter"] = stack.AvroConverter
		settings[side+".converter.apicurio.registry.url"] = registry
		settings[side+".converter.apicurio.registry.auto-register"] = "true"
	}
	return settings
}

func apicurioPlugin(t *testing.T, cache stack.Cache) string {
	dir, err := cache.AvroPlugin(t.Context())
	require.NoError(t, err)
	return dir
}

// registry stands in for Apicurio's server, which isn't published as a jar that runs. It only hands back what
// the real converter has stored. Each schema's global id is also its version.
type registry struct {
	mu      sync.Mutex
	schemas []storedSchema
}

type storedSchema struct {
	Content    string          `json:"content"`
	References json.RawMessage `json:"references"`
}

func startRegistry(t *testing.T) (url string) {
	var r registry
	routes := http.NewServeMux()
	routes.HandleFunc("POST /groups/{group}/artifacts", func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		assert.NoError(t, err)
		id := r.store(body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"groupId": %q, "id": %q, "type": "AVRO", "version": "%[3]d", "globalId": %[3]d, "contentId": %[3]d}`,
			req.PathValue("group"), req.Header.Get("X-Registry-ArtifactId"), id)
	})
	for _, path := range []string{"/ids/globalIds/{id}", "/groups/{group}/artifacts/{artifact}/versions/{id}"} {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, r.find(req).Content) })
		routes.HandleFunc("GET "+path+"/references", func(w http.ResponseWriter, req *http.Request) {
			fmt.Fprintf(w, "%s", r.find(req).References)
		})
	}
	const base = "/apis/registry/v2"
	server := httptest.NewServer(http.StripPrefix(base, routes))
	t.Cleanup(server.Close)
	return server.URL + base
}

// store takes a schema, alone or wrapped together with its references.
func (r *registry) store(body []byte) (id int) {
	schema := storedSchema{Content: string(body), References: json.RawMessage("[]")}
	_ = json.Unmarshal(body, &schema) // a bare schema has neither field
	r.mu.Lock()
	defer r.mu.Unlock()
	r.schemas = append(r.schemas, schema)
	return len(r.schemas)
}

func (r *registry) find(req *http.Request) storedSchema {
	id, _ := strconv.Atoi(req.PathValue("id"))
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.schemas[id-1]
}
