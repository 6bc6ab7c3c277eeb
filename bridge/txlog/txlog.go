// Package txlog reads Debezium's transaction topic, whose END records say how many events a transaction has for each table.
//
// A group reads every END in order, with a Reader. A table by itself asks Recent about single transactions, so that its
// backlog never costs a scan of the topic.
package txlog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
)

// ErrUnavailable matches the errors that retrying won't end: the topic is missing, forbidden or unfit. Their texts say which.
var ErrUnavailable = errors.New("the transaction topic is unavailable")

type unavailableError struct {
	message string
	// cause is Kafka's refusal, if there was one.
	cause error
}

func (unavailableError) Is(target error) bool { return target == ErrUnavailable }
func (e unavailableError) Error() string      { return e.message }
func (e unavailableError) Unwrap() error      { return e.cause }

func unavailablef(format string, args ...any) error {
	return unavailableError{message: fmt.Sprintf(format, args...)}
}

// classify sorts Kafka's refusals from its outages.
func classify(topic string, err error) error {
	switch {
	case errors.Is(err, ErrUnavailable):
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return unavailableError{"the login may not read the transaction topic " + topic, err}
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return unavailableError{"there is no transaction topic " + topic, err}
	}
	return err
}

// Logs is the transaction topics of a cluster's connectors. It is safe for concurrent use.
type Logs struct {
	cluster  *kafka.Cluster
	registry *debezium.Registry

	closed    context.Context
	close     context.CancelFunc
	followers sync.WaitGroup

	mu sync.Mutex
	// recent is keyed by the first of a connector's candidates.
	recent map[string]*Recent
}

// New connects to nothing. The registry is nil if the records are JSON.
func New(cluster *kafka.Cluster, registry *debezium.Registry) *Logs {
	closed, cancel := context.WithCancel(context.Background())
	return &Logs{cluster: cluster, registry: registry, closed: closed, close: cancel, recent: map[string]*Recent{}}
}

// Close returns when no topic is being followed. It must not overlap with a Find.
func (l *Logs) Close() {
	l.close()
	l.followers.Wait()
}

// Candidates lists the names that the transaction topic of a table's connector may have, the likeliest first.
//
// A table's topic is PREFIX.SCHEMA.TABLE, or PREFIX.DATABASE.SCHEMA.TABLE from SQL Server, and the prefix may have dots.
// PREFIX.SCHEMA.transaction is no candidate: it is the topic of a table with that name.
func Candidates(config kafka.Config, dataTopic string) []string {
	if config.TransactionTopic != "" {
		return []string{config.TransactionTopic}
	}
	parts := strings.Split(dataTopic, ".")
	named := func(length int) string { return strings.Join(parts[:length], ".") + ".transaction" }
	if len(parts) <= 3 {
		return []string{named(1)}
	}
	return []string{named(len(parts) - 2), named(len(parts) - 3)}
}

// IsTopic reports whether a record that has no row shows its topic to be a transaction topic, in which no row will ever come.
// The name alone can't: a table may be called transaction.
func IsTopic(ctx context.Context, config kafka.Config, decoder *debezium.Decoder, record *change.Record) bool {
	if record.Topic != config.TransactionTopic && !strings.HasSuffix(record.Topic, ".transaction") {
		return false
	}
	_, err := decoder.Boundary(ctx, record)
	return err == nil
}

// TopicOf finds the transaction topic of a table's connector, and counts its partitions.
func (l *Logs) TopicOf(ctx context.Context, dataTopic string) (topic string, partitions int, err error) {
	var refusal error
	for _, topic := range Candidates(l.cluster.Config(), dataTopic) {
		partitions, err := l.cluster.Partitions(ctx, topic)
		if err = classify(topic, err); !errors.Is(err, ErrUnavailable) {
			return topic, partitions, err
		}
		if refusal == nil {
			refusal = err
		}
	}
	return "", 0, refusal
}

// Read opens the transaction topic of a table's connector at a cursor. If that is empty, it begins with the ENDs that were
// sent from a time on. The topic must have one partition, since nothing else gives the order of commits.
func (l *Logs) Read(ctx context.Context, dataTopic string, cursor change.Cursor, since time.Time) (*Reader, error) {
	topic, partitions, err := l.TopicOf(ctx, dataTopic)
	switch {
	case err != nil:
		return nil, err
	case partitions > 1:
		return nil, unavailablef("the transaction topic %s has %d partitions, and a group needs it to have one", topic, partitions)
	}
	return l.open(ctx, topic, start{cursor: cursor, since: since, thorough: true})
}

// Recent returns the cache that all tables of a connector share. It does no I/O.
func (l *Logs) Recent(dataTopic string) *Recent {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := Candidates(l.cluster.Config(), dataTopic)[0]
	if l.recent[key] == nil {
		l.recent[key] = &Recent{logs: l, dataTopic: dataTopic, limit: recentEnds}
	}
	return l.recent[key]
}
