//go:build integration

package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/internal/app/config"
	"lakegate/internal/app/doctor"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

// newStackWorkdir also sets the variables that the stack's catalog files refer to.
func newStackWorkdir(t *testing.T) workdir {
	w, s := newWorkdir(t), stacktest.Get(t)
	w.secrets = append(w.secrets, s.S3.SecretKey, s.Postgres.Password, s.IcebergCatalog.Password, s.TrackAWriter.Password, s.TrackAReader.Password, s.Azure.Key)
	return w
}

func TestDoctorChecksTheGateway(t *testing.T) {
	t.Parallel()
	w, s := newStackWorkdir(t), stacktest.Get(t)
	yaml := func(certificate, host string) string {
		return fmt.Sprintf("gateway: {public_url: 'https://%s', tls: {cert: %q, key: %[2]q}, trino: %q}", host, certificate, s.Trino)
	}
	w.runDoctor(yaml(w.writeCertificate(60), "127.0.0.1")).healthy().has(doctor.OK, "gateway cluster trino/login", "Trino "+stack.TrinoVersion)
	require.NoDirExists(t, filepath.Join(w.dir, config.DefaultDataDir))
	w.runDoctor(yaml(w.writeCertificate(5), "gateway.example.com")).
		has(doctor.Warning, "gateway/certificate", "expires in 5 days").has(doctor.Failed, "gateway/certificate", "gateway.example.com")
	w.runDoctor(yaml(w.write("empty.pem", ""), "127.0.0.1")).has(doctor.Failed, "gateway/certificate", "PEM")

	w.write("tokens.json", `{"format": 1, "tokens": [{"name": "nightly", "user": "etl", "created": "2020-01-01T00:00:00Z", "expires": %q}]}`,
		time.Now().Add(73*time.Hour).Format(time.RFC3339))
	w.runDoctor(fmt.Sprintf("gateway: {tokens_file: tokens.json, clusters: {blue: {url: %q}, green: {url: 'http://%s'}, red: {url: %q}}}", s.Trino, stacktest.Address(t), s.S3.Endpoint)).
		has(doctor.Warning, "gateway/tokens", "nightly (in 3 days)").has(doctor.OK, "gateway cluster blue/login", "for etl").
		has(doctor.Failed, "gateway cluster green/port", "gateway.clusters.green").has(doctor.Failed, "gateway cluster red/login", "Trino's coordinator")
}

// The stack's Trino asks for no password, so a proxy stands in for that part of it.
func TestDoctorTriesTheGatewaysOwnLogin(t *testing.T) {
	t.Parallel()
	w := newStackWorkdir(t)
	trino, err := url.Parse(stacktest.Get(t).Trino)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(trino)
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "right":
			rw.WriteHeader(http.StatusUnauthorized)
		case r.Header.Get("X-Trino-User") == "admin":
			http.Error(rw, "Access Denied: User gw cannot impersonate user admin", http.StatusForbidden)
		default:
			r.Header.Del("Authorization")
			r.Header["X-Forwarded-For"] = nil // Trino refuses it, and the proxy would add it
			r.Header.Set("Accept-Encoding", "identity")
			reply := httptest.NewRecorder()
			proxy.ServeHTTP(reply, r)
			rw.WriteHeader(reply.Code)
			_, _ = rw.Write(bytes.ReplaceAll(reply.Body.Bytes(), []byte("http://"), []byte("https://")))
		}
	}))
	defer server.Close()
	w.write("ca.pem", "%s", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	runDoctor := func(password, user string) findings {
		w.write("tokens.json", `{"format": 1, "tokens": [{"name": "t", "user": %q, "expires": "2999-01-01T00:00:00Z"}]}`, user)
		return w.runDoctor(fmt.Sprintf("gateway: {tokens_file: tokens.json, clusters: {a: {url: %q, ca: ca.pem, user: gw, password: %s}}}", server.URL, password))
	}
	runDoctor("right", "etl").has(doctor.OK, "gateway cluster a/impersonation", "etl").has(doctor.Warning, "gateway cluster a/rules", "enforces no access rules")
	runDoctor("right", "admin").has(doctor.Failed, "gateway cluster a/impersonation", "cannot impersonate")
	runDoctor(wrongSecret, "etl").has(doctor.Failed, "gateway cluster a/login", "401")
}

func TestDoctorChecksExports(t *testing.T) {
	w, s := newStackWorkdir(t), stacktest.Get(t)
	createEmptySilver(t, filepath.Join(w.dir, config.DefaultDataDir))
	t.Setenv("RIGHT_KEY", s.Azure.Key)
	t.Setenv("WRONG_KEY", "d3Jvbmc=")
	to := s.Azure.Endpoint + "/" + stacktest.Container(t)
	w.runDoctor(fmt.Sprintf(`exports:
  - {tables: [orders_tab], to: %[1]q, auth: key, secret_env: RIGHT_KEY}
  - {tables: [orders_tab], to: %[1]q, auth: key, secret_env: WRONG_KEY}
  - {tables: [orders_tab], to: %[1]q, auth: key, secret_env: NO_SUCH_KEY}
  - {tables: [order_tab], to: "http://%s/account/container", auth: key, secret_env: RIGHT_KEY}`, to, stacktest.Address(t))).
		has(doctor.OK, "export 1/rights", "may write").has(doctor.Failed, "export 2/rights", "").
		has(doctor.Failed, "export 3/settings", "NO_SUCH_KEY").has(doctor.Failed, "export 4/port", "nothing listens").
		has(doctor.Warning, "embedded lake/metadata", "doesn't have silver.order_tab_dedup")
}
