package kafka

import (
	"math"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/bridge/change"
)

// Name is the topic's.
func (r *Reader) Name() string { return r.topic }

// Hold leaves the record that Peek returned unconsumed. Peek passes over its partition until Release.
func (r *Reader) Hold() { r.current.held, r.current = true, nil }

// Release ends every hold.
func (r *Reader) Release() {
	for _, p := range r.partitions {
		p.held = false
	}
	r.until = math.MinInt64
}

// Partitions is how many the topic had at the last SetStopOffsets.
func (r *Reader) Partitions() int { return len(r.partitions) }

// Stop returns a partition's stop offset, and whether every record before it has been consumed.
func (r *Reader) Stop(partition int32) (offset int64, reached bool) {
	p := r.partitions[partition]
	return p.stop, !p.held && !p.due() && !p.starved()
}

// Last returns the newest record with a value that has been fetched of a partition and not consumed, or nil.
func (r *Reader) Last(partition int32) *change.Record {
	p := r.partitions[partition]
	for i := len(p.fetched) - 1; i >= 0; i-- {
		if last := p.fetched[i]; last.Value != nil && !last.Attrs.IsControl() && (last.Offset < p.stop || !r.merging()) {
			return new(r.convert(last, nil))
		}
	}
	return nil
}

func (r *Reader) convert(from *kgo.Record, headers []change.Header) change.Record {
	record := change.Record{
		Location: change.Location{Topic: r.topic, Partition: from.Partition, Offset: from.Offset},
		Key:      from.Key, Value: from.Value, Headers: headers,
	}
	if from.Timestamp.Unix() > 0 && from.Timestamp.Year() <= 9999 {
		record.Time = from.Timestamp
	}
	for _, header := range from.Headers {
		record.Headers = append(record.Headers, change.Header(header))
	}
	return record
}
