//go:build integration

package bridge_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/progress"
	"lakegate/internal/dev/stack/stacktest"
)

func TestARunningBridgeTrims(t *testing.T) {
	t.Parallel()
	broker := newBroker(t, stacktest.Get(t).Kafka)
	broker.create("t", 1)
	s, m, random := newSite(t).following(broker), newModel(), calmStream(1, 1)
	s.config.Defaults.History, s.settings.History, s.options.KeepBronze = nil, nil, time.Millisecond
	stop := s.run()
	for range 2 {
		broker.send(broker.plain, "t", m, random.next(100))
		s.awaitHealth()
		s.await(func() error {
			if log := s.bronzeLog(); log == nil || log.Horizon.Seq != int64(m.events) {
				return fmt.Errorf("bronze has not been trimmed up to %d", m.events)
			}
			return nil
		})
	}
	s.awaitHealth()
	stop()
	require.Less(t, len(s.dump(progress.Bronze)), 60)

	var live []string
	for id := 1; id <= random.keys; id++ {
		if row := m.rows[id]; row != nil && row.live {
			live = append(live, fmt.Sprintf("%d|%s|%s", id, row.v, row.doc))
		}
	}
	s.reset()
	require.Equal(t, live, cells(s.dump(progress.Silver), "id", "v", "doc"))
}
