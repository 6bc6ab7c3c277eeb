package runner

import (
	"context"
	"errors"

	"lakegate/bridge"
	"lakegate/bridge/progress"
)

// member is a table with its topic. It advances by itself, or with the other members of its group.
type member struct {
	table *bridge.Table
	// topic is empty for a group's table that has rows and no events: one that was loaded, or whose topic has gone.
	topic     string
	recorders map[progress.Layer]*progress.Recorder
	// leave ends the run that the table is part of, when it is found to be retired.
	leave context.CancelFunc
}

func newMember(dataDir string, t *bridge.Table, topic string, leave context.CancelFunc) *member {
	m := &member{table: t, topic: topic, recorders: map[progress.Layer]*progress.Recorder{}, leave: leave}
	for _, layer := range tableLayers {
		if t.Has(layer) {
			m.recorders[layer] = progress.NewRecorder(dataDir, t.Name, layer)
		}
	}
	return m
}

// memberError is a failure that one table has caused. Any other is recorded for all tables that advance together.
type memberError struct {
	member *member
	cause  error
}

func (e memberError) Error() string { return e.cause.Error() }
func (e memberError) Unwrap() error { return e.cause }

// blame marks an error as the member's.
func (m *member) blame(err error) error {
	if err == nil {
		return nil
	}
	return memberError{m, err}
}

// blamed returns the member that has caused an error, or nil.
func blamed(err error) *member {
	own, _ := errors.AsType[memberError](err)
	return own.member
}

// culprit returns the member that has caused a consumer's error, or nil.
func (c *consumer) culprit(err error) *member {
	if len(c.inputs) == 1 {
		return c.inputs[0].member
	}
	return blamed(err)
}

// Table names the consumer's table, or its group.
func (c *consumer) Table() string {
	if len(c.inputs) == 1 {
		return c.inputs[0].table.Name
	}
	return "(group " + c.group + ")"
}

// Layer is the one that the consumer writes.
func (c *consumer) Layer() progress.Layer { return c.layer }

// Failed records an error as its culprit's problem. The other members then have none of their own.
func (c *consumer) Failed(err error) (isNew bool) {
	culprit := c.culprit(err)
	for _, in := range c.inputs {
		if culprit == nil || culprit == in.member {
			isNew = in.recorder.Failed(err) || isNew
		} else {
			in.recorder.Excuse()
		}
	}
	return isNew
}
