package queries

import (
	"encoding/json"
	"net/http"

	"lakegate/gateway/access"
	"lakegate/gateway/bases"
	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/sqltext"
)

// An API is the protocol by which a query was submitted. Its result can be read only by the same one.
type API string

const (
	// TrinoAPI is Trino's own protocol. Its clients read in order and never delete a result.
	TrinoAPI API = "trino"
	// PagedAPI is /api/v1.
	PagedAPI API = "paged"
)

// A State is how far a query has come.
type State string

const (
	Queued    State = "queued"
	Running   State = "running"
	Finished  State = "finished"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether no more pages will come.
func (s State) Ended() bool { return s != Queued && s != Running }

// A Request asks for one statement to be run.
type Request struct {
	Caller  access.Caller
	Address string
	API     API
	Format  encode.Format
	// SQL is the statement as the caller wrote it. Bound, if set, is the same with its parameters, and is what runs.
	SQL, Bound string
	// Header holds the session, as a stock client would send it.
	Header http.Header
	// Key is an idempotency key, and Fingerprint tells a repeat from another request under that key.
	Key, Fingerprint string
	// Base is the id of the query whose result the caller holds, or NoBase. It is empty if the caller keeps no results.
	Base string
}

// Spec is what is fixed when a query is submitted.
type Spec struct {
	ID          string        `json:"id"`
	Caller      access.Caller `json:"caller"`
	API         API           `json:"api"`
	Format      encode.Format `json:"page_format"`
	Kind        sqltext.Kind  `json:"kind"`
	Bound       bool          `json:"bound,omitempty"`
	Key         string        `json:"key,omitempty"`
	Fingerprint string        `json:"fingerprint,omitempty"`
	ReadToken   string        `json:"read_token"`
	// Segments is true if a stock client said that it reads json+zstd.
	Segments bool `json:"segments,omitempty"`
}

// Status is a query at one moment. What it refers to is never changed afterwards.
type Status struct {
	State   State  `json:"state"`
	Cluster string `json:"cluster,omitempty"`
	TrinoID string `json:"trino_id,omitempty"`
	// FirstTrinoID is the id that a stock client goes on using after its query has moved to another cluster.
	FirstTrinoID string `json:"first_trino_id,omitempty"`
	// These are as Trino wrote them.
	Columns    json.RawMessage `json:"columns,omitempty"`
	Stats      json.RawMessage `json:"stats,omitempty"`
	Warnings   json.RawMessage `json:"warnings,omitempty"`
	TrinoError json.RawMessage `json:"trino_error,omitempty"`

	UpdateType       string `json:"update_type,omitempty"`
	UpdateCount      *int64 `json:"update_count,omitempty"`
	PartialCancelURI string `json:"-"`
	// Header holds the changes that the statement makes to the client's session.
	Header http.Header `json:"header,omitempty"`

	// Base is the result that the pages' differences refer to. BaseOutcome is empty unless the request named one.
	Base        string        `json:"base,omitempty"`
	BaseOutcome bases.Outcome `json:"base_outcome,omitempty"`
	// Kept is true if the finished result can be a base.
	Kept bool `json:"kept,omitempty"`

	Pages []Page       `json:"pages,omitempty"`
	Rows  int64        `json:"rows"`
	Bytes int64        `json:"bytes"`
	Error *fault.Error `json:"error,omitempty"`
}

// A Page is a stored part of a result.
type Page struct {
	FirstRow int64  `json:"first_row"`
	Rows     int64  `json:"rows"`
	Bytes    int64  `json:"bytes"`
	SHA256   string `json:"sha256"`
	// Checksum is of the values. Only a result with a base has it.
	Checksum   string      `json:"checksum,omitempty"`
	Difference *Difference `json:"difference,omitempty"`
}

// A Difference is a smaller form of a page, for a client that holds the base.
type Difference struct {
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// SavedBytes is how much smaller the differences are than their pages.
func (s *Status) SavedBytes() (saved int64) {
	for _, page := range s.Pages {
		if page.Difference != nil {
			saved += page.Bytes - page.Difference.Bytes
		}
	}
	return saved
}

func (s *Status) add(page Page) {
	page.FirstRow = s.Rows
	s.Pages = append(s.Pages, page)
	s.Rows += page.Rows
	s.Bytes += page.Bytes
}
