package config

import (
	"context"

	"lakegate/bridge/bronze"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// RowKey finds the columns that identify a table's rows: the source's key in silver, __seq in history, and in any other table
// its identifier fields, which may be none.
func (c *Config) RowKey(opened *lake.Lake) func(context.Context, *snapshot.View) ([]string, error) {
	return func(ctx context.Context, view *snapshot.View) (key []string, _ error) {
		table, layer, _ := c.Bridge.Locate(view.Name)
		switch _, derived := view.Schema.FindFieldByName("__seq"); {
		case derived && layer == progress.Silver:
			return bronze.Key(ctx, opened, c.Bridge.BronzeName(table))
		case derived && layer == progress.History:
			return []string{"__seq"}, nil
		}
		for _, id := range view.Schema.IdentifierFieldIDs {
			column, _ := view.Schema.FindColumnName(id)
			key = append(key, column)
		}
		return key, nil
	}
}
