package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/exporters/changefeed"
	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
)

// changesFromCopy compares the rows that the commit takes out of the copy with those that it puts in. It needs no history.
func (p *publication) changesFromCopy(ctx context.Context, key []string) error {
	leaving, revived, err := p.turnover(ctx)
	if err != nil {
		return err
	}
	columns, err := p.target.Metadata.Fields()
	if err != nil {
		return err
	}
	if p.target.Metadata.Configuration[sourceUUIDProperty] != p.view.UUID {
		layout.ForgetSource(columns)
	}
	var downloaded [2]changefeed.Part
	for i, rows := range [][]changefeed.CopiedRows{leaving, revived} {
		scratch, err := datafile.NewScratch()
		if err != nil {
			return err
		}
		defer func() { _ = scratch.Close() }()
		if downloaded[i], err = changefeed.Download(ctx, p.store, rows, changefeed.NewAdapter(columns, p.layout), scratch); err != nil {
			return err
		}
	}
	changes, err := changefeed.Compare(ctx, p.layout, key, downloaded[:1], append(p.sentRows(), downloaded[1]))
	if err != nil {
		return err
	}
	return p.sendChanges(ctx, changes)
}

// turnover returns the rows of the copy's files that the commit hides, and those that it shows again, as after a rollback.
func (p *publication) turnover(ctx context.Context) (leaving, revived []changefeed.CopiedRows, _ error) {
	vectors := delta.VectorReader{Store: p.store}
	deadIn := func(add *delta.Add) (*roaring64.Bitmap, error) {
		dead, err := vectors.Read(ctx, add.Vector)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, delta.ErrDamagedVector) {
			return nil, fmt.Errorf("%s %w: %w", add.Vector.File(), changefeed.ErrUnreadable, err)
		}
		return dead, err
	}
	for _, add := range p.plan.Remove {
		dead, err := deadIn(add)
		if err != nil {
			return nil, nil, err
		}
		leaving = append(leaving, changefeed.CopiedRows{File: add, Has: func(position uint64) bool { return !dead.Contains(position) }})
	}
	for _, kept := range p.plan.UpdateVectors {
		dead, err := deadIn(kept.Add)
		if err != nil {
			return nil, nil, err
		}
		if hidden := roaring64.AndNot(kept.Dead, dead); !hidden.IsEmpty() {
			leaving = append(leaving, changefeed.CopiedRows{File: kept.Add, Has: hidden.Contains})
		}
		if shown := roaring64.AndNot(dead, kept.Dead); !shown.IsEmpty() {
			revived = append(revived, changefeed.CopiedRows{File: kept.Add, Has: shown.Contains})
		}
	}
	return leaving, revived, nil
}

// sentRows are the live rows of the commit's new files, as the lake has them.
func (p *publication) sentRows() (parts []changefeed.Part) {
	for i, file := range p.plan.Send {
		for _, s := range file.Sources {
			parts = append(parts, changefeed.InLake(p.view, s.File, roaring64.Flip(s.Deleted, 0, uint64(s.Rows)), p.layout.Convert))
		}
		if file.Pool == nil || i > 0 && p.plan.Send[i-1].Pool == file.Pool {
			continue
		}
		for _, part := range file.Pool.Parts {
			parts = append(parts, changefeed.InLake(p.view, part.File, part.Positions, p.layout.Convert))
		}
	}
	return parts
}
