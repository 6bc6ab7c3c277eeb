package share

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/exporters/delta"
	"lakegate/exporters/share/hints"
)

// maxQueryBytes bounds the body of a query.
const maxQueryBytes = 1 << 20

// A queryRequest is the body of a query. The last four fields are those that Spark's reader adds.
type queryRequest struct {
	PredicateHints     []string        `json:"predicateHints"`
	JSONPredicateHints json.RawMessage `json:"jsonPredicateHints"`
	LimitHint          *int64          `json:"limitHint"`
	Version            *int64          `json:"version"`
	Timestamp          *string         `json:"timestamp"`
	StartingVersion    *int64          `json:"startingVersion"`
	EndingVersion      *int64          `json:"endingVersion"`

	MaxFiles            *int   `json:"maxFiles"`
	PageToken           string `json:"pageToken"`
	IncludeRefreshToken bool   `json:"includeRefreshToken"`
	RefreshToken        string `json:"refreshToken"`
}

func noHistory(t *table, what string) error {
	return Errorf(http.StatusBadRequest, "%s is shared without history, so it has no %s: read its current version as a batch", t, what)
}

func (c *call) setVersion(l listing) {
	c.w.Header().Set("Delta-Table-Version", strconv.FormatInt(l.Number, 10))
}

// list finds the version to describe. Only a table of a group can be asked for an earlier one.
func (c *call) list(asked int64) (listing, error) {
	c.table.await(c.r.Context())
	if g := c.table.group; g != nil {
		return g.list(c.Recipient, c.table, asked)
	}
	return c.table.list(0)
}

// lease finds the version that a query reads.
func (c *call) lease(q queryRequest, from cursor) (listing, error) {
	c.table.await(c.r.Context())
	g := c.table.group
	switch {
	case g == nil:
		return c.table.lease(from.version)
	case q.Version == nil:
		return g.lease(c.Recipient, c.table, from.version)
	}
	g.setAside(c.Recipient)
	return g.lease(c.Recipient, c.table, cmp.Or(from.version, *q.Version))
}

func getVersion(c *call) error {
	if c.r.URL.Query().Has("startingTimestamp") {
		return noHistory(c.table, "version by time")
	}
	l, err := c.list(0)
	if err == nil {
		c.setVersion(l)
	}
	return err
}

func getMetadata(c *call) error {
	parameters := c.r.URL.Query()
	asked, _ := strconv.ParseInt(parameters.Get("version"), 10, 64) // what isn't a number is refused below
	l, err := c.list(asked)
	if err != nil {
		return err
	}
	if parameters.Has("timestamp") || (parameters.Has("version") && parameters.Get("version") != strconv.FormatInt(l.Number, 10)) {
		return noHistory(c.table, "time travel")
	}
	out, err := newReply(c, l, parameters.Has("version"))
	if err != nil {
		return err
	}
	out.begin()
	if out.mustEnd {
		out.line("endStreamAction", item{})
	}
	return nil
}

func readQuery(c *call) (q queryRequest, err error) {
	body, err := io.ReadAll(io.LimitReader(c.r.Body, maxQueryBytes+1))
	switch {
	case err != nil:
		return q, Errorf(http.StatusServiceUnavailable, "the request's body didn't arrive whole: send it again")
	case len(body) > maxQueryBytes:
		return q, Errorf(http.StatusBadRequest, "the request's body is larger than 1 MiB: send fewer hints")
	case len(bytes.TrimSpace(body)) > 0 && json.Unmarshal(body, &q) != nil:
		return q, Errorf(http.StatusBadRequest, "the request's body is not the JSON object of a query")
	case q.StartingVersion != nil || q.EndingVersion != nil:
		return q, noHistory(c.table, "stream of changes")
	case q.Timestamp != nil:
		return q, noHistory(c.table, "time travel")
	case q.MaxFiles != nil && *q.MaxFiles < 1:
		return q, Errorf(http.StatusBadRequest, "maxFiles must be 1 or more")
	}
	return q, nil
}

// A cursor lets a read that has begun continue in its version: for the next page, or for new URLs. Outside a group it is the only
// way to a version that isn't the newest. It is valid for one recipient.
type cursor struct {
	version int64
	skip    int
}

func (s *Server) encodeCursor(c *call, at cursor) string {
	position := fmt.Sprintf("%d-%d", at.version, at.skip)
	return position + "." + s.folder.sign(c.Recipient, "bookmark", c.table.id, position)
}

func (s *Server) decodeCursor(c *call, q queryRequest) (at cursor, err error) {
	token := cmp.Or(q.PageToken, q.RefreshToken)
	if token == "" {
		return at, nil
	}
	position, signature, _ := strings.Cut(token, ".")
	if !s.folder.signed(signature, c.Recipient, "bookmark", c.table.id, position) {
		return at, Errorf(http.StatusBadRequest, "the pageToken or refreshToken is not of this table and token: start the read again")
	}
	_, err = fmt.Sscanf(position, "%d-%d", &at.version, &at.skip)
	return at, err
}

// prune leaves out the pieces of which no row can match the hints, or that a limit doesn't need.
func prune(pieces []*piece, fields []delta.Field, q queryRequest) []*piece {
	if mayMatch := hints.Compile(fields, q.JSONPredicateHints, q.PredicateHints); mayMatch != nil {
		// A limit is of no use then: the bounds don't say how many rows of a piece match.
		return slices.DeleteFunc(slices.Clone(pieces), func(p *piece) bool { return !mayMatch(p.Stats) })
	}
	var rows int64
	for i, p := range pieces {
		if q.LimitHint != nil && *q.LimitHint >= 0 && rows >= *q.LimitHint {
			return pieces[:i]
		}
		rows += p.Rows
	}
	return pieces
}

// renewalLead is how long before their expiry Spark's reader renews its URLs.
const renewalLead = 15 * time.Minute

// expiryToRenewBy is the expiry that makes Spark's reader renew a short-lived URL halfway through its life.
// It takes one that expires within renewalLead for one that lasts an hour, and would renew it too late.
func expiryToRenewBy(expires time.Time, lifetime time.Duration) time.Time {
	return expires.Add(max(0, renewalLead-lifetime/2))
}

func (s *Server) query(c *call) error {
	c.What = "QUERY " + c.table.String()
	q, err := readQuery(c)
	if err != nil {
		return err
	}
	from, err := s.decodeCursor(c, q)
	if err != nil {
		return err
	}
	l, err := c.lease(q, from)
	if err != nil {
		return err
	}
	if q.Version != nil && *q.Version != l.Number {
		return noHistory(c.table, "time travel")
	}
	out, err := newReply(c, l, q.Version != nil)
	if err != nil {
		return err
	}
	c.What += fmt.Sprintf(" VERSION %d SNAPSHOT %d", l.Number, l.Snapshot)

	if q.IncludeRefreshToken {
		out.expires = expiryToRenewBy(l.expires, c.table.share.URLLifetime)
	}
	pieces, end := prune(l.pieces, out.fields, q), item{"minUrlExpirationTimestamp": out.expires.UnixMilli()}
	pieces = pieces[min(from.skip, len(pieces)):]
	if q.MaxFiles != nil && len(pieces) > *q.MaxFiles {
		pieces, end["nextPageToken"] = pieces[:*q.MaxFiles], s.encodeCursor(c, cursor{l.Number, from.skip + *q.MaxFiles})
	}
	if q.IncludeRefreshToken {
		end["refreshToken"] = s.encodeCursor(c, cursor{version: l.Number})
	}
	out.begin()
	for _, p := range pieces {
		out.file(p, s.fileURL(c, p, l.expires))
		c.Rows += p.Rows
	}
	// The Python client fails on a line that it hasn't asked for.
	if out.mustEnd || q.IncludeRefreshToken || q.MaxFiles != nil {
		out.line("endStreamAction", end)
	}
	return nil
}
