//go:build system

package monitoring

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/progress"
	"lakegate/gateway/client"
	"lakegate/gateway/pages"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/dev/scene"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/tlsconfig"
)

func fetch(with *http.Client, url, token string) (status int, body string, err error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := with.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func expect(want int, url, token string) error {
	status, body, err := fetch(http.DefaultClient, url, token)
	if err == nil && status != want {
		err = fmt.Errorf("%s answered %d: %s", url, status, body)
	}
	return err
}

// selfSigned writes a file that holds a certificate and its key.
func selfSigned(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "gateway"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "gateway.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

// A running scene has a stopped table, a bad record, a clock that is ahead, and an export that has been published.
type running struct {
	*scene.Scene
	cert, operator, analyst string
	client                  *http.Client
}

func startScene(t *testing.T) running {
	ctx, r := t.Context(), running{cert: selfSigned(t)}
	at, err := site.New(stacktest.Get(t), stacktest.Binary(t), site.Unique())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, at.Close()) })
	hot := site.Map{"sla": "1h", "lane": "hot", "interval": "1s", "tracks": []string{"a", "b"}}
	r.Scene, err = scene.Start(ctx, at, stacktest.Binary(t), site.Map{scene.Exported: hot, "parts": hot, "early": hot},
		site.Map{"tls": site.Map{"cert": r.cert, "key": r.cert}})
	require.NoError(t, err)
	require.NoError(t, r.Send(ctx, r.Heartbeat(), r.Insert(scene.Exported, 100*time.Second), r.Malformed(scene.Exported),
		r.Insert("parts", 0), r.Retyped("parts"), r.Insert("early", -time.Minute)))
	r.operator, err = r.Token(ctx, "ops", "--operator")
	require.NoError(t, err)
	r.analyst, err = r.Token(ctx, "ana", "--write")
	require.NoError(t, err)
	trusted, err := tlsconfig.Files{CA: r.cert}.Load()
	require.NoError(t, err)
	r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: trusted}}
	t.Cleanup(r.client.CloseIdleConnections)
	for _, url := range []string{r.BridgeMetrics, r.GatewayMetrics} {
		require.NoError(t, r.Await(ctx, func(context.Context) error { return expect(http.StatusOK, url+"/readyz", "") }))
	}
	// The scene has no source, so this stands in for what the bridge records of its checks.
	check := progress.Check{Table: scene.Exported, Every: 24 * time.Hour, Since: time.Now(), Next: time.Now().Add(2 * time.Hour)}
	require.NoError(t, check.Write(filepath.Join(r.Dir, "data")))
	r.recordGroup(t, "early")
	return r
}

// recordGroup stands in for what the bridge records of a group, which the scene hasn't either.
func (r running) recordGroup(t *testing.T, member string, doubts ...string) {
	made := &progress.Cut{Name: "step_1", Made: time.Now(), Doubts: append([]string{}, doubts...)}
	group := progress.Group{Name: "stock", Entries: []string{member}, Members: []string{member}, Latest: made}
	require.NoError(t, group.Write(filepath.Join(r.Dir, "data")))
}

func (r running) get(t require.TestingT, url, token string, want int) string {
	status, body, err := fetch(r.client, url, token)
	require.NoError(t, err)
	require.Equal(t, want, status, body)
	return body
}

func (r running) query(ctx context.Context, sql string) error {
	gateway, err := client.New(client.Options{URL: r.URL, Token: r.analyst, CA: r.cert, RetryFor: waitTimeout})
	if err != nil {
		return err
	}
	defer gateway.Close()
	_, err = gateway.Query(ctx, pages.Submission{SQL: sql}, func(*pages.Report, []byte) error { return nil })
	return err
}

// The steps share one scene, and each leaves it as the next needs it.
func TestBridgeSeenFromAGatewayOnAnotherMachine(t *testing.T) {
	t.Parallel()
	r := startScene(t)
	require.NoError(t, r.query(t.Context(), "SELECT 1"))
	require.True(t, t.Run("metrics", r.testMetrics))
	t.Run("reports", r.testReports)
	t.Run("page", r.testPage)
	t.Run("logs", r.testLogs)
}

func (r running) testMetrics(t *testing.T) {
	named := metricName.FindAllString(read(t, shipped+"alerts.yml")+read(t, shipped+"dashboard.json"), -1)
	require.NotEmpty(t, named)
	var ofBridge, ofGateway string
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		ofBridge, ofGateway = r.get(c, r.BridgeMetrics+"/metrics", "", http.StatusOK), r.get(c, r.GatewayMetrics+"/metrics", "", http.StatusOK)
		for _, sample := range append(named,
			`lakegate_table_state{state="stopped",table="parts"} 1`, `lakegate_table_late{table="parts"} 1`, `lakegate_table_late{table="orders_tab"} 0`,
			`lakegate_table_sla_seconds{table="orders_tab"} 3600`, `lakegate_table_rows_total{layer="silver",table="orders_tab"} 1`,
			`lakegate_table_quarantined_total{layer="bronze",table="orders_tab"} 1`, `lakegate_table_delay_seconds{layer="track-a",table="orders_tab"} \d{3}(\.\d+)?`,
			`lakegate_table_proven_timestamp_seconds{table="orders_tab"} 0`, `lakegate_table_repaired_rows_total{table="orders_tab"} 0`,
			`lakegate_export_rows{.*table="orders_tab"} 1`, `lakegate_gateway_queries_total{api="paged",outcome="finished"} 1`,
			`lakegate_share_failing{share="erp",table="gold.missing"} 1`, `lakegate_share_interval_seconds{share="erp",table="gold.missing"} 60`) {
			assert.True(c, regexp.MustCompile(`(?m)^`+sample+`([ {]|$)`).MatchString(ofBridge+ofGateway), "no sample matches %s", sample)
		}
	}, waitTimeout, 500*time.Millisecond)
	require.NotContains(t, ofGateway, "lakegate_table_", "the gateway doesn't repeat its peers' series")
	promtool(t, ofBridge, "check", "metrics")
	promtool(t, ofGateway, "check", "metrics")

	manual := read(t, "../../../docs/reference/metrics.md")
	for _, family := range regexp.MustCompile(`(?m)^# TYPE lakegate_(?:gateway_|group_|table_|export_|share_)?(\S+)`).FindAllStringSubmatch(ofBridge+ofGateway, -1) {
		assert.True(t, strings.Contains(manual, "`"+family[1]+"`"), "docs/reference/metrics.md lacks %s", family[0])
	}
}

func (r running) testReports(t *testing.T) {
	specification, err := openapi3.NewLoader().LoadFromData(pages.OpenAPI)
	require.NoError(t, err)
	report := func(route, query, token string) string {
		body := r.get(t, r.URL+route+query, token, http.StatusOK)
		var value any
		require.NoError(t, json.Unmarshal([]byte(body), &value))
		require.NoError(t, specification.Paths.Find(route).Get.Responses.Status(http.StatusOK).Value.Content["application/json"].Schema.Value.VisitJSON(value))
		return body
	}
	var matrix lag.Report
	require.NoError(t, json.Unmarshal([]byte(report("/api/v1/lag", "?sample=p95&view=backlog&history=10m&table=orders_tab", r.analyst)), &matrix))
	require.True(t, matrix.Running)
	require.Equal(t, "p95", matrix.Sample)
	require.Len(t, matrix.Tables, 1)
	require.Greater(t, *matrix.Tables[0].Silver, 100.0)
	require.Len(t, matrix.Tables[0].Layers[progress.Silver].History, 10)
	require.Contains(t, report("/api/v1/exports", "", r.analyst), `"table":"orders_tab"`)

	// The analyst asks first, so a report that was altered in the cache would fail the operator.
	require.NotContains(t, strings.ToLower(report("/api/v1/lag", "", r.analyst)), "qty")
	require.Contains(t, strings.ToLower(report("/api/v1/lag", "", r.operator)), "qty")
	for _, mistake := range []string{"sample=p42", "view=sideways", "history=1y"} {
		r.get(t, r.URL+"/api/v1/lag?"+mistake, r.analyst, http.StatusBadRequest)
	}
	for _, route := range []string{"/api/v1/lag", "/api/v1/exports"} {
		r.get(t, r.BridgeMetrics+route, r.operator, http.StatusUnauthorized)
		r.get(t, r.URL+route, scene.PeerToken, http.StatusUnauthorized)
	}
}

func (r running) testPage(t *testing.T) {
	b := visit(t, r.URL)
	b.do(scene.SignIn("lg_wrong"))
	b.shows("#refusal, main", "^the token is unknown or has been revoked$")
	b.do(scene.SignIn(r.analyst))
	b.shows("#attention", "Stopped parts [^\n]*--operator shows the cause")
	b.click("#sign-out")
	b.becomes(`sessionStorage.length + " " + document.body.textContent.includes("orders_tab")`, "^0 false$")

	b.do(scene.SignIn(r.operator))
	b.shows("#attention", "Stopped parts .*(?i:qty).*Clock skew The source's clock .*Quarantine orders_tab 1 record .*lakegate quarantine list orders_tab")
	b.click(`#attention [data-name="orders_tab"]`)
	b.shows(".step", `^Topic `+r.Prefix+`\S+ORDERS_TAB Heartbeat .*\nBronze .* source 1 m 40 s .*1 quarantined\nSilver .*\nExport .*/delta/orders_tab\nTrack A `)
	b.becomes(`document.querySelector('[data-key="orders_tab"] .strip')?.ariaLabel`, `^Longest since \d\d:\d\d: \d m`)
	b.shows(`[data-key="orders_tab"] .proven`, "^never$")
	b.shows(".proof", `^Never proven equal to its source\. The next check is in 1 h \d+ m\.$`)
	b.shows("#exports tbody", `^orders_tab \w+ file:\S+ 0 1 `)
	b.shows("#shares tbody", `^erp.gold.missing Not served gold.missing .* never$`)
	b.shows("#attention", "Not served Share erp.gold.missing ")
	b.shows("#groups tbody", "^stock Complete early step_1 ")
	r.recordGroup(t, "parts", "qty is in doubt")
	b.shows("#groups tbody", "^stock Held back parts .*parts has stopped.*qty is in doubt.* step_1 ")
	require.NotContains(t, r.get(t, r.URL+"/api/v1/lag", r.analyst, http.StatusOK), "qty is in doubt")
	b.shows("#link", "token:ana")

	ended := make(chan error, 1)
	go func() {
		ended <- r.query(t.Context(), "SELECT /* "+markup+" */ * FROM TABLE(tracka.system.query('SELECT pg_sleep(100)::text'))")
	}()
	b.shows("#queries tbody", "^Running ana SELECT [^\n]*"+regexp.QuoteMeta(markup))
	b.click(`[data-action="confirm"]`)
	b.shows("dialog", "^Cancel ana's query.*"+regexp.QuoteMeta(markup))
	b.press("\t\r")
	require.ErrorContains(t, <-ended, "cancelled by ops")
	b.shows("#queries tbody, dialog", "^Cancelled ana [^\n]*$")
	b.becomes(`location.href + document.cookie + JSON.stringify(localStorage)`, `/ui/#open=orders_tab\{\}$`)

	r.Kill()
	b.shows("#attention", "Unreachable Bridge "+r.BridgePeer+" It gave no report")
	_, err := r.Lakegate(t.Context(), nil, "token", "revoke", "ops", "--data-dir", "gateway-data")
	require.NoError(t, err)
	b.shows("#refusal, main", "^the token is unknown or has been revoked$")
}

func (r running) testLogs(t *testing.T) {
	ofBridge := read(t, filepath.Join(r.Dir, "lakegate.log"))
	require.Regexp(t, `"level":"ERROR".*"table":"parts"`, ofBridge)
	for line := range strings.Lines(ofBridge) {
		require.True(t, json.Valid([]byte(line)), line)
	}
	for _, secret := range []string{r.operator, r.analyst, scene.PeerToken} {
		require.NotContains(t, ofBridge+read(t, r.GatewayLog()), secret)
	}
}
