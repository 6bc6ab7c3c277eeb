package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"lakegate/bridge/kafka"
	"lakegate/bridge/txlog"
	"lakegate/internal/textfmt"
)

// shortRetention is too short to survive a fault that nobody notices until the next day.
const shortRetention = 24 * time.Hour

// checkKafka checks that the topics can be read, and compares their retention with the lag.
// It doesn't join the consumer group, which would move topics among the running replicas.
func (c *scope) checkKafka(e *checker) {
	config := c.Bridge.Kafka
	cluster, err := kafka.NewCluster(config)
	if err := cmp.Or(config.Validate(), err); err != nil {
		e.note("settings", "Correct the section kafka", "", err)
		return
	}
	defer func() { go cluster.Close() }() // That may wait for a hung broker.
	if config.TLS.Cert != "" {
		e.checkCertificate("kafka.tls", config.TLS.Cert, config.TLS.Key, "")
	}
	if !reachKafka(e, config, cluster) {
		return
	}
	var topics []string
	var offsets map[string]kafka.Offsets
	readable := e.step("topics", "Check the brokers' logs", func(ctx context.Context) (string, error) {
		all, forbidden, err := cluster.Topics(ctx)
		topics = txlog.DataTopics(config, all)
		if err == nil && len(topics) == 0 {
			err = unmatched(ctx, config)
		}
		return "may read the " + textfmt.Count(len(topics), "matching topic"),
			errors.Join(err, debeziumTables(all), ifAny(forbidden, fail, "Allow the login Read on these topics, or narrow kafka.topics", "the login may not read %s"))
	})
	joinable := e.step("group", "Allow the login Read on the group, or change kafka.group", func(ctx context.Context) (_ string, err error) {
		offsets, err = cluster.GroupOffsets(ctx)
		return "may join the consumer group", err
	})
	if readable && joinable && len(topics) > 0 {
		checkRetention(e, cluster, topics, offsets)
	}
	if readable && len(topics) > 0 {
		c.checkTransactions(e, cluster, topics)
	}
	if readable && c.source != nil && len(topics) > 0 {
		checkHeartbeats(e, cluster, topics)
	}
}

// unmatched names the topics that the pattern misses only by case, or by matching a part of the name.
func unmatched(ctx context.Context, config kafka.Config) error {
	loose := config
	loose.Topics = "(?i).*(?:" + config.Topics + ").*"
	if cluster, err := kafka.NewCluster(loose); err == nil {
		defer func() { go cluster.Close() }()
		if near, _, _ := cluster.Topics(ctx); len(near) > 0 {
			return warn("Correct kafka.topics, which must match a whole name, in the same case", "no topic matches %s, but there is %s", config.Topics, textfmt.Some(near))
		}
	}
	return warn("Correct kafka.topics, which must match a whole name; start the connector; or allow the login to describe the topics", "no topic matches %s", config.Topics)
}

func reachKafka(e *checker, config kafka.Config, cluster *kafka.Cluster) bool {
	secure, _ := config.TLSConfig()
	seeds := slices.Clone(config.Brokers)
	for i, seed := range seeds {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			seeds[i] = net.JoinHostPort(strings.Trim(seed, "[]"), "9092")
		}
	}
	var advertised []string
	if !e.reachAny("kafka.brokers", seeds, secure) ||
		!e.step("login", "Check kafka.sasl and kafka.tls against this listener's security protocol", func(ctx context.Context) (_ string, err error) {
			advertised, err = cluster.Brokers(ctx)
			return "the cluster has " + textfmt.Count(len(advertised), "broker"), err
		}) {
		return false
	}
	// Records are read from each broker at the address that it gives as its own.
	for _, address := range advertised {
		if !slices.Contains(seeds, address) && !e.reach("the broker's advertised.listeners", address, secure) {
			return false
		}
	}
	return true
}

func checkRetention(e *checker, cluster *kafka.Cluster, topics []string, offsets map[string]kafka.Offsets) {
	retentions, err := try(e, func(ctx context.Context) (map[string]kafka.Retention, error) { return cluster.Retentions(ctx, topics) })
	var unknown error
	if err != nil {
		unknown = warn("Allow the login DescribeConfigs on the topics", "how long the topics keep records is unknown: %v", err)
	}
	var mu sync.Mutex
	var lost, overdue, near, short []string
	err = forEach(e, topics, func(ctx context.Context, topic string) (err error) {
		var unread kafka.Unread
		if offsets[topic] != nil {
			if unread, err = cluster.Unread(ctx, topic, offsets[topic]); err != nil {
				return err
			}
		}
		kept, behind := retentions[topic], time.Since(unread.Oldest)
		timed := kept.Time > 0 && !unread.Oldest.IsZero()
		mu.Lock()
		defer mu.Unlock()
		switch both := fmt.Sprintf("%s (%s behind, kept for %s)", topic, textfmt.Span(behind), textfmt.Span(kept.Time)); {
		case unread.Lost > 0:
			lost = append(lost, fmt.Sprintf("%s (%s)", topic, textfmt.Count(int(unread.Lost), "record")))
		case timed && behind > kept.Time:
			overdue = append(overdue, both)
		case timed && behind > kept.Time/2:
			near = append(near, both)
		case kept.Sized && unread.NearStart:
			near = append(near, topic+" (by retention.bytes)")
		case kept.Time > 0 && kept.Time < shortRetention:
			short = append(short, fmt.Sprintf("%s (%s)", topic, textfmt.Span(kept.Time)))
		}
		return nil
	})
	const remedy = "Check the brokers' logs"
	if err != nil {
		e.note("retention", remedy, "", err)
		return
	}
	const raise = "Raise the topic's retention now, then see why it lags: lakegate lag"
	summary := "every topic keeps records for longer than the bridge lags"
	if len(offsets) == 0 {
		summary = "every topic keeps records for a day or more; the consumer group shows no lag to compare with"
	}
	e.note("retention", remedy, summary, errors.Join(unknown,
		ifAny(lost, fail, "Run lakegate resume TABLE, and have the connector take a new snapshot of the table", "Kafka has dropped unread records of %s"),
		ifAny(overdue, fail, raise, "Kafka may drop unread records at any moment in %s"),
		ifAny(near, warn, raise, "the lag has used up more than half of the retention of %s"),
		ifAny(short, warn, "Set retention.ms to several days: longer than any outage", "an outage of less than a day would lose records of %s")))
}
