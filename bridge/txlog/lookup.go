package txlog

import (
	"context"
	"fmt"
	"time"
)

const (
	// maxVerdicts bounds each half of the lookups that a connector's cache remembers.
	maxVerdicts = 1_000
	// maxSlowFetches is how many of a lookup's fetches may time out.
	maxSlowFetches = 5
)

// verdict is the result of a lookup.
type verdict struct {
	end    *End
	status Status
	// sent is the time that was asked about, and at is when the lookup began.
	sent, at time.Time
}

// lookUp reads the topic from an event's time on. Debezium sends one transaction at a time, so its END is among the first.
func (l *Logs) lookUp(ctx context.Context, topic, id string, sent time.Time) (verdict, error) {
	v, err := l.scan(ctx, topic, id, sent, false)
	if err == nil && v.status == Missing { // unless the later ENDs are repeats, which only a thorough reader can tell
		return l.scan(ctx, topic, id, sent, true)
	}
	return v, err
}

func (l *Logs) scan(ctx context.Context, topic, id string, sent time.Time, thorough bool) (verdict, error) {
	v := verdict{sent: sent, at: time.Now()}
	reader, err := l.open(ctx, topic, start{since: sent.Add(-skew), thorough: thorough, repeats: true})
	if err != nil {
		return v, err
	}
	defer reader.Close()
	// A long transaction's END may be overtaken in another partition, so there the margin counts from the next END.
	limit, extend := sent.Add(skew), len(reader.first.Next) > 1
	for slow := 0; ; {
		end, err := reader.Next(ctx)
		switch {
		case err != nil:
			return v, err
		case end == nil && !reader.records.Done():
			slow++
			if slow == maxSlowFetches {
				return v, fmt.Errorf("topic %s: its records don't arrive", topic)
			}
		case end == nil:
			if v.status == Pending && reader.gap != nil && reader.sequence.begun.id != id {
				v.status = Missing // Kafka has dropped it
			}
			return v, nil
		case end.ID == id && end.repeat && v.status == Found:
			return v, nil
		case end.ID == id:
			v.end, v.status = end, Found
			if !end.Sent.Before(sent) {
				return v, nil
			}
		case end.repeat || end.Again || len(end.Tables) == 0 || !end.Sent.After(limit):
		case v.status == Found:
			return v, nil
		case extend:
			limit, extend = end.Sent.Add(skew), false
		default:
			v.status = Missing
			return v, nil
		}
	}
}
