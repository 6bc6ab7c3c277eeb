package share

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Status is the state of all tables, for the provider's operator: a problem can name a path.
type Status struct {
	At     time.Time     `json:"generated_at"`
	Tables []TableStatus `json:"tables"`
}

// TableStatus is the state of one table of one share.
type TableStatus struct {
	// Name is share.schema.table, and Source the table in the lake.
	Name   string `json:"name"`
	Source string `json:"source"`
	// Served is true if recipients can read it now. Rows and Bytes are what they then get.
	Served bool  `json:"served"`
	Rows   int64 `json:"rows"`
	Bytes  int64 `json:"bytes"`
	// Checked is when the newest version's rows were last the table's.
	Checked time.Time `json:"checked,omitzero"`
	// Loading is set while the table waits for the rest of its rows, which is no Problem.
	Loading bool `json:"loading,omitempty"`
	// Problem is why the last advance failed.
	Problem string `json:"problem,omitempty"`
}

// Status reports on every table.
func (s *Server) Status() Status {
	status := Status{At: time.Now().UTC(), Tables: []TableStatus{}}
	for _, share := range s.served().shares {
		for _, t := range share.tables {
			status.Tables = append(status.Tables, t.status())
		}
	}
	return status
}

func (t *table) status() TableStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, err := t.listLocked(0)
	status := TableStatus{Name: t.String(), Source: t.source.String(), Served: err == nil}
	for _, p := range l.pieces {
		status.Rows, status.Bytes = status.Rows+p.Rows, status.Bytes+p.Size
	}
	if current := t.current(); current != nil {
		status.Checked = current.Checked
	}
	status.Loading = t.loading()
	if t.problem != nil && !status.Loading {
		status.Problem = t.problem.Error()
	}
	return status
}

var (
	checkedMetric = prometheus.NewDesc("lakegate_share_checked_timestamp_seconds",
		"When the rows that recipients see were last the table's current ones.", []string{"share", "table"}, nil)
	failingMetric    = prometheus.NewDesc("lakegate_share_failing", "1 if the table's last advance failed.", []string{"share", "table"}, nil)
	everyMetric      = prometheus.NewDesc("lakegate_share_interval_seconds", "The pause between two looks at the table.", []string{"share", "table"}, nil)
	cacheMetric      = prometheus.NewDesc("lakegate_share_cache_bytes", "The share's files on local disk.", []string{"share"}, nil)
	cacheLimitMetric = prometheus.NewDesc("lakegate_share_cache_limit_bytes", "The share's cache_bytes.", []string{"share"}, nil)
)

// Describe implements prometheus.Collector.
func (s *Server) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{checkedMetric, failingMetric, everyMetric, cacheMetric, cacheLimitMetric} {
		out <- metric
	}
}

// Collect implements prometheus.Collector.
func (s *Server) Collect(out chan<- prometheus.Metric) {
	gauge := func(metric *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, share := range s.served().shares {
		gauge(cacheMetric, share.cache.used.Load(), share.name)
		gauge(cacheLimitMetric, int64(share.cache.limit), share.name)
		for _, t := range share.tables {
			var checked, failing int64
			status := t.status()
			if !status.Checked.IsZero() {
				checked = status.Checked.Unix()
			}
			if status.Problem != "" {
				failing = 1
			}
			gauge(checkedMetric, checked, share.name, t.schema+"."+t.name)
			gauge(failingMetric, failing, share.name, t.schema+"."+t.name)
			gauge(everyMetric, int64(share.Every.Seconds()), share.name, t.schema+"."+t.name)
		}
	}
}
