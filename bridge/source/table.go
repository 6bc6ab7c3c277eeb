package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/change"
	"lakegate/internal/settings"
)

// Listed is a table's name at the source.
type Listed struct {
	Origin change.Origin
	// ID survives a rename. It is empty if the source has no such thing.
	ID string
}

// Table is a table as the source's catalog described it.
type Table struct {
	Listed
	Columns []Column
	// Key is the primary key's columns.
	Key []string
	// Rows is the source's estimate, which may be far off, or 0.
	Rows int64

	db *DB
	// from names the table in a query.
	from string
	// rowFilter names the transform that keeps some rows out of the events, if there is one.
	rowFilter string
	// rowBytes is an estimate, or 0.
	rowBytes int64
	// indexes have the primary key's first.
	indexes []index
	// blocks is nil where the dialect can't read a table by them.
	blocks *blocks
	// unchanged is for the dialect's read: a query that tells whether a snapshot still shows the table.
	unchanged string
}

// Column is a column of the source.
type Column struct {
	// Field is what Debezium gives with the shipped connector configs.
	Field change.Field
	// ID changes when the column is dropped and added again. It is 0 if the source has no such thing.
	ID int
	// Declared is the type in the source's words.
	Declared string
	Nullable bool
	// Unsure says why Debezium's form of the values can't be reproduced. Such a column is never read.
	Unsure string
	// Unsent is set if events lack the column, so that it must not be added to a table.
	Unsent bool

	form
}

// Tables lists the source's tables.
func (db *DB) Tables(ctx context.Context) (tables []Listed, err error) {
	err = db.withConn(ctx, func(ctx context.Context, c conn) error {
		tables, err = db.dialect.tables(ctx, c)
		return err
	})
	return tables, err
}

// Describe reads a table's columns and indexes. A name in another letter case, or without its schema, must fit only one table.
func (db *DB) Describe(ctx context.Context, origin change.Origin) (*Table, error) {
	tables, err := db.Tables(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := Find(tables, origin)
	if err != nil {
		return nil, fmt.Errorf("the source, %s: %w", db, err)
	}
	return db.DescribeListed(ctx, listed)
}

// DescribeListed is Describe for a caller that has listed the tables already.
func (db *DB) DescribeListed(ctx context.Context, listed Listed) (*Table, error) {
	t := &Table{db: db, Listed: listed}
	if err := db.withConn(ctx, func(ctx context.Context, c conn) error { return db.dialect.describe(ctx, c, t) }); err != nil {
		return nil, err
	}
	if err := t.withhold(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// withhold marks what the connectors keep out of the events, so that it is never read. A record's key has its columns regardless.
func (t *Table) withhold(ctx context.Context) error {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Field.Name
	}
	withheld, err := t.db.connectors.Withheld(ctx, t.Origin, names)
	t.rowFilter = withheld.RowFilter
	for i, name := range names {
		switch c := &t.Columns[i]; {
		case slices.Contains(withheld.Omitted, name) && !slices.Contains(t.Key, name):
			c.Unsure, c.Unsent = "the connector leaves it out", true
		case slices.Contains(withheld.Masked, name):
			c.Unsure = maskedReason
		}
	}
	return err
}

const maskedReason = "the connector masks or truncates it"

// Find picks the table that a name means, or returns ErrNoTable.
func Find(tables []Listed, origin change.Origin) (Listed, error) {
	exactly := func(a, b string) bool { return a == b }
	for _, same := range []func(a, b string) bool{exactly, strings.EqualFold} {
		found := slices.DeleteFunc(slices.Clone(tables), func(t Listed) bool {
			return !same(t.Origin.Table, origin.Table) || origin.Schema != "" && !same(t.Origin.Schema, origin.Schema)
		})
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return Listed{}, fmt.Errorf("%s could be %s or %s: name the table with its schema, in the source's letter case", origin, found[0].Origin, found[1].Origin)
		}
	}
	if len(tables) == 0 {
		return Listed{}, failf(ErrNoTable, "there is no table %s, nor any other: check that this is the right database, and the role's grants", origin)
	}
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Origin.String()
	}
	return Listed{}, failf(ErrNoTable, "there is no table %s; the nearest is %s. It was renamed or dropped, the role can't see it, or this is another database",
		origin, settings.Nearest(origin.String(), names))
}
