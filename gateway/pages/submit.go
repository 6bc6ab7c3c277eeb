package pages

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/gin-gonic/gin"

	"lakegate/gateway/access"
	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/queries"
	"lakegate/gateway/sqltext"
	"lakegate/gateway/trino"
	"lakegate/gateway/wire"
)

const maxKeyLength = 200

// HeaderBase names the result that the client holds, or is queries.NoBase.
const HeaderBase = "Lakegate-Base"

// A Submission is the body of POST /api/v1/queries.
type Submission struct {
	SQL        string            `json:"sql"`
	Parameters []json.RawMessage `json:"parameters,omitempty"`
	Format     encode.Format     `json:"format,omitempty"`
	Catalog    string            `json:"catalog,omitempty"`
	Schema     string            `json:"schema,omitempty"`
	TimeZone   string            `json:"time_zone,omitempty"`
	Session    map[string]string `json:"session,omitempty"`
	ClientTags []string          `json:"client_tags,omitempty"`
	Cut        *CutName          `json:"cut,omitempty"`
}

func (h *Handler) submit(c *gin.Context) error {
	wait, err := waitOf(c)
	if err != nil {
		return err
	}
	body, err := wire.ReadBody(c.Writer, c.Request)
	if err != nil {
		return err
	}
	var submission Submission
	if err := decodeBody(body, &submission, `{"sql": "SELECT 1"}`); err != nil {
		return err
	}
	request, err := submission.keyedRequest(c.Request)
	if err != nil {
		return err
	}
	q, err := h.Queries.ByIdempotencyKey(request)
	if q == nil && err == nil {
		if served, err := h.forwardToKeyOwner(c, request, body); served || err != nil {
			return err
		}
		q, err = h.start(c.Request, submission, request)
	}
	if err != nil {
		return err
	}
	return report(c, q, 0, wait)
}

// start submits the request, at the submission's cut if it names one.
func (h *Handler) start(r *http.Request, s Submission, request queries.Request) (_ *queries.Query, err error) {
	if s.Cut != nil {
		if s.SQL, err = h.atCut(r, s); err != nil {
			return nil, err
		}
		pinned, err := s.request(r)
		if err != nil {
			return nil, err
		}
		request.SQL, request.Bound = pinned.SQL, pinned.Bound
	}
	return h.Queries.Submit(r.Context(), request)
}

// forwardToKeyOwner forwards a request to the replica that owns its idempotency key. If that one can't take
// it, a read runs here, since it does no harm twice. A write runs only there.
// A read with a base goes to the replica that has the base, which all replicas agree on too.
func (h *Handler) forwardToKeyOwner(c *gin.Context, request queries.Request, body []byte) (served bool, err error) {
	kind, _ := sqltext.Classify(request.SQL, nil)
	var owner string
	if kind == sqltext.Read && request.Base != "" && request.Base != queries.NoBase {
		owner = h.Replicas.QueryOwner(c.Request, request.Base)
	} else if request.Key != "" {
		owner = h.Replicas.KeyOwner(c.Request, request.Caller.User, request.Key)
	}
	if owner == "" {
		return false, nil
	}
	c.Request.Body = io.NopCloser(bytes.NewReader(body))
	if kind == sqltext.Read {
		return h.Replicas.Forward(c.Writer, c.Request, owner, http.StatusServiceUnavailable) == nil, nil
	}
	return true, h.Replicas.Forward(c.Writer, c.Request, owner, 0)
}

func decodeBody(body []byte, into any, example string) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fault.New(fault.BadRequest, "the body must be JSON such as %s: %.200v", example, err)
	}
	if decoder.More() {
		return fault.New(fault.BadRequest, "the body has more than one JSON value: send one query to a request")
	}
	return nil
}

func (s Submission) keyedRequest(r *http.Request) (queries.Request, error) {
	request, err := s.request(r)
	if err != nil {
		return request, err
	}
	request.Key, request.Base = r.Header.Get("Idempotency-Key"), r.Header.Get(HeaderBase)
	if len(request.Key) > maxKeyLength {
		return request, fault.New(fault.BadRequest, "the Idempotency-Key is longer than %d characters", maxKeyLength)
	}
	// Encoding anew makes the fingerprint independent of spacing and of the keys' order.
	canonical, err := json.Marshal(s)
	sum := sha256.Sum256(canonical)
	request.Fingerprint = hex.EncodeToString(sum[:])
	return request, err
}

func (s Submission) request(r *http.Request) (request queries.Request, err error) {
	request = queries.Request{
		Caller: access.From(r.Context()), Address: wire.Address(r), API: queries.PagedAPI,
		Format: cmp.Or(s.Format, encode.Parquet), SQL: sqltext.Trim(s.SQL),
	}
	if request.SQL == "" {
		return request, fault.New(fault.BadRequest, "sql is missing or empty")
	}
	if sqltext.SetsSession(request.SQL) {
		return request, fault.New(fault.BadRequest, "USE and SET would do nothing here, since each query stands alone: give catalog, schema, time_zone or session with the query")
	}
	if request.Format.ContentType() == "" {
		return request, fault.New(fault.BadRequest, "format must be parquet, arrow, json or csv, not %.20q", s.Format)
	}
	if len(s.Parameters) > 0 {
		if request.Bound, err = sqltext.Bind(request.SQL, s.Parameters); err != nil {
			return request, fault.New(fault.BadRequest, "%v", err)
		}
	}
	request.Header, err = s.header(r.Header.Get(trino.HeaderRoutingGroup))
	return request, err
}

var propertyName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

func (s Submission) header(group string) (http.Header, error) {
	header := http.Header{
		"X-Trino-Source": {"lakegate"},
		// Without this Trino rounds every time to milliseconds.
		"X-Trino-Client-Capabilities": {"PARAMETRIC_DATETIME"},
	}
	for _, tag := range s.ClientTags {
		if strings.Contains(tag, ",") {
			return nil, fault.New(fault.BadRequest, "a client tag can't hold a comma")
		}
	}
	for name, value := range map[string]string{
		trino.HeaderCatalog: s.Catalog, trino.HeaderSchema: s.Schema, "X-Trino-Time-Zone": cmp.Or(s.TimeZone, "UTC"),
		trino.HeaderClientTags: strings.Join(s.ClientTags, ","), trino.HeaderRoutingGroup: group,
	} {
		if strings.ContainsFunc(value, func(c rune) bool { return c > unicode.MaxASCII || unicode.IsControl(c) }) {
			return nil, fault.New(fault.BadRequest, "%.70q can't travel to Trino in a header, which holds only printable ASCII; a catalog or schema can be named in the statement instead", value)
		}
		if value != "" {
			header.Set(name, value)
		}
	}
	for name, value := range s.Session {
		if !propertyName.MatchString(name) {
			return nil, fault.New(fault.BadRequest, "%.70q is not the name of a session property", name)
		}
		header.Add("X-Trino-Session", name+"="+url.QueryEscape(value))
	}
	return header, nil
}
