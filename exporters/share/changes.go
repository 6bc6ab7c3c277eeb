package share

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// newPoint takes a version or a timestamp, or neither.
func newPoint(number *int64, timestamp *string) (p point, _ error) {
	if number != nil && timestamp != nil {
		return p, Errorf(http.StatusBadRequest, "give a version or a timestamp, not both")
	}
	if timestamp == nil {
		return point{number: number}, nil
	}
	at, err := time.Parse(time.RFC3339, *timestamp)
	if err != nil {
		return p, Errorf(http.StatusBadRequest, "%.40q is not a timestamp such as 2026-01-31T12:00:00Z", *timestamp)
	}
	return point{time: &at}, nil
}

// pointIn reads a point from a URL's parameters of the given names.
func pointIn(parameters url.Values, version, timestamp string) (point, error) {
	var number *int64
	var text *string
	if parameters.Has(version) {
		parsed, err := strconv.ParseInt(parameters.Get(version), 10, 64)
		if err != nil {
			return point{}, Errorf(http.StatusBadRequest, "%s must be a whole number", version)
		}
		number = &parsed
	}
	if parameters.Has(timestamp) {
		text = new(parameters.Get(timestamp))
	}
	return newPoint(number, text)
}

// travel turns the point that a request names into a version's number.
func (c *call) travel(at point) (*int64, error) {
	if !at.given() {
		return nil, nil
	}
	c.table.await(c.r.Context())
	found, err := c.table.versionAt(at)
	return &found, err
}

// versionOf returns the version that a query names, if any. A time may have come to mean another since the read's first page.
func (c *call) versionOf(q queryRequest, from cursor) (*int64, error) {
	at, err := newPoint(q.Version, q.Timestamp)
	if err != nil {
		return nil, err
	}
	if at.time != nil && from.version != 0 {
		at = point{number: &from.version}
	}
	return c.travel(at)
}

func getVersionByTime(c *call) error {
	if !c.share.ChangeFeed {
		return noHistory(c.table, "version by time")
	}
	start, err := newPoint(nil, new(c.r.URL.Query().Get("startingTimestamp")))
	if err != nil {
		return err
	}
	c.table.await(c.r.Context())
	number, err := c.table.firstSince(start)
	if err == nil {
		c.setVersion(number)
	}
	return err
}

func (s *Server) getChanges(c *call) error {
	c.What = "CHANGES " + c.table.String()
	if !c.share.ChangeFeed {
		return noHistory(c.table, "change feed")
	}
	parameters := c.r.URL.Query()
	start, err := pointIn(parameters, "startingVersion", "startingTimestamp")
	if err != nil {
		return err
	}
	end, err := pointIn(parameters, "endingVersion", "endingTimestamp")
	if err != nil {
		return err
	}
	q := queryRequest{PageToken: parameters.Get("pageToken")}
	if parameters.Has("maxFiles") {
		limit, err := strconv.Atoi(parameters.Get("maxFiles"))
		if err != nil || limit < 1 {
			return errMaxFiles
		}
		q.MaxFiles = &limit
	}
	return s.sendChanges(c, start, end, q, false)
}

// sendChanges lists the change files of a range. A stream without the change feed gets the same files as adds and removes,
// so that it sees no row that has only moved.
func (s *Server) sendChanges(c *call, start, end point, q queryRequest, asFiles bool) error {
	if !start.given() {
		return Errorf(http.StatusBadRequest, "changes need a start: give startingVersion or startingTimestamp")
	}
	from, err := s.decodeCursor(c, q)
	if err != nil {
		return err
	}
	if from.version != 0 {
		end = point{number: &from.version}
	}
	c.table.await(c.r.Context())
	r, err := c.table.leaseChanges(start, end)
	if err != nil {
		return err
	}
	// A client takes one schema for the whole range. Columns are only ever added within one, so the last has them all.
	out, err := newReply(c, r.listing, true)
	if err != nil {
		return err
	}
	// Given no file, this client looks for a log of every version from 0 on, and never returns.
	if out.inDelta && len(r.changes) == 0 && strings.Contains(c.r.UserAgent(), "Delta-Sharing-Python") {
		return Errorf(http.StatusBadRequest, "no row of %s changed in versions %d to %d, which this client can't be told in the delta format: "+
			"leave out use_delta_format", c.table, r.first, r.Number)
	}
	out.number = r.first
	if start.number != nil {
		out.number = *start.number
	}
	c.What += fmt.Sprintf(" VERSIONS %d TO %d", r.first, r.Number)

	changes, last := pageOf(s, out, r.changes, q, from)
	out.begin()
	for _, change := range changes {
		kind := changeFile
		switch {
		case asFiles && change.removed:
			kind = removedFile
		case asFiles || change.version.Feed.Previous == 0:
			kind = addedFile
		}
		out.file(kind, change.piece, change.version, s.fileURL(c, change.piece, r.expires))
		c.Rows += change.Rows
	}
	if out.mustEnd || q.MaxFiles != nil {
		out.line("endStreamAction", last)
	}
	return nil
}
