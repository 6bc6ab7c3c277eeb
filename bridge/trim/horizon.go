package trim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/bridge/silver"
	"lakegate/internal/iceberg/lake"
)

// choose returns the latest horizon that leaves all events received after a time, and all that a reader needs.
// It notes in the result what holds it back.
func choose(ctx context.Context, b *bridge.Bridge, t *bridge.Table, log *bronze.Log, received time.Time, result *Result) (int64, error) {
	through, err := log.HorizonAt(ctx, received, log.Seq)
	if err != nil || through == log.Horizon.Seq {
		return through, err
	}
	needs, err := needsOf(ctx, b, t, log)
	if err != nil {
		return 0, fmt.Errorf("finding out which events of %s are still needed: %w", t.Name, err)
	}
	for _, need := range needs {
		if need.After < through {
			through, result.HeldBy = log.EndUpTo(need.After), need.Reader
		}
	}
	return through, nil
}

// needsOf leaves out Track A, which reads Kafka by itself, and can be filled from what a trim keeps.
func needsOf(ctx context.Context, b *bridge.Bridge, t *bridge.Table, log *bronze.Log) (needs []bridge.Need, err error) {
	switch {
	case log.Evidence.Hold != nil:
		return []bridge.Need{{Reader: "a load, until it has ended"}}, nil
	case log.Schema.KeyColumns() == nil:
		return []bridge.Need{{Reader: "the rules, until the table has a key"}}, nil
	}
	for _, layer := range t.Derived() {
		if layer == progress.Silver && t.Lane == lanes.OnRead {
			continue
		}
		need := bridge.Need{Reader: fmt.Sprintf("%s, which is behind: see lakegate lag", layer)}
		view, err := b.View(ctx, b.Config.DerivedName(t, layer))
		if err == nil {
			need.After, _ = silver.CountsOf(view, log)
		} else if !errors.Is(err, lake.ErrNoTable) {
			return nil, err
		}
		needs = append(needs, need)
	}
	if b.Needs == nil {
		return needs, nil
	}
	others, err := b.Needs(ctx, t.Name)
	return append(needs, others...), err
}
