//go:build integration

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/catalogs"
	"lakegate/internal/app/doctor"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// refusing is a proxy that answers 403 to one method.
func refusing(t *testing.T, target, method, body string) string {
	u, err := url.Parse(target)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(u)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method {
			http.Error(w, body, http.StatusForbidden)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestDoctorChecksTheLake(t *testing.T) {
	t.Parallel()
	w, s := newStackWorkdir(t), stacktest.Get(t)
	opened, name := laketest.Stack(t)
	parts := laketest.Create(t, opened, name, nil)
	files := func() (paths []string) {
		require.NoError(t, opened.Store.List(t.Context(), s.Env["LAKEGATE_WAREHOUSE"]+"/"+name.Namespace, func(o lake.Object) error {
			paths = append(paths, o.Path)
			return nil
		}))
		return paths
	}
	before := files()
	runDoctor := func(lines, more string) findings {
		w.write("lake.properties", "%s%s", catalogs.Shipped(catalogs.JDBC), lines)
		return w.runDoctor(fmt.Sprintf("catalogs: {lake: lake.properties}\nnamespaces: {bronze: %s, silver: %[1]s}\n%s", name.Namespace, more))
	}
	runDoctor("", fmt.Sprintf("trino: {url: %q}", s.Trino)).healthy().has(doctor.OK, "object store/rights", "may write").has(doctor.OK, "trino/lake", name.String())
	runDoctor("", fmt.Sprintf("trino: {url: %q, catalog: pond}", s.Trino)).has(doctor.Failed, "trino/catalog", "no catalog pond")
	runDoctor("", fmt.Sprintf("trino: {url: %q, catalog: memory}", s.Trino)).has(doctor.Failed, "trino/lake", "same catalog file")
	runDoctor("", fmt.Sprintf("trino: {url: %q}\ntables: {parts: {lane: on-read}}", s.Trino)).
		has(doctor.OK, "trino/rights", "may create").has(doctor.OK, "trino/views", "can hold them")

	const jdbc = "iceberg.jdbc-catalog."
	runDoctor(jdbc+"connection-password="+wrongSecret, "").has(doctor.Failed, "iceberg catalog/login", "password authentication failed").has(doctor.OK, "object store/rights", "")
	runDoctor("s3.aws-secret-key="+wrongSecret, "").has(doctor.Failed, "object store/login", "SignatureDoesNotMatch")
	runDoctor(jdbc+"default-warehouse-dir=s3://missing/x", "").has(doctor.Failed, "object store/login", "NoSuchBucket")
	denial := "<Error><Code>AccessDenied</Code><Message>not with " + s.S3.SecretKey + "</Message></Error>"
	for method, text := range map[string]string{http.MethodPut: "writing", http.MethodDelete: "deleting"} {
		runDoctor("s3.endpoint="+refusing(t, s.S3.Endpoint, method, denial), "").has(doctor.Failed, "object store/rights", text)
	}
	require.Equal(t, before, files())
	require.Equal(t, parts.View().State.Location, laketest.Load(t, opened, name).State.Location)

	role := newRole(t)
	own := stacktest.Database(t)
	inOwn := func(user, password string) findings {
		return runDoctor(fmt.Sprintf("%sconnection-url=%s?user=%s&password=%s", jdbc, own.JDBC(), user, password), "")
	}
	for range 2 {
		inOwn(own.User, own.Password).has(doctor.Warning, "iceberg catalog/rights", "no Iceberg catalog yet")
	}
	w.do("catalogs", "unlock", "a.b") // which opens the lake, and so creates its tables
	inOwn(role, "pass-"+role).has(doctor.Failed, "iceberg catalog/rights", "permission denied")
	runSQL(t, own, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO "+role)
	inOwn(role, "pass-"+role).has(doctor.OK, "iceberg catalog/namespaces", "").has(doctor.Failed, "iceberg catalog/rights", "permission denied")
}

func TestDoctorWarnsOfAChosenPartThatIsNotConfigured(t *testing.T) {
	t.Parallel()
	w := newStackWorkdir(t)
	runDoctor := func(part, lines string) findings {
		w.write("lake.properties", "%s%s", catalogs.Shipped(catalogs.JDBC), lines)
		return w.runDoctor("catalogs: {lake: lake.properties}", "--only", part)
	}
	for part, key := range map[string]string{"bridge": "kafka", "gold": "gold.dir", "gateway": "gateway.trino", "exporter": "exports"} {
		runDoctor(part, "").has(doctor.Warning, "config/settings", "doesn't set "+key)
	}
	runDoctor("exporter", "").has(doctor.OK, "iceberg catalog/login", "").has(doctor.OK, "object store/login", "may list")
	runDoctor("exporter", "s3.aws-secret-key="+wrongSecret).has(doctor.Failed, "object store/login", "SignatureDoesNotMatch")
}

func TestATableUnderAnotherCatalogNameIsPointedOut(t *testing.T) {
	t.Parallel()
	w := newStackWorkdir(t)
	opened, name := laketest.Stack(t)
	laketest.Create(t, opened, name, nil)
	w.write("lake.properties", "%siceberg.jdbc-catalog.catalog-name=pond\n", catalogs.Shipped(catalogs.JDBC))
	_, err := w.call("verify", name.String(), "-c", w.write("lakegate.yaml", "catalogs: {lake: lake.properties}"))
	require.ErrorContains(t, err, `the catalog "lake" has one: to read that, make it iceberg.jdbc-catalog.catalog-name`)
}
