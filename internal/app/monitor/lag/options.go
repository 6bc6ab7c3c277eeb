package lag

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"lakegate/bridge/progress"
)

// The samples: the longest delay in a layer's last commit, or a percentile of its changes in the Window.
const (
	Latest = "latest"
	P50    = "p50"
	P95    = "p95"
	P99    = "p99"
)

// Options say what a report holds. The zero value is the latest sample of all tables, with no history.
type Options struct {
	Sample string
	// History is how far back each layer's history goes.
	History time.Duration
	// Tables limits the report to those that are named, or matched by a pattern.
	Tables []string
}

// Validate reports every problem.
func (o Options) Validate() error {
	var problems []error
	if !slices.Contains([]string{"", Latest, P50, P95, P99}, o.Sample) {
		problems = append(problems, fmt.Errorf("sample is %.40q: choose latest, p50, p95 or p99", o.Sample))
	}
	if o.History < 0 || o.History > progress.MaxHistory {
		problems = append(problems, fmt.Errorf("history is %s: choose at most 24h", o.History))
	}
	return errors.Join(problems...)
}

// ParseQuery reads the parameters of /api/v1/lag: sample, history and table. Its errors are the caller's mistakes.
func ParseQuery(query url.Values) (Options, error) {
	history, err := time.ParseDuration(cmp.Or(query.Get("history"), "0"))
	if err != nil {
		return Options{}, fmt.Errorf("history is %.40q: write a duration such as 1h", query.Get("history"))
	}
	o := Options{Sample: query.Get("sample"), History: history, Tables: query["table"]}
	return o, o.Validate()
}

// Query is what asks another process for its part of the report. That has all its tables, which the lanes' figures need.
func (o Options) Query() string {
	return url.Values{"sample": {o.sample()}, "history": {o.History.String()}}.Encode()
}

func (o Options) sample() string { return cmp.Or(o.Sample, Latest) }

// pick returns the sample's figure. It falls back on the latest for a layer that has only been loaded.
func pick(f progress.Percentiles, sample string) progress.Split {
	if split := map[string]progress.Split{P50: f.P50, P95: f.P95, P99: f.P99}[sample]; split != (progress.Split{}) {
		return split
	}
	return f.Latest
}
