// Package client reads a result through the paged API, over a link that may break, and prints it.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/gateway/queries"
)

// Query runs a statement and hands each page to onPage, in order and checked. The pages are
// a whole result only if Query returns no error. The result is then deleted from the gateway.
func (c *Client) Query(ctx context.Context, submission pages.Submission, onPage func(*pages.Report, []byte) error) (*pages.Report, error) {
	body, err := json.Marshal(submission)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Idempotency-Key": {rand.Text()}}
	repeat := c.newRepeat(cmp.Or(submission.Format, encode.Parquet), body, header)
	if repeat != nil {
		defer repeat.close()
	}
	// The wait is short because a query can't be cancelled before its id is known.
	report, err := c.report(ctx, http.MethodPost, "/api/v1/queries?wait=1", header, body)
	if err != nil {
		return nil, err
	}
	path := "/api/v1/queries/" + url.PathEscape(report.ID)
	defer c.discard(ctx, path)
	for taken := 0; ; {
		if report.Error != nil {
			return report, report.Error
		}
		for _, page := range report.Pages {
			var data []byte
			if repeat != nil {
				data, err = repeat.page(ctx, path, report, page)
			} else {
				data, err = c.page(ctx, path, page)
			}
			if err == nil {
				err = onPage(report, data)
			}
			if err != nil {
				return report, err
			}
			taken++
		}
		if report.State == queries.Finished && taken == report.PageCount {
			if repeat != nil {
				err = repeat.finish(report)
			}
			return report, err
		}
		if report, err = c.report(ctx, http.MethodGet, fmt.Sprintf("%s?from=%d&wait=15", path, taken), nil, nil); err != nil {
			return nil, err
		}
	}
}

func (c *Client) report(ctx context.Context, method, path string, header http.Header, body []byte) (*pages.Report, error) {
	var reply bytes.Buffer
	err := c.retry(ctx, func() (bool, error) {
		reply.Reset()
		return false, c.exchange(ctx, method, path, header, body, &reply)
	})
	if err != nil {
		return nil, err
	}
	var report pages.Report
	if json.Unmarshal(reply.Bytes(), &report) != nil || report.ID == "" {
		return nil, fmt.Errorf("what answers at %s is not a lakegate gateway", c.base)
	}
	return &report, nil
}

var errChecksum = errors.New("a page arrived damaged")

func (c *Client) page(ctx context.Context, path string, page pages.Page) ([]byte, error) {
	data, err := c.download(ctx, fmt.Sprintf("%s/pages/%d", path, page.Index), page.Content)
	if fault.Is(err, fault.Gone) {
		// The query has failed meanwhile, and its own error says more.
		if report, _ := c.report(ctx, http.MethodGet, path+"?wait=0", nil, nil); report != nil && report.Error != nil {
			err = report.Error
		}
	}
	return data, err
}

// download resumes where it broke off.
func (c *Client) download(ctx context.Context, path string, content pages.Content) ([]byte, error) {
	data := bytes.NewBuffer(content.Data)
	err := c.retry(ctx, func() (progressed bool, err error) {
		if had := data.Len(); int64(had) < content.Bytes {
			header := http.Header{}
			if had > 0 {
				header.Set("Range", fmt.Sprintf("bytes=%d-", had))
			}
			if err := c.exchange(ctx, http.MethodGet, path, header, nil, data); err != nil {
				return data.Len() > had, err
			}
		}
		if sum := sha256.Sum256(data.Bytes()); hex.EncodeToString(sum[:]) != content.SHA256 {
			data.Reset()
			return false, errChecksum
		}
		return true, nil
	})
	return data.Bytes(), err
}
