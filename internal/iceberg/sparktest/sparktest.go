// Package sparktest runs a real Spark, with Iceberg's own library, on the stack's lake: for tests and benchmarks.
package sparktest

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"lakegate/internal/dev/stack"
)

//go:embed session.py
var script string

var jars = []string{
	"org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
	"org.apache.iceberg:iceberg-aws-bundle:1.12.0",
	"org.postgresql:postgresql:42.7.13",
}

var deltaJars = []string{"io.delta:delta-spark_4.1_2.13:4.4.1", "io.delta:delta-storage:4.4.1", "io.delta:delta-kernel-api:4.4.1"}

// Session is one Spark, whose default catalog is the lake. It takes one request at a time, and ends at the first that fails.
type Session struct {
	*stack.Process
	requests io.Writer
	answers  *json.Decoder
}

// Start returns at once, and the first request waits until Spark is up. That takes some 15 seconds of CPU, and more
// with optimized, which turns on Java's optimising compiler. The caller kills the session.
func Start(ctx context.Context, d *stack.Description, dir string, optimized bool) (*Session, error) {
	return start(ctx, d, dir, optimized, jars)
}

// StartWithDelta starts an optimized Spark that knows Delta tables too, as spark_catalog.delta.`FOLDER`.
func StartWithDelta(ctx context.Context, d *stack.Description, dir string) (*Session, error) {
	return start(ctx, d, dir, true, slices.Concat(jars, deltaJars))
}

func start(ctx context.Context, d *stack.Description, dir string, optimized bool, jars []string) (*Session, error) {
	paths := make([]string, len(jars))
	for i, coordinate := range jars {
		var err error
		if paths[i], err = d.Cache.Jar(ctx, coordinate); err != nil {
			return nil, err
		}
	}
	java, err := filepath.EvalSymlinks(d.Java)
	if err != nil {
		return nil, err
	}
	options := "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	if optimized {
		options = "-XX:+UseParallelGC"
	}
	cmd := exec.Command(d.Python, "-c", script, strings.Join(paths, ":"), options)
	cmd.Dir = dir
	cmd.Env = slices.Concat(os.Environ(), d.Environ(), []string{
		"JAVA_HOME=" + filepath.Dir(filepath.Dir(java)), "PYSPARK_PYTHON=" + d.Python, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS=" + dir,
	})
	s := &Session{}
	if s.requests, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.answers = json.NewDecoder(answers)
	s.Process, err = stack.Spawn(cmd, filepath.Join(dir, "spark.log"))
	return s, err
}

// Answer is what a statement gave, and how long it took inside Spark.
type Answer struct {
	// Rows has each row's values as Python prints them, joined by |.
	Rows    []string
	Seconds float64
}

// SQL runs a statement to its end.
func (s *Session) SQL(ctx context.Context, statement string) (Answer, error) {
	return s.ask(ctx, map[string]any{"sql": statement})
}

// Row has ints and strings, by column.
type Row = map[string]any

// Upsert commits rows and deletes to a partitioned table as Flink's upsert sink does, with equality deletes on the key.
func (s *Session) Upsert(ctx context.Context, table string, key []string, rows, deleted []Row) error {
	_, err := s.ask(ctx, map[string]any{"table": table, "key": key, "rows": rows, "deleted": deleted})
	return err
}

func (s *Session) ask(ctx context.Context, request map[string]any) (answer Answer, err error) {
	defer context.AfterFunc(ctx, s.Kill)()
	err = json.NewEncoder(s.requests).Encode(request)
	if err == nil {
		err = s.answers.Decode(&answer)
	}
	if err != nil {
		return answer, fmt.Errorf("asking Spark %v: %w\n%s", request, err, s.Tail())
	}
	return answer, nil
}
