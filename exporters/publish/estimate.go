package publish

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/internal/textfmt"
)

// assumedBandwidth is the link for which an export with no cap is estimated.
const assumedBandwidth = "50Mbit/s"

// Estimate is what an export would do.
type Estimate struct {
	Table          string `json:"table"`
	Location       string `json:"location"`
	Cut            string `json:"cut,omitempty"`
	SourceSnapshot int64  `json:"source_snapshot,string"`
	Rows           int64  `json:"rows"`
	WouldCommit    bool   `json:"would_commit"`
	Files          int    `json:"files_to_send"`
	Vectors        int    `json:"vectors_to_send"`
	FilesRemoved   int    `json:"files_to_remove"`
	// Bytes goes by the source's sizes, so it is high for micro-files, which shrink when they are merged.
	Bytes int64 `json:"bytes_to_send"`
	// Seconds is what Bytes take at Bandwidth.
	Seconds   float64 `json:"seconds"`
	Bandwidth string  `json:"bandwidth"`
	SQL       string  `json:"sql,omitempty"`
}

// Estimate plans an export, and writes nothing but its row index. It fails where the export would be refused.
func (e *Exporter) Estimate(ctx context.Context, source Source, table string) (Estimate, error) {
	estimate, err := inAnySpelling(table, func(table string) (Estimate, error) {
		estimate, err := e.estimate(ctx, source, table)
		estimate.Table, estimate.Location = table, e.destination.url(table)
		return estimate, err
	})
	if err != nil {
		return Estimate{}, fmt.Errorf("export %s: %w", table, err)
	}
	estimate.Bandwidth = cmp.Or(e.config.Bandwidth, assumedBandwidth)
	rate, err := parseBandwidth(estimate.Bandwidth)
	estimate.Seconds = float64(estimate.Bytes) / float64(rate)
	return estimate, err
}

func (e *Exporter) estimate(ctx context.Context, source Source, table string) (Estimate, error) {
	if e.config.Format == FormatAutoLoader {
		s, err := e.beginStream(ctx, source, table)
		if err != nil {
			return Estimate{}, err
		}
		files, bytes := s.Pending()
		return Estimate{SourceSnapshot: s.View.ID, Rows: s.Last(), WouldCommit: files > 0, Files: files, Bytes: bytes}, nil
	}
	p, err := e.begin(ctx, source, table, true)
	if err != nil {
		return Estimate{}, err
	}
	definition, err := p.definition()
	estimate := Estimate{
		SourceSnapshot: p.view.ID, Rows: p.Rows, WouldCommit: p.needsCommit(definition),
		Files: len(p.plan.Send), FilesRemoved: len(p.plan.Remove), Bytes: p.plan.Bytes(), SQL: p.SQL,
	}
	for _, file := range p.plan.Send {
		estimate.addVector(file.Dead())
	}
	for _, kept := range p.plan.UpdateVectors {
		estimate.addVector(kept.Dead)
	}
	return estimate, err
}

func (e *Estimate) addVector(dead *roaring64.Bitmap) {
	if !dead.IsEmpty() {
		dead.RunOptimize()
		e.Vectors, e.Bytes = e.Vectors+1, e.Bytes+int64(dead.GetSerializedSizeInBytes())
	}
}

func (e Estimate) String() string {
	if !e.WouldCommit {
		return fmt.Sprintf("%s: no change; nothing would be sent to %s", e.Table, e.Location)
	}
	took := max(time.Duration(e.Seconds*float64(time.Second)).Round(time.Second), time.Second)
	return fmt.Sprintf("%s: would send %s and %s to %s, about %s, in %s at %s", e.Table, textfmt.Count(e.Files, "file"),
		textfmt.Count(e.Vectors, "deletion vector"), e.Location, textfmt.Count(e.Bytes, "byte"), took, e.Bandwidth)
}
