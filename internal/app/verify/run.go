// Package verify is `lakegate verify` and `lakegate repair`. Verify reads all of a table's files, compares its copies with the
// source, or else with each other, checks its exports, and writes the report for an auditor. It changes no rows.
// Both work whether or not a bridge is running.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakegate/internal/app/config"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
)

// verifier is one run of verify.
type verifier struct {
	*session
	options Options
	summary *Summary
}

// Run checks the tables that the arguments name, or all if there are none. What it finds is in the summary; an error means
// that the run could not be finished. The same arguments and options then resume it.
func Run(ctx context.Context, cfg *config.Config, args []string, o Options) (*Summary, error) {
	s, err := openSession(cfg, o.Common)
	if err != nil {
		return nil, err
	}
	defer s.bridge.Close()
	defer s.meter.clear()
	v := &verifier{session: s, options: o, summary: newSummary(args, o)}
	tables, err := v.tables(ctx, args)
	if err != nil {
		return nil, err
	}
	if err := v.openSource(ctx); err != nil {
		return nil, err
	}
	finished := openJournal(cfg.DataDir, v.request(args), o.Restart)
	s.meter.tables = len(tables)
	for i, table := range tables {
		report := finished.find(table)
		if report == nil {
			s.meter.begin(i, table)
			if report, err = v.checkTable(ctx, table, IsOneTable(args)); err != nil {
				return nil, interrupted(err, i, len(tables))
			}
			if i+1 < len(tables) {
				finished.add(report)
			}
		}
		v.summary.add(report)
		if err := s.print(report); err != nil {
			return nil, err
		}
	}
	finished.remove()
	v.summary.finish()
	return v.summary, nil
}

func interrupted(cause error, done, tables int) error {
	if done == 0 {
		return cause
	}
	return fmt.Errorf("%w\n%d of %d tables are done. Run the same command again to go on", cause, done, tables)
}

// tables takes no arguments as the bridge's tables, and the others that the config exports.
func (v *verifier) tables(ctx context.Context, args []string) ([]string, error) {
	if len(args) > 0 {
		return v.bridge.Expand(ctx, args)
	}
	tables, err := v.bridge.LiveTables(ctx)
	if err != nil {
		return nil, err
	}
	for _, export := range v.config.Exports {
		exported, err := v.exported(ctx, export)
		if err != nil {
			return nil, err
		}
		for _, table := range exported {
			name, err := v.config.TableName(table)
			short, _, isLayer := v.config.Bridge.Locate(name)
			if err == nil && !(isLayer && slices.Contains(tables, short)) && !errors.Is(v.checkRetired(ctx, short), lake.ErrRetired) {
				tables = append(tables, table)
			}
		}
	}
	if len(tables) == 0 {
		return nil, errors.New("there is no table to verify: check which lake this is")
	}
	return pattern.Expand(tables, nil)
}

// openSource fails at once if a source that is needed is down.
func (v *verifier) openSource(ctx context.Context) error {
	if !v.bridge.HasSource() || !v.options.wants(sourceCheck) {
		return nil
	}
	db, err := v.reachSource(ctx)
	if err != nil {
		return fmt.Errorf("%w\nNothing was compared. To check lakegate's own copies without the source, leave it out of --only, as in --only files", err)
	}
	v.summary.Source = db.String()
	return nil
}

// request is all that makes two runs the same. It holds secrets.
func (v *verifier) request(args []string) string {
	o := v.options
	exports := v.config.Exports
	return fmt.Sprintf("%q %q %q %q %q %q %+v %d %v %v %q", args, o.Only, v.summary.Source, o.Postgres, v.config.Catalogs.Lake, o.Export.To,
		exports, o.Limit, o.Download, o.AssumeIdle, o.Version)
}

// checkTable reports a table that can't be found as incomplete, unless it is the only one.
func (v *verifier) checkTable(ctx context.Context, table string, only bool) (*Report, error) {
	c := &checker{verifier: v, name: table, report: &Report{Table: table, Began: time.Now().UTC(), Trust: lag.Explain(table)}}
	err := c.findLayers(ctx)
	if err == nil {
		err = c.run(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && (only || errors.As(err, new(sourceDown))):
		return nil, err
	case err != nil:
		c.report.addError(err)
	}
	c.report.Ended = time.Now().UTC()
	c.report.setVerdict()
	return c.report, nil
}

func (s *session) checkRetired(ctx context.Context, table string) error {
	t, err := s.bridge.TableNamed(strings.ToLower(table))
	if err != nil {
		return err
	}
	return s.bridge.CheckRetired(ctx, t)
}
