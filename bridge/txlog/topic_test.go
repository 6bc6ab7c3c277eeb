//go:build integration

package txlog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/internal/dev/stack/stacktest"
)

// connector is a transaction topic in a real Kafka.
type connector struct {
	*testing.T
	topic, dataTopic string
	producer         *kgo.Client
	logs             *Logs
}

// newConnector creates no topic if partitions is 0.
func newConnector(t *testing.T, partitions int32) *connector {
	t.Parallel()
	prefix, broker := stacktest.Name("test"), stacktest.Get(t).Kafka
	cluster, err := kafka.NewCluster(kafka.Config{Brokers: []string{broker}, Topics: ".*"})
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	c := &connector{T: t, topic: prefix + ".transaction", dataTopic: prefix + ".erp.line", logs: New(cluster, nil)}
	c.producer, err = kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(c.topic), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(c.producer.Close)
	if partitions > 0 {
		stacktest.CreateTopic(t, c.topic, partitions)
		require.Eventually(t, func() bool {
			_, err := cluster.HasRecords(t.Context(), c.topic)
			return err == nil
		}, time.Minute, 10*time.Millisecond)
	}
	t.Cleanup(c.logs.Close)
	return c
}

func (c *connector) send(at time.Time, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Value: []byte(value), Timestamp: at})
	}
	require.NoError(c, c.producer.ProduceSync(c.Context(), records...).FirstErr())
}

func (c *connector) read(cursor change.Cursor, since time.Time) *Reader {
	r, err := c.logs.Read(c.Context(), c.dataTopic, cursor, since)
	require.NoError(c, err)
	c.Cleanup(r.Close)
	return r
}

// next shows a reader's next ENDs. It asks again after a nil, as a slow broker may cause one.
func (c *connector) next(r *Reader, count int) string {
	var shown []string
	for giveUp := time.Now().Add(time.Minute); len(shown) < count && time.Now().Before(giveUp); {
		end, err := r.Next(c.Context())
		require.NoError(c, err)
		if end != nil {
			shown = append(shown, show(end))
		}
	}
	return strings.Join(shown, " ")
}

func (c *connector) find(id string, sent time.Time) string {
	end, status, err := c.logs.Recent(c.dataTopic).Find(c.Context(), id, sent)
	require.NoError(c, err)
	if status == Found {
		return show(end)
	}
	return status.String()
}

func (c *connector) awaitFind(id string, sent time.Time, want string) {
	c.Helper()
	for giveUp := time.Now().Add(time.Minute); c.find(id, sent) != want && time.Now().Before(giveUp); {
		time.Sleep(10 * time.Millisecond)
	}
	require.Equal(c, want, c.find(id, sent))
}

func series(first, last int) (all []string) {
	for id := first; id <= last; id++ {
		all = append(all, values(fmt.Sprint(id))...)
	}
	return all
}

func ago(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }

func TestAReopenedReaderKnowsWhatARestartRepeats(t *testing.T) {
	c := newConnector(t, 1)
	const count = shortLookback // twice as many records, so that only a thorough lookback finds the first
	c.send(ago(3), series(1, count)...)
	r := c.read(change.Cursor{}, time.Time{})
	require.True(t, strings.HasSuffix(c.next(r, count), fmt.Sprintf(" %d:1", count)))
	end, err := r.Next(t.Context())
	require.NoError(t, err)
	require.Nil(t, end)

	c.send(ago(1), slices.Concat(values("(1 1:7)"), series(2, count), values("9001 9002"))...)
	assert.Equal(t, "1:7/restarted/again", c.next(r, 1))
	stored := r.Cursor()
	assert.Equal(t, "9001:1", c.next(r, 1))
	assert.Equal(t, "1:7/restarted/again 9001:1", c.next(c.read(stored, time.Time{}), 2))
	assert.Equal(t, "9002:1", c.next(c.read(r.Cursor(), time.Time{}), 1))
}

func TestAReaderThatBeginsAmongRepeatsGetsThem(t *testing.T) {
	c := newConnector(t, 1)
	c.send(ago(3), values("1 2 3")...)
	c.send(ago(1), values("2 3 3 4")...)
	r := c.read(change.Cursor{}, ago(2))
	assert.Equal(t, "2:1/restarted", c.next(r, 1))
	assert.Equal(t, "3:1/restarted 4:1", c.next(c.read(r.Cursor(), time.Time{}), 2))
	assert.NoError(t, r.Gap())
}

func TestDroppedEnds(t *testing.T) {
	c := newConnector(t, 1)
	c.send(ago(3), values("1 2")...)
	r := c.read(change.Cursor{}, time.Time{})
	require.Equal(t, "1:1", c.next(r, 1))
	var starts kadm.Offsets
	starts.Add(kadm.Offset{Topic: c.topic, At: 4})
	_, err := kadm.NewClient(c.producer).DeleteRecords(t.Context(), starts)
	require.NoError(t, err)
	assert.Equal(t, "missing", c.find("2", ago(3)))

	c.send(ago(1), values("3")...)
	for _, later := range []*Reader{c.read(r.Cursor(), time.Time{}), c.read(change.Cursor{}, ago(4))} {
		assert.ErrorContains(t, later.Gap(), "dropped")
		assert.Equal(t, "3:1", c.next(later, 1))
	}
}

func TestNoTopic(t *testing.T) {
	c := newConnector(t, 0)
	_, err := c.logs.Read(t.Context(), c.dataTopic, change.Cursor{}, time.Time{})
	require.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorContains(t, err, "there is no transaction topic "+c.topic)
	assert.Equal(t, "unavailable", c.find("1", time.Now()))
}

func TestStrayRecordsArePassedOverButNotForEver(t *testing.T) {
	c := newConnector(t, 1)
	c.send(ago(1), slices.Concat([]string{"oops"}, values("1"), slices.Repeat([]string{`{"op":"c"}`}, maxForeign))...)
	r := c.read(change.Cursor{}, time.Time{})
	assert.Equal(t, "1:1", c.next(r, 1))
	_, err := r.Next(t.Context())
	assert.ErrorIs(t, err, ErrUnavailable)
}

func TestRecentFollowsTheTopic(t *testing.T) {
	for _, partitions := range []int32{1, 3} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			c := newConnector(t, partitions)
			now := time.Now()
			c.send(now, values("1 (2")...)
			c.awaitFind("1", now, "1:1")
			assert.Equal(t, "pending", c.find("2", now))
			c.send(now.Add(time.Second), values("2:5)")...)
			c.awaitFind("2", now, "2:5")
			c.send(now.Add(2*time.Second), values("(2")...)
			c.send(now.Add(3*time.Second), values("2:3)")...)
			c.awaitFind("2", now, "2:3/restarted/again")

			_, err := c.logs.Read(t.Context(), c.dataTopic, change.Cursor{}, time.Time{})
			assert.Equal(t, partitions > 1, err != nil, err)
		})
	}
}

func TestRecentLooksUpWhatItHasNotCached(t *testing.T) {
	c := newConnector(t, 1)
	old, now := ago(5), time.Now()
	c.send(old, values("1 (2")...)
	c.send(ago(4), values("3")...)
	c.send(now, series(10, 40)...)
	recent := c.logs.Recent(c.dataTopic)
	recent.limit = 5
	c.awaitFind("40", now, "40:1")
	recent.mu.Lock()
	_, cached := recent.tail.ends.get("10")
	recent.mu.Unlock()
	require.False(t, cached)
	assert.Equal(t, "10:1", c.find("10", now))
	assert.Equal(t, "1:1", c.find("1", old))
	assert.Equal(t, "missing", c.find("2", old))
}

func TestRepeatsDoNotMakeAnEndMissing(t *testing.T) {
	c := newConnector(t, 1)
	crashed := ago(5)
	c.send(crashed.Add(-time.Minute), series(1, shortLookback)...)
	c.send(crashed, values("(9001")...)
	c.send(ago(1), series(1, 5)...)
	assert.Equal(t, "pending", c.find("9001", crashed))
	assert.Regexp(t, "^3:1", c.find("3", ago(1)), "an event may come only with the repeat of its END")
	c.send(time.Now(), values("(9001 9001:4)")...)
	c.awaitFind("9001", crashed, "9001:4/restarted")
}
