package pages

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/queries"
	"lakegate/gateway/trino"
	"lakegate/gateway/wire"
)

const (
	maxListedPages = 1000
	maxInlineBytes = 64 << 10
	// A difference of any page is sent with the listing if a request for it would cost about as much.
	maxInlineDifference = 4 << 10
)

// A Report is a query's status: the schema Query of openapi.yaml.
type Report struct {
	ID           string        `json:"id"`
	State        queries.State `json:"state"`
	Format       encode.Format `json:"format"`
	TrinoQueryID string        `json:"trino_query_id,omitempty"`
	Columns      []Column      `json:"columns,omitempty"`
	Pages        []Page        `json:"pages"`
	PageCount    int           `json:"page_count"`
	Rows         int64         `json:"rows"`
	Bytes        int64         `json:"bytes"`
	Progress     Progress      `json:"progress"`
	UpdateType   string        `json:"update_type,omitempty"`
	UpdateCount  *int64        `json:"update_count,omitempty"`
	Warnings     []string      `json:"warnings,omitempty"`
	Error        *fault.Error  `json:"error,omitempty"`
	ExpiresAt    time.Time     `json:"expires_at"`
	ReadToken    string        `json:"read_token"`
	Base         string        `json:"base,omitempty"`
	Kept         bool          `json:"kept,omitempty"`
	Checksum     string        `json:"checksum,omitempty"`
}

// A Column has Trino's name for it, and the one in the pages.
type Column struct {
	Name  string `json:"name"`
	Field string `json:"field"`
	Type  string `json:"type"`
}

// A Page has Data only if it is the first, is small, and has no difference.
type Page struct {
	Index int   `json:"index"`
	Rows  int64 `json:"rows"`
	Content
	Checksum   string   `json:"checksum,omitempty"`
	Difference *Content `json:"difference,omitempty"`
}

func (p Page) isInline() bool {
	return p.Data != nil || (p.Difference != nil && p.Difference.Data != nil)
}

// Content describes the bytes of a page or of its difference.
type Content struct {
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	Data   []byte `json:"data,omitempty"`
}

// Progress is how much Trino has processed.
type Progress struct {
	Percent        *float64 `json:"percent,omitempty"`
	ProcessedRows  int64    `json:"processed_rows"`
	ProcessedBytes int64    `json:"processed_bytes"`
}

// report waits for page from, or for the end, and answers with the query's status.
func report(c *gin.Context, q *queries.Query, from int, wait time.Duration) error {
	// A wait longer than the query may go unused would outlast the query.
	wait = min(wait, time.Until(q.Expires())/2)
	status := q.Wait(c.Request.Context(), wait, func(s *queries.Status) bool { return from < len(s.Pages) })
	r, err := describe(q, status, from)
	if err != nil {
		return err
	}
	if whole := r.PageCount == 0 || (r.PageCount == 1 && from == 0 && r.Pages[0].isInline()); whole && status.State.Ended() {
		q.MarkDelivered()
	}
	c.Header("Content-Type", "application/json")
	wire.Send(c.Writer, c.Request, wire.Text, func(w io.Writer) error { return json.NewEncoder(w).Encode(r) })
	return nil
}

func describe(q *queries.Query, status queries.Status, from int) (Report, error) {
	r := Report{
		ID: q.ID, State: status.State, Format: q.Format, TrinoQueryID: status.TrinoID, Pages: []Page{},
		UpdateType: status.UpdateType, UpdateCount: status.UpdateCount, Progress: progress(status.Stats),
		Warnings: warnings(status.Warnings), ExpiresAt: q.Expires().UTC().Truncate(time.Second), ReadToken: q.ReadToken,
	}
	if status.Error != nil {
		r.Error = relocate(*status.Error, q.Bound)
		return r, nil
	}
	r.PageCount, r.Rows, r.Bytes = len(status.Pages), status.Rows, status.Bytes
	r.Pages, r.Base = list(q, status.Pages, from), status.Base
	if status.State == queries.Finished {
		r.Kept, r.Checksum = status.Kept, checksum(status)
	}
	if r.PageCount == 0 {
		return r, nil
	}
	columns, err := trino.ParseColumns(status.Columns)
	for i, field := range encode.FieldNames(columns) {
		r.Columns = append(r.Columns, Column{columns[i].Name, field, columns[i].TypeName})
	}
	return r, err
}

// list sends small contents along. If one can't be read, the client learns why when it asks for it.
func list(q *queries.Query, pages []queries.Page, from int) []Page {
	listed, room := []Page{}, int64(maxInlineBytes)
	for n := from; n < len(pages) && len(listed) < maxListedPages; n++ {
		page := Page{Index: n, Rows: pages[n].Rows, Content: Content{Bytes: pages[n].Bytes, SHA256: pages[n].SHA256}, Checksum: pages[n].Checksum}
		if difference := pages[n].Difference; difference != nil {
			page.Difference = &Content{Bytes: difference.Bytes, SHA256: difference.SHA256}
			if difference.Bytes <= room && (n == 0 || difference.Bytes <= maxInlineDifference) {
				page.Difference.Data, _ = readAll(q.OpenDifference(n))
				room -= difference.Bytes
			}
		} else if n == 0 && page.Bytes <= maxInlineBytes {
			page.Data, _ = readPage(q, 0)
		}
		listed = append(listed, page)
	}
	return listed
}

func checksum(status queries.Status) string {
	if status.Base == "" {
		return ""
	}
	checksums := make([]string, len(status.Pages))
	for i, page := range status.Pages {
		checksums[i] = page.Checksum
	}
	return encode.ResultChecksum(checksums)
}

func readPage(q *queries.Query, n int) ([]byte, error) { return readAll(q.Open(n)) }

func readAll(file *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// progress and warnings are informational, so what can't be read of them is left out.
func progress(raw json.RawMessage) Progress {
	var stats struct {
		ProgressPercentage            *float64
		ProcessedRows, ProcessedBytes int64
	}
	_ = json.Unmarshal(raw, &stats)
	return Progress{stats.ProgressPercentage, stats.ProcessedRows, stats.ProcessedBytes}
}

func warnings(raw json.RawMessage) (messages []string) {
	var list []struct{ Message string }
	_ = json.Unmarshal(raw, &list)
	for _, warning := range list {
		messages = append(messages, warning.Message)
	}
	return messages
}

// relocate maps an error's line and column from the statement that sqltext.Bind made to the one that the caller wrote.
func relocate(e fault.Error, bound bool) *fault.Error {
	if !bound || e.Line < 2 {
		return &e
	}
	was := fmt.Sprintf("line %d:%d:", e.Line, e.Column)
	e.Line--
	if e.Line == 1 {
		e.Column--
	}
	e.Message = strings.Replace(e.Message, was, fmt.Sprintf("line %d:%d:", e.Line, e.Column), 1)
	return &e
}
