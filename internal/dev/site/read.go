package site

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	_ "github.com/trinodb/trino-go-client/trino" // the driver "trino"

	"lakegate/internal/backoff"
	"lakegate/internal/dev/stack"
)

// Postgres returns a query's rows.
func Postgres(ctx context.Context, role stack.Role, query string) (Rows, error) {
	conn, err := pgx.Connect(ctx, role.URL)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	return Query(ctx, conn, query)
}

// Query is Postgres on a connection that is open.
func Query(ctx context.Context, conn *pgx.Conn, query string) (Rows, error) {
	result, _ := conn.Query(ctx, query) // CollectRows reports the error
	values, err := pgx.CollectRows(result, func(row pgx.CollectableRow) ([]any, error) {
		values, err := row.Values()
		for i, value := range values {
			if day, ok := value.(time.Time); ok && row.FieldDescriptions()[i].DataTypeOID == pgtype.DateOID {
				values[i] = day.Format(time.DateOnly)
			}
		}
		return values, err
	})
	return RowsOf(values), err
}

// Trino returns a query's rows.
func (s *Site) Trino(ctx context.Context, query string) (Rows, error) {
	db, err := sql.Open("trino", strings.Replace(s.Stack.Trino, "://", "://site@", 1))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	result, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columns, err := result.ColumnTypes()
	if err != nil {
		return nil, err
	}
	var rows [][]any
	for result.Next() {
		row, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		if err := result.Scan(into...); err != nil {
			return nil, err
		}
		for i, column := range columns {
			row[i] = trinoValue(column.DatabaseTypeName(), row[i])
		}
		rows = append(rows, row)
	}
	return RowsOf(rows), result.Err()
}

// The Trino client reads a time without a zone in the process's own, which moves those that summer time skips.
func init() { time.Local = time.UTC }

func trinoValue(typeName string, value any) any {
	switch v := value.(type) {
	case string:
		if strings.HasPrefix(typeName, "DECIMAL") {
			return trimZeros(v)
		}
	case time.Time:
		switch typeName {
		case "DATE":
			return v.Format(time.DateOnly)
		case "TIME":
			return v.Format("15:04:05.000000")
		}
	}
	return value
}

// TrackATable returns the given columns of a table's live rows in Track A.
func (s *Site) TrackATable(ctx context.Context, table string, columns []string) (Rows, error) {
	return Postgres(ctx, s.Stack.TrackAReader, selection(columns, s.Schema, table+"_live"))
}

// SilverTable returns the given columns of a silver table, as Trino reads it.
func (s *Site) SilverTable(ctx context.Context, table string, columns []string) (Rows, error) {
	return s.Trino(ctx, selection(columns, "lake."+s.Silver, table+"_dedup"))
}

// HistoryTable returns the given columns of the current rows of a table's history.
func (s *Site) HistoryTable(ctx context.Context, table string, columns []string) (Rows, error) {
	return s.Trino(ctx, selection(columns, "lake."+s.Silver, table+"_history")+" WHERE __valid_to IS NULL")
}

// Table returns the given columns, or expressions, of a table at the source.
func (src *Source) Table(ctx context.Context, table string, columns []string) (Rows, error) {
	return Postgres(ctx, src.Role, selection(columns, src.site.Schema, table))
}

func selection(columns []string, schema, table string) string {
	return fmt.Sprintf("SELECT %s FROM %s.%s", strings.Join(columns, ", "), schema, table)
}

// A Reader is one way to read a table, such as TrackATable or SilverTable.
type Reader func(ctx context.Context, table string, columns []string) (Rows, error)

// AwaitRows waits until a table holds exactly the wanted rows.
func (s *Site) AwaitRows(ctx context.Context, read Reader, table string, columns []string, want Rows) error {
	return s.Await(ctx, func(ctx context.Context) error {
		got, err := read(ctx, table, columns)
		if err == nil {
			err = want.Equal(got)
		}
		if err != nil {
			_ = backoff.Sleep(ctx, time.Second) // polling faster would take CPU from lakegate
			return fmt.Errorf("%s: %w", table, err)
		}
		return nil
	})
}
