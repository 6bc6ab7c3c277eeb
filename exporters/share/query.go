package share

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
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

func (q queryRequest) streams() bool { return q.StartingVersion != nil || q.EndingVersion != nil }

var errMaxFiles error = Errorf(http.StatusBadRequest, "maxFiles must be 1 or more")

func noHistory(t *table, what string) error {
	return Errorf(http.StatusBadRequest, "%s is shared without history, so it has no %s: read its current version as a batch, "+
		"or ask the provider to turn on change_feed", t, what)
}

func (c *call) setVersion(number int64) {
	c.w.Header().Set("Delta-Table-Version", strconv.FormatInt(number, 10))
}

// list finds the version to describe. Only a table of a group, or one with a change feed, can be asked for an earlier one.
func (c *call) list(asked int64) (listing, error) {
	c.table.await(c.r.Context())
	if g := c.table.group; g != nil {
		return g.list(c.Recipient, c.table, asked)
	}
	if !c.share.ChangeFeed {
		asked = 0
	}
	return c.table.list(asked)
}

// lease finds the version that a query reads.
func (c *call) lease(q queryRequest, from cursor) (listing, error) {
	c.table.await(c.r.Context())
	g := c.table.group
	switch {
	case g == nil && q.Version != nil && c.share.ChangeFeed:
		return c.table.lease(*q.Version)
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
		return getVersionByTime(c)
	}
	l, err := c.list(0)
	if err == nil {
		c.setVersion(l.Number)
	}
	return err
}

func getMetadata(c *call) error {
	parameters := c.r.URL.Query()
	if c.share.ChangeFeed {
		at, err := pointIn(parameters, "version", "timestamp")
		if err != nil {
			return err
		}
		number, err := c.travel(at)
		if err != nil {
			return err
		}
		if number != nil {
			parameters = url.Values{"version": {strconv.FormatInt(*number, 10)}}
		}
	}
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
	case q.MaxFiles != nil && *q.MaxFiles < 1:
		return q, errMaxFiles
	case q.streams() && (q.Version != nil || q.Timestamp != nil):
		return q, Errorf(http.StatusBadRequest, "give only one of version, timestamp and startingVersion")
	case c.share.ChangeFeed:
	case q.streams():
		return q, noHistory(c.table, "stream of changes")
	case q.Timestamp != nil:
		return q, noHistory(c.table, "time travel")
	}
	return q, nil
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
	if q.streams() {
		return s.sendChanges(c, point{number: q.StartingVersion}, point{number: q.EndingVersion}, q, true)
	}
	from, err := s.decodeCursor(c, q)
	if err != nil {
		return err
	}
	if c.share.ChangeFeed {
		if q.Version, err = c.versionOf(q, from); err != nil {
			return err
		}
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
	pieces, end := pageOf(s, out, prune(l.pieces, out.fields, q), q, from)
	if q.IncludeRefreshToken {
		end["refreshToken"] = s.encodeCursor(c, cursor{version: l.Number})
	}
	out.begin()
	for _, p := range pieces {
		out.file(snapshotFile, p, l.version, s.fileURL(c, p, l.expires))
		c.Rows += p.Rows
	}
	// The Python client fails on a line that it hasn't asked for.
	if out.mustEnd || q.IncludeRefreshToken || q.MaxFiles != nil {
		out.line("endStreamAction", end)
	}
	return nil
}
