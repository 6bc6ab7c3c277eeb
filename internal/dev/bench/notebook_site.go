package bench

import (
	"bufio"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"lakegate/internal/dev/link"
	"lakegate/internal/dev/stack"
)

// A notebookSite is the premises as a notebook sees them: a Trino with lineitem in memory, and a gateway.
type notebookSite struct {
	run            *Run
	trino, gateway string // HOST:PORT
	db             *sql.DB
	pids           []int
	closers        []func()
}

func withNotebookSite(measure func(context.Context, *notebookSite) error) benchmark {
	return func(ctx context.Context, r *Run) error {
		trino, err := takeLineitemTrino(ctx, r)
		if err != nil {
			return err
		}
		defer trino.release()
		s := &notebookSite{run: r, trino: trino.address, db: trino.db, pids: []int{trino.process.PID()}}
		defer func() {
			for _, end := range slices.Backward(s.closers) {
				end()
			}
		}()
		if err := s.startGateway(ctx); err != nil {
			return err
		}
		return measure(ctx, s)
	}
}

func (s *notebookSite) dataDir() string { return filepath.Join(s.run.Dir, "gateway") }

func (s *notebookSite) startGateway(ctx context.Context) error {
	cmd := exec.Command(s.run.Binary, "gateway", "--trino", "http://"+s.trino, "--listen", "127.0.0.1:0", "--data-dir", s.dataDir())
	p, out, err := s.spawn(cmd, "gateway.log")
	if err != nil {
		return err
	}
	line, err := notebookLine(ctx, p, out)
	s.gateway = strings.TrimPrefix(strings.TrimSpace(line), "listening on http://")
	return err
}

func (s *notebookSite) spawn(cmd *exec.Cmd, log string) (*stack.Process, *bufio.Reader, error) {
	out, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	s.closers = append(s.closers, func() { _ = out.Close() })
	cmd.Stdout = theirs
	p, err := stack.Spawn(cmd, filepath.Join(s.run.Dir, log))
	if err != nil {
		return nil, nil, err
	}
	s.pids, s.closers = append(s.pids, p.PID()), append(s.closers, p.Kill)
	return p, bufio.NewReader(out), nil
}

func notebookLine(ctx context.Context, p *stack.Process, out *bufio.Reader) (string, error) {
	defer context.AfterFunc(ctx, p.Kill)()
	line, err := out.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("waiting for an answer: %w\n%s", err, p.Tail())
	}
	return line, nil
}

// A notebookReader is a Python process with a Trino user of its own.
type notebookReader struct {
	process  *stack.Process
	requests io.Writer
	answers  *bufio.Reader
	token    string
}

func (s *notebookSite) newReader(ctx context.Context, env ...string) (*notebookReader, error) {
	return s.newReaderOn(ctx, s.run.Stack.Python, env...)
}

func (s *notebookSite) newReaderOn(ctx context.Context, python string, env ...string) (*notebookReader, error) {
	root, err := stack.Checkout()
	if err != nil {
		return nil, err
	}
	user := fmt.Sprintf("analyst%d", len(s.pids))
	token, err := exec.CommandContext(ctx, s.run.Binary, "token", "create", user, "--user", user, "--data-dir", s.dataDir()).Output()
	if err != nil {
		return nil, fmt.Errorf("creating a token: %w", err)
	}
	cmd := exec.Command(python, filepath.Join(root, "internal/dev/bench/notebook_reader.py"))
	cmd.Dir = s.run.Dir
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		"PYTHONPATH=" + filepath.Join(root, "notebooks/src"), "PYSPARK_PYTHON=" + python, "SPARK_LOCAL_IP=127.0.0.1", "no_proxy=127.0.0.1",
	})
	reader := &notebookReader{token: strings.TrimSpace(string(token))}
	if reader.requests, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	reader.process, reader.answers, err = s.spawn(cmd, user+".log")
	return reader, err
}

func (s *notebookSite) newReaders(ctx context.Context, count int) (readers []*notebookReader, err error) {
	for range count {
		reader, err := s.newReader(ctx)
		if err != nil {
			return nil, err
		}
		readers = append(readers, reader)
	}
	return readers, nil
}

type notebookAnswer struct {
	Seconds, CPU float64
	Answer       string
}

func (n *notebookReader) ask(ctx context.Context, way, address, query string) (answer notebookAnswer, err error) {
	request := map[string]string{"way": way, "url": "http://" + address, "sql": query, "token": n.token}
	if err := json.NewEncoder(n.requests).Encode(request); err != nil {
		return answer, err
	}
	line, err := notebookLine(ctx, n.process, n.answers)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal([]byte(line), &answer)
}

// summary returns the count and checksum of the rows last read, and lets them go.
func (n *notebookReader) summary(ctx context.Context) (string, error) {
	answer, err := n.ask(ctx, "summary", "", "")
	return answer.Answer, err
}

// notebookQuery differs each time, so that nothing can answer it from a cache.
func notebookQuery() string { return "SELECT * FROM memory.default.lineitem AS t" + rand.Text() }

// A notebookRead is one way to read lineitem over a link. It keeps what its trials cost.
type notebookRead struct {
	name, way, server string
	shape             link.Shape

	megabytes, cuts, runs []float64
}

func (s *notebookSite) contender(reader *notebookReader, read *notebookRead) Contender {
	return Contender{Name: read.name, Run: func(ctx context.Context, t *Trial) error {
		shape := read.shape
		if t.Round == 0 {
			shape.RoundTrip, shape.BitsPerSecond = 0, 0 // waiting for the link warms nothing
		}
		vpn, err := link.Open(read.server, shape)
		if err != nil {
			return err
		}
		defer vpn.Close()
		query := notebookQuery()
		var took notebookAnswer
		err = t.Time(func() (err error) {
			took, err = reader.ask(ctx, read.way, vpn.Addr(), query)
			return err
		}, reader.process.PID())
		if err != nil {
			return err
		}
		t.Seconds = took.Seconds
		var runs float64
		err = s.db.QueryRowContext(ctx, "SELECT count(*) FROM system.runtime.queries WHERE query = '"+query+"'").Scan(&runs)
		if err != nil {
			return err
		}
		counts := vpn.Counts()
		read.megabytes = append(read.megabytes, float64(counts.ToClient+counts.ToServer)/1e6)
		read.cuts, read.runs = append(read.cuts, float64(counts.Cuts)), append(read.runs, runs)
		t.Answer, err = reader.summary(ctx)
		return err
	}}
}
