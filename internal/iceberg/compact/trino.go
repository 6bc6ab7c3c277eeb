package compact

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/sqlquote"
)

// statementFiles keeps a statement well below Trino's limit of a million characters.
const statementFiles = 500

// OnTrino is Full with Trino's workers as the writers. They copy each job's rows into a scratch table, and its files
// join the table only once they have passed the audit. Trino's own OPTIMIZE would publish first.
func OnTrino(ctx context.Context, opened *lake.Lake, name lake.Name, config connect.TrinoConfig) (Report, error) {
	db, err := config.Open(ctx)
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = db.Close() }()
	engine := trino{config, db}
	if err := engine.sameTable(ctx, opened, name); err != nil {
		return Report{}, err
	}
	return compactWith(ctx, opened, name, engine.runAll)
}

type trino struct {
	config connect.TrinoConfig
	db     *sql.DB
}

func (e trino) exec(ctx context.Context, name lake.Name, statement string) error {
	if _, err := e.db.ExecContext(ctx, statement); err != nil {
		return fmt.Errorf("compacting %s on %s: %w. Nothing was published", name, e.config, connect.TrinoError(err))
	}
	return nil
}

func (e trino) runAll(ctx context.Context, t *commit.Table, jobs []*job) error {
	if len(jobs) == 0 {
		return nil
	}
	if jobs[0].sort != nil {
		slog.Info("Trino can't cut a sorted table into ranges, so lakegate rewrites it itself", "table", t.View().Name.String())
		return runAll(ctx, t, jobs)
	}
	s, err := e.newScratch(ctx, t)
	defer s.remove(ctx)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if err := e.run(ctx, t, s, j); err != nil {
			return unpublished(j.base, err)
		}
	}
	return s.release(ctx)
}

func (e trino) run(ctx context.Context, t *commit.Table, s *scratch, j *job) error {
	rows, _, err := j.liveRows(ctx)
	if err != nil {
		return err
	}
	want, err := rewrite.Checksum(rows)
	if err != nil {
		return err
	}
	j.shuffled = true
	if err := e.copyRows(ctx, t, s, j); err != nil {
		return err
	}
	// Trino has read the table as it is now, which may no longer be as the job found it.
	now, err := latest(ctx, t.Lake(), j.base)
	if err != nil {
		return err
	}
	late, err := j.lateDeletes(ctx, now, entriesByPath(now))
	if err != nil {
		return err
	}
	if late == nil {
		j.outdated = true
		for _, file := range j.added {
			err = errors.Join(err, t.Lake().Store.Remove(ctx, file.Path))
		}
		return err
	}
	return j.audit(ctx, want)
}

// copyRows has Trino write the live rows of a job's sources, and makes the new files the job's.
func (e trino) copyRows(ctx context.Context, t *commit.Table, s *scratch, j *job) (err error) {
	var columns []string
	for _, field := range j.base.Schema.Fields() {
		columns = append(columns, sqlquote.Name(field.Name))
	}
	for sources := range slices.Chunk(j.sources, statementFiles) {
		var paths []string
		for _, source := range sources {
			paths = append(paths, sqlquote.Literal(source.Path))
		}
		statement := fmt.Sprintf(`INSERT INTO %s SELECT %s FROM %s WHERE "$path" IN (%s)`,
			e.config.Table(s.view.Name), strings.Join(columns, ", "), e.config.Table(j.base.Name), strings.Join(paths, ", "))
		if err := e.exec(ctx, j.base.Name, statement); err != nil {
			return err
		}
	}
	before := s.view
	after, err := latest(ctx, t.Lake(), before)
	if err != nil {
		return asAuditFailure(err)
	}
	s.view = after
	for _, written := range compare(before.Files, after.Files).added {
		file, err := t.FileInPartitionOf(j.sources[0], written.Data)
		if err != nil {
			return err
		}
		j.added = append(j.added, file)
	}
	return nil
}

func latest(ctx context.Context, opened *lake.Lake, view *snapshot.View) (*snapshot.View, error) {
	state, err := opened.Catalog.Load(ctx, view.Name, view.State)
	if err != nil {
		return nil, err
	}
	return view.Current(ctx, state)
}

// sameTable keeps Trino from working on a table of the same name in another lake.
func (e trino) sameTable(ctx context.Context, opened *lake.Lake, name lake.Name) error {
	state, err := opened.Catalog.Load(ctx, name, lake.State{})
	if err != nil {
		return err
	}
	var id int64
	snapshots := e.config.Table(lake.Name{Namespace: name.Namespace, Table: name.Table + "$snapshots"})
	err = e.db.QueryRowContext(ctx, "SELECT snapshot_id FROM "+snapshots+" ORDER BY committed_at DESC LIMIT 1").Scan(&id)
	if errors.Is(err, sql.ErrNoRows) && state.Metadata.CurrentSnapshot() == nil {
		return nil
	}
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("looking for %s on %s: %w. Check trino.catalog, and the user's rights", e.config.Table(name), e.config, connect.TrinoError(err))
	}
	state, err = opened.Catalog.Load(ctx, name, state)
	if err == nil && state.Metadata.SnapshotByID(id) == nil {
		return fmt.Errorf("%s on %s is another table than this lake's %s: check trino.catalog. Nothing was changed", e.config.Table(name), e.config, name)
	}
	return err
}
