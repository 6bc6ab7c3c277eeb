package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lakegate/internal/iceberg/lake"
)

const (
	// DefaultKeep and MaxKeep are numbers of backups in a repository.
	DefaultKeep, MaxKeep = 7, 1000
	// maxRounds bounds how often a backup moves on to a later moment, because the files of its own have been removed.
	maxRounds = 10
)

// Create makes a backup, and then removes all but the newest keep, which is at least 1. If only that fails, the report comes with the error.
func Create(ctx context.Context, site Site, r *Repository, keep int) (report *Report, err error) {
	if err := site.checkDestination(r); err != nil {
		return nil, err
	}
	if err := r.prepare(); err != nil {
		return nil, err
	}
	c := &creation{Site: site, repository: r}
	err = r.exclusively(ctx, site.Config.DataDir, func(ctx context.Context) error {
		earlier, damaged, err := r.List(ctx)
		if err != nil {
			return err
		}
		if err := c.run(ctx, earlier, damaged); err != nil {
			return err
		}
		report = newReport(r, c.manifest, &c.copied)
		report.Notes = c.notes(damaged)
		if len(c.edits) > 0 {
			return fmt.Errorf("the backup is finished, but no old one was removed, since you may need them:\n%w", errors.Join(c.edits...))
		}
		if report.Removed, err = r.prune(ctx, append(earlier, c.manifest), damaged, keep); err != nil {
			return fmt.Errorf("the backup is finished, but removing old ones failed: %w", err)
		}
		return nil
	})
	return report, err
}

func (s Site) checkDestination(r *Repository) error {
	dataDir, err := filepath.Abs(s.Config.DataDir)
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(r.root, dataDir+"/"):
		return fmt.Errorf("%s is in the data folder, and would be lost with it: choose another disk or a bucket", r)
	case s.Only == Lake && !s.hasLake(), !s.hasLake() && !s.hasTokens():
		return fmt.Errorf("there is nothing to back up in %s: check --data-dir, or name the config with --config", dataDir)
	}
	return nil
}

// creation is one backup under way.
type creation struct {
	Site
	repository *Repository
	// earlier are the repository's backups, oldest first.
	earlier []*Manifest
	// previous is empty for the first backup.
	previous, manifest *Manifest
	copied             tally
	// edits say which bronze tables another program has changed.
	edits []error
}

func (c *creation) run(ctx context.Context, earlier []*Manifest, damaged []string) (err error) {
	c.earlier, c.previous = earlier, &Manifest{Only: c.Only}
	if len(earlier) > 0 {
		c.previous = earlier[len(earlier)-1]
	}
	if c.previous.Only != c.Only {
		return fmt.Errorf("the backups in %s were made with another --only, and this one would push them out: choose another folder", c.repository)
	}
	c.manifest = &Manifest{Format: format, Time: time.Now().UTC(), Only: c.Only}
	if c.Only.has(Lake) && c.hasLake() {
		err = c.withLake(ctx, false, func(opened *lake.Lake) error { return c.copyLake(ctx, opened) })
	} else {
		err = c.checkSameLake(nil)
	}
	if err == nil && c.Only.has(Tokens) {
		c.manifest.Gateway, err = c.copyGateway(ctx, c.repository, &c.copied)
	}
	if err != nil {
		return err
	}
	if len(c.manifest.Tables)+len(c.manifest.Gateway) == 0 {
		return errors.New("there is nothing to back up, neither a table of lakegate's nor a token: check the config's catalogs.lake, namespaces and data_dir")
	}
	c.manifest.ID = idAfter(slices.Max(append(slices.Clone(damaged), c.previous.ID)))
	return c.repository.publish(ctx, c.manifest)
}

// copyLake holds nothing back in the lake. If a file is removed before its turn, it pins the tables again, and has then
// only the difference to copy. A file that is missing twice is lost.
func (c *creation) copyLake(ctx context.Context, opened *lake.Lake) (err error) {
	if c.embedded() {
		if c.manifest.Folder, err = filepath.Abs(c.Config.DataDir); err != nil {
			return err
		}
	}
	missed := map[string]bool{}
	for range maxRounds {
		err = c.copyRound(ctx, opened)
		if !errors.Is(err, fs.ErrNotExist) || missed[err.Error()] {
			break
		}
		missed[err.Error()] = true
		slog.Info("a file has been removed from the lake; the backup moves on to the tables' present state", "cause", err)
	}
	if errors.Is(err, lake.ErrDamaged) {
		return fmt.Errorf("%w.\nNo backup was made, and the earlier ones stay. Run lakegate verify on that table", err)
	} else if err != nil {
		return err
	}
	return c.findEdits(ctx, opened)
}

func (c *creation) copyRound(ctx context.Context, opened *lake.Lake) error {
	c.manifest.Time = time.Now().UTC()
	tables, err := pinner{opened.Catalog, &c.Config.Bridge}.pinAll(ctx)
	if err != nil {
		return err
	}
	if err := c.checkSameLake(tables); err != nil {
		return err
	}
	if err := c.checkNoRestore(ctx, opened.Store); err != nil {
		return err
	}
	c.edits = c.droppedLogs(tables)
	c.manifest.Tables = make([]Table, len(tables))
	return inParallel(ctx, parallelTables, tables, func(ctx context.Context, i int, t *pinned) (err error) {
		if c.manifest.Tables[i], err = c.repository.copyTable(ctx, opened.Store, t, &c.copied); err != nil {
			return fmt.Errorf("backing up %s: %w", t.name, err)
		}
		tables[i] = nil
		return nil
	})
}

func (c *creation) notes(damaged []string) (notes []string) {
	for _, id := range damaged {
		notes = append(notes, fmt.Sprintf("The manifest of the backup %s is damaged, so that one can't be restored.", id))
	}
	isTokens := func(f File) bool { return f.Path == tokensName }
	if slices.ContainsFunc(c.previous.Gateway, isTokens) && !slices.ContainsFunc(c.manifest.Gateway, isTokens) {
		notes = append(notes, fmt.Sprintf("There are no tokens any more. The backup %s has them.", c.previous.ID))
	}
	inSameBucket := func(t Table) bool { return bucketOf(t.Location) == cmp.Or(bucketOf(c.repository.root), "/") }
	if slices.ContainsFunc(c.manifest.Tables, inSameBucket) {
		notes = append(notes, "The backup's bucket has the name of the lake's. Make sure that it is on another server.")
	}
	return notes
}

// bucketOf is empty for a local path.
func bucketOf(location string) string {
	_, rest, _ := strings.Cut(location, "://")
	bucket, _, _ := strings.Cut(rest, "/")
	return bucket
}
