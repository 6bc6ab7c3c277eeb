//go:build integration

package packaging

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

func toYAML(t *testing.T, value any) string {
	text, err := yaml.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := site.Output(cmd)
	require.NoError(t, err, "%s", out)
	return string(out)
}

// tool installs a program from conda-forge.
func tool(t *testing.T, name, pin string) string {
	prefix, err := stacktest.Get(t).Cache.Conda(t.Context(), name, pin)
	require.NoError(t, err)
	return filepath.Join(prefix, "bin", name)
}

// A fixture stands in for the servers that the shipped examples name. Its two tables have a row each.
type fixture struct {
	*site.Site
	t *testing.T
	// config is what to lay over an example's lakegate.yaml, and env the shipped variables with their values here.
	config    map[string]site.Map
	env       map[string]string
	adls      string
	cert, key string
	client    *http.Client
}

func newFixture(t *testing.T) *fixture {
	d := stacktest.Get(t)
	s, err := site.New(d, stacktest.Binary(t), site.Unique())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	p := &fixture{Site: s, t: t, adls: d.Azure.Endpoint + "/" + stacktest.Container(t)}
	p.config = map[string]site.Map{
		"kafka":      {"brokers": []string{d.Kafka}, "topics": s.Prefix + `\..*`, "group": s.Prefix},
		"catalogs":   {"source": nil}, // No database made these events.
		"source":     {"connect": nil},
		"namespaces": {"bronze": s.Bronze, "silver": s.Silver},
		"track_a":    {"schema": s.Schema},
		"gateway":    {"trino": d.Trino},
	}
	p.env = variables(read(t, inCheckout(t, "deploy/config/lakegate.env")))
	for name := range p.env {
		p.env[name] = d.Env[name]
	}
	p.env["AZURE_STORAGE_KEY"] = d.Azure.Key
	p.createCertificate()

	for _, table := range []string{"ORDERS_TAB", "CFT_COST_HEAVY"} {
		require.NoError(t, s.CreateTopic(t.Context(), s.Prefix+"."+table, 1))
		p.upsert(table, 1)
	}
	return p
}

func (p *fixture) upsert(table string, id int) {
	client, err := p.Kafka()
	require.NoError(p.t, err)
	defer client.Close()
	require.NoError(p.t, client.ProduceSync(p.t.Context(), &kgo.Record{
		Topic: p.Prefix + "." + table, Key: fmt.Appendf(nil, `{"ID":%d}`, id),
		Value: fmt.Appendf(nil, `{"op":"u","after":{"ID":%d,"NOTE":"packed"},"source":{"schema":"IFSAPP","table":%q}}`, id, table),
	}).FirstErr())
}

// createCertificate borrows httptest's certificate, which is for 127.0.0.1 and is its own CA.
func (p *fixture) createCertificate() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(p.t, err)
	p.cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	p.key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	p.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

// request returns the body of a reply with status 200.
func (p *fixture) request(ctx context.Context, method, url, token, body string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := p.client.Do(req)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, reply.Status, text)
	}
	return string(text), err
}

// variables reads an environment file.
func variables(text string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && name[0] != '#' {
			found[name] = value
		}
	}
	return found
}

// A machine stands in for a host or a container: its paths lie under a folder, and its ports on loopback.
type machine struct {
	*fixture
	root    string
	ports   map[string]string
	names   []string // pairs of an address in the cluster, and the one here
	env     map[string]string
	running *stack.Process
}

func (p *fixture) machine() *machine {
	m := &machine{fixture: p, root: p.t.TempDir(), env: map[string]string{"AWS_EC2_METADATA_DISABLED": "true"}}
	m.ports = map[string]string{"8443": stacktest.Address(p.t), "9470": stacktest.Address(p.t)}
	require.NoError(p.t, os.MkdirAll(m.local("/var/lib/lakegate"), 0o700))
	return m
}

// local rewrites a text's paths and addresses. None that would lead off this machine may be left.
func (m *machine) local(text string) string {
	return strings.NewReplacer(append([]string{
		"/usr/local/bin/lakegate", stacktest.Binary(m.t),
		"/etc/lakegate", m.root + "/etc/lakegate", "/var/lib/lakegate", m.root + "/var/lib/lakegate",
		"abfss://erp@acme.dfs.core.windows.net", m.adls,
		"127.0.0.1:9470", m.ports["9470"], ":8443", m.ports["8443"], ":9470", m.ports["9470"],
	}, m.names...)...).Replace(text)
}

func (m *machine) write(file, text string) {
	file, text = m.local(file), m.local(text)
	if strings.HasSuffix(file, ".yaml") {
		require.NotRegexp(m.t, `example\.com|windows\.net|\.svc`, text, "a name that nothing here answers to")
	}
	require.NoError(m.t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(m.t, os.WriteFile(file, []byte(text), 0o600))
}

// install fills /etc/lakegate as docs/guides/deployment.md says.
func (m *machine) install() {
	var config site.Map
	require.NoError(m.t, yaml.Unmarshal([]byte(read(m.t, inCheckout(m.t, "deploy/config/lakegate.yaml"))), &config))
	for name, section := range m.config {
		if config[name] == nil {
			config[name] = site.Map{}
		}
		maps.Copy(config[name].(site.Map), section)
	}
	var env strings.Builder
	for name, value := range m.fixture.env {
		fmt.Fprintf(&env, "%s=%s\n", name, value)
	}
	for name, text := range map[string]string{
		"lakegate.yaml": toYAML(m.t, config), "lakegate.env": env.String(), "tls.crt": m.cert, "tls.key": m.key,
		"export-nightly.env": read(m.t, inCheckout(m.t, "deploy/config/export-nightly.env")),
		"lake.properties":    read(m.t, m.Stack.LakeCatalog), "tracka.properties": read(m.t, m.Stack.TrackACatalog),
	} {
		m.write("/etc/lakegate/"+name, text)
	}
}

// lakegate makes a command that has the machine's variables and no others.
func (m *machine) lakegate(args ...string) *exec.Cmd {
	cmd := exec.Command(stacktest.Binary(m.t))
	cmd.Dir = m.local("/etc/lakegate")
	for _, arg := range args {
		cmd.Args = append(cmd.Args, m.local(arg))
	}
	for name, value := range m.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (m *machine) start(args ...string) {
	var err error
	m.running, err = stack.Spawn(m.lakegate(args...), filepath.Join(m.root, "log"))
	require.NoError(m.t, err)
	m.t.Cleanup(m.running.Kill)
}

// await waits until a page has the text.
func (m *machine) await(url, token, text string) {
	m.t.Helper()
	require.NoError(m.t, m.running.Await(m.t.Context(), func(ctx context.Context) error {
		body, err := m.request(ctx, http.MethodGet, url, token, "")
		if err == nil && !strings.Contains(body, text) {
			err = fmt.Errorf("%s lacks %q: %s", url, text, body)
		}
		return err
	}))
}

func (m *machine) awaitRows(table, layer string, rows int) {
	m.t.Helper()
	require.NoError(m.t, m.running.Await(m.t.Context(), func(context.Context) error {
		out, err := site.Output(m.lakegate("dump", table, "--layer", layer))
		if err == nil && strings.Count(string(out), "packed") != rows {
			err = fmt.Errorf("%s should have %d rows in %s, and has: %s", table, rows, layer, out)
		}
		return err
	}))
}

// awaitSilver waits until the fixture's first rows have come through.
func (m *machine) awaitSilver() {
	m.t.Helper()
	m.awaitRows("orders_tab", "silver", 1)
	m.awaitRows("cft_cost_heavy", "silver", 1)
}

// serves checks that all parts of one `lakegate run` work, from Kafka to a reader with a token.
func (m *machine) serves() {
	m.t.Helper()
	m.awaitSilver()
	token := strings.TrimSpace(output(m.t, m.lakegate("token", "create", "analysts")))
	m.await("https://"+m.ports["8443"]+"/api/v1/catalogs/lake/schemas/"+m.Silver+"/tables", token, "orders_tab_dedup")
	m.await("http://"+m.ports["9470"]+"/readyz", "", "")
}

// stop ends the program as every supervisor does, and wants the exit status 0.
func (m *machine) stop() {
	m.t.Helper()
	require.NoError(m.t, m.running.Signal(syscall.SIGTERM))
	require.NoError(m.t, m.running.Wait(m.t.Context()))
}
