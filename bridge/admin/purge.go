package admin

import (
	"context"
	"errors"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/progress"
	"lakegate/bridge/tracka"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
)

// purgeRows deletes the rows of a table whose layers have been withdrawn. Bronze and Track A stay, empty, since they hold the mark.
func purgeRows(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	if err := onTrackA(ctx, b, t, (*tracka.Writer).Clear); err != nil || !t.Has(progress.Bronze) {
		return err
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return err
	}
	log := b.Config.BronzeName(t.Name)
	for _, name := range []lake.Name{
		b.Config.DerivedName(t.Inactive(), progress.Silver), b.Config.DerivedName(t.Inactive(), progress.History), bronze.QuarantineName(log),
	} {
		if err := DropWithFiles(ctx, opened, name); err != nil {
			return err
		}
	}
	table, err := commit.Open(ctx, opened, log)
	if errors.Is(err, lake.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	if len(table.View().Files) > 0 {
		if err := table.Commit(ctx, commit.Change{ReplaceAll: true}); err != nil {
			return err
		}
	}
	return removeFiles(ctx, opened.Store, lake.DataFolder(table.View().State.Metadata))
}

// dropPurged removes the last of a purged table, and with that its marks.
func dropPurged(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	if err := purgeRows(ctx, b, t); err != nil {
		return err
	}
	if err := onTrackA(ctx, b, t, (*tracka.Writer).Drop); err != nil || !t.Has(progress.Bronze) {
		return err
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return err
	}
	return DropWithFiles(ctx, opened, b.Config.BronzeName(t.Name))
}

func onTrackA(ctx context.Context, b *bridge.Bridge, t *bridge.Table, work func(*tracka.Writer, context.Context) error) error {
	if !b.HasPostgres() {
		return nil
	}
	w, err := b.OpenTrackA(ctx, t)
	if err != nil {
		return err
	}
	defer w.Close()
	return work(w, ctx)
}

// DropWithFiles deletes one of lakegate's tables, and leaves another program's table alone. The data goes first: once the table is dropped, nothing says where that is.
func DropWithFiles(ctx context.Context, opened *lake.Lake, name lake.Name) error {
	table, err := commit.Open(ctx, opened, name)
	if errors.Is(err, lake.ErrNoTable) || errors.Is(err, commit.ErrForeign) {
		return nil
	} else if err != nil {
		return err
	}
	metadata := table.View().State.Metadata
	if err := removeFiles(ctx, opened.Store, lake.DataFolder(metadata)); err != nil {
		return err
	}
	if err := opened.Catalog.Drop(ctx, name); err != nil {
		return err
	}
	return removeFiles(ctx, opened.Store, lake.MetadataFolder(metadata))
}

func removeFiles(ctx context.Context, store lake.Store, folder string) error {
	return store.List(ctx, folder, func(file lake.Object) error { return store.Remove(ctx, file.Path) })
}
