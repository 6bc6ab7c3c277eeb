package compare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakegate/bridge/repair"
	"lakegate/bridge/source"
)

func (r *run) fingerprint() string {
	text := fmt.Sprint(r.layout.fingerprint(), " ", r.tracks[0].checkpoint.Evidence.Atomic)
	if log := r.tracks[0].log; log != nil {
		text += " " + log.View().Lineage()
	}
	for _, s := range r.sides {
		text += fmt.Sprintf(" %q", s.name)
		if !s.own() {
			text += fmt.Sprint(" ", s.fixed.ID)
		}
	}
	return text
}

// resume goes back to the last saved state, or begins if there is none for the table as it is now.
func (r *run) resume(ctx context.Context) (err error) {
	age, first := maxAge, r.state == nil
	if r.Unasked {
		age = maxUnaskedAge
	}
	for _, s := range r.sides {
		s.extents = map[string]*extent{}
	}
	if r.state, err = r.store.load(r.fingerprint(), age); err != nil {
		return err
	}
	// What an interrupted comparison has found is void once the table has been repaired. A repair reads each key again anyway.
	repairs := r.tracks[0].checkpoint.Evidence.Repairs.Events
	if r.state != nil && r.state.resumable(len(r.sides)) && (!first || r.differing != nil || r.state.Repairs == repairs) {
		for _, c := range r.state.Result.Copies {
			c.Differences, c.More = c.Differences[:min(len(c.Differences), r.Limit)], c.More || len(c.Differences) > r.Limit
		}
		r.state.Result.Resumed = r.state.Result.Resumed || first
		if err := r.cutKeys(); !errors.Is(err, errListLost) {
			return err
		}
	}
	r.state = &state{Fingerprint: r.fingerprint(), Result: &Result{Began: time.Now().UTC()}, Differing: make([][2]source.Sum, len(r.sides)), Repairs: repairs}
	for _, s := range r.sides {
		r.state.Result.Copies = append(r.state.Result.Copies, &Copy{Name: s.name})
		r.state.Cells = append(r.state.Cells, cells{map[string]int64{}, map[string]int64{}})
	}
	if r.state.Marks, err = repair.Mark(ctx, r.bridge, r.table); err != nil {
		return err
	}
	return r.cutKeys()
}

func (r *run) cutKeys() error {
	if r.differing == nil {
		return nil
	}
	return r.differing.cut(r.state.KeyBytes)
}

func (r *run) save() error {
	if r.differing != nil {
		if err := r.differing.writer.Flush(); err != nil {
			return err
		}
		r.state.KeyBytes = r.differing.size
	}
	return r.store.save(r.state)
}
