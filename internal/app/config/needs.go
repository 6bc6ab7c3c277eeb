package config

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge"
	"lakegate/exporters/publish"
	"lakegate/exporters/status"
)

// ExportNeeds tells how far the exports of a table's events have come: those that have run on this data folder, and those
// in the config, which may run elsewhere. Only without a status is a destination asked.
func (c *Config) ExportNeeds(ctx context.Context, table string) (needs []bridge.Need, err error) {
	isTable := func(given string) bool {
		return strings.EqualFold(given, table) || strings.EqualFold(given, c.Bridge.BronzeName(table).String())
	}
	statuses, err := status.Read(c.DataDir)
	if err != nil {
		return nil, err
	}
	statuses = slices.DeleteFunc(statuses, func(s status.Export) bool {
		return s.Kind != publish.FormatAutoLoader || !isTable(s.Table)
	})
	for _, s := range statuses {
		reader := fmt.Sprintf("the export to %s. If that has been given up, delete %s", s.Location, status.Path(c.DataDir, s.Location))
		needs = append(needs, bridge.Need{Reader: reader, After: max(s.Version, 0)})
	}
	for _, export := range c.Exports {
		listed := slices.IndexFunc(export.Tables, isTable)
		if listed < 0 || export.Format != publish.FormatAutoLoader {
			continue
		}
		folder := export.Tables[listed]
		location := export.LocationOf(folder)
		if slices.ContainsFunc(statuses, func(s status.Export) bool { return s.Location == location }) {
			continue
		}
		published, err := export.PublishedEvents(ctx, folder)
		if err != nil {
			return nil, fmt.Errorf("the export to %s: %w", location, err)
		}
		needs = append(needs, bridge.Need{Reader: "the export to " + location, After: published})
	}
	return needs, nil
}
