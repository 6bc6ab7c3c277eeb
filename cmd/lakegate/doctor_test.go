package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/internal/app/config"
	"lakegate/internal/app/doctor"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/snapshot"
)

type findings struct {
	t *testing.T
	doctor.Report
}

// runDoctor runs lakegate doctor on a config, and checks what must hold of any report.
func (w workdir) runDoctor(yaml string, flags ...string) findings {
	w.Helper()
	out, err := w.call(append([]string{"doctor", "--json", "--timeout", "2m", "-c", w.write("lakegate.yaml", "%s", yaml)}, flags...)...)
	d := findings{t: w.T}
	require.NoError(w, json.Unmarshal([]byte(out), &d.Report), "%s %v", out, err)
	require.Equal(w, d.Failures == 0, err == nil, "%v", err)
	for _, secret := range w.secrets {
		require.NotContains(w, out, secret)
	}
	for _, finding := range d.Findings {
		require.Equal(w, finding.Status == doctor.OK, finding.Remedy == "", finding)
	}
	return d
}

// shows looks for a finding, given as "subject/check", whose message or remedy holds text.
func (d findings) shows(status doctor.Status, check, text string) bool {
	return slices.ContainsFunc(d.Findings, func(f doctor.Finding) bool {
		return f.Status == status && f.Subject+"/"+f.Check == check && strings.Contains(f.Message+"\n"+f.Remedy, text)
	})
}

func (d findings) has(status doctor.Status, check, text string) findings {
	d.t.Helper()
	assert.True(d.t, d.shows(status, check, text), "no %s %s with %q in:\n%s", status, check, text, d.Report)
	return d
}

// apartFrom requires a warning, and leaves it out of the count.
func (d findings) apartFrom(check, text string) findings {
	d.t.Helper()
	d.has(doctor.Warning, check, text)
	d.Warnings--
	return d
}

// healthy allows the warning that there is no source.
func (d findings) healthy() findings {
	d.t.Helper()
	problems := d.Failures + d.Warnings
	if d.shows(doctor.Warning, "source/settings", "there is no source") {
		problems--
	}
	assert.Zero(d.t, problems, d.String())
	return d
}

// writeCertificate writes a self-signed certificate for 127.0.0.1 with its key. It has a life of 90 days, and the given days left.
func (w workdir) writeCertificate(days int) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w, err)
	end := time.Now().AddDate(0, 0, days).Add(time.Hour)
	template := &x509.Certificate{NotBefore: end.AddDate(0, 0, -90), NotAfter: end, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	public, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(w, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(w, err)
	return w.write(fmt.Sprint(days, ".pem"), "%s%s",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func TestDoctorChecksARegistry(t *testing.T) {
	t.Parallel()
	w := newWorkdir(t)
	serve := func(certificate string) string {
		pair, err := tls.LoadX509KeyPair(certificate, certificate)
		require.NoError(t, err)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer right" {
				rw.WriteHeader(http.StatusUnauthorized)
				return
			}
			rw.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(rw, `{"error_code": 40403}`)
		}))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		server.Config.ErrorLog = log.New(io.Discard, "", 0) // handshakes are meant to fail
		server.StartTLS()
		t.Cleanup(server.Close)
		return server.URL
	}
	runDoctor := func(url, ca, token string) findings {
		return w.runDoctor(fmt.Sprintf("schema_registry: {url: %q, token: %q, tls: {ca: %q}}", url, token, ca))
	}
	good, ending, ended := w.writeCertificate(60), w.writeCertificate(9), w.writeCertificate(-2)
	url, plain := serve(good), httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	runDoctor(url, good, "right").healthy().has(doctor.OK, "schema registry/login", "answers")
	runDoctor("https://no..name", good, "right").has(doctor.Failed, "schema registry/name", "schema_registry.url")
	runDoctor("https://"+stacktest.Address(t), good, "right").has(doctor.Failed, "schema registry/port", "nothing listens")
	runDoctor(strings.Replace(plain.URL, "http", "https", 1), good, "right").has(doctor.Failed, "schema registry/tls", "speaks TLS")
	runDoctor(url, "", "right").has(doctor.Failed, "schema registry/tls", "unknown authority")
	runDoctor(strings.Replace(url, "127.0.0.1", "localhost", 1), good, "right").has(doctor.Failed, "schema registry/tls", "Use a name that the certificate has")
	runDoctor(serve(ended), ended, "right").has(doctor.Failed, "schema registry/tls", "expired on")
	runDoctor(serve(ending), ending, "right").has(doctor.Warning, "schema registry/tls", "expires in 9 days").has(doctor.OK, "schema registry/login", "")
	runDoctor(url, good, wrongSecret).has(doctor.Failed, "schema registry/login", "HTTP 401")
}

func TestDoctorReportsABrokenConfig(t *testing.T) {
	t.Parallel()
	w := newWorkdir(t)
	w.runDoctor("kafak: {}").has(doctor.Failed, "config/settings", `nearest known key is "kafka"`)
	w.runDoctor("catalogs: {lake: missing.properties}\nworkers: -1").has(doctor.Failed, "config/settings", "missing.properties").has(doctor.Failed, "config/settings", "workers is -1")
	w.runDoctor("data_dir: lakegate.yaml/data").has(doctor.Failed, "config/folder", "not a directory")

	status, stdout, _ := runIn(t, w.dir, "doctor")
	require.Equal(t, exitFailed, status)
	require.Regexp(t, `FAIL +folder .*\n +-> Run lakegate as`, stdout)
}

// Each server accepts the connection, and then says nothing.
func TestDoctorEndsWhenEveryServerHangs(t *testing.T) {
	w := newWorkdir(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	t.Setenv("AZURE_STORAGE_KEY", "a2V5")
	silent := listener.Addr().String()
	w.write("tracka.properties", "connector.name=postgresql\nconnection-url=jdbc:postgresql://%s/db\nconnection-user=r", silent)
	for _, catalog := range []string{"hive.metastore.uri=thrift://", "iceberg.catalog.type=rest\niceberg.rest-catalog.uri=http://"} {
		w.write("lake.properties", "connector.name=iceberg\ns3.endpoint=http://%s\ns3.aws-access-key=a\ns3.aws-secret-key=b\n%s%[1]s", silent, catalog)
		d := w.runDoctor(fmt.Sprintf(`catalogs: {lake: lake.properties, tracka: tracka.properties}
track_a: {user: w}
kafka: {brokers: [%[1]q], topics: x}
schema_registry: {url: "https://%[1]s"}
trino: {url: "http://%[1]s"}
exports: [{tables: [a], to: "http://%[1]s/account/container", auth: key}]`, silent), "--timeout", "1s")
		for _, check := range []string{"kafka/login", "schema registry/tls", "track a writer/login", "track a reader/login", "iceberg catalog/login", "trino/login", "export 1/rights"} {
			d.has(doctor.Failed, check, "no answer within 1s")
		}
	}
}

func TestDoctorFindsTheTrapsInTables(t *testing.T) {
	t.Parallel()
	w := newWorkdir(t)
	opened := laketest.Embedded(t, filepath.Join(w.dir, config.DefaultDataDir))
	create := func(table string) *commit.Table {
		return laketest.Create(t, opened, lake.Name{Namespace: "silver", Table: table}, nil)
	}
	crumbs, upserts, broken := create("crumbs"), create("upserts"), create("broken")
	laketest.Append(t, upserts, laketest.Parts(0, 5))
	laketest.Append(t, broken, laketest.Parts(0, 5))
	w.runDoctor("").healthy()

	var files []*snapshot.File
	for id := range int64(101) {
		files = append(files, laketest.Write(t, crumbs, nil, laketest.Batch(laketest.Parts(id, id+1)))...)
	}
	require.NoError(t, crumbs.Commit(t.Context(), commit.Change{Files: files}))
	keys := laketest.Write(t, upserts, nil, laketest.Batch(laketest.Parts(0, 1)))[0]
	deletes, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentEqDeletes, keys.Path, iceberg.ParquetFile, nil, nil, nil, keys.Rows, keys.Size)
	require.NoError(t, err)
	require.NoError(t, upserts.Commit(t.Context(), commit.Change{Files: []*snapshot.File{snapshot.NewFile(deletes.EqualityFieldIDs([]int{1}).Build())}}))
	require.NoError(t, opened.Store.Remove(t.Context(), broken.View().Manifests[0].FilePath()))
	w.runDoctor("").has(doctor.Warning, "embedded lake/micro-files", "in silver.crumbs (100 files under 4 MiB)\n").
		has(doctor.Warning, "embedded lake/equality-deletes", "in silver.upserts (1 file)\n").has(doctor.Failed, "embedded lake/metadata", "silver.broken")

	w.do("compact", "silver.crumbs")
	w.do("compact", "silver.upserts")
	require.Zero(t, w.runDoctor("").Warnings, "the remedy works")
}
