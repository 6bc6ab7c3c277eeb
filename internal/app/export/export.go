// Package export runs `lakegate export`: one export of each table, with a report and a progress bar.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"lakegate/exporters/publish"
	"lakegate/internal/app/config"
	"lakegate/internal/pattern"
)

// Options are the settings that only the command has, and no entry of exports.
type Options struct {
	DryRun bool
	// Text receives each table's report as soon as that table, or its group, is done.
	Text io.Writer
	// Progress is a terminal on which to draw a bar, or nil.
	Progress io.Writer
}

// Report is what an export did, or would do.
type Report struct {
	Tables []fmt.Stringer      `json:"tables"`
	Cuts   []publish.CutResult `json:"cuts,omitempty"`
}

// Once continues after a table or a group that fails, and reports on the others. The report is nil if it couldn't start.
func Once(ctx context.Context, cfg *config.Config, export publish.Config, options Options) (*Report, error) {
	exporter, err := publish.New(export)
	if err != nil {
		return nil, err
	}
	opened, err := cfg.OpenLake(ctx, false)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	if !options.DryRun {
		var stop context.CancelFunc
		ctx, stop = exporter.InWindow(ctx)
		defer stop()
	}
	source := cfg.ExportSource(opened)
	tables, err := export.Expand(ctx, source)
	if err == nil {
		tables, err = pattern.Expand(tables, nil) // which refuses the patterns that are left
	}
	if err != nil {
		return nil, err
	}
	exporter = exporter.Of(tables)
	r := &run{Options: options, exporter: exporter, source: source, report: Report{Tables: []fmt.Stringer{}}}
	var problems []error
	for _, part := range exporter.Parts(r.source) {
		err := r.export(ctx, part)
		problems = append(problems, r.flush())
		if err != nil && ctx.Err() != nil {
			problems = append(problems, fmt.Errorf("interrupted at %s (%w); run the command again to resume", strings.Join(part.Tables, ", "), context.Cause(ctx)))
			break
		}
		problems = append(problems, err)
	}
	return &r.report, errors.Join(problems...)
}

type run struct {
	Options
	exporter *publish.Exporter
	source   publish.Source
	report   Report
	// text waits until the progress bar is gone.
	text strings.Builder
}

func (r *run) export(ctx context.Context, part publish.Part) error {
	if r.DryRun {
		return r.estimate(ctx, part)
	}
	if r.Progress != nil {
		bar := progressBar{out: r.Progress}
		r.exporter.OnProgress = bar.show
		defer bar.clear()
	}
	if part.Group == "" {
		result, err := r.exporter.Export(ctx, r.source, part.Tables[0])
		if err == nil {
			r.addResult(result)
		}
		return err
	}
	cuts, err := r.exporter.ExportGroup(ctx, r.source, part.Tables)
	for _, cut := range cuts {
		for _, result := range cut.Tables {
			r.addResult(result)
		}
		r.report.Cuts = append(r.report.Cuts, cut)
		r.say(cut, cut.SQL, cut.Committed && cut.Version == 0)
	}
	return err
}

func (r *run) estimate(ctx context.Context, part publish.Part) (err error) {
	estimates := make([]publish.Estimate, 1)
	if part.Group != "" {
		estimates, err = r.exporter.EstimateGroup(ctx, r.source, part.Tables)
	} else if estimates[0], err = r.exporter.Estimate(ctx, r.source, part.Tables[0]); err != nil {
		return err
	}
	for _, estimate := range estimates {
		r.report.Tables = append(r.report.Tables, estimate)
		r.say(estimate, estimate.SQL, true)
	}
	return err
}

// addResult shows the statement that registers the copy only when the copy is new.
func (r *run) addResult(result publish.Result) {
	r.report.Tables = append(r.report.Tables, result)
	r.say(result, result.SQL, result.Committed && result.Version == 0)
}

func (r *run) say(report fmt.Stringer, sql string, withSQL bool) {
	r.text.WriteString(report.String() + "\n")
	if withSQL && sql != "" {
		r.text.WriteString(sql + "\n")
	}
}

func (r *run) flush() error {
	defer r.text.Reset()
	_, err := io.WriteString(r.Text, r.text.String())
	return err
}
