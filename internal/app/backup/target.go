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

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/textfmt"
)

// checkLocation refuses a lake that can't have the backup's paths. Iceberg's are absolute, down to the rows of its delete files.
func (s *restoration) checkLocation() error {
	m := s.manifest
	switch {
	case m.Folder == "" && s.embedded():
		return fmt.Errorf("the backup is of a lake on servers, in the bucket %s: name a config that has catalogs.lake", bucketOf(m.Tables[0].Location))
	case m.Folder != "" && !s.embedded():
		return fmt.Errorf("the backup is of an embedded lake, and can't be restored to servers: give --data-dir %s", textfmt.ShellWord(m.Folder))
	case m.Folder != "" && !sameFolder(m.Folder, s.Config.DataDir):
		return fmt.Errorf("the backup is of the lake in %s, and Iceberg stores absolute paths: restore it there, or first make that path a link to %s", m.Folder, s.Config.DataDir)
	}
	for _, t := range m.Tables {
		if err := s.checkInLake(t.Location); err != nil {
			return err
		}
	}
	return nil
}

func sameFolder(absolute, other string) bool {
	other, err := filepath.Abs(other)
	here, _ := os.Stat(other)
	there, _ := os.Stat(absolute)
	return err == nil && other == absolute || os.SameFile(here, there)
}

// checkInLake keeps a backup of an embedded lake from writing anywhere else on the disk.
func (s *restoration) checkInLake(location string) error {
	if s.manifest.Folder == "" {
		return nil
	}
	for folder := filepath.Clean(strings.TrimPrefix(location, "file://")); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if filepath.Base(folder) == "warehouse" && sameFolder(filepath.Dir(folder), s.Config.DataDir) {
			return nil
		}
	}
	return fmt.Errorf("the backup has %s, which is not in %s. Iceberg stores absolute paths: make the folder in which the lake was created a link to this one",
		location, filepath.Join(s.Config.DataDir, "warehouse"))
}

// survey returns the tables that are yet to be restored, and the entries of the catalog that must give way. Those include
// lakegate's tables that were made after the backup, which would be ahead of it.
func (s *restoration) survey(ctx context.Context, resumed bool) (lacking []Table, inTheWay []lake.Name, err error) {
	wanted, namespaces := map[lake.Name]bool{}, map[string]bool{}
	for _, t := range s.manifest.Tables {
		wanted[t.name()], namespaces[t.Namespace] = true, true
	}
	if c := &s.Config.Bridge; namespaces[c.BronzeName("").Namespace] {
		namespaces[c.SilverName("").Namespace] = true // the backup may be from before the first silver
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		names, err := s.lake.Catalog.Tables(ctx, namespace)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range names {
			// A table whose bucket was lost can't be loaded, and a REST catalog reports that like an outage.
			state, err := s.lake.Catalog.Load(ctx, name, lake.State{})
			switch {
			case err == nil && state.Metadata.Properties()[lake.RestoredProperty] == s.marker.Restore:
				delete(wanted, name)
			case wanted[name]:
				inTheWay = append(inTheWay, name)
			case err != nil:
				s.notef("%s is not in the backup, and can't be read (%v). If it was lakegate's, take it out of the catalog.", name, err)
			case commit.Owns(state.Metadata):
				inTheWay, s.later = append(inTheWay, name), append(s.later, name.String())
			}
		}
	}
	lacking = slices.DeleteFunc(slices.Clone(s.manifest.Tables), func(t Table) bool { return !wanted[t.name()] })
	switch {
	case s.replace:
	case len(inTheWay) > 0:
		return nil, nil, fmt.Errorf("the catalog already has %s, among them %s. Nothing was changed. To give up what they hold now, add --replace",
			textfmt.Count(len(inTheWay), "table"), inTheWay[0])
	case !resumed:
		err = s.checkVacant(ctx)
	}
	return lacking, inTheWay, err
}

// checkVacant keeps two catalogs from sharing a table's folder, where each would delete the other's files as orphans.
func (s *restoration) checkVacant(ctx context.Context) error {
	errFound := errors.New("found")
	return inParallel(ctx, parallelLoads, s.manifest.Tables, func(ctx context.Context, _ int, t Table) error {
		err := s.lake.Store.List(ctx, t.Location, func(lake.Object) error { return errFound })
		if errors.Is(err, errFound) {
			return fmt.Errorf("%s still has the files of %s, and another catalog may be using them. Nothing was changed. "+
				"If that catalog is gone for good, add --replace. To rehearse a restore, use another object store", t.Location, t.name())
		}
		return err
	})
}

func (s *restoration) notef(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}
