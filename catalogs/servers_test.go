package catalogs_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/catalogs"
)

const (
	keys     = "connector.name=iceberg\nhive.s3.aws-access-key=access\nhive.s3.aws-secret-key=secret\n"
	hiveFile = keys + "hive.metastore.uri=thrift://a:9083, thrift://[::1]:9084\n"
	restFile = keys + "iceberg.catalog.type=REST\niceberg.rest-catalog.uri=https://a/api/\n"
	oauth    = restFile + "iceberg.rest-catalog.security=OAUTH2\niceberg.rest-catalog.oauth2."
)

func TestMetastoreIsTheDefaultCatalog(t *testing.T) {
	const ssl = "hive.metastore.thrift.client.ssl."
	path := save(t, hiveFile+"hive.metastore.username=etl\n"+ssl+"enabled=true\n"+ssl+"trust-certificate=ca.pem")
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca := filepath.Join(filepath.Dir(path), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	got, err := catalogs.ReadIceberg(path)
	require.NoError(t, err)
	require.Equal(t, catalogs.Hive, got.Kind)
	require.Equal(t, []string{"a:9083", "[::1]:9084"}, got.Metastore.Addresses)
	require.Equal(t, "etl", got.Metastore.User)
	require.NotNil(t, got.Metastore.TLS.RootCAs)

	require.NoError(t, os.WriteFile(ca, []byte("\xfe\xed\xfe\xed"), 0o600))
	_, err = catalogs.ReadIceberg(path)
	require.ErrorContains(t, err, "export a Java trust store")
}

func TestTheMetastoresClientKeyIsOnePEMFile(t *testing.T) {
	const ssl = "hive.metastore.thrift.client.ssl."
	path := save(t, hiveFile+ssl+"enabled=true\n"+ssl+"key=client.pem")
	server := httptest.NewTLSServer(nil)
	server.Close()
	file, certificate := filepath.Join(filepath.Dir(path), "client.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, os.WriteFile(file, certificate, 0o600))
	_, err := catalogs.ReadIceberg(path)
	require.ErrorContains(t, err, ssl+"key: put the certificate and its unencrypted key in one PEM file")

	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, append(certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	got, err := catalogs.ReadIceberg(path)
	require.NoError(t, err)
	require.Equal(t, server.Certificate().Raw, got.Metastore.TLS.Certificates[0].Certificate[0])
}

func TestRESTLogins(t *testing.T) {
	const url = "https://a/api"
	for text, want := range map[string]catalogs.RESTServer{
		restFile + "iceberg.rest-catalog.oauth2.token=unused\niceberg.rest-catalog.http-headers=Realm: one, x-b:c:d": {
			URL: url, Header: http.Header{"Realm": {"one"}, "X-B": {"c:d"}},
		},
		oauth + "token=t\niceberg.rest-catalog.prefix=p\niceberg.rest-catalog.warehouse=w": {URL: url, Token: "t", Prefix: "p", Warehouse: "w"},
		oauth + "credential=s": {URL: url, ClientSecret: "s", Scope: "catalog", TokenURL: url + "/v1/oauth/tokens"},
		oauth + "credential=id:s:t\niceberg.rest-catalog.oauth2.scope=ALL\niceberg.rest-catalog.oauth2.server-uri=https://b/token": {
			URL: url, ClientID: "id", ClientSecret: "s:t", Scope: "ALL", TokenURL: "https://b/token",
		},
	} {
		got, err := catalogs.ReadIceberg(save(t, text))
		require.NoError(t, err)
		require.Equal(t, want, got.REST)
	}
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	for message, text := range map[string]string{
		"hive.metastore.uri: missing":    keys,
		"Thrift over HTTP":               keys + "hive.metastore.uri=https://a:443/hms",
		"must be thrift://HOST:9083":     keys + "hive.metastore.uri=thrift://a:9083,b",
		"no Kerberos":                    hiveFile + "hive.metastore.authentication.type=KERBEROS",
		"default catalog":                hiveFile + "hive.metastore.thrift.catalog-name=spark",
		"no SOCKS proxy":                 hiveFile + "hive.metastore.thrift.client.socks-proxy=a:1080",
		"only NONE and OAUTH2":           restFile + "iceberg.rest-catalog.security=SIGV4",
		"oauth2.credential: missing":     oauth + "scope=x",
		"give the token alone":           oauth + "token=Bearer hunter2",
		"with no user, password":         restFile + "iceberg.rest-catalog.uri=https://me:hunter2@a",
		"takes no keys from the catalog": restFile + "hive.s3.aws-access-key=\niceberg.rest-catalog.vended-credentials-enabled=true",
	} {
		_, err := catalogs.ReadIceberg(save(t, text))
		require.ErrorContains(t, err, message)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
