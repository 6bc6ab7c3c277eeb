package connectors_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/source/connectors"
)

type settings = map[string]string

func ask(t *testing.T, handler http.HandlerFunc) (connectors.Withheld, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	client, err := connectors.New(connectors.Config{URL: server.URL + "/", User: "ops", Password: "hunter2"}, func(topic string) bool {
		return strings.HasPrefix(topic, "ifs.")
	})
	require.NoError(t, err)
	return client.Withheld(t.Context(), change.Origin{Schema: "HR", Table: "STAFF"}, []string{"ID", "NAME", "SALARY"})
}

func worker(t *testing.T, configs ...settings) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		assert.Equal(t, "/connectors?expand=info hunter2", r.URL.String()+" "+password)
		reply := map[string]any{}
		for i, extra := range configs {
			name, config := string(rune('a'+i)), settings{"connector.class": "io.debezium.connector.oracle.OracleConnector", "topic.prefix": "ifs"}
			maps.Copy(config, extra)
			reply[name] = map[string]any{"info": map[string]any{"name": name, "type": "source", "config": config}}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(reply))
	}
}

func transform(class, key, value string) settings {
	return settings{"transforms": "unwrap, x", "transforms.x.type": class, "transforms.x." + key: value}
}

func TestWhatConnectorsKeepBack(t *testing.T) {
	const kafka = "org.apache.kafka.connect.transforms."
	noSalary, hiddenName := connectors.Withheld{Omitted: []string{"SALARY"}}, connectors.Withheld{Masked: []string{"NAME"}}
	onTopic := func(pattern, negate, before string) []settings {
		config := transform(kafka+"ReplaceField$Value", "include", "ID,NAME")
		maps.Copy(config, settings{
			"transforms.x.predicate": "p", "transforms.x.negate": negate, "transforms.unwrap.type": kafka + before,
			"predicates.p.type": kafka + "predicates.TopicNameMatches", "predicates.p.pattern": pattern,
		})
		return []settings{config}
	}
	for name, c := range map[string]struct {
		configs []settings
		want    connectors.Withheld
	}{
		"nothing":               {configs: []settings{{}}},
		"an exclude list":       {[]settings{{"column.exclude.list": `other\.t\.c, hr\.staff\.sal.{1,4}`}}, noSalary},
		"a part of a name":      {configs: []settings{{"column.exclude.list": `SALARY`}}},
		"an include list":       {[]settings{{"column.include.list": `HR.STAFF.(ID|NAME)`}}, noSalary},
		"a hash":                {[]settings{{"column.mask.hash.v2.SHA-256.with.salt.pepper": `.*\.name`}}, hiddenName},
		"a mask with the PDB":   {[]settings{{"database.dbname": "CDB", "database.pdb.name": "prod", "column.mask.with.8.chars": `PROD.HR.STAFF.NAME`}}, hiddenName},
		"a truncation":          {[]settings{{"column.truncate.to.3.chars": `HR.STAFF.NAME`}}, hiddenName},
		"MaskField":             {[]settings{transform(kafka+"MaskField$Value", "fields", "NAME")}, hiddenName},
		"ReplaceField":          {[]settings{transform(kafka+"ReplaceField$Value", "include", "ID,NAME")}, noSalary},
		"on its topic":          {onTopic(`.*STAFF`, "", ""), noSalary},
		"on another topic":      {configs: onTopic(`.*SITE`, "", "")},
		"on all but its topic":  {configs: onTopic(`.*STAFF`, "true", "")},
		"after a router":        {onTopic(`people`, "", "RegexRouter"), noSalary},
		"the envelope's fields": {configs: []settings{transform(kafka+"ReplaceField$Value", "include", "after,op,source")}},
		"a filter of rows": {
			[]settings{transform("io.debezium.transforms.Filter", "condition", "value.after.SITE == 'PL'")},
			connectors.Withheld{RowFilter: `the transform "x" of the connector "a"`},
		},
		"a filter of another topic":   {configs: []settings{transform("io.debezium.transforms.Filter", "topic.regex", `ifs\.HR\.SITE`)}},
		"a filter of DDL":             {configs: []settings{transform("io.debezium.transforms.SchemaChangeEventFilter", "schema.change.event.exclude.list", "DROP")}},
		"a filter of whole topics":    {configs: []settings{transform(kafka+"Filter", "predicate", "heartbeats")}},
		"a connector of other tables": {configs: []settings{{"table.include.list": `FIN\..*`, "column.include.list": `FIN\..*`}}},
		"someone else's connector":    {configs: []settings{{}, {"topic.prefix": "crm", "column.exclude.list": ".*"}}},
		"rerouted topics":             {[]settings{{"topic.prefix": "x"}, {"topic.prefix": "y", "column.exclude.list": ".*SALARY"}}, noSalary},
	} {
		got, err := ask(t, worker(t, c.configs...))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestWhatCannotBeKnownIsAnErrorWithoutSecrets(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"status 401":               func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "hunter2", http.StatusUnauthorized) },
		"not a list of connectors": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>hunter2", http.StatusOK) },
		"no Debezium connector":    worker(t),
		`"column.mask.hash.MD5"`:   worker(t, settings{"column.mask.hash.MD5.with.salt.hunter2": `(?!ID).*`}),
		`"column.exclude.list"`:    worker(t, settings{"column.exclude.list": "${env:HIDDEN}"}),
	} {
		_, err := ask(t, handler)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	require.ErrorContains(t, connectors.Config{URL: "http://ops:hunter2@connect:8083"}.Validate(), "must hold no login")
}
