package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/textfmt"
)

// askTimeout is how long Kafka or Track A may take to answer for one table. They may be down too, which fails no restore.
const askTimeout = 15 * time.Second

// forgetProgress removes the data folder's statuses and proofs, which describe a later lake than the restored one.
func forgetProgress(dataDir string) error {
	var problems []error
	for _, folder := range []string{"status", "groups", "cuts", "compare", "verify/runs"} {
		problems = append(problems, os.RemoveAll(filepath.Join(dataDir, folder)))
	}
	return errors.Join(problems...)
}

// reconcile finds out what the restored tables lack that the bridge won't bring back from Kafka.
// It also applies the exclusions again, or an export could send such a column before the bridge has removed it.
func (s *restoration) reconcile(ctx context.Context, resumed bool) error {
	b, err := s.Config.NewBridge("", false)
	if err != nil {
		return err
	}
	defer b.Close()
	checkpoints := map[string]change.Checkpoint{}
	p := pinner{config: &b.Config}
	for _, t := range s.manifest.Tables {
		if !p.isLog(t.name()) {
			continue
		}
		if t.Edited {
			s.notef("Another program had changed %s before this backup. Run lakegate revert, or restore an earlier backup. Until then it keeps any column that you have excluded since.", t.name())
			continue
		}
		if checkpoints[t.Table], err = storedCheckpoint(ctx, b, t.Table, progress.Bronze); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(s.manifest.Tables, func(t Table) bool { return p.isLog(t.name()) }) {
		s.notef("The backup has no table in %s, which is this config's namespaces.bronze. Tables keep the names that they had.", b.Config.BronzeName("").Namespace)
	}
	if err := s.exclude(ctx, b, resumed); err != nil {
		return fmt.Errorf("%w. Run the command again to go on", err)
	}
	s.noteFolders(ctx)
	s.noteGaps(ctx, b, checkpoints)
	s.notef("Repairs, loads and ingested files since the backup are not in Kafka: repeat them.")
	return s.doubtMissed(ctx, b, checkpoints)
}

func storedCheckpoint(ctx context.Context, b *bridge.Bridge, name string, layer progress.Layer) (checkpoint change.Checkpoint, err error) {
	t, err := b.TableNamed(name)
	if err != nil {
		return checkpoint, err
	}
	sink, err := b.OpenSink(ctx, t, layer)
	if err != nil {
		return checkpoint, err
	}
	defer sink.Close()
	_, checkpoint = sink.Stored()
	return checkpoint, nil
}

// noteFolders says so if the catalog would have put the tables elsewhere.
func (s *restoration) noteFolders(ctx context.Context) {
	inspector, ok := s.lake.Catalog.(lake.Inspector)
	if !ok || s.embedded() {
		return
	}
	t := s.manifest.Tables[0]
	if folder, err := inspector.Folder(ctx, t.Namespace); err == nil && folder != "" && !strings.HasPrefix(t.Location, folder) {
		s.notef("The tables are back where they were, such as %s. New ones go to %s.", t.Location, folder)
	}
}

// noteGaps names the tables that can't go on from their restored offsets.
func (s *restoration) noteGaps(ctx context.Context, b *bridge.Bridge, checkpoints map[string]change.Checkpoint) {
	if len(b.Config.Kafka.Brokers) == 0 {
		return
	}
	const unasked = "Kafka could not be asked whether it has the records since the backup (%v). lakegate lag will name a table that lacks some."
	cluster, err := kafka.NewCluster(b.Config.Kafka)
	if err != nil {
		s.notef(unasked, err)
		return
	}
	defer cluster.Close()
	var gaps int
	for _, name := range slices.Sorted(maps.Keys(checkpoints)) {
		for topic, cursor := range checkpoints[name].Cursors {
			if filepath.IsAbs(topic) || !b.Config.Kafka.Matches(topic) {
				continue
			}
			ctx, cancel := context.WithTimeout(ctx, askTimeout)
			_, err := cluster.Resume(ctx, topic, cursor)
			cancel()
			if errors.As(err, new(kafka.Gap)) {
				gaps++
				s.notef("%s can't go on from the backup: %v. Run lakegate resume %s, and repair or load it.", name, err, textfmt.ShellWord(name))
			} else if err != nil {
				s.notef(unasked, err)
				return
			}
		}
	}
	if gaps == 0 {
		s.notef("Kafka still has every record since the backup.")
	}
}

// doubtMissed makes a table unconfirmed if Track A shows that it was repaired or loaded after the backup.
func (s *restoration) doubtMissed(ctx context.Context, b *bridge.Bridge, checkpoints map[string]change.Checkpoint) error {
	if !b.HasPostgres() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(checkpoints)) {
		askCtx, cancel := context.WithTimeout(ctx, askTimeout)
		trackA, err := storedCheckpoint(askCtx, b, name, progress.TrackA)
		cancel()
		if err != nil {
			s.notef("Track A could not be asked which tables those were (%v).", err)
			return nil
		}
		ahead, restored := trackA.Evidence, checkpoints[name].Evidence
		if ahead.Repairs.Events <= restored.Repairs.Events && !ahead.Load.After(restored.Load) {
			continue
		}
		s.notef("%s was repaired or loaded after the backup, so it is unconfirmed until you do that again.", name)
		if restored.Hold != nil {
			continue // its load is unfinished again, and so it is not ok either
		}
		t, err := b.TableNamed(name)
		if err != nil {
			return err
		}
		err = layers.WithPump(ctx, b, t, progress.Bronze, func(p *pump.Pump, _ pump.Sink) error {
			return p.Doubt(ctx, change.CauseGap, "the lake was restored from a backup that lacks a later repair or load")
		})
		if err != nil && !errors.Is(err, lake.ErrRetired) {
			return err
		}
	}
	return nil
}
