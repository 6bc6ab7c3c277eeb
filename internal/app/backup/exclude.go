package backup

import (
	"context"
	"fmt"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/internal/textfmt"
)

// exclude removes the columns that the config has excluded since the backup. After an interruption it can't tell those from
// the ones that were excluded before.
func (s *restoration) exclude(ctx context.Context, b *bridge.Bridge, resumed bool) error {
	p, shown := pinner{config: &b.Config}, false
	for _, t := range s.manifest.Tables {
		if !p.isLog(t.name()) {
			continue
		}
		found, err := admin.Exclude(ctx, b, t.Table)
		if err != nil {
			return fmt.Errorf("removing the excluded columns of %s: %w", t.Table, err)
		}
		if found.Unstaged {
			s.notef("The unfinished load of %s had staged a column that is excluded now, so it will read its rows again.", t.Table)
		}
		shown = shown || found.Shown || found.Erased && resumed
	}
	if !shown {
		return nil
	}
	return s.dropGold(ctx, b)
}

// dropGold spares no model: one may have read the column through a view, Track A or a cut, and under any name.
func (s *restoration) dropGold(ctx context.Context, b *bridge.Bridge) error {
	var dropped []string
	for _, t := range s.manifest.Tables {
		if t.Namespace != b.Config.Gold.Schema() || !(pinner{config: &b.Config}).isGold(t.name()) {
			continue
		}
		if err := admin.DropWithFiles(ctx, s.lake, t.name()); err != nil {
			return fmt.Errorf("dropping %s, which may hold an excluded column: %w", t.name(), err)
		}
		dropped = append(dropped, t.name().String())
	}
	if len(dropped) > 0 {
		s.notef("These tables of gold may have held a column that is excluded now, and were dropped: %s. The bridge builds them again, and so does lakegate gold.", textfmt.Some(dropped))
	}
	return nil
}
