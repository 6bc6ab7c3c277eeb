package bridge

import (
	"context"
	"errors"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
)

// CheckDropped returns a Stop if a table's bronze is missing although its silver was built from one. A new bronze would take
// the old one's name and folder, and in time remove its files as orphans.
func (b *Bridge) CheckDropped(ctx context.Context, t *Table, w *bronze.Writer) error {
	if w.Exists() {
		return nil
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return err
	}
	for _, name := range []lake.Name{b.Config.SilverName(t.Name), b.Config.HistoryName(t.Name)} {
		derived, err := commit.Open(ctx, opened, name)
		if errors.Is(err, lake.ErrUnavailable) {
			return err
		}
		if err != nil || derived.Checkpoint() == "" { // its own writer reports any other problem
			continue
		}
		// Another process may have created both tables since bronze was opened.
		log := b.Config.BronzeName(t.Name)
		if _, err := opened.Catalog.Load(ctx, log, lake.State{}); !errors.Is(err, lake.ErrNoTable) {
			return err
		}
		return change.Stopf("%s: %w: it was dropped or renamed, and %s was built from it.\n"+
			"Rename it back, register it again, or restore a backup. To begin anew from what Kafka has, drop or rename the table's silver and history too",
			log, bronze.ErrEdited, name)
	}
	return nil
}
