package config

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"lakegate/bridge/compare"
	"lakegate/exporters/publish"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// ExportSource gives an exporter the tables of an open lake, by the names that commands take.
func (c *Config) ExportSource(opened *lake.Lake) publish.Source {
	return publish.Source{
		Files: opened.Store, DataDir: c.DataDir,
		Position: logPosition,
		Key:      c.RowKey(opened),
		Hold: func(ctx context.Context, table lake.Name, holder string, snapshots ...int64) error {
			return cut.Hold(ctx, opened, table, holder, snapshots...)
		},
		Pin: func(ctx context.Context, table string) (*snapshot.View, error) {
			return c.LoadTable(ctx, opened, table)
		},
		Match: func(ctx context.Context, given string) ([]string, error) {
			return c.Bridge.MatchInLake(ctx, opened, given)
		},
		Group: func(table string) (*cut.Cuts, lake.Name) {
			group, name, grouped := c.exportGroup(table)
			if !grouped {
				return nil, name
			}
			return cut.Of(opened, group), name
		},
		Bronze: func(table string) string {
			if strings.Contains(table, ".") {
				return table
			}
			return c.Bridge.BronzeName(strings.ToLower(table)).String()
		},
	}
}

// logPosition is a compare.DerivedCheckpoint as JSON, or empty for a table that isn't built from bronze.
func logPosition(view *snapshot.View) string {
	checkpoint, derived := compare.SilverCheckpoint(view)
	if !derived {
		return ""
	}
	text, _ := json.Marshal(checkpoint) // which can't fail for this type
	return string(text)
}

// exportGroup finds the group whose cuts have a TABLE, in any letter case, and the name that the table has in them.
func (c *Config) exportGroup(table string) (group cut.Group, name lake.Name, grouped bool) {
	for _, spelled := range []string{table, strings.ToLower(table)} {
		name, err := c.TableName(spelled)
		if group, grouped := c.Bridge.CutGroupOf(name); err == nil && grouped {
			return group, name, true
		}
	}
	return group, name, false
}

// ValidateExports checks what no one of some exports shows by itself.
func (c *Config) ValidateExports(exports []publish.Config) error {
	return errors.Join(publish.ValidateAll(exports), publish.ValidateGroups(exports, func(table string) string {
		group, _, _ := c.exportGroup(table)
		return group.Name
	}))
}
