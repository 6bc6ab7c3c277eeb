package backup

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakegate/bridge/datadir"
	"lakegate/internal/formatversion"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/textfmt"
)

// Restore brings a backup back. With replace, the lake's present tables give way to it. A restore that was interrupted
// goes on when it is repeated.
func Restore(ctx context.Context, site Site, r *Repository, m *Manifest, replace bool) (*Report, error) {
	s := &restoration{Site: site, repository: r, manifest: m, replace: replace}
	withLake, withTokens := site.Only.has(Lake) && len(m.Tables) > 0, site.Only.has(Tokens) && len(m.Gateway) > 0
	if !withLake && !withTokens {
		return nil, fmt.Errorf("the backup %s has no %s", m.ID, site.Only)
	}
	if withLake {
		if err := s.checkLocation(); err != nil {
			return nil, err
		}
		if datadir.Running(site.Config.DataDir) {
			return nil, fmt.Errorf("a bridge is running on %s: stop it, and every other replica, before you restore", site.Config.DataDir)
		}
	}
	restoreTokens := func() error {
		if !withTokens {
			return nil
		}
		notes, err := s.restoreGateway(ctx, r, m.Gateway, &s.written)
		s.notes = append(s.notes, notes...)
		return err
	}
	var err error
	if withLake {
		err = site.withLake(ctx, true, func(opened *lake.Lake) error { return s.run(ctx, opened, restoreTokens) })
	} else {
		err = restoreTokens()
	}
	if err != nil {
		for _, note := range s.notes {
			slog.Warn("the restore is unfinished", "note", note)
		}
		return nil, err
	}
	report := newReport(r, m, &s.written)
	if !withLake {
		report.Tables = 0
	}
	report.Notes = s.notes
	return report, nil
}

// restoration is one restore under way.
type restoration struct {
	Site
	repository *Repository
	manifest   *Manifest
	replace    bool

	lake    *lake.Lake
	marker  marker
	written tally
	notes   []string
	// later names lakegate's tables that were made after the backup.
	later []string
}

// marker is stored beside the tables while a restore is unfinished.
type marker struct {
	Format int    `json:"format"`
	Backup string `json:"backup"`
	// Restore is the tables' lake.RestoredProperty.
	Restore string `json:"restore"`
	// Registering is set from the first change of the catalog on.
	Registering bool `json:"registering,omitempty"`
}

// markerPath is for a backup that has tables.
func (m *Manifest) markerPath() string {
	return strings.TrimSuffix(m.Tables[0].Location, "/") + "/lakegate-restore.json"
}

// run changes the catalog only once every file is in place and has passed its check.
func (s *restoration) run(ctx context.Context, opened *lake.Lake, restoreTokens func() error) error {
	s.lake = opened
	resumed, err := s.readMarker(ctx)
	if err != nil {
		return err
	}
	lacking, inTheWay, err := s.survey(ctx, resumed)
	if err != nil {
		return err
	}
	if err := s.writeMarker(ctx); err != nil {
		return err
	}
	if err := restoreTokens(); err != nil {
		return err
	}
	if err := s.restoreTables(ctx, lacking, inTheWay); err != nil {
		return err
	}
	if err := s.reconcile(ctx, resumed); err != nil {
		return err
	}
	return opened.Store.Remove(ctx, s.manifest.markerPath())
}

// restoreTables keeps a bridge from starting meanwhile.
func (s *restoration) restoreTables(ctx context.Context, lacking []Table, inTheWay []lake.Name) error {
	lock, err := datadir.Lock(s.Config.DataDir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	states := make([]lake.State, len(lacking))
	err = inParallel(ctx, parallelTables, lacking, func(ctx context.Context, i int, t Table) (err error) {
		if states[i], err = s.restoreFiles(ctx, t); errors.Is(err, lake.ErrDamaged) {
			return fmt.Errorf("restoring %s: %w. Choose an earlier backup with --backup", t.name(), err)
		} else if err != nil {
			return fmt.Errorf("restoring %s: %w. Run the command again to go on", t.name(), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := forgetProgress(s.Config.DataDir); err != nil {
		return err
	}
	s.marker.Registering = true
	if err := s.writeMarker(ctx); err != nil {
		return err
	}
	if len(s.later) > 0 {
		s.notef("These tables are newer than the backup, and were taken out of the catalog: %s. Their files stay.", textfmt.Some(s.later))
	}
	for _, name := range inTheWay {
		if err := s.lake.Catalog.Drop(ctx, name); err != nil && !errors.Is(err, lake.ErrNoTable) {
			return fmt.Errorf("taking %s out of the catalog: %w", name, err)
		}
	}
	for i, t := range lacking {
		if err := s.lake.Catalog.Register(ctx, t.name(), states[i]); err != nil {
			return fmt.Errorf("registering %s: %w. Run the command again to go on", t.name(), err)
		}
	}
	return nil
}

// readMarker reports whether an earlier restore was interrupted. One of the same backup is continued, but not with replace:
// the tables that it brought back may have moved on since.
func (s *restoration) readMarker(ctx context.Context) (resumed bool, err error) {
	text, err := lake.ReadFile(ctx, s.lake.Store, s.manifest.markerPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("%w.\nIceberg's paths are absolute, so the tables go back to where they were: check that the lake's store has the bucket %s, and that it may write there",
			err, bucketOf(s.manifest.markerPath()))
	}
	resumed = err == nil
	if json.Unmarshal(text, &s.marker) == nil {
		if err := formatversion.Check(s.manifest.markerPath(), s.marker.Format, format); err != nil {
			return false, err
		}
	}
	if s.marker.Backup != s.manifest.ID || s.replace {
		s.marker = marker{format, s.manifest.ID, s.manifest.ID + "-" + rand.Text()[:8], s.marker.Registering}
	}
	return resumed, nil
}

func (s *restoration) writeMarker(ctx context.Context) error {
	text, err := json.Marshal(s.marker)
	if err != nil {
		return err
	}
	return lake.WriteFile(ctx, s.lake.Store, s.manifest.markerPath(), text)
}

// restoreFiles puts a table's files in place, and returns the state to register.
func (s *restoration) restoreFiles(ctx context.Context, t Table) (lake.State, error) {
	r, store := s.repository, s.lake.Store
	found, err := r.record(ctx, t)
	if err != nil {
		return lake.State{}, err
	}
	slog.Info("restoring", "table", t.name().String(), "files", len(found.Files))
	err = inParallel(ctx, parallelFiles, found.Files, func(ctx context.Context, _ int, f File) error {
		if err := s.checkInLake(f.Path); err != nil {
			return err
		}
		if _, err := fetch(ctx, io.Discard, store, f.Path, f); !errors.Is(err, lake.ErrDamaged) {
			return err
		}
		_, err := transfer(ctx, store, f.Path, r.Store, r.filePath(t.UUID, f.Path), f)
		s.written.add(f)
		return err
	})
	if err != nil {
		return lake.State{}, err
	}
	metadata, err := table.ParseMetadataBytes(found.Metadata)
	if err != nil {
		return lake.State{}, damagedf(r.recordPath(t.UUID, t.Record), "%v", err)
	}
	mark := table.NewSetPropertiesUpdate(iceberg.Properties{lake.RestoredProperty: s.marker.Restore})
	if metadata, err = table.UpdateTableMetadata(metadata, []table.Update{mark}, ""); err != nil {
		return lake.State{}, err
	}
	// Trino reads a metadata file only if its name has this form.
	state := lake.State{Location: lake.MetadataFolder(metadata) + "/00000-" + uuid.NewString() + ".metadata.json", Metadata: metadata}
	text, err := json.Marshal(metadata)
	if err = errors.Join(err, s.checkInLake(state.Location)); err != nil {
		return state, err
	}
	return state, lake.WriteFile(ctx, store, state.Location, text)
}
