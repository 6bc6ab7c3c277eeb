//go:build integration

package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/internal/app/config"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack/stacktest"
)

const helmPin = "kubernetes-helm=4.2.0"

// helm runs lint or template on the chart, with the shipped catalog files and the given values files' texts.
func helm(t *testing.T, verb string, values ...string) *exec.Cmd {
	cmd := exec.Command(tool(t, "helm", helmPin), verb, "--strict")
	if verb == "template" {
		cmd.Args[2] = "erp"
	}
	cmd.Args = append(cmd.Args, inCheckout(t, "deploy/helm/lakegate"), "--namespace", "data", "--kube-version", "1.33.0",
		"--set-file", `files.lake\.properties=`+inCheckout(t, "catalogs/lake.properties"),
		"--set-file", `files.tracka\.properties=`+inCheckout(t, "catalogs/tracka.properties"),
		"--set-file", `files.source\.properties=`+inCheckout(t, "catalogs/source.properties"))
	for _, text := range values {
		file := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		cmd.Args = append(cmd.Args, "--values", file)
	}
	return cmd
}

func exampleValues(t *testing.T) string {
	return read(t, inCheckout(t, "deploy/helm/lakegate/example-values.yaml"))
}

const everyOption = `
image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000", pullSecrets: [pull]}
secrets: {files: [kafka-tls]}
env: {TZ: Europe/Warsaw}
config: {gold: {dir: .}, tables: {user_tab: {columns: {password: string}}}}
files: {logins.sql: "SELECT 1 FROM t WHERE\n  token = 'x'"}
serviceAccount: {annotations: {azure.workload.identity/client-id: x}}
bridge:
  replicas: 3
  storage: {className: fast}
  pod: {labels: {a: b}, annotations: {c: d}, nodeSelector: {disk: ssd}, tolerations: [{operator: Exists}], priorityClassName: high}
gateway:
  tls: {secret: "", atProxy: true}
  service: {type: LoadBalancer, port: 443, loadBalancerSourceRanges: [192.0.2.0/24]}
  ingress: {host: lakegate.example.com, className: edge, tlsSecret: edge-tls}
exportJobs: {nightly: {timeZone: Europe/Warsaw, suspend: true}}
`

func TestTheChartPassesHelmAndKubernetesSchemas(t *testing.T) {
	t.Parallel()
	output(t, helm(t, "lint", exampleValues(t)))
	rendered := filepath.Join(t.TempDir(), "rendered.yaml")
	all := output(t, helm(t, "template", exampleValues(t))) + output(t, helm(t, "template", exampleValues(t), everyOption))
	validate := func(text string) ([]byte, error) {
		require.NoError(t, os.WriteFile(rendered, []byte(text), 0o600))
		return exec.Command(filepath.Join(filepath.Dir(stacktest.Python(t)), "kubernetes-validate"), "--strict", rendered).CombinedOutput()
	}
	out, err := validate(all)
	require.NoError(t, err, "%s", out)
	assert.Equal(t, strings.Count(all, "\nkind: "), strings.Count(string(out), "passed for resource"), "%s", out)

	assert.Contains(t, output(t, helm(t, "template", exampleValues(t), "metrics: {podMonitor: {enabled: true}}")), "kind: PodMonitor")
}

func TestAPartRunsOnlyIfItHasASection(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		`{config: {gateway: {trino: "http://trino:8080"}}, gateway: {replicas: 1, tls: {atProxy: true}}}`:          {"erp-gateway"},
		`{config: {catalogs: {lake: lake.properties}}, exportJobs: {a: {schedule: "@daily", tables: [t], to: x}}}`: {"erp-export-a"},
		`{config: {kafka: {topics: x}, defaults: {tracks: [a]}}, secrets: {env: [s]}}`:                             {"erp-bridge"},
	} {
		var got []string
		for _, o := range parseObjects(t, output(t, helm(t, "template", values))) {
			if len(o.pod().Spec.Containers) > 0 {
				got = append(got, o.Metadata.Name)
			}
		}
		assert.Equal(t, want, got, values)
	}
}

func TestWithReloadConfigOnlyAKeyThatNeedsItRestartsThePods(t *testing.T) {
	t.Parallel()
	sums := func(values ...string) []string {
		rendered := output(t, helm(t, "template", append([]string{exampleValues(t), "reloadConfig: true"}, values...)...))
		assert.Equal(t, 3, strings.Count(rendered, "--watch-config"))
		return regexp.MustCompile(`checksum/config: \w+`).FindAllString(rendered, -1)
	}
	var reloadable []string
	for _, section := range config.Reloadable {
		reloadable = append(reloadable, "config: {"+section+": {changed: {}}}")
	}
	assert.Equal(t, sums(), sums(reloadable...))
	assert.NotEqual(t, sums(), sums("config: {retention: {grace: 7h}}"))
}

func TestTheChartRefusesWhatWouldFailOrLeakLater(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"gateway: {replica: 3}":                                                   "replica",
		"bridge: {storage: {size: big}}":                                          "size",
		"exportJobs: {nightly: {tables: []}}":                                     "tables",
		"gateway: {tls: {secret: ''}}":                                            "needs TLS",
		"gateway: {tls: {atProxy: true}}":                                         "needs TLS",
		"config: {gateway: {auth: none}}":                                         "sets config.gateway.auth itself",
		"config: {catalogs: {lake: ''}}":                                          "embedded lake",
		"config: {catalogs: {lake: hive.properties}}":                             `--set-file 'files.hive\.properties=PATH'`,
		"secrets: {env: []}":                                                      "LAKEGATE_METRICS_TOKEN",
		"config: {track_a: {password: hunter2}}":                                  "config holds a secret in the clear (password)",
		"files: {x.properties: 's3.aws-secret-key=hunter2'}":                      "x.properties holds a secret",
		"files: {x: 'url=jdbc:oracle:thin:me/hunter2@db/x'}":                      "x holds a secret",
		"env: {AZURE_STORAGE_KEY: hunter2}":                                       "env holds a secret",
		"exportJobs: {nightly: {to: 'https://a/b?sig=hunter2'}}":                  "exportJobs holds a secret",
		"{config: {kafka: null, gateway: null, exports: null}, exportJobs: null}": "nothing to run",
	} {
		_, err := site.Output(helm(t, "template", exampleValues(t), values))
		if assert.ErrorContains(t, err, want, values) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
