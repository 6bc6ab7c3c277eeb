package monitor

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/exporters/status"
	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/ui"
	"lakegate/internal/app/monitor/lag"
)

// withheld stands in for a problem's message, which can quote a row's values.
const withheld = "A token made with --operator shows the cause, as does lakegate lag on the bridge's machine."

// exportsReport is /api/v1/exports.
type exportsReport struct {
	At      time.Time       `json:"generated_at"`
	Exports []status.Export `json:"exports"`
	// Incomplete says why some may be missing.
	Incomplete string `json:"incomplete,omitempty"`
}

// forGateway is what the gateway serves of the other parts.
func (r *Reports) forGateway() ui.Reports {
	lags, exports := newReportCache[lag.Report](), newReportCache[exportsReport]()
	return ui.Reports{
		Lag: func(ctx context.Context, caller access.Caller, query url.Values) (any, error) {
			options, err := lag.ParseQuery(query)
			if err != nil {
				return nil, fault.New(fault.BadRequest, "%v", err)
			}
			if view := query.Get("view"); view != "" && view != "propagation" && view != "backlog" {
				return nil, fault.New(fault.BadRequest, "view is %.40q: choose propagation or backlog", view)
			}
			report, err := lags.get(ctx, fmt.Sprintf("%#v", options), func(ctx context.Context) (lag.Report, error) { return r.gatherLag(ctx, options) })
			if !caller.Operator {
				report = withholdLag(report)
			}
			return report, err
		},
		Exports: func(ctx context.Context, caller access.Caller, _ url.Values) (any, error) {
			report, err := exports.get(ctx, "", func(ctx context.Context) (exportsReport, error) {
				found, err := r.allExports(ctx)
				report := exportsReport{At: time.Now().UTC(), Exports: append([]status.Export{}, found...)}
				if err != nil {
					report.Incomplete = err.Error()
				}
				return report, nil
			})
			if !caller.Operator {
				report = withholdExports(report)
			}
			return report, err
		},
	}
}

func withholdExports(report exportsReport) exportsReport {
	report.Exports = slices.Clone(report.Exports)
	for i := range report.Exports {
		if report.Exports[i].Problem != "" {
			report.Exports[i].Problem = withheld
		}
	}
	if report.Incomplete != "" {
		report.Incomplete = "Some exports couldn't be read. A token made with --operator shows which."
	}
	return report
}

// withholdLag takes out all that can quote a value or name a column. It copies what it changes, since other callers share the report.
func withholdLag(report lag.Report) lag.Report {
	report.Tables = slices.Clone(report.Tables)
	for i := range report.Tables {
		table := &report.Tables[i]
		table.Problems = slices.Clone(table.Problems)
		for j := range table.Problems {
			table.Problems[j].Message = withheld
		}
		table.Unconfirmed = slices.Clone(table.Unconfirmed)
		for j := range table.Unconfirmed {
			table.Unconfirmed[j].Detail = withheld
		}
		table.SchemaChanges, table.Uncompared = []change.SchemaChange{}, nil
		if table.Check != nil && table.Check.Problem != "" {
			table.Check = new(*table.Check)
			table.Check.Problem = withheld
		}
	}
	report.Exports = slices.Clone(report.Exports)
	for i := range report.Exports {
		if report.Exports[i].Problem != "" {
			report.Exports[i].Problem = withheld
		}
	}
	report.Groups = slices.Clone(report.Groups)
	for i, g := range report.Groups {
		if g.Latest != nil && len(g.Latest.Doubts) > 0 {
			report.Groups[i].Latest = new(*g.Latest)
			report.Groups[i].Latest.Doubts = []string{withheld}
		}
	}
	return report
}
