package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lakegate/bridge/compare"
	"lakegate/bridge/layers"
	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor/lag"
)

// RepairOptions choose what repair may do.
type RepairOptions struct {
	Common
	DryRun bool
	// AllowDeletes lets it delete any share of a table.
	AllowDeletes bool
	// Ask puts a question to the operator, and reports whether the answer is yes. It is nil if there is nobody to ask.
	Ask func(ctx context.Context, question string) bool
}

// Repair makes each table equal its source. It goes on after a table that fails, but not after a source that does: then it
// returns an error, with the tables that it had come to.
func Repair(ctx context.Context, cfg *config.Config, args []string, o RepairOptions) (*Repairs, error) {
	s, err := openSession(cfg, o.Common)
	if err != nil {
		return nil, err
	}
	defer s.bridge.Close()
	defer s.meter.clear()
	if !s.bridge.HasSource() {
		return nil, errors.New("there is no source to repair from: " + sourceAdvice)
	}
	tables, err := s.bridge.Expand(ctx, args)
	if err != nil {
		return nil, err
	}
	if _, err := s.reachSource(ctx); err != nil {
		return nil, fmt.Errorf("%w\nNothing was changed", err)
	}
	repairs := &Repairs{Format: reportFormat, Verdict: compare.Equal}
	s.meter.tables = len(tables)
	for i, table := range tables {
		s.meter.begin(i, table)
		report := &RepairReport{Table: table, Verdict: compare.Incomplete, Trust: lag.Explain(table)}
		report.setError(s.repairTable(ctx, report, o))
		repairs.add(report)
		err := s.print(report)
		if ctx.Err() != nil || errors.As(report.failure, new(sourceDown)) {
			err = errors.Join(err, interrupted(report.failure, i, len(tables)))
		}
		if err != nil {
			return repairs, err
		}
	}
	return repairs, nil
}

func (s *session) repairTable(ctx context.Context, report *RepairReport, o RepairOptions) error {
	found, err := s.findOwnTable(ctx, report.Table)
	if err != nil {
		return err
	}
	t, options := found.table, o.comparing(s.meter)
	options.DryRun, options.AllowDeletes = o.DryRun, o.AllowDeletes
	if !o.DryRun {
		forgetTable(s.config.DataDir, t.Name)
	}
	s.meter.stage(string(compare.Comparing))
	report.Source, err = compare.Repair(ctx, s.bridge, t, options)
	question, asks := errors.AsType[*compare.Question](err)
	if asks && s.confirmDeletes(ctx, question, o) {
		options.AllowDeletes = true
		report.Source, err = compare.Repair(ctx, s.bridge, t, options)
	}
	if report.Source != nil {
		report.Verdict = report.Source.Verdict
	}
	if err != nil {
		return s.explain(ctx, t, err)
	}
	trust, err := layers.Trust(ctx, s.bridge, t)
	report.Trust = lag.Explain(t.Name, trust)
	return err
}

// findOwnTable fails unless the bridge loads the table.
func (s *session) findOwnTable(ctx context.Context, name string) (*Table, error) {
	found, err := FindTable(ctx, s.bridge, name)
	if err != nil {
		return nil, err
	}
	if found != nil {
		return found, s.bridge.CheckRetired(ctx, found.table)
	}
	if strings.Contains(name, ".") {
		return nil, errors.New("only a table that lakegate loads can be repaired: give its short name, without a schema")
	}
	t, err := s.bridge.TableNamed(name)
	if err != nil {
		return nil, err
	}
	return nil, s.bridge.NoTableError(ctx, t)
}

func (s *session) confirmDeletes(ctx context.Context, q *compare.Question, o RepairOptions) bool {
	if o.Ask == nil || o.DryRun || q.Deletes == 0 {
		return false
	}
	s.meter.clear()
	return o.Ask(ctx, fmt.Sprintf("%d of the %d rows of %s are not in the source. It may be the wrong database, or hide rows from this role.\nDelete them from every copy?",
		q.Deletes, q.Rows, q.Table))
}
