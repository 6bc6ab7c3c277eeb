package bronze

import (
	"context"
	"errors"

	"lakegate/bridge/change"
	"lakegate/internal/iceberg/lake"
)

// Key returns the key's columns, or none if there is no such bronze table. It reads only the table's metadata file.
func Key(ctx context.Context, opened *lake.Lake, name lake.Name) ([]string, error) {
	state, err := opened.Catalog.Load(ctx, name, lake.State{})
	if errors.Is(err, lake.ErrNoTable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	text, ours := state.Metadata.Properties()[schemaProperty]
	if !ours {
		return nil, nil
	}
	schema, err := change.ParseSchema(text)
	if err != nil {
		return nil, err
	}
	return schema.Key, nil
}
