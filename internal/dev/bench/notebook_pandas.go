package bench

import (
	"context"
	"path/filepath"
	"slices"

	"lakegate/internal/dev/link"
	"lakegate/internal/dev/stack"
)

func init() {
	register("notebook-pandas", withNotebookSite(notebookPandas))
	register("notebook-lan", withNotebookSite(notebookLAN))
}

const (
	spooledPeer    = "Trino's Python client, with Trino's spooling"
	connectorXPeer = "ConnectorX, on 4 partitions"
)

// pandasContenders gives each read a process of its own, so that its peak memory is its own.
func (s *notebookSite) pandasContenders(ctx context.Context, contender func(*notebookReader, *notebookRead) Contender, reads ...*notebookRead) ([]Contender, error) {
	bin, err := s.run.Stack.Cache.Bin(ctx, stack.ConnectorX)
	if err != nil {
		return nil, err
	}
	var contenders []Contender
	for _, read := range reads {
		reader, err := s.newReaderOn(ctx, filepath.Join(bin, "python"))
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, contender(reader, read))
	}
	return contenders, nil
}

func notebookPandas(ctx context.Context, s *notebookSite) error {
	cutting := link.VPN
	cutting.CutEvery = 3_000_000
	sound := &notebookRead{name: "lakegate", way: "package", server: s.gateway, shape: link.VPN}
	cut := &notebookRead{name: "lakegate, cut each 3 MB", way: "package", server: s.gateway, shape: cutting}
	stock := &notebookRead{name: "Trino's Python client", way: "stock_client", server: s.trino, shape: link.VPN}
	spooled := &notebookRead{name: spooledPeer, way: "stock_spooled", server: s.trino, shape: link.VPN}
	connectorX := &notebookRead{name: connectorXPeer, way: "connectorx", server: s.trino, shape: link.VPN}
	contenders, err := s.pandasContenders(ctx, s.contender, sound, cut, stock, spooled, connectorX)
	if err != nil {
		return err
	}
	r := s.run
	results, err := r.CompareLong(ctx, contenders...)
	if err != nil {
		return err
	}
	r.Ratio("speed, to Trino's client", results[2].Seconds, results[0].Seconds, AtLeast(5))
	r.Ratio("speed, to Trino's spooling", results[3].Seconds, results[0].Seconds, AtLeast(5))
	r.Ratio("speed, to ConnectorX", results[4].Seconds, results[0].Seconds, AtLeast(5))
	r.Ratio("client's CPU, to Trino's client", results[0].CPUSeconds, results[2].CPUSeconds, AtMost(0.2))
	for _, read := range []*notebookRead{sound, stock, spooled, connectorX} {
		r.Figure("on the link, "+read.name, median(read.megabytes), "MB", Target{})
	}
	r.Figure("cuts in a read", median(cut.cuts), "", Target{})
	r.Ratio("bytes with cuts, to without", median(cut.megabytes), median(sound.megabytes), AtMost(1.15))
	r.Ratio("most runs of a query with cuts", slices.Max(cut.runs), 1, AtMost(1))
	return nil
}

func notebookLAN(ctx context.Context, s *notebookSite) error {
	contenders, err := s.pandasContenders(ctx, s.withNoLink,
		&notebookRead{name: "lakegate", way: "package", server: s.gateway},
		&notebookRead{name: spooledPeer, way: "stock_spooled", server: s.trino},
		&notebookRead{name: connectorXPeer, way: "connectorx", server: s.trino})
	if err != nil {
		return err
	}
	r := s.run
	results, err := r.Compare(ctx, contenders...)
	if err != nil {
		return err
	}
	r.Ratio("speed, to Trino's spooling", results[1].Seconds, results[0].Seconds, Target{})
	r.Ratio("speed, to ConnectorX", results[2].Seconds, results[0].Seconds, AtLeast(1.2))
	return nil
}

// withNoLink counts the servers' CPU too, since with no link that is what a read waits for.
func (s *notebookSite) withNoLink(reader *notebookReader, read *notebookRead) Contender {
	return Contender{Name: read.name, Run: func(ctx context.Context, t *Trial) error {
		var took notebookAnswer
		err := t.Time(func() (err error) {
			took, err = reader.ask(ctx, read.way, read.server, notebookQuery())
			return err
		}, s.pids...)
		if err != nil {
			return err
		}
		t.Seconds = took.Seconds
		t.Answer, err = reader.summary(ctx)
		return err
	}}
}
