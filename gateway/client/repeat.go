package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"

	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/gateway/queries"
)

// Differences that prove useless may cost maxWasteBytes more than the others have saved. Then no more are fetched.
const maxWasteBytes = 64 << 10

// queryID matches what can travel in a header.
var queryID = regexp.MustCompile(`^[!-~]{1,200}$`)

// A repeat is one query's use of the cache. No trouble with the cache fails the query: it becomes a warning.
type repeat struct {
	client *Client
	// base is nil if there is no earlier result.
	base      *base
	draft     *draft
	checksums []string
	// trouble is the first reason why the base could not be used.
	trouble error
	saved   int64
}

// newRepeat names the base in the header. It returns nil if the result is not for the cache.
func (c *Client) newRepeat(format encode.Format, submission []byte, header http.Header) *repeat {
	if c.cache == "" || (format != encode.Parquet && format != encode.JSON) {
		return nil
	}
	path := c.cachePath(submission)
	r := &repeat{client: c, draft: newDraft(path)}
	header.Set(pages.HeaderBase, queries.NoBase)
	base, err := openBase(path, format)
	if err == nil {
		r.base = base
		header.Set(pages.HeaderBase, base.ID)
	} else if !errors.Is(err, fs.ErrNotExist) && r.draft.err == nil {
		r.trouble = err
	}
	return r
}

// page returns a page's rows, from its difference if it can, and adds them to the draft.
func (r *repeat) page(ctx context.Context, path string, report *pages.Report, page pages.Page) (data []byte, err error) {
	if r.base != nil && report.Base == r.base.ID && page.Difference != nil {
		data, err = r.fromDifference(ctx, path, page)
	}
	if data == nil && err == nil {
		data, err = r.client.page(ctx, path, page)
	}
	if err == nil {
		r.draft.add(data, int(page.Rows))
		r.checksums = append(r.checksums, page.Checksum)
	}
	return data, err
}

// fromDifference returns nil if the page must be fetched whole.
func (r *repeat) fromDifference(ctx context.Context, path string, page pages.Page) ([]byte, error) {
	encoded, err := r.client.download(ctx, fmt.Sprintf("%s/pages/%d/difference", path, page.Index), *page.Difference)
	if fault.Is(err, fault.Gone) || fault.Is(err, fault.NotFound) || errors.Is(err, errChecksum) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	data, err := r.base.apply(ctx, page, encoded)
	if err == nil {
		r.saved += page.Bytes - page.Difference.Bytes
		return data, nil
	}
	r.saved -= page.Difference.Bytes
	if r.trouble == nil {
		r.trouble = err
	}
	if errors.Is(err, errScattered) || r.saved < -maxWasteBytes {
		r.closeBase()
	}
	return nil, nil
}

// finish checks the whole result, and keeps it for the next run.
func (r *repeat) finish(report *pages.Report) error {
	if report.Base != "" && encode.ResultChecksum(r.checksums) != report.Checksum {
		return errors.New("the pages don't add up to the result's checksum: run the query again")
	}
	if r.trouble != nil {
		report.Warnings = append(report.Warnings, fmt.Sprintf("pages were fetched whole, in spite of the cache: %v", r.trouble))
	}
	if !report.Kept {
		return nil
	}
	if err := r.draft.keep(report.ID); err != nil {
		report.Warnings = append(report.Warnings, fmt.Sprintf("can't keep the result in the cache %s: %v", r.client.cache, err))
	}
	return nil
}

func (r *repeat) closeBase() {
	if r.base != nil {
		_ = r.base.file.Close() // it was only read
		r.base = nil
	}
}

func (r *repeat) close() {
	r.closeBase()
	r.draft.discard()
}
