package bridge

import (
	"context"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// CutGroup says where the cuts of a group are.
func (c *Config) CutGroup(name string) (cut.Group, error) {
	group, err := c.Group(name)
	if err != nil {
		return cut.Group{}, err
	}
	namespace := c.SilverName("").Namespace
	return cut.Group{
		Name: name, Namespace: namespace, InactiveSuffix: change.InactiveSuffix, AllowIncomplete: group.AllowIncomplete, Entries: group.Tables,
		Holds: func(table string) bool {
			return c.groupOfDerived(lake.Name{Namespace: namespace, Table: table}) == name
		},
	}, nil
}

// CutGroupOf is CutGroup for the group whose cuts have a table of the lake. Only silver and history are in any.
func (c *Config) CutGroupOf(name lake.Name) (group cut.Group, grouped bool) {
	if of := c.groupOfDerived(name); of != "" {
		group, err := c.CutGroup(of)
		return group, err == nil
	}
	return group, false
}

func (c *Config) groupOfDerived(name lake.Name) string {
	table, layer, ours := c.Locate(name)
	if !ours || layer == progress.Bronze {
		return ""
	}
	return c.GroupOf(table)
}

// Cuts opens the lake, and returns a group's cuts.
func (b *Bridge) Cuts(ctx context.Context, group string) (*cut.Cuts, error) {
	found, err := b.Config.CutGroup(group)
	if err != nil {
		return nil, err
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	return cut.Of(opened, found), nil
}
