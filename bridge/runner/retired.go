package runner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"lakegate/bridge"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
)

// The command that retires a table commits a mark to its bronze and its Track A. That fences their writers, in any replica,
// and they find the mark when they reopen.

// pollsPerRetirementCheck is after how many idle intervals a table that nothing else would tell looks for the mark, or for its removal.
const pollsPerRetirementCheck = 6

// untilRetired ends the run when a layer finds a table retired: the one that its error blames, or else m.
func (r *tableRun) untilRetired(m *member, run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := run(ctx)
		if errors.Is(err, lake.ErrRetired) {
			r.end()
			cmp.Or(blamed(err), m).leave()
		}
		return err
	}
}

// checkOnRetry keeps a builder whose table was renamed under it from renaming it back. Its first attempt needs no check,
// since that waits until the consumer has opened bronze.
func checkOnRetry(b *bridge.Bridge, t *bridge.Table, run func(context.Context) error) func(context.Context) error {
	retry := false
	return func(ctx context.Context) error {
		if retry {
			if err := b.CheckRetiredIn(ctx, t, progress.Bronze); err != nil {
				return err
			}
		}
		retry = true
		return run(ctx)
	}
}

// pollRetirement is for a table without bronze, whose mark the catalog poller can't see.
func pollRetirement(ctx context.Context, b *bridge.Bridge, m *member) {
	for backoff.Sleep(ctx, pollsPerRetirementCheck*b.Limits.Idle) == nil {
		if errors.Is(b.CheckRetired(ctx, m.table), lake.ErrRetired) {
			m.leave()
		}
	}
}

// stayRetired returns when the table is no longer retired, or ctx ends. The table's layers must have stopped.
// It withdraws them once more, since one may have written between the command's mark and its own end.
func stayRetired(ctx context.Context, b *bridge.Bridge, t *bridge.Table) {
	warn := func(message string, err error) {
		if err != nil && ctx.Err() == nil {
			slog.Warn(message, "table", t.Name, "error", err)
		}
	}
	warn("lakegate lag will be out of date", progress.NoteRetired(b.DataDir, t.Name))
	for withdrawn := false; ; {
		switch err := b.CheckRetired(ctx, t); {
		case err == nil:
			warn("lakegate lag will be out of date", progress.ForgetRetired(b.DataDir, t.Name))
			return
		case errors.Is(err, lake.ErrRetired) && !withdrawn:
			slog.Info("the table is retired, and its topic is left unread", "table", t.Name)
			err = layers.Withdraw(ctx, b, t)
			warn("a retired table may still be readable", err)
			withdrawn = err == nil
		}
		if backoff.Sleep(ctx, pollsPerRetirementCheck*b.Limits.Idle) != nil {
			return
		}
	}
}
