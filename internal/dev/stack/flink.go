package stack

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Only a benchmark installs these. Flink's distribution isn't on Maven.
var (
	flinkPins = []string{
		"org.apache.flink:flink-clients:2.1.1",
		"org.apache.flink:flink-table-api-java-bridge:2.1.1",
		"org.apache.flink:flink-table-planner-loader:2.1.1",
		"org.apache.flink:flink-table-runtime:2.1.1",
		"org.apache.flink:flink-connector-base:2.1.1",
		"org.apache.flink:flink-connector-files:2.1.1",
		"org.apache.flink:flink-connector-kafka:5.0.0-2.1",
		"org.apache.flink:flink-json:2.1.1",
		"org.apache.flink:flink-avro:2.1.1",
		"org.apache.hadoop:hadoop-client-api:3.4.2",
		"org.apache.hadoop:hadoop-client-runtime:3.4.2",
		"org.slf4j:slf4j-simple:1.7.36",
		postgresPin,
	}
	// flinkBundles hold their own dependencies.
	flinkBundles = []string{
		"org.apache.iceberg:iceberg-flink-runtime-2.1:1.12.0",
		"org.apache.iceberg:iceberg-aws-bundle:1.12.0",
	}
)

// FlinkOptions describes a Flink whose job manager and task manager share a process.
type FlinkOptions struct {
	// Dir receives its configuration, checkpoints and log.
	Dir string
	JVM []string
	// Config adds to Flink's options.
	Config map[string]string
}

// A Flink runs one SQL job at a time. The functions to_decimal(scale, bytes) and from_millis(n) read Debezium's values,
// and the format debezium-avro its events.
type Flink struct {
	*Process
	dir     string
	scripts io.Writer
	replies *bufio.Scanner
}

// StartFlink starts the process, which lasts through all its jobs.
func (d *Description) StartFlink(ctx context.Context, o FlinkOptions) (*Flink, error) {
	bin, err := d.Cache.Bin(ctx, Java)
	if err != nil {
		return nil, err
	}
	classpath, err := d.Cache.flinkClasspath(ctx)
	if err != nil {
		return nil, err
	}
	if err := o.write(); err != nil {
		return nil, err
	}
	// Flink loads a function by its class's name, so the launcher can't run from its source.
	javac := exec.Command(filepath.Join(bin, "javac"), "-J"+quickJIT, "-proc:none", "-cp", classpath, "Flink.java", "DebeziumAvro.java")
	javac.Dir = o.Dir
	if err := runQuietly(ctx, javac); err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(bin, "java"), o.JVM...)
	cmd.Args = append(cmd.Args, "-cp", classpath, "-XX:-UsePerfData", "-Djava.io.tmpdir="+o.Dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
	// Flink's start scripts open these to its serializers.
	for _, opened := range []string{"lang", "lang.reflect", "io", "net", "nio", "text", "time", "util", "util.concurrent", "util.concurrent.atomic", "util.concurrent.locks"} {
		cmd.Args = append(cmd.Args, "--add-opens=java.base/java."+opened+"=ALL-UNNAMED")
	}
	cmd.Args = append(cmd.Args, "Flink")
	cmd.Dir, cmd.Env = o.Dir, append(os.Environ(), d.Environ()...)
	scripts, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p, err := Spawn(cmd, logIn(o.Dir))
	return &Flink{Process: p, dir: o.Dir, scripts: scripts, replies: bufio.NewScanner(replies)}, err
}

func (c Cache) flinkClasspath(ctx context.Context) (string, error) {
	jars, err := c.Jars(ctx, flinkPins...)
	if err != nil {
		return "", err
	}
	bundles, err := c.maven(ctx, false, flinkBundles)
	return strings.Join([]string{".", filepath.Join(jars, "*"), filepath.Join(bundles, "*")}, string(os.PathListSeparator)), err
}

func (o FlinkOptions) write() error {
	launcher, launcherErr := launchers.ReadFile("launchers/Flink.java")
	format, formatErr := launchers.ReadFile("launchers/DebeziumAvro.java")
	if err := errors.Join(launcherErr, formatErr); err != nil {
		return err
	}
	config := map[string]string{
		"rest.bind-port":              "0",
		"restart-strategy.type":       "none",
		"execution.checkpointing.dir": "file://" + filepath.Join(o.Dir, "checkpoints"),
	}
	for _, key := range []string{"rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"} {
		config[key] = loopback
	}
	return writeFiles(o.Dir, map[string]string{
		"Flink.java": string(launcher), "DebeziumAvro.java": string(format), "flink.properties": properties(config, o.Config),
		"META-INF/services/org.apache.flink.table.factories.Factory": "DebeziumAvro",
	})
}

// Submit runs statements, of which the last is an INSERT, and returns once that job is running.
func (f *Flink) Submit(ctx context.Context, statements ...string) error {
	if err := writeFiles(f.dir, map[string]string{"job.sql": strings.Join(statements, ";\n")}); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(f.scripts, "job.sql"); err != nil {
		return err
	}
	return f.awaitReply(ctx, "running")
}

// Finish waits for the end of the job.
func (f *Flink) Finish(ctx context.Context) error { return f.awaitReply(ctx, "finished") }

func (f *Flink) awaitReply(ctx context.Context, want string) error {
	defer context.AfterFunc(ctx, f.Kill)()
	for f.replies.Scan() {
		if f.replies.Text() == want {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("the job on Flink isn't %s", want), f.Wait(ctx))
}
