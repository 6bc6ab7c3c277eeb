// Package bench measures lakegate beside its peers, on the same data in the same run. Each file but the harness
// registers the benchmarks of one part.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"lakegate/internal/dev/stack"
)

type benchmark func(ctx context.Context, r *Run) error

var (
	benchmarks = map[string]benchmark{}
	// sharing names the part of each benchmark that shares a fixture.
	sharing = map[string]string{}
	// apart holds the benchmarks that run only when they are named.
	apart = map[string]bool{}
)

// register adds a benchmark, from an init function. Name it PART-WHAT, so that ONLY=PART picks it too.
func register(name string, b benchmark) {
	if benchmarks[name] != nil {
		panic("two benchmarks are called " + name)
	}
	benchmarks[name] = b
}

// registerApart adds a benchmark that needs too much time, disk or memory for the usual run.
func registerApart(name string, b benchmark) {
	register(name, b)
	apart[name] = true
}

// registerShared adds a part's benchmarks whose fixture is too costly to make for each. b runs once, and asks
// Run.Wants which of them were chosen.
func registerShared(part string, b benchmark, whats ...string) {
	for _, what := range whats {
		register(part+"-"+what, b)
		sharing[part+"-"+what] = part
	}
}

// Options says what to run.
type Options struct {
	// Only lists benchmarks, or parts, with commas between. Empty means the usual run.
	Only string
	// Size scales the data. The targets are stated for 1.
	Size float64
	// Repeats is the number of measured trials of each contender, after one to warm up.
	Repeats int
	// LongRepeats takes its place where a round lasts half a minute or so.
	LongRepeats int
	// Binary is the path of the lakegate program.
	Binary string
}

// A Run is one benchmark's surroundings, and collects its lines of the table.
type Run struct {
	Options
	Stack *stack.Description
	// Dir is an empty folder, which is deleted afterwards.
	Dir string

	name   string
	chosen []string
	lines  []line
}

// Wants reports whether any of these benchmarks was chosen.
func (r *Run) Wants(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.chosen, name) })
}

// Scale returns n as the Size option changes it.
func (r *Run) Scale(n int) int { return max(1, int(float64(n)*r.Size)) }

// Main runs the benchmarks and writes their table. A missed target is an error.
func Main(ctx context.Context, o Options, out io.Writer) (err error) {
	names, err := choose(o.Only)
	if err != nil {
		return err
	}
	if o.Size <= 0 || min(o.Repeats, o.LongRepeats) < 1 {
		return errors.New("SIZE must be above 0, and REPEATS at least 1")
	}
	began := time.Now()
	d, stop, err := stack.Use(ctx, stack.Options{Optimized: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()

	var lines []line
	var failures []error
	for _, name := range oncePerFixture(names) {
		r := &Run{Options: o, Stack: d, name: name, chosen: names}
		if err := r.run(ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
			r.lines = append(r.lines, line{benchmark: name, what: "did not finish", verdict: failed})
		}
		lines = append(lines, r.lines...)
		if ctx.Err() != nil {
			break
		}
	}
	if o.Only == "" {
		whole := &Run{name: "all"}
		whole.Figure("the whole run", time.Since(began).Minutes(), "min", Target{})
		lines = append(lines, whole.lines...)
	}
	return errors.Join(append(failures, report(out, o, lines))...)
}

// oncePerFixture keeps the first of those sorted names that share a fixture.
func oncePerFixture(names []string) []string {
	return slices.CompactFunc(slices.Clone(names), func(a, b string) bool { return sharing[a] != "" && sharing[a] == sharing[b] })
}

func (r *Run) run(ctx context.Context) (err error) {
	slog.Info("starting", "benchmark", r.name)
	if r.Dir, err = os.MkdirTemp("", "lakegate-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.Dir)
	return benchmarks[r.name](ctx, r)
}

func choose(only string) ([]string, error) {
	all := slices.Sorted(maps.Keys(benchmarks))
	if only == "" {
		return slices.DeleteFunc(all, func(name string) bool { return apart[name] }), nil
	}
	var chosen []string
	for wanted := range strings.SplitSeq(only, ",") {
		matches := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
			return !strings.HasPrefix(name+"-", strings.TrimSpace(wanted)+"-")
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("no benchmark is called %q; there are %s", wanted, strings.Join(all, ", "))
		}
		chosen = append(chosen, matches...)
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}
