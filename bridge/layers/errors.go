// Package layers has the operations on a table's layers that both the runner and the commands perform.
// It keeps no state and starts no goroutine.
package layers

import (
	"errors"

	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/silver"
	"lakegate/bridge/tracka"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
)

// Diagnose turns an error that retrying won't cure into a change.Stop that names the remedy.
func Diagnose(table string, err error) error {
	switch {
	case err == nil || errors.As(err, new(change.Stop)):
		return err
	case errors.As(err, new(kafka.Gap)):
		return change.Stopf("%w.\nThe table may lack changes. To go on from what Kafka has, run `lakegate resume %s`, "+
			"and then have Debezium take a new snapshot of the table", err, table)
	case errors.Is(err, silver.ErrOtherBronze):
		return change.Stopf("%w.\nIt stays as it is. Put bronze back; or, to replace its rows by what bronze has now, run `lakegate reset %s`", err, table)
	case errors.Is(err, lake.ErrDamaged), errors.Is(err, compact.ErrAudit), errors.Is(err, errors.ErrUnsupported), errors.Is(err, commit.ErrLayout):
		return change.Stop{Cause: err}
	}
	return err
}

// IsConflict reports whether another writer or engine committed first. Reopening the table resolves that.
func IsConflict(err error) bool {
	return errors.Is(err, change.ErrFenced) || errors.Is(err, commit.ErrFenced) || errors.Is(err, commit.ErrChanged) || errors.Is(err, tracka.ErrLocked)
}
