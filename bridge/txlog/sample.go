package txlog

import (
	"context"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
)

// sampleRecords is how many of a transaction topic's last records a Sample covers.
const sampleRecords = 2_000

// DataTopics leaves the transaction topics of the others out of a list, as a pattern such as 'ifs\..*' makes it.
func DataTopics(config kafka.Config, topics []string) []string {
	transactions := map[string]bool{config.TransactionTopic: true}
	for _, topic := range topics {
		for _, candidate := range Candidates(config, topic) {
			transactions[candidate] = transactions[candidate] || candidate != topic
		}
	}
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return transactions[topic] })
}

// Sample is a look at a transaction topic, for diagnosis.
type Sample struct {
	Topic      string
	Partitions int
	// Oldest is the time of the topic's first record, or zero if it has none.
	Oldest time.Time
	// Ends are its last ones, in order.
	Ends []*End
}

// Sample reads the end of the transaction topic of a table's connector. The error may be ErrUnavailable.
func (l *Logs) Sample(ctx context.Context, dataTopic string) (s Sample, err error) {
	if s.Topic, s.Partitions, err = l.TopicOf(ctx, dataTopic); err != nil {
		return s, err
	}
	if has, err := l.cluster.HasRecords(ctx, s.Topic); !has {
		return s, classify(s.Topic, err)
	}
	if s.Oldest, err = l.cluster.TimeAt(ctx, s.Topic, nil); err != nil {
		return s, classify(s.Topic, err)
	}
	last, err := l.cluster.End(ctx, s.Topic)
	if err != nil {
		return s, err
	}
	from := change.Cursor{Next: map[int32]int64{}}
	for partition, end := range last.Next {
		from.Next[partition] = max(end-sampleRecords/int64(s.Partitions), 0)
	}
	reader, err := l.open(ctx, s.Topic, start{cursor: from})
	if err != nil {
		return s, err
	}
	defer reader.Close()
	for len(s.Ends) < sampleRecords {
		end, err := reader.Next(ctx)
		if end == nil {
			return s, err
		}
		s.Ends = append(s.Ends, end)
	}
	return s, nil
}
