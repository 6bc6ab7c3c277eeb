package bench

import (
	"context"
	_ "embed"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/internal/dev/link"
	"lakegate/internal/dev/site"
)

//go:embed layout_reader.py
var layoutReader string

// A rangeReader reads every column of the rows from one time up to another. It returns their number, and the bytes that it fetched.
type rangeReader struct {
	name string
	read func(ctx context.Context, from, to time.Time) (rows string, bytes float64, err error)
}

// readMonths gives each reader's worst of a few months. What a range without rows costs, such as the Delta log, is left out.
func (b *layoutBench) readMonths(ctx context.Context) error {
	azurite, err := url.Parse(b.Stack.Azure.Endpoint)
	if err != nil {
		return err
	}
	toCopy, err := link.Open(azurite.Host, link.Shape{})
	if err != nil {
		return err
	}
	defer toCopy.Close()
	toShare, err := link.Open(b.gateway, link.Shape{})
	if err != nil {
		return err
	}
	defer toShare.Close()
	copied := []string{"copy", fmt.Sprintf("az://%s/copy/%s", b.container, b.silver), "http://" + toCopy.Addr() + azurite.Path, b.Stack.Azure.Account, b.Stack.Azure.Key}
	profile := filepath.Join(b.site.Dir, "erp.share")
	shared := b.inPython("through the share, by the stock client", toShare, "share", profile)
	if err := b.startShare(ctx, profile, toShare, shared); err != nil {
		return err
	}
	ranges := [][2]int{{0, layoutMonths}, {-12, -11}, {0, 1}, {37, 38}, {74, 75}, {111, 112}}
	counts := make([]string, len(ranges))
	for n, reader := range []rangeReader{{"in Trino", b.inTrino}, b.inPython("in the Delta copy, by delta-rs", toCopy, copied...), shared} {
		bytes := make([]float64, len(ranges))
		for i, months := range ranges {
			rows, read, err := reader.read(ctx, month(months[0]), month(months[1]))
			switch {
			case err != nil:
				return fmt.Errorf("reading %s: %w", reader.name, err)
			case n > 0 && rows != counts[i]:
				return fmt.Errorf("the months %v have %s rows %s, and %s in Trino", months, rows, reader.name, counts[i])
			}
			counts[i], bytes[i] = rows, read
		}
		whole, none, worst := bytes[0], bytes[1], slices.Max(bytes[2:])
		b.Figure("one month of 120, "+reader.name, 100*(worst-none)/(whole-none), "%", AtMost(5))
	}
	return nil
}

func (b *layoutBench) startShare(ctx context.Context, profile string, via *link.Link, shared rangeReader) error {
	if _, err := b.site.Lakegate(ctx, nil, "token", "create", "recipient", "--share", "erp", "--profile", profile, "--url", "http://"+via.Addr()); err != nil {
		return err
	}
	if _, err := b.site.Start("--only", "gateway"); err != nil {
		return err
	}
	return b.site.Await(ctx, func(ctx context.Context) error {
		_, _, err := shared.read(ctx, month(0), month(1))
		return err
	})
}

func (b *layoutBench) inPython(name string, via *link.Link, args ...string) rangeReader {
	return rangeReader{name, func(ctx context.Context, from, to time.Time) (string, float64, error) {
		before := via.Counts().ToClient
		words := append([]string{"-c", layoutReader, layoutColumn, from.Format(time.DateOnly), to.Format(time.DateOnly)}, args...)
		rows, err := site.Output(exec.CommandContext(ctx, b.Stack.Python, words...))
		return strings.TrimSpace(string(rows)), float64(via.Counts().ToClient - before), err
	}}
}

var physicalInput = regexp.MustCompile(`Physical input: ([\d.]+)([kMG]?)B`)

func (b *layoutBench) inTrino(ctx context.Context, from, to time.Time) (rows string, bytes float64, err error) {
	rest := fmt.Sprintf(" FROM lake.%s WHERE %s >= TIMESTAMP '%s' AND %[2]s < TIMESTAMP '%[4]s'", b.silver, layoutColumn, from.Format(time.DateTime), to.Format(time.DateTime))
	count, err := b.site.Trino(ctx, "SELECT count(*)"+rest)
	if err != nil {
		return "", 0, err
	}
	rows = strings.Trim(count[0], `["]`)
	if rows == "0" {
		return rows, 0, nil
	}
	plan, err := b.site.Trino(ctx, "EXPLAIN ANALYZE SELECT *"+rest)
	if err != nil {
		return "", 0, err
	}
	found := physicalInput.FindStringSubmatch(plan[0])
	if found == nil {
		return "", 0, fmt.Errorf("the plan names no physical input: %s", plan[0])
	}
	bytes, err = strconv.ParseFloat(found[1], 64)
	return rows, bytes * map[string]float64{"": 1, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}[found[2]], err
}
