package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"lakegate/internal/dev/link"
)

func init() { register("notebook-repeat", withNotebookSite(notebookRepeat)) }

const repeatedTable = "memory.default.repeated"

// A repeatedRead finds lineitem with one row in a hundred changed so many times, and perhaps shuffled.
type repeatedRead struct {
	name     string
	changes  int
	shuffled bool
	// percent is the most that it may cost of the first read's bytes.
	percent float64
}

// repeatedReads follow a first read, and each other.
var repeatedReads = []repeatedRead{
	{"unchanged", 0, false, 1},
	{"1% changed", 1, false, 5},
	{"unchanged, shuffled", 1, true, 1},
	{"1% changed, shuffled", 2, true, 5},
}

func notebookRepeat(ctx context.Context, s *notebookSite) (err error) {
	plain, err := s.newReader(ctx, "BENCH_CACHE=off")
	if err != nil {
		return err
	}
	keeping, err := s.newReader(ctx, "BENCH_CACHE="+filepath.Join(s.run.Dir, "cache"))
	if err != nil {
		return err
	}
	r := s.run
	firsts, err := r.Compare(ctx,
		s.contender(plain, &notebookRead{name: "a read with no cache", way: "package", server: s.gateway, shape: link.VPN}),
		s.contender(keeping, &notebookRead{name: "a first read into a cache", way: "package", server: s.gateway, shape: link.VPN}))
	if err != nil {
		return err
	}
	r.Ratio("time of a first read, to one with no cache", firsts[1].Seconds, firsts[0].Seconds, AtMost(1.05))

	// One link serves all, since a cache tells gateways apart by their addresses.
	vpn, err := link.Open(s.gateway, link.Shape{RoundTrip: link.VPN.RoundTrip, BitsPerSecond: 10_000_000})
	if err != nil {
		return err
	}
	defer vpn.Close()
	defer func() {
		_, dropped := s.db.ExecContext(ctx, "DROP TABLE IF EXISTS "+repeatedTable)
		err = errors.Join(err, dropped)
	}()
	first, fullBytes, err := s.readRepeated(ctx, vpn, keeping, plain, repeatedRead{name: "first"})
	if err != nil {
		return err
	}
	for _, read := range repeatedReads {
		took, bytes, err := s.readRepeated(ctx, vpn, keeping, plain, read)
		if err != nil {
			return err
		}
		r.Figure(read.name+": bytes, of the first read's", 100*bytes/fullBytes, "%", AtMost(read.percent))
		r.Ratio(read.name+": speed, to the first read", first.Seconds, took.Seconds, AtLeast(3))
	}
	return nil
}

// readRepeated makes the table anew, and reads it on a new connection. The oracle reads it in full.
func (s *notebookSite) readRepeated(ctx context.Context, vpn *link.Link, reader, oracle *notebookReader, read repeatedRead) (took Result, bytes float64, err error) {
	if err := s.fillRepeated(ctx, read); err != nil {
		return took, 0, err
	}
	const query = "SELECT * FROM " + repeatedTable
	before := vpn.Counts()
	took, err = s.run.Once(read.name+", at 10 Mbit/s", func(t *Trial) error {
		var answer notebookAnswer
		err := t.Time(func() (err error) {
			answer, err = reader.ask(ctx, "package", vpn.Addr(), query)
			return err
		}, reader.process.PID())
		t.Seconds = answer.Seconds
		return err
	})
	if err == nil {
		_, err = oracle.ask(ctx, "package", s.gateway, query)
	}
	if err == nil {
		_, err = notebookAgreement(ctx, []*notebookReader{reader, oracle})
	}
	after := vpn.Counts()
	return took, float64(after.ToClient + after.ToServer - before.ToClient - before.ToServer), err
}

func (s *notebookSite) fillRepeated(ctx context.Context, read repeatedRead) error {
	rows := fmt.Sprintf(`SELECT orderkey, partkey, suppkey, linenumber, quantity + IF((orderkey * 7 + linenumber * 13) %% 100 < %d, 1, 0) AS quantity,
		extendedprice, discount, tax, returnflag, linestatus, shipdate, commitdate, receiptdate, shipinstruct, shipmode, comment
		FROM memory.default.lineitem`, read.changes)
	if read.shuffled {
		rows += " ORDER BY random() LIMIT 100000000" // without a limit, Trino leaves the sort out
	}
	if _, err := s.db.ExecContext(ctx, "DROP TABLE IF EXISTS "+repeatedTable); err != nil {
		return err
	}
	_, err := s.db.ExecContext(ctx, "CREATE TABLE "+repeatedTable+" AS "+rows)
	return err
}
