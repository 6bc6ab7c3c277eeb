//go:build integration

package gateway

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/access"
	"lakegate/gateway/client"
	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/gateway/queries"
	"lakegate/internal/dev/link"
)

// shuffledRows has 10,000 rows of about 100 bytes that don't compress, in another order each time.
const shuffledRows = `(SELECT n, n % 4 AS part, to_base64(sha512(to_utf8(cast(n AS varchar)))) || to_base64(sha256(to_big_endian_64(n))) AS text
	FROM UNNEST(shuffle(sequence(1, 10000))) t (n))`

// A cachingClient is the Go client with a cache folder, behind a link of its own.
type cachingClient struct {
	t     *testing.T
	cache string
	link  *link.Link
	*client.Client
}

func newCachingClient(t *testing.T, s *testGateway, shape link.Shape) cachingClient {
	vpn, address := relay(t, s.server.URL(), shape)
	cache := filepath.Join(t.TempDir(), "cache")
	c, err := client.New(client.Options{URL: address, RetryFor: waitTimeout, Cache: cache})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return cachingClient{t, cache, vpn, c}
}

// read returns the rows, and the bytes that the gateway sent for them.
func (c cachingClient) read(sql string) (got rows, report *pages.Report, sent int64) {
	before := c.link.Counts().ToClient
	report, err := c.Query(c.t.Context(), pages.Submission{SQL: sql, Format: encode.JSON}, func(_ *pages.Report, page []byte) error {
		got = append(got, decode[rows](c.t, page)...)
		return nil
	})
	require.NoError(c.t, err)
	return got, report, c.link.Counts().ToClient - before
}

func sorted(unsorted rows) rows {
	return slices.SortedFunc(slices.Values(unsorted), func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
}

func TestARepeatSendsOnlyItsDifferenceInAnyRowOrder(t *testing.T) {
	t.Parallel()
	s, table := start(t), scratchTable(t)
	// The second version changes, drops or doubles one row in a hundred.
	changing := `SELECT part, IF(version = 1 AND n % 300 = 0, reverse(text), text) AS text FROM ` + shuffledRows + `
		CROSS JOIN (SELECT count(*) AS version FROM ` + table + `)
		CROSS JOIN UNNEST(repeat(0, IF(version = 1, CASE n % 300 WHEN 1 THEN 0 WHEN 2 THEN 2 ELSE 1 END, 1)))`
	orders := []string{"", " ORDER BY part", " ORDER BY text, part"}
	c, full := newCachingClient(t, s, link.Shape{}), map[string]int64{}
	check := func(percent int64) {
		want := direct(t).run(changing + orders[2]).Data
		for _, order := range orders {
			got, report, sent := c.read(changing + order)
			require.Empty(t, report.Warnings)
			if full[order] == 0 {
				full[order] = sent
			}
			require.LessOrEqual(t, 100*sent, percent*full[order], order)
			same(t, sorted(want), sorted(got))
			if order == orders[1] {
				require.True(t, slices.IsSortedFunc(got, func(a, b json.RawMessage) int { return bytes.Compare(a[:2], b[:2]) }))
			} else if order == orders[2] {
				same(t, want, got)
			}
		}
	}
	check(100)
	check(1)
	direct(t).run("INSERT INTO " + table + " VALUES 1")
	check(5)
	require.Equal(t, "used", s.lastAudit().Base)
	require.Greater(t, s.lastAudit().SavedBytes, s.lastAudit().Bytes*9/10)
	s.awaitMetric(`lakegate_gateway_repeats_total{base="used"} 6`)
	require.Zero(t, s.server.queries.Spool.Used())
}

func TestARepeatOutlastsDamageRestartsAndCuts(t *testing.T) {
	t.Parallel()
	s := start(t, restartable(t), smallPages)
	c := newCachingClient(t, s, link.Shape{CutEvery: 100_000})
	read := func() (*pages.Report, int64) {
		got, report, sent := c.read(ordersSQL)
		same(t, orders(t).Data, got)
		return report, sent
	}
	damage := func(dir string, change func([]byte) []byte) {
		files, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(file, change(data), 0o600))
		}
	}
	flip := func(data []byte) []byte {
		data[len(data)/2]++
		return data
	}
	_, full := read()
	require.NotZero(t, c.link.Counts().Cuts)

	s.stop()
	s.run()
	damage(c.cache, flip)
	report, sent := read()
	require.NotEmpty(t, report.Base)
	require.Contains(t, strings.Join(report.Warnings, ""), "damaged")
	require.Less(t, sent, full/2, "only the damaged page is fetched whole")

	damage(filepath.Join(s.dir, "gateway/bases"), flip)
	report, _ = read()
	require.Empty(t, report.Base)
	require.Equal(t, "unknown", s.lastAudit().Base)

	damage(c.cache, func(data []byte) []byte { return data[:len(data)/2] })
	report, _ = read()
	require.Empty(t, report.Base)
	report, sent = read()
	require.Empty(t, report.Warnings)
	require.Less(t, sent, full/20)

	require.NoError(t, os.RemoveAll(c.cache))
	require.NoError(t, os.WriteFile(c.cache, nil, 0o600))
	report, _ = read()
	require.Contains(t, strings.Join(report.Warnings, ""), "can't keep the result")
}

func TestACacheChangesNoOutput(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := newCachingClient(t, s, link.Shape{})
	plain, err := client.New(client.Options{URL: s.server.URL()})
	require.NoError(t, err)
	defer plain.Close()
	submission := pages.Submission{SQL: `SELECT orderkey, comment || '"' AS "a,b", IF(orderkey % 3 = 0, -0e0, nan()) AS z, null AS n,
		cast(totalprice AS decimal(12, 2)) AS d, orderdate, orderkey * interval '1' second AS i, cast(orderdate AS timestamp(9)) AS at,
		IF(orderkey % 2 = 0, row(array[custkey, null], map(array[clerk], array[to_utf8(comment)]))) AS nested
		FROM tpch.tiny.orders WHERE orderkey < 8000 ORDER BY 1`}
	for _, format := range []string{"csv", "parquet"} {
		output := func(c *client.Client) []byte {
			var out bytes.Buffer
			printed, err := c.Print(t.Context(), &out, submission, client.Output{Format: format})
			require.NoError(t, err)
			require.Empty(t, printed.Warnings)
			if format == "csv" {
				return out.Bytes()
			}
			read, err := encode.ReadRows(t.Context(), encode.Parquet, out.Bytes())
			require.NoError(t, err)
			page, _, err := encode.Splice([]encode.Slice{{Rows: read, End: read.Len}}) // whatever its row groups were
			require.NoError(t, err)
			return page
		}
		want := output(plain)
		require.True(t, bytes.Equal(want, output(c.Client)), format)
		require.True(t, bytes.Equal(want, output(c.Client)), format)
		require.Greater(t, s.lastAudit().SavedBytes, s.lastAudit().Bytes*9/10)
	}
}

func TestABaseServesOnlyItsUserAndColumnsThroughAnyReplica(t *testing.T) {
	t.Parallel()
	a, b := startReplicas(t)
	ana, bob := a.token("ana", access.Grant{}), a.token("bob", access.Grant{})
	nations := pages.Submission{SQL: "SELECT * FROM tpch.tiny.nation", Format: encode.Arrow}
	require.False(t, ana.finish(nations).Kept)
	first := ana.with(pages.HeaderBase, queries.NoBase).finish(nations)
	require.True(t, first.Kept)
	ana.get(path(first) + "/pages/0/difference").refused(fault.NotFound)
	ana.send(http.MethodDelete, path(first), "").is(http.StatusNoContent)

	viaB := ana.at(b.server.URL()).with(pages.HeaderBase, first.ID)
	r := viaB.finish(nations)
	require.Equal(t, first.ID, r.Base)
	require.Nil(t, r.Pages[0].Data)
	require.NotEmpty(t, viaB.page(r, 0))
	url := path(r) + "/pages/0/difference"
	require.Equal(t, r.Pages[0].Difference.Data[5:], viaB.withToken(r.ReadToken).with("Range", "bytes=5-").get(url).is(http.StatusPartialContent).body)
	bob.get(url).refused(fault.NotFound)

	renamed, asParquet := nations, nations
	renamed.SQL, asParquet.Format = "SELECT * FROM tpch.tiny.nation t (a, b, c, d)", encode.Parquet
	for _, r := range []pages.Report{bob.with(pages.HeaderBase, first.ID).finish(nations), viaB.finish(renamed), viaB.finish(asParquet)} {
		require.Empty(t, r.Base)
		require.Nil(t, r.Pages[0].Difference)
	}
	a.stop()
	require.Empty(t, viaB.finish(nations).Base)
}
