package asof

import (
	"fmt"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
)

func errTrimmed(t *bridge.Table, log *bronze.Log) error {
	return fmt.Errorf("%w: the bronze of %s has been trimmed up to %s. Choose a later time; to reach further back in future, raise retention.bronze",
		ErrUnknowable, t.Name, time.UnixMicro(log.Horizon.Time).UTC().Format(time.RFC3339Nano))
}

// takeKept stands for take on all the events that a trim has collapsed. They count together, or the cut can't be made.
func (c *chooser) takeKept() error {
	through := c.log.Horizon.Seq
	if through == 0 {
		return nil
	}
	state, err := c.log.Horizon.TableState()
	if err != nil {
		return err
	}
	for _, newest := range state.Newest {
		for _, p := range *newest {
			if c.horizon.Beyond(&change.Event{Meta: change.Meta{Point: p}}) { // it was committed after one that is dated later
				return errTrimmed(c.table, c.log)
			}
			if p.Time >= c.newest.Time && p.Position.ShowsCommit() {
				c.newest = p
			}
		}
	}
	c.chosen.AddRange(1, uint64(through)+1)
	collapsed := func(seq int64) bool { return 0 < seq && seq <= through }
	c.filled, c.readChosen = collapsed(c.log.Evidence.Covered) || collapsed(c.log.Evidence.Atomic), true
	return nil
}
