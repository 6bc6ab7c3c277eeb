package pages

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/queries"
)

func parse(body string) (queries.Request, error) {
	var s Submission
	if err := decodeBody([]byte(body), &s, "{}"); err != nil {
		return queries.Request{}, err
	}
	return s.keyedRequest(httptest.NewRequest(http.MethodPost, "/", nil))
}

func TestASubmissionBecomesATrinoSession(t *testing.T) {
	request, err := parse(`{"sql": "SELECT ?; -- done", "parameters": [1], "catalog": "lake", "session": {"a.b": "x,y=z"}, "client_tags": ["p", "q"]}`)
	require.NoError(t, err)
	require.Equal(t, encode.Parquet, request.Format)
	require.Equal(t, "SELECT ?", request.SQL)
	require.Equal(t, "EXECUTE IMMEDIATE\n'SELECT ?'\nUSING 1", request.Bound)
	for name, want := range map[string]string{"Catalog": "lake", "Time-Zone": "UTC", "Session": "a.b=x%2Cy%3Dz", "Client-Tags": "p,q"} {
		require.Equal(t, want, request.Header.Get("X-Trino-"+name))
	}
}

func TestAFingerprintIgnoresLayoutButNotContent(t *testing.T) {
	fingerprint := func(body string) string {
		request, err := parse(body)
		require.NoError(t, err)
		return request.Fingerprint
	}
	first := fingerprint(`{"sql":"SELECT 1","schema":"a"}`)
	require.Equal(t, first, fingerprint("\ufeff"+`{ "schema": "a", "sql": "SELECT 1" }`))
	require.NotEqual(t, first, fingerprint(`{"sql":"SELECT 1","schema":"b"}`))
}

func TestABadSubmissionNamesItsCause(t *testing.T) {
	for body, cause := range map[string]string{
		`{"sql": "USE a"}`:                       "each query stands alone",
		`{"sql": "x", "client_tags": ["a,b"]}`:   "comma",
		`{"sql": "x", "schema": "ż"}`:            "printable ASCII",
		`{"sql": "SELECT 1", "parameters": [1]}`: "0 question marks",
	} {
		_, err := parse(body)
		require.True(t, fault.Is(err, fault.BadRequest), body)
		require.ErrorContains(t, err, cause)
	}
}
