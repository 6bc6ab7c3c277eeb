package bench

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"time"

	_ "github.com/trinodb/trino-go-client/trino" // registers the driver

	"lakegate/internal/dev/stack"
)

// A lineitemTrino has TPC-H's lineitem in memory. It is not the stack's Trino, which may run without Java's
// optimising compiler: that would slow the peers most.
type lineitemTrino struct {
	address string // HOST:PORT
	db      *sql.DB
	process *stack.Process
	dir     string
	unused  *time.Timer
}

// spareTrino is the one that the last benchmark used. Loading one takes half a minute, so it waits a moment for the next.
var spareTrino *lineitemTrino

func takeLineitemTrino(ctx context.Context, r *Run) (_ *lineitemTrino, err error) {
	if spareTrino != nil && spareTrino.unused.Stop() {
		return spareTrino, nil
	}
	t := new(lineitemTrino)
	if t.dir, err = os.MkdirTemp(r.Stack.Dir, "lineitem-"); err != nil {
		return nil, err
	}
	url, process, err := r.Stack.StartTrino(ctx, spoolingTrino(t.dir, r.Stack.S3))
	if err != nil {
		return nil, err
	}
	t.address, t.process = strings.TrimPrefix(url, "http://"), process
	if err := t.load(ctx, r.Scale(1_000_000)); err != nil {
		t.stop()
		return nil, err
	}
	return t, nil
}

// spoolingTrino spools for the clients that ask. Segments pass through the coordinator, since only one port is open
// across the link, and aren't encrypted, which MinIO does only under TLS.
func spoolingTrino(dir string, s3 stack.S3) stack.TrinoOptions {
	key := make([]byte, 32)
	rand.Read(key)
	return stack.TrinoOptions{
		Dir: dir, Optimized: true, Plugins: []string{"spooling-filesystem"},
		Config: map[string]string{
			"http-server.process-forwarded":       "true", // for trino-gateway
			"protocol.spooling.enabled":           "true",
			"protocol.spooling.shared-secret-key": base64.StdEncoding.EncodeToString(key),
			"protocol.spooling.retrieval-mode":    "coordinator_proxy",
		},
		Files: map[string]string{"etc/spooling-manager.properties": fmt.Sprintf(`spooling-manager.name=filesystem
fs.s3.enabled=true
fs.location=s3://%s/spooling/
fs.segment.encryption=false
s3.path-style-access=true
s3.endpoint=%s
s3.region=%s
s3.aws-access-key=%s
s3.aws-secret-key=%s
`, s3.Bucket, s3.Endpoint, s3.Region, s3.AccessKey, s3.SecretKey)},
	}
}

func (t *lineitemTrino) load(ctx context.Context, lastOrder int) (err error) {
	if t.db, err = sql.Open("trino", "http://setup@"+t.address); err != nil {
		return err
	}
	// For a moment after it has started, Trino has no node to run a query on.
	err = t.process.Await(ctx, func(ctx context.Context) error {
		return t.db.QueryRowContext(ctx, "SELECT max(name) FROM tpch.tiny.region").Scan(new(string))
	})
	if err != nil {
		return err
	}
	_, err = t.db.ExecContext(ctx, fmt.Sprintf("CREATE TABLE memory.default.lineitem AS SELECT * FROM tpch.sf1.lineitem WHERE orderkey <= %d", lastOrder))
	return err
}

func (t *lineitemTrino) release() { spareTrino, t.unused = t, time.AfterFunc(3*time.Second, t.stop) }

func (t *lineitemTrino) stop() {
	if t.db != nil {
		_ = t.db.Close()
	}
	t.process.Kill()
	_ = os.RemoveAll(t.dir) // or it goes with the stack's folder
}
