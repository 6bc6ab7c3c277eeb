package runner

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
)

// topics knows the table of each topic that this replica follows, and keeps two topics from feeding one table.
// It is safe for concurrent use.
type topics struct {
	dataDir string

	mu      sync.Mutex
	tableOf func(topic string, source change.Origin) (*bridge.Table, error)
	replica datadir.Replica
	// claims has the topic of each table.
	claims map[string]string
}

func newTopics(b *bridge.Bridge, replica datadir.Replica) *topics {
	return &topics{dataDir: b.DataDir, tableOf: b.TableOf, replica: replica, claims: map[string]string{}}
}

// names lists the topics whose source table is known.
func (ts *topics) names() []string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return slices.Collect(maps.Keys(ts.replica.Topics))
}

func (ts *topics) sourceOf(topic string) (source change.Origin, known bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	source, known = ts.replica.Topics[topic]
	return source, known
}

// topicOf is empty for a table that no topic has claimed.
func (ts *topics) topicOf(table string) string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.claims[table]
}

// claim returns the topic's table, unless another topic has it.
func (ts *topics) claim(topic string, source change.Origin) (*bridge.Table, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t, err := ts.tableOf(topic, source)
	if err != nil {
		return nil, err
	}
	if other, taken := ts.claims[t.Name]; taken && other != topic {
		return nil, change.Stopf("%s (topic %s) and %s (topic %s) would both be the table %s.\nNothing was lost. "+
			"Set tables.%q.name, or narrow kafka.topics, and start lakegate again", ts.replica.Topics[other], other, source, topic, t.Name, source.String())
	}
	ts.claims[t.Name] = topic
	if ts.replica.Topics[topic] != source {
		ts.replica.Topics[topic] = source
		ts.save()
	}
	return t, nil
}

// use resolves tables by another bridge's config from now on. It tells, for each topic that has claimed a table, whether that
// stays the same. The followers of the others must stop, and their claims be released.
func (ts *topics) use(next *bridge.Bridge) (same map[string]bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	same = map[string]bool{}
	for _, topic := range ts.claims {
		before, errBefore := ts.tableOf(topic, ts.replica.Topics[topic])
		after, errAfter := next.TableOf(topic, ts.replica.Topics[topic])
		same[topic] = errBefore == nil && errAfter == nil && before.Same(after)
	}
	ts.tableOf = next.TableOf
	return same
}

// release ends the claim of a topic whose follower has stopped, and returns its table, if it had one.
// A table that the topic no longer feeds loses its status.
func (ts *topics) release(topic string) string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for table, claimant := range ts.claims {
		if claimant != topic {
			continue
		}
		delete(ts.claims, table)
		if t, err := ts.tableOf(topic, ts.replica.Topics[topic]); err != nil || t.Name != table {
			progress.Forget(ts.dataDir, table)
		}
		return table
	}
	return ""
}

// keepOnly forgets the topics that aren't assigned, with the status of their tables, and returns them.
// Their followers must have stopped.
func (ts *topics) keepOnly(assignment kafka.Assignment) (revoked []string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for topic, source := range ts.replica.Topics {
		if assignment[topic] > 0 {
			continue
		}
		slog.Info("the topic has gone, or is another replica's now", "topic", topic)
		delete(ts.replica.Topics, topic)
		revoked = append(revoked, topic)
		if t, err := ts.tableOf(topic, source); err == nil {
			delete(ts.claims, t.Name)
			progress.Forget(ts.dataDir, t.Name)
		}
		ts.save()
	}
	return revoked
}

// setTopicless records the tables without a topic that a group runs, so that commands leave their silver to this bridge.
func (ts *topics) setTopicless(group string, tables []string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	now := map[string]string{}
	maps.Copy(now, ts.replica.Topicless)
	maps.DeleteFunc(now, func(_, in string) bool { return in == group })
	for _, table := range tables {
		now[table] = group
	}
	if !maps.Equal(now, ts.replica.Topicless) {
		ts.replica.Topicless = now
		ts.save()
	}
}

// groupOfTopicless is empty for any other table.
func (ts *topics) groupOfTopicless(table string) string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.replica.Topicless[table]
}

func (ts *topics) save() {
	if err := ts.replica.Save(ts.dataDir); err != nil {
		slog.Warn("the data folder can't be written", "error", err)
	}
}
