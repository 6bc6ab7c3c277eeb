package gold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/sqlquote"
)

// TrackATable is what the bridge has stored about one of its tables in PostgreSQL.
type TrackATable struct {
	// Seq is that of its last event, which a replay from the quarantine raises too.
	Seq     int64
	Loading bool
	// Group is empty for a table that is in none.
	Group string
}

// TrackA finds a table, by its own name or its view's. It returns nil for one that isn't Track A's.
type TrackA func(context.Context, lake.Name) (*TrackATable, error)

// fingerprint changes with the rows of a table that has no snapshots. For a Track A table it is the bridge's Seq plus sums
// that PostgreSQL computes, which reveal a manual change or a standby that is catching up. Any other table is read whole.
func (k *Builder) fingerprint(ctx context.Context, m *Model, r relation) (string, error) {
	columns, err := k.trino.Columns(ctx, r.quoted())
	if err != nil {
		return "", err
	}
	var ours *TrackATable
	hasOwnColumns := slices.Contains(columns, "__seq") && slices.Contains(columns, "__source_ts") && slices.Contains(columns, "__deleted")
	if k.TrackA != nil && (hasOwnColumns || strings.HasSuffix(r.name.Table, "_live")) {
		if ours, err = k.TrackA(ctx, r.name); err != nil {
			return "", err
		}
	}
	if ours != nil && ours.Group != "" && !k.config.ignoresCuts(m) {
		return "", errUnpinned(m, fmt.Sprintf("%s.%s of group %s on Track A", r.catalog, r.name, ours.Group))
	}
	if ours != nil && ours.Loading {
		return "", fmt.Errorf("%s.%s %w", r.catalog, r.name, ErrLoading)
	}
	rows, names, seq := r.quoted(), make([]string, len(columns)), ""
	for i, column := range columns {
		names[i] = sqlquote.Name(column)
	}
	if ours != nil && hasOwnColumns {
		rows = "(SELECT count(*) AS n, sum(__seq) AS s, max(__source_ts) AS t FROM " + rows + " GROUP BY __deleted)"
		names, seq = []string{"n", "s", "t"}, fmt.Sprint(ours.Seq)
	}
	var sum string
	err = k.trino.Row(ctx, "SELECT coalesce(to_hex(checksum(ROW("+strings.Join(names, ", ")+"))), '') FROM "+rows, &sum)
	return digest(append(columns, sum, seq)...), err
}
