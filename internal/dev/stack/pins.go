package stack

import (
	_ "embed"
	"slices"
	"strings"
)

// A Tool is something that the cache can install, named by its folder there.
type Tool string

// The tools whose programs others run.
const (
	DBT    Tool = "dbt"    // dbt with its Trino adapter, whose pins clash with those of Python's tools
	Java   Tool = "java"   // java, javac, keytool, mvn
	Lint   Tool = "lint"   // golangci-lint, shellcheck
	Python Tool = "python" // python, with requirements.txt installed

	Reladiff Tool = "reladiff" // the peer of verify, which only its benchmark installs
)

// Overlays are Pythons that have all the packages of Python, and a few others in front of them.
const (
	ConnectorX Tool = "connectorx" // the peer of the Python package, which only its benchmarks install
	Spark35    Tool = "spark-3.5"
	Spark40    Tool = "spark-4.0"
)

// overlayPins lists each overlay's own packages. The Sparks are those of Databricks Runtime 16.4 and 17.3.
var overlayPins = map[Tool]string{
	ConnectorX: "connectorx==0.4.6\n",
	Spark35:    "pyspark==3.5.2\n",
	Spark40:    "pyspark==4.0.0\n",
}

const (
	postgresTool Tool = "postgres"
	mysqlTool    Tool = "mysql"
	minioTool    Tool = "minio"
	trinoJava    Tool = "trino-java"
	oldestTrino  Tool = "trino"
	nodeTool     Tool = "node"
	demoPython   Tool = "demo-python"
)

// condaPins lists each tool's conda-forge packages.
var condaPins = map[Tool][]string{
	DBT:          {"python=3.12.15", "pip"},
	Java:         {"openjdk=17.0.18", "maven=3.9.16"},
	Lint:         {"golangci-lint=2.12.2", "shellcheck=0.11.0"},
	Python:       {"python=3.12.15", "pip"},
	Reladiff:     {"python=3.12.15", "pip"},
	demoPython:   {"python=3.12.15", "pip"},
	postgresTool: {"postgresql=16.14"},
	mysqlTool:    {"mysql-server=8.4.2", "mysql-client=8.4.2"},
	minioTool:    {"minio-server=2025.01.20.14.49.07"},
	trinoJava:    {"openjdk=24.0.2"},
	oldestTrino:  {"trino-server=434", "openjdk=17.0.18"},
	nodeTool:     {"nodejs=22.22.3"},
}

// pipPins lists what pip adds to a tool. dbt-core 1.12 downloads a program from outside PyPI while it installs.
var pipPins = map[Tool]string{
	DBT:        "dbt-core==1.11.16\ndbt-trino==1.10.6\n",
	Python:     requirements,
	Reladiff:   "reladiff==0.6.0\nsqeleton==0.1.7\npsycopg2-binary==2.9.13\n",
	demoPython: requirementsFor(demoPackages),
}

// demoPackages are what the lakegate package and the demo's Delta reader import.
var demoPackages = []string{"deltalake", "numpy", "pandas", "pyarrow", "tqdm", "urllib3"}

// requirementsFor picks the lines of requirements.txt that pin the given packages.
func requirementsFor(packages []string) string {
	var picked strings.Builder
	for line := range strings.Lines(requirements) {
		name, _, _ := strings.Cut(line, "==")
		if slices.Contains(packages, name) {
			picked.WriteString(line)
		}
	}
	return picked.String()
}

// TrinoVersion is that of the stack's Trino. conda-forge has only the oldest that lakegate supports.
const TrinoVersion = "476"

const (
	trinoPin        = "io.trino:trino-server:" + TrinoVersion + "::tar.gz"
	keycloakPin     = "org.keycloak:keycloak-quarkus-dist:26.7.3::tar.gz"
	apicurioPin     = "io.apicurio:apicurio-registry-utils-converter:2.6.13.Final"
	azuritePin      = "azurite@3.37.0"
	mavenCopyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
)

// Plugins for Kafka Connect, as Cache.Jars takes them.
const (
	DebeziumPostgres = "io.debezium:debezium-connector-postgres:3.7.1.Final"
	DebeziumMySQL    = "io.debezium:debezium-connector-mysql:3.7.1.Final"
)

// DebeziumOracle has no server to run against: its classes check the shipped config.
const DebeziumOracle = "io.debezium:debezium-connector-oracle:3.6.1.Final"

// DebeziumOracleLibraries are those of its dependencies that the check loads.
var DebeziumOracleLibraries = []string{
	"io.debezium:debezium-connector-common:3.6.1.Final",
	"io.debezium:debezium-ddl-parser:3.6.1.Final",
	"io.debezium:debezium-storage-kafka:3.6.1.Final",
	connectRuntime,
}

const connectRuntime = "org.apache.kafka:connect-runtime:4.4.0"

var kafkaPins = []string{
	"org.apache.kafka:kafka_2.13:4.4.0",
	connectRuntime,
	"org.apache.kafka:connect-json:4.4.0",
	"org.apache.kafka:connect-transforms:4.4.0",
	"org.slf4j:slf4j-simple:1.7.36",
}

//go:embed requirements.txt
var requirements string
