// Package staging lets Trino compute the contents of lakegate's tables and views, while lakegate controls what readers
// see: a table's rows are built in a hidden staging table, read back, and published in one commit.
package staging

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/sqlquote"
	"lakegate/internal/sqltables"
)

// Trino is a cluster, and the lake that it knows as Config's catalog. It is safe for concurrent use.
type Trino struct {
	Config connect.TrinoConfig
	Lake   *lake.Lake
	db     *sql.DB
}

// Open fails at once if Trino is down.
func Open(ctx context.Context, config connect.TrinoConfig, opened *lake.Lake) (*Trino, error) {
	db, err := config.Open(ctx)
	if err != nil {
		return nil, err
	}
	return &Trino{Config: config, Lake: opened, db: db}, nil
}

// Close releases the connections.
func (t *Trino) Close() { _ = t.db.Close() }

// Exec runs a statement to its end, and returns the number of rows that it wrote.
func (t *Trino) Exec(ctx context.Context, statement string) (int64, error) {
	result, err := t.db.ExecContext(ctx, statement)
	if err != nil {
		return 0, t.explain(err)
	}
	return result.RowsAffected()
}

// Row runs a query to its end, and scans its only row.
func (t *Trino) Row(ctx context.Context, query string, into ...any) error {
	return t.row(ctx, query, nil, into)
}

// Reads asks Trino which tables a query would read.
func (t *Trino) Reads(ctx context.Context, query string) ([]sqltables.Name, error) {
	var plan string
	session := sql.Named("X-Trino-Session", sqltables.Pushdown+"=false")
	if err := t.row(ctx, sqltables.Explain+query, []any{session}, []any{&plan}); err != nil {
		return nil, err
	}
	return sqltables.Planned(plan)
}

func (t *Trino) row(ctx context.Context, query string, arguments, into []any) error {
	rows, err := t.db.QueryContext(ctx, query, arguments...)
	if err != nil {
		return t.explain(err)
	}
	defer func() { _ = rows.Close() }()
	err = sql.ErrNoRows
	for rows.Next() {
		err = rows.Scan(into...)
	}
	if rows.Err() != nil {
		return t.explain(rows.Err())
	}
	return err
}

// Columns returns the names of the columns of a table or view, whose name is quoted.
func (t *Trino) Columns(ctx context.Context, relation string) ([]string, error) {
	rows, err := t.db.QueryContext(ctx, "SELECT * FROM "+relation+" LIMIT 0")
	if err != nil {
		return nil, t.explain(err)
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	rows.Next()
	return names, t.explain(errors.Join(err, rows.Err()))
}

func (t *Trino) explain(err error) error {
	if connect.TrinoErrorName(err) == "CATALOG_NOT_FOUND" {
		return fmt.Errorf("%w. Check the name, and that trino.catalog is the lake's name in Trino", connect.TrinoError(err))
	}
	return connect.TrinoError(err)
}

// Missing reports whether Trino refused a statement since a table, view or schema doesn't exist.
func Missing(err error) bool {
	name := connect.TrinoErrorName(err)
	return name == "TABLE_NOT_FOUND" || name == "SCHEMA_NOT_FOUND"
}

// Table opens one of lakegate's tables. It returns nil if there is none, and commit.ErrForeign for another program's.
func (t *Trino) Table(ctx context.Context, name lake.Name) (*commit.Table, error) {
	table, err := commit.Open(ctx, t.Lake, name)
	if errors.Is(err, lake.ErrNoTable) {
		return nil, nil
	}
	return table, err
}

// Pinned names one snapshot of a table in a statement.
func (t *Trino) Pinned(name lake.Name, snapshot int64) string {
	return fmt.Sprintf("%s FOR VERSION AS OF %d", t.Config.Table(name), snapshot)
}

// create runs a statement that makes something in a schema. It makes the schema only if that is missing,
// since a user who may write in one need not be allowed to create one.
func (t *Trino) create(ctx context.Context, catalog, schema, statement string) error {
	_, err := t.Exec(ctx, statement)
	if name := connect.TrinoErrorName(err); name != "SCHEMA_NOT_FOUND" && name != "NOT_FOUND" {
		return err
	}
	// Losing a race for the schema is no failure: the statement decides.
	_, schemaErr := t.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+sqlquote.Name(catalog, schema))
	if _, err = t.Exec(ctx, statement); err != nil {
		return errors.Join(err, schemaErr)
	}
	return nil
}
