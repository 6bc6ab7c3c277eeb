package share

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
)

const fileSuffix = ".parquet"

// lakePatience is how long a download waits for a lake that is down. Spark's reader retries a 503 for
// only 7 seconds, and a body that breaks off not at all.
const lakePatience = 30 * time.Second

// errHungUp ends a request whose client has taken all that it wants. Spark's reader asks for the rest
// of the file at each seek, and drops the connection at the next.
var errHungUp = errors.New("the client has hung up")

var errClientLeft = Errorf(http.StatusServiceUnavailable, "the connection broke")

// fileURL needs no token, and names ids only. Delta's Rust kernel fetches a URL as it is only if it looks like
// a cloud store's signed one, for which sp=r, an Azure signature's permission to read, is enough.
func (s *Server) fileURL(c *call, p *piece, expires time.Time) string {
	until := strconv.FormatInt(expires.UnixMilli(), 10)
	query := url.Values{
		"sp": {"r"}, "until": {until}, "for": {base64.RawURLEncoding.EncodeToString([]byte(c.Recipient.Account))},
		"sig": {s.folder.sign(c.Recipient, "file", c.table.id, p.ID+fileSuffix, until)},
	}
	return s.gate.Origin(c.r) + Prefix + "/files/" + c.table.id + "/" + p.ID + fileSuffix + "?" + query.Encode()
}

// admitURL checks a signed URL against the current state of the token that it was made for.
func (s *Server) admitURL(c *call) error {
	query, tableID, file := c.r.URL.Query(), c.r.PathValue("table_id"), c.r.PathValue("file")
	account, _ := base64.RawURLEncoding.DecodeString(query.Get("for"))
	recipient, err := s.gate.Find(string(account))
	if err != nil && public(err).Status >= http.StatusInternalServerError {
		return Errorf(http.StatusServiceUnavailable, "the tokens can't be read: try again")
	}
	t := s.served().tables[tableID]
	if err != nil || !s.folder.signed(query.Get("sig"), recipient, "file", tableID, file, query.Get("until")) || t == nil || !recipient.granted(t.share) {
		return Errorf(http.StatusForbidden, "the URL is not valid, or its token no longer is")
	}
	c.Recipient, c.table = recipient, t
	if c.r.Method == http.MethodGet {
		c.What = fmt.Sprintf("READ %s FILE %s", t, strings.TrimSuffix(file, fileSuffix))
	}
	if until, _ := strconv.ParseInt(query.Get("until"), 10, 64); c.Started.UnixMilli() > until {
		return Errorf(http.StatusForbidden, "the URL has expired: query the table again")
	}
	return nil
}

func (s *Server) download(c *call) error {
	select {
	case s.downloads <- struct{}{}:
		defer func() { <-s.downloads }()
	case <-c.r.Context().Done():
		return Errorf(http.StatusServiceUnavailable, "the client left while it waited for a download slot")
	}
	// A piece can be evicted during the wait, and would then look damaged.
	p := c.table.piece(strings.TrimSuffix(c.r.PathValue("file"), fileSuffix))
	if p == nil {
		return Errorf(http.StatusNotFound, "the file is gone: query the table again")
	}
	if strings.Contains(c.r.Header.Get("Range"), ",") {
		c.r.Header.Del("Range") // as the cloud stores do; each of many small ranges would cost a block
	}
	content := &blocks{server: s, call: c, piece: p}
	defer content.close()
	out := &deferredHeaderWriter{call: c, header: http.Header{"Content-Type": {"application/vnd.apache.parquet"}, "Etag": {`"` + p.ID + `"`}}}
	http.ServeContent(out, c.r, "", time.Time{}, io.NewSectionReader(content, 0, p.Size))
	switch {
	case c.hungUp(content.err, out.err):
		return errHungUp
	case content.err != nil:
		return content.err
	case out.err != nil:
		return errClientLeft
	}
	out.release()
	return nil
}

// hungUp reports whether a range ended early only because its client left. A download of a whole file that does so has failed.
func (c *call) hungUp(readErr, writeErr error) bool {
	left := errors.Is(readErr, errClientLeft) || (writeErr != nil && !errors.Is(writeErr, os.ErrDeadlineExceeded))
	return left && c.r.Header.Get("Range") != ""
}

// A deferredHeaderWriter keeps back the header until there are bytes to send, so that a failure before them can be told.
type deferredHeaderWriter struct {
	call   *call
	header http.Header
	status int
	err    error
}

func (w *deferredHeaderWriter) Header() http.Header { return w.header }

func (w *deferredHeaderWriter) WriteHeader(status int) { w.status = status }

func (w *deferredHeaderWriter) Write(data []byte) (n int, _ error) {
	w.release()
	n, w.err = w.call.w.Write(data)
	w.call.Bytes += int64(n)
	return n, w.err
}

func (w *deferredHeaderWriter) release() {
	if w.status != 0 {
		maps.Copy(w.call.w.Header(), w.header)
		w.call.w.WriteHeader(w.status)
		w.status = 0
	}
}

// blocks reads a piece, and passes on only the bytes that were audited.
type blocks struct {
	server *Server
	call   *call
	piece  *piece

	// file stays open, so a download that began in time can finish after its piece is evicted.
	file  *os.File
	start int64
	held  []byte
	err   error
}

func (b *blocks) ReadAt(into []byte, offset int64) (n int, _ error) {
	for n < len(into) && b.err == nil {
		if at := offset + int64(n) - b.start; at >= 0 && at < int64(len(b.held)) {
			n += copy(into[n:], b.held[at:])
		} else {
			b.err = b.load((offset + int64(n)) / blockBytes)
		}
	}
	return n, b.err
}

// load checks the token again, so that revoking it also ends the downloads under way.
func (b *blocks) load(index int64) error {
	t, to := b.call.table, b.call.Recipient
	if now, err := b.server.gate.Find(to.Account); err != nil || now.Credential != to.Credential {
		return Errorf(http.StatusForbidden, "the URL's token is no longer valid")
	}
	if t.group != nil {
		t.group.touch(to)
	}
	if b.held == nil {
		b.held = make([]byte, min(blockBytes, b.piece.Size))
	}
	b.start = index * blockBytes
	b.held = b.held[:min(blockBytes, b.piece.Size-b.start)]
	err := b.fetchWithRetry()
	switch {
	case err == nil && crc32.Checksum(b.held, castagnoli) == b.piece.Sums[index]:
		return nil
	case err == nil:
		err = errors.New("its bytes aren't those that were audited")
	case b.call.r.Context().Err() != nil:
		return errClientLeft
	case transient(err):
		slog.Warn("share: can't read a file", "table", t.String(), "error", err)
		return Errorf(http.StatusServiceUnavailable, "the file can't be read at present: try again")
	}
	if !b.piece.broken.Swap(true) {
		slog.Error("share: a file is damaged, and its table isn't served until it has been made again",
			"table", t.String(), "file", b.piece.ID, "path", b.piece.Path, "error", err)
		select {
		case t.repair <- struct{}{}:
		default:
		}
	}
	return Errorf(http.StatusInternalServerError, "the file is damaged: query the table again later")
}

// transient tells an outage from a file that is missing or short.
func transient(err error) bool {
	damaged := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fs.ErrNotExist)
	return errors.Is(err, lake.ErrUnavailable) || !damaged
}

func (b *blocks) fetchWithRetry() error {
	pauses := backoff.Backoff{First: 100 * time.Millisecond, Longest: 2 * time.Second}
	until := time.Now().Add(b.server.retryFor)
	for {
		err := b.fetch()
		if !errors.Is(err, lake.ErrUnavailable) || !time.Now().Before(until) || pauses.Wait(b.call.r.Context()) != nil {
			return err
		}
	}
}

func (b *blocks) fetch() (err error) {
	if b.piece.Path == "" {
		if b.file == nil {
			if b.file, err = os.Open(b.call.table.dataPath(b.piece.ID)); err != nil {
				return err
			}
		}
		_, err = b.file.ReadAt(b.held, b.start)
		return err
	}
	opened, err := b.server.source.lake(b.call.r.Context())
	if err != nil {
		return fmt.Errorf("%w: %v", lake.ErrUnavailable, err)
	}
	body, err := opened.Store.Get(b.call.r.Context(), b.piece.Path, b.start, int64(len(b.held)))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, b.held)
	return err
}

func (b *blocks) close() {
	if b.file != nil {
		b.file.Close()
	}
}
