package site

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/workload"
)

//go:embed analyst.py
var analystScript string

// An Analyst is a Python process that reads with the clients that notebooks use, one table at a time.
type Analyst struct {
	site    *Site
	process *stack.Process

	mu      sync.Mutex
	asks    io.WriteCloser
	answers *os.File
	decoder *json.Decoder
}

// A ReadError is an exception that a client raised.
type ReadError struct{ Kind, Message string }

func (e *ReadError) Error() string { return e.Kind + ": " + e.Message }

// PythonPath is the variable with which Python finds this checkout's package.
func PythonPath() (string, error) {
	root, err := stack.Checkout()
	return "PYTHONPATH=" + filepath.Join(root, "notebooks", "src"), err
}

// NewAnalyst starts one. The caller closes it.
func (s *Site) NewAnalyst() (*Analyst, error) {
	path, err := PythonPath()
	if err != nil {
		return nil, err
	}
	answers, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	a := &Analyst{site: s, answers: answers, decoder: json.NewDecoder(answers)}
	cmd := exec.Command(s.Stack.Python, "-c", analystScript)
	cmd.Dir, cmd.Env, cmd.Stdout = s.Dir, append(os.Environ(), path), stdout
	a.asks, err = cmd.StdinPipe()
	if err == nil {
		a.process, err = stack.Spawn(cmd, filepath.Join(s.Dir, "analyst.log"))
	}
	if err != nil {
		return nil, errors.Join(err, answers.Close())
	}
	return a, nil
}

// Close ends the process.
func (a *Analyst) Close() {
	a.process.Kill()
	a.answers.Close()
}

// Notebook reads a query's result into pandas, through a gateway.
func (a *Analyst) Notebook(ctx context.Context, url, token, sql string) (Rows, error) {
	return a.ask(ctx, "notebook", url, token, sql)
}

// Share reads a table with Delta Sharing's own client.
func (a *Analyst) Share(ctx context.Context, profile, table string, columns []string) (Rows, error) {
	return a.ask(ctx, append([]string{"share", profile, table}, columns...)...)
}

// Delta reads a table's copy under ExportURL with delta-rs.
func (a *Analyst) Delta(ctx context.Context, table string, columns []string) (Rows, error) {
	return a.ask(ctx, slices.Concat([]string{"delta"}, a.container(), []string{table}, columns)...)
}

// AtCut runs some queries one after another at a group's latest cut, and returns the rows of them all.
func (a *Analyst) AtCut(ctx context.Context, url, token, group string, queries []string) (Rows, error) {
	return a.ask(ctx, append([]string{"at_cut", url, token, group}, queries...)...)
}

// SharedTotals reads some tables of the books from a share, one after another, either at the first one's version or
// without naming any. Each gives a row of a label, its name and its workload.Totals.
func (a *Analyst) SharedTotals(ctx context.Context, profile string, oneVersion bool, tables []string) (Rows, error) {
	return a.ask(ctx, append([]string{"shared_totals", profile, strconv.FormatBool(oneVersion)}, tables...)...)
}

// DeltaTotals returns such rows for each set of versions that an export has recorded since the last call, with labels
// that rise. With no group, it reads the tables' latest versions.
func (a *Analyst) DeltaTotals(ctx context.Context, group string, tables []string) (Rows, error) {
	return a.ask(ctx, slices.Concat([]string{"delta_totals"}, a.container(), []string{workload.TotalsSQL, group}, tables)...)
}

func (a *Analyst) container() []string {
	azure := a.site.Stack.Azure
	return []string{azure.Endpoint, azure.Account, azure.Key, a.site.container()}
}

func (s *Site) container() string { return strings.ReplaceAll(s.Prefix, "_", "-") }

// ExportURL is the site's own container in Azurite.
func (s *Site) ExportURL() string { return s.Stack.Azure.Endpoint + "/" + s.container() }

// ask leaves the analyst unusable if ctx ends first.
func (a *Analyst) ask(ctx context.Context, words ...string) (Rows, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer context.AfterFunc(ctx, func() { _ = a.answers.SetReadDeadline(time.Now()) })()
	var reply struct {
		Rows [][]any
		ReadError
	}
	err := json.NewEncoder(a.asks).Encode(words)
	if err == nil {
		err = a.decoder.Decode(&reply)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the %s client gave no answer: %w\n%s", words[0], errors.Join(err, context.Cause(ctx)), a.process.Tail())
	case reply.Kind != "":
		return nil, &reply.ReadError
	}
	return RowsOf(reply.Rows), nil
}
