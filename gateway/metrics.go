package gateway

import (
	"cmp"
	"strconv"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"lakegate/gateway/audit"
	"lakegate/gateway/clusters"
	"lakegate/gateway/queries"
)

const (
	metricPrefix = "lakegate_gateway_"
	// mountKey holds, in a request's gin context, the prefix of the mount that serves it.
	mountKey = "mount"
)

type metrics struct {
	registry          *prometheus.Registry
	requests, queries *prometheus.CounterVec
	repeats           *prometheus.CounterVec
	sent, rows, saved prometheus.Counter
	seconds           prometheus.Histogram
	rules             *prometheus.GaugeVec
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, labels)
	}
	return &metrics{
		registry: registry,
		requests: counter("requests_total", "HTTP requests, by route and status.", "route", "status"),
		queries:  counter("queries_total", "Queries that have ended or were refused.", "api", "outcome"),
		sent:     counter("sent_bytes_total", "Bytes of replies.").WithLabelValues(),
		rows:     counter("rows_total", "Rows of the queries that have ended.").WithLabelValues(),
		repeats:  counter("repeats_total", "Queries that named a result which their client holds, by whether it was used.", "base"),
		saved:    counter("saved_bytes_total", "Bytes by which differences were smaller than their pages.").WithLabelValues(),
		seconds: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name: metricPrefix + "query_seconds", Help: "From a query's arrival until its whole result is in the spool.",
			Buckets: prometheus.ExponentialBuckets(0.05, 3, 11),
		}),
		rules: promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{
			Name: metricPrefix + "cluster_rules_enforced", Help: "1 if the cluster refuses an unknown user's write, 0 if it doesn't, and NaN if it can't be asked.",
		}, []string{"cluster"}),
	}
}

func (m *metrics) observe(c *gin.Context) {
	defer func() { // a reply that breaks off does so by panic, and its bytes have crossed the link too
		m.requests.WithLabelValues(cmp.Or(c.FullPath(), c.GetString(mountKey)), strconv.Itoa(c.Writer.Status())).Inc()
		m.sent.Add(float64(max(0, c.Writer.Size())))
	}()
	c.Next()
}

func (m *metrics) count(record audit.Record) {
	m.queries.WithLabelValues(record.API, record.Outcome).Inc()
	m.rows.Add(float64(max(0, record.Rows)))
	m.saved.Add(float64(record.SavedBytes))
	if record.Base != "" {
		m.repeats.WithLabelValues(record.Base).Inc()
	}
	if record.Outcome == string(queries.Finished) {
		m.seconds.Observe(record.Seconds)
	}
}

// Metrics are the gateway's own, for the process to serve with its others.
func (s *Server) Metrics() prometheus.Gatherer { return s.metrics.registry }

func (s *Server) addGauges() {
	gauge := func(name, help string, labels prometheus.Labels, read func() int64) {
		options := prometheus.GaugeOpts{Name: metricPrefix + name, Help: help, ConstLabels: labels}
		promauto.With(s.metrics.registry).NewGaugeFunc(options, func() float64 { return float64(read()) })
	}
	manager := s.queries
	gauge("spool_bytes", "Bytes of pages in the spool.", nil, manager.Spool.Used)
	gauge("spool_max_bytes", "The spool's size.", nil, func() int64 { return int64(manager.Spool.Max()) })
	gauge("hash_bytes", "Bytes of row hashes that are kept for repeated queries.", nil, manager.Bases.Used)
	gauge("bandwidth_bytes_per_second", "The cap on replies, or 0.", nil, func() int64 { return int64(s.config.Bandwidth) })
	gauge("queued_queries", "Queries waiting at the gateway.", nil, func() int64 { return int64(manager.Queue.Waiting()) })
	if s.config.TLS.Cert != "" {
		gauge("certificate_expiry_timestamp_seconds", "When the TLS certificate ends.", nil, func() int64 { return s.port.CertificateExpiry().Unix() })
	}
	for i, cluster := range manager.Clusters.Health() {
		labels := prometheus.Labels{"cluster": cluster.Name}
		now := func() clusters.Health { return manager.Clusters.Health()[i] }
		gauge("cluster_up", "1 if the cluster passes its health check.", labels, func() int64 { return oneIf(now().Up) })
		gauge("cluster_draining", "1 if the cluster gets no new queries.", labels, func() int64 { return oneIf(now().Draining) })
		gauge("running_queries", "This gateway's queries on the cluster.", labels, func() int64 { return int64(now().Running) })
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
