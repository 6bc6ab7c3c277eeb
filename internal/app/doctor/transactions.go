package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakegate/bridge"
	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
	"lakegate/bridge/txlog"
	"lakegate/internal/textfmt"
)

// withoutProof is what is lost if a transaction's END can't be had, or can't be matched with its events.
const withoutProof = "lakegate takes a pause in a topic for a transaction's end, so a commit may split one that Kafka or Connect delays, and no cut is complete"

// A connector is the topics that share a transaction topic, and what the last records of each show.
type connector struct {
	topics []string
	log    txlog.Sample
	// unavailable says why the transaction topic can't be read.
	unavailable error

	mu     sync.Mutex
	tables []sampledTable
}

// checkTransactions says what keeps lakegate from proving that its commits hold whole transactions. It judges by the records,
// so it needs no access to Kafka Connect.
func (c *scope) checkTransactions(e *checker, cluster *kafka.Cluster, topics []string) {
	b, bridgeErr := c.NewBridge("", false)
	registry, registryErr := debezium.NewRegistry(c.Bridge.Registry)
	if bridgeErr != nil || registryErr != nil || e.hung {
		return // Other checks give the cause.
	}
	defer func() { go b.Close() }()
	logs := txlog.New(cluster, registry)
	defer logs.Close()
	connectors := map[string]*connector{}
	for _, topic := range topics {
		key := txlog.Candidates(c.Bridge.Kafka, topic)[0]
		if connectors[key] == nil {
			connectors[key] = &connector{}
		}
		connectors[key].topics = append(connectors[key].topics, topic)
	}
	var problems []error
	changed := 0
	for _, key := range slices.Sorted(maps.Keys(connectors)) {
		one := connectors[key]
		if err := one.sample(e, b, cluster, logs); err != nil {
			e.note("transactions", "Check the brokers' logs", "", err)
			return
		}
		changed += len(one.tables)
		problems = append(problems, one.checkMetadata(&c.Bridge), one.checkCounts(), one.checkSettings(e, cluster, &c.Bridge))
	}
	summary := "the last changes of " + textfmt.Count(changed, "table") + " have transaction metadata, and its topic can be read"
	if changed == 0 {
		summary = "no topic ends in a change yet, by which to tell whether there is transaction metadata"
	}
	e.note("transactions", "", summary, errors.Join(problems...))
}

func (c *connector) sample(e *checker, b *bridge.Bridge, cluster *kafka.Cluster, logs *txlog.Logs) (err error) {
	c.log, err = try(e, func(ctx context.Context) (txlog.Sample, error) { return logs.Sample(ctx, c.topics[0]) })
	if errors.Is(err, txlog.ErrUnavailable) {
		c.unavailable = err
	} else if err != nil {
		return err
	}
	return forEach(e, c.topics, func(ctx context.Context, topic string) error {
		table, err := sampleTable(ctx, b, cluster, topic, c.log.Ends)
		if table.changed {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.tables = append(c.tables, table)
		}
		return err
	})
}

// where lists the topics of the tables that a test holds for.
func (c *connector) where(test func(sampledTable) bool) (topics []string) {
	for _, table := range c.tables {
		if test(table) {
			topics = append(topics, table.topic)
		}
	}
	slices.Sort(topics)
	return topics
}

func (c *connector) checkMetadata(config *bridge.Config) error {
	// A quiet table's last change may be from before the metadata was turned on.
	without := c.where(func(t sampledTable) bool { return !t.numbered && !t.sent.Before(c.log.Oldest) })
	with := c.where(func(t sampledTable) bool { return t.numbered })
	var missing error
	if len(without) > 0 {
		missing = unproven(config, without, "Set the connector's provide.transaction.metadata to true, as in deploy/debezium. "+
			"If it flattens events, add transaction.id and transaction.data_collection_order to add.fields",
			"the changes in "+textfmt.Some(without)+" have no transaction metadata: "+withoutProof)
	}
	if c.unavailable == nil || len(with) == 0 {
		return missing
	}
	remedy := "Set kafka.transaction_topic to the topic that gets the connector's BEGIN and END records, and let no transform drop them"
	if errors.Is(c.unavailable, kerr.TopicAuthorizationFailed) {
		remedy = "Allow the login Read on that topic. If the connector's has another name, set kafka.transaction_topic"
	}
	return errors.Join(missing, unproven(config, with, remedy, fmt.Sprintf("%v. Without it, %s", c.unavailable, withoutProof)))
}

// unproven is a failure if a group waits for a complete cut that can't come, and otherwise a warning.
func unproven(config *bridge.Config, topics []string, remedy, message string) error {
	var waiting []string
	for _, topic := range topics {
		if name := config.GroupOfTopic(topic); name != "" && !config.Groups[name].AllowIncomplete {
			waiting = append(waiting, name)
		}
	}
	if len(waiting) == 0 {
		return warn(remedy, "%s", message)
	}
	slices.Sort(waiting)
	return fail(remedy, "%s. Gold, shares and exports get no new cut of the group %s", message, textfmt.Some(slices.Compact(waiting)))
}

func (c *connector) checkCounts() error {
	var short []string
	for _, t := range c.tables {
		if t.found < t.counted {
			short = append(short, fmt.Sprintf("%s (%d of %d)", t.topic, t.found, t.counted))
		}
	}
	slices.Sort(short)
	return ifAny(short, warn,
		"If a transform filters rows or drops deletes, remove it, or set tables.TABLE.whole_transactions to false. If none does, see why Connect can't write to the topic",
		"only some of the events that the last transactions counted are in %s. The table waits for the others until a later change comes, and a group takes them for lost")
}

// checkSettings leaves out what the login may not see, of which the retention check warns.
func (c *connector) checkSettings(e *checker, cluster *kafka.Cluster, config *bridge.Config) error {
	tables, _ := try(e, func(ctx context.Context) (map[string]kafka.Retention, error) {
		return cluster.Retentions(ctx, c.topics)
	})
	needed, compacted := shortRetention, []string{}
	for _, topic := range slices.Sorted(maps.Keys(tables)) {
		needed = max(needed, tables[topic].Time)
		if tables[topic].Compacted {
			compacted = append(compacted, topic)
		}
	}
	const uncompact = "Set the topic's cleanup.policy to delete"
	problems := []error{ifAny(compacted, warn, uncompact,
		"Kafka compacts %s. If lakegate lags, it then gets only parts of transactions: its commits show states that the source never had, and a group takes the rest for lost")}
	if c.unavailable != nil {
		return problems[0]
	}
	topic := c.log.Topic
	if c.log.Partitions > 1 {
		problems = append(problems, unproven(config, c.topics,
			"Stop the connector, and create the topic again with one partition",
			fmt.Sprintf("the transaction topic %s has %d partitions, so it doesn't give the order of commits. Single tables still get whole transactions. In a group, %s",
				topic, c.log.Partitions, withoutProof)))
	}
	own, err := try(e, func(ctx context.Context) (map[string]kafka.Retention, error) {
		return cluster.Retentions(ctx, []string{topic})
	})
	switch {
	case err != nil:
		problems = append(problems, warn("Allow the login DescribeConfigs on it", "how long the transaction topic keeps records is unknown: %v", err))
	case own[topic].Compacted:
		problems = append(problems, warn(uncompact, "Kafka compacts the transaction topic %s, which hides the connector's restarts and the order of commits around them", topic))
	default:
		problems = append(problems, checkLogRetention(topic, own[topic], needed))
	}
	return errors.Join(problems...)
}

func checkLogRetention(topic string, kept kafka.Retention, needed time.Duration) error {
	var limits []string
	if kept.Time > 0 && kept.Time < needed {
		limits = append(limits, "after "+textfmt.Span(kept.Time))
	}
	if kept.Sized {
		limits = append(limits, "by retention.bytes")
	}
	if len(limits) == 0 {
		return nil
	}
	return warn("Set its retention.ms to "+textfmt.Span(needed)+" or more, and its retention.bytes to -1",
		"the transaction topic %s drops records %s. After a longer outage, the backlog's transactions can't be proven whole, and a group's cuts of them aren't complete",
		topic, strings.Join(limits, " and "))
}
