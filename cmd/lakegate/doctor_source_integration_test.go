//go:build integration

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/app/doctor"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack/stacktest"
)

func TestDoctorChecksTheSourceThatTheShippedSQLPrepared(t *testing.T) {
	t.Parallel()
	w, servers := newWorkdir(t), stacktest.Get(t)
	at, err := site.New(servers, "", site.Unique())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, at.Close()) })
	erp, err := at.NewSource(t.Context(), `CREATE TABLE parts (id int PRIMARY KEY, name text, salary int);
		INSERT INTO parts SELECT n, 'part ' || n, n FROM generate_series(1, 60) n`)
	require.NoError(t, err)
	change := func(sql string) {
		runSQL(t, erp.Role, "SET search_path = "+at.Schema+"; "+strings.ReplaceAll(sql, "READER", erp.Reader.User))
	}
	w.secrets = append(w.secrets, erp.Reader.Password, wrongSecret)
	login := func(password string) {
		w.write("erp.properties", "connector.name=postgresql\nconnection-url=%s\nconnection-user=%s\nconnection-password=%s", erp.JDBC(), erp.Reader.User, password)
	}
	config := fmt.Sprintf("kafka: {brokers: [%q], topics: '%s.%s.*', group: %[2]s}\n", servers.Kafka, at.Prefix, at.Schema)
	beat := at.Prefix + ".debezium.heartbeat"
	for _, topic := range []string{beat, at.Prefix + "." + at.Schema + ".parts"} {
		require.NoError(t, at.CreateTopic(t.Context(), topic, 1))
	}
	w.runDoctor(config).has(doctor.Warning, "source/settings", "goes unseen")

	config += "catalogs: {source: erp.properties}\n"
	login(wrongSecret)
	w.runDoctor(config).has(doctor.Failed, "source/login", "password").has(doctor.Warning, "kafka/heartbeat", at.Prefix)
	login(erp.Reader.Password)
	client, err := at.Kafka()
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: beat, Value: []byte("{}")}).FirstErr())
	d := w.runDoctor(config).has(doctor.OK, "source/self-test", "50 rows of 1 table").has(doctor.Warning, "source/connectors", "source.connect.url")
	require.Equal(t, 1, d.Failures+d.Warnings, d.String())

	change("REVOKE SELECT ON parts FROM READER; GRANT SELECT (id, name), DELETE ON parts TO READER")
	w.runDoctor(config).has(doctor.Warning, "source/read-only", at.Schema+".parts").has(doctor.Failed, "source/tables", "permission denied")
	config += "tables: {parts: {exclude: [salary]}}\n"
	w.runDoctor(config).has(doctor.OK, "source/self-test", "50 rows")

	// The role's search path now finds a function that gives text a wrong length.
	change(`CREATE FUNCTION octet_length(text) RETURNS int RETURN 1; ALTER ROLE READER SET search_path = ` + at.Schema + ", pg_catalog")
	w.runDoctor(config).has(doctor.Failed, "source/self-test", "checksum of name (text) is not")
	change("ALTER TABLE parts ENABLE ROW LEVEL SECURITY")
	w.runDoctor(strings.Replace(config, "."+at.Schema, "", 1)).has(doctor.Failed, "source/tables", "BYPASSRLS").has(doctor.Warning, "kafka/topics", beat)
}
