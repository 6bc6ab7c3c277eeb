//go:build integration

package gateway

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/require"

	"lakegate/gateway/pages"
)

var specification = sync.OnceValues(func() (routers.Router, error) {
	document, err := openapi3.NewLoader().LoadFromData(pages.OpenAPI)
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(document) // which also validates it
})

// checkAgainstSpecification sees every reply of every test.
func checkAgainstSpecification(request *http.Request, a answer) {
	router, err := specification()
	require.NoError(a.t, err)
	route, _, err := router.FindRoute(request)
	if err != nil {
		return // TestOpenAPIListsExactlyTheRoutes shows that this is no route of the paged API
	}
	opaque := a.status < http.StatusMultipleChoices && (strings.HasPrefix(route.Operation.OperationID, "getPage") || route.Operation.OperationID == "getOpenAPI")
	require.NoError(a.t, openapi3filter.ValidateResponse(a.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 a.status, Header: a.header, Body: io.NopCloser(bytes.NewReader(a.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: opaque},
	}))
}

func TestOpenAPIListsExactlyTheRoutes(t *testing.T) {
	t.Parallel()
	s := start(t)
	document, err := openapi3.NewLoader().LoadFromData(s.anonymous.get("/api/v1/openapi.yaml").is(http.StatusOK).body)
	require.NoError(t, err)
	var specified, served []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			specified = append(specified, method+" "+path)
		}
	}
	parameter := regexp.MustCompile(`:(\w+)`)
	for _, route := range s.server.routes().Routes() {
		if strings.HasPrefix(route.Path, "/api/") {
			served = append(served, route.Method+" "+parameter.ReplaceAllString(route.Path, "{$1}"))
		}
	}
	require.ElementsMatch(t, specified, served)
}
