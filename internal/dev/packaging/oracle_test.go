//go:build integration

package packaging

import (
	"bytes"
	"encoding/json"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

// There is no Oracle to try them on, so the connector's config class and its PL/SQL grammar judge the shipped files,
// and the statements that lakegate sends.
func TestTheConnectorAcceptsTheOracleFiles(t *testing.T) {
	t.Parallel()
	mistakes := map[string]string{
		"lob.enable":                 "true",
		"snapshot.mode":              "schema_only",
		"log.mining.strategy":        "hybrid", // not together with lob.enabled
		"producer.override.batch":    "1",
		"topic.creation.default.ttl": "1",

		"provide.transaction.metadata":                           "yes",
		"topic.creation.transactions.partitions":                 "0",
		"value.converter.replace.null.with.default":              "never",
		"log.mining.transaction.snapshot.boundary.mode":          "all",
		"internal.log.mining.transaction.snapshot.boundary.mode": "every",
	}
	configs := map[string]map[string]string{"oracle.json": oracleConfig(t)}
	for key, value := range mistakes {
		configs[key] = maps.Clone(configs["oracle.json"])
		configs[key][key] = value
	}
	scripts := map[string]string{}
	for _, name := range []string{"oracle.sql", "oracle_tables.sql"} {
		scripts[name] = withoutSQLPlus(debeziumFile(t, name))
	}
	// The grammar lacks this clause of Oracle 18c.
	scripts["oracle.sql"] = strings.Replace(scripts["oracle.sql"], "NO AUTHENTICATION", "IDENTIFIED EXTERNALLY", 1)
	// Nor does it take a number as a session's parameter.
	statements := read(t, inCheckout(t, "bridge/source/testdata/oracle_statements.sql"))
	scripts["lakegate's statements"] = strings.Replace(statements, "COST_ADJ = 1", "COST_ADJ = '1'", 1)
	scripts["unclosed loop"] = strings.Replace(scripts["oracle_tables.sql"], "END LOOP;", "", 1)

	problems := checkOracle(t, map[string]any{"configs": configs, "scripts": scripts})
	for _, name := range []string{"oracle.json", "oracle.sql", "oracle_tables.sql", "lakegate's statements"} {
		assert.Equal(t, []string{}, problems[name], name)
	}
	for key := range mistakes {
		assert.Contains(t, strings.Join(problems[key], "\n"), key)
	}
	assert.NotEmpty(t, problems["unclosed loop"])
}

// withoutSQLPlus takes out what SQL*Plus handles itself, and keeps the numbers of the lines.
func withoutSQLPlus(script string) string {
	commands := regexp.MustCompile(`(?m)^(WHENEVER|SET|DEFINE|ACCEPT|@@|/$).*`)
	return strings.ReplaceAll(commands.ReplaceAllString(script, ""), "&", "")
}

func checkOracle(t *testing.T, input any) (problems map[string][]string) {
	t.Helper()
	cache := stacktest.Get(t).Cache
	bin, err := cache.Bin(t.Context(), stack.Java)
	require.NoError(t, err)
	jars, err := cache.Jars(t.Context(), stack.DebeziumOracleLibraries...)
	require.NoError(t, err)
	text, err := json.Marshal(input)
	require.NoError(t, err)

	classpath := stacktest.Jar(t, stack.DebeziumOracle) + ":" + filepath.Join(jars, "*")
	java := exec.CommandContext(t.Context(), filepath.Join(bin, "java"), "-XX:TieredStopAtLevel=1", "-cp", classpath, "testdata/CheckOracle.java")
	java.Stdin = bytes.NewReader(text)
	out, err := site.Output(java)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &problems), "%s", out)
	return problems
}
