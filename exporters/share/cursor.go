package share

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// A cursor lets a read that has begun continue in its version: for the next page, or for new URLs. It is valid for one recipient.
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

// pageOf returns the files of the page at a cursor, and the endStreamAction that leads to the next.
func pageOf[T any](s *Server, out *reply, files []T, q queryRequest, from cursor) ([]T, item) {
	files, end := files[min(from.skip, len(files)):], item{"minUrlExpirationTimestamp": out.expires.UnixMilli()}
	if q.MaxFiles != nil && len(files) > *q.MaxFiles {
		files, end["nextPageToken"] = files[:*q.MaxFiles], s.encodeCursor(out.call, cursor{out.listing.Number, from.skip + *q.MaxFiles})
	}
	return files, end
}
