package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"lakegate/internal/dev/link"
)

func init() {
	register("notebook-readers", withNotebookSite(notebookReaders))
	register("notebook-spark", withNotebookSite(notebookSpark))
}

func notebookSpark(ctx context.Context, s *notebookSite) error {
	r := s.run
	jar, err := r.Stack.Cache.Jar(ctx, "io.trino:trino-jdbc:484")
	if err != nil {
		return err
	}
	java, err := filepath.EvalSymlinks(r.Stack.Java)
	if err != nil {
		return err
	}
	reader, err := s.newReader(ctx, "TRINO_JDBC_JAR="+jar, "JAVA_HOME="+filepath.Join(java, "../.."))
	if err != nil {
		return err
	}
	jdbc := &notebookRead{name: "Spark's JDBC reader, with Trino's spooling", way: "spark_jdbc", server: s.trino, shape: link.VPN}
	source := &notebookRead{name: "lakegate's data source", way: "spark_source", server: s.gateway, shape: link.VPN}
	results, err := r.CompareLong(ctx, s.contender(reader, jdbc), s.contender(reader, source))
	if err != nil {
		return err
	}
	r.Ratio("speed, to JDBC", results[0].Seconds, results[1].Seconds, AtLeast(3))
	return nil
}

func notebookReaders(ctx context.Context, s *notebookSite) error {
	readers, err := s.newReaders(ctx, 10)
	if err != nil {
		return err
	}
	var linkBusy, coresBusy, spread []float64
	r := s.run
	_, err = r.CompareLong(ctx, Contender{Name: "ten readers on one link", Run: func(ctx context.Context, t *Trial) error {
		vpn, err := link.Open(s.gateway, link.VPN)
		if err != nil {
			return err
		}
		defer vpn.Close()
		var seconds []float64
		narrowing := ""
		if t.Round == 0 {
			narrowing = fmt.Sprintf(" WHERE orderkey <= %d", r.Scale(100_000)) // ten tenths are enough to warm up
		}
		err = t.Time(func() (err error) {
			seconds, err = notebookReadTogether(ctx, readers, vpn.Addr(), narrowing)
			return err
		}, s.pids...)
		if err != nil {
			return err
		}
		if t.Round > 0 {
			linkBusy = append(linkBusy, 100*float64(vpn.Counts().ToClient*8)/float64(link.VPN.BitsPerSecond)/t.Seconds)
			coresBusy = append(coresBusy, 100*t.CPUSeconds/float64(runtime.NumCPU())/t.Seconds)
			spread = append(spread, slices.Max(seconds)/slices.Min(seconds))
		}
		t.Answer, err = notebookAgreement(ctx, readers)
		return err
	}})
	if err != nil {
		return err
	}
	r.Figure("link busy", median(linkBusy), "%", Target{})
	r.Figure("cores busy", median(coresBusy), "%", Target{})
	r.Figure("the busier of the two", max(median(linkBusy), median(coresBusy)), "%", AtLeast(80))
	r.Ratio("slowest reader, to fastest, at worst", slices.Max(spread), 1, AtMost(2))
	return nil
}

func notebookReadTogether(ctx context.Context, readers []*notebookReader, address, narrowing string) ([]float64, error) {
	seconds, failures := make([]float64, len(readers)), make([]error, len(readers))
	var all sync.WaitGroup
	for i, reader := range readers {
		all.Go(func() {
			took, err := reader.ask(ctx, "package", address, notebookQuery()+narrowing)
			seconds[i], failures[i] = took.Seconds, err
		})
	}
	all.Wait()
	return seconds, errors.Join(failures...)
}

// notebookAgreement returns the summary that all readers give.
func notebookAgreement(ctx context.Context, readers []*notebookReader) (string, error) {
	summaries, failures := make([]string, len(readers)), make([]error, len(readers))
	var all sync.WaitGroup
	for i, reader := range readers {
		all.Go(func() { summaries[i], failures[i] = reader.summary(ctx) })
	}
	all.Wait()
	summaries = slices.Compact(summaries)
	if len(summaries) > 1 {
		failures = append(failures, fmt.Errorf("one reader has %s, and another %s", summaries[0], summaries[1]))
	}
	return summaries[0], errors.Join(failures...)
}
