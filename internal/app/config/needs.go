package config

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge"
	"lakegate/exporters/publish"
	"lakegate/exporters/status"
	"lakegate/internal/pattern"
)

// ExportNeeds tells how far the exports of a table's events have come: those that have run on this data folder, and those
// in the config, which may run elsewhere. Only without a status is a destination asked.
func (c *Config) ExportNeeds(ctx context.Context, table string) (needs []bridge.Need, err error) {
	spellings := []string{table, c.Bridge.BronzeName(table).String()}
	statuses, err := status.Read(c.DataDir)
	if err != nil {
		return nil, err
	}
	statuses = slices.DeleteFunc(statuses, func(s status.Export) bool {
		return s.Kind != publish.FormatAutoLoader || !slices.Contains(spellings, strings.ToLower(s.Table))
	})
	for _, s := range statuses {
		reader := fmt.Sprintf("the export to %s. If that has been given up, delete %s", s.Location, status.Path(c.DataDir, s.Location))
		needs = append(needs, bridge.Need{Reader: reader, After: max(s.Version, 0)})
	}
	for _, export := range c.Exports {
		folder, listed := folderIn(export.Tables, spellings)
		if !listed || export.Format != publish.FormatAutoLoader {
			continue
		}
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

// folderIn returns the name under which a list has a table, given its short name and then its full one.
func folderIn(tables, spellings []string) (folder string, listed bool) {
	for _, given := range tables {
		name := spellings[min(strings.Count(given, "."), 1)]
		if strings.EqualFold(given, name) {
			return given, true
		} else if pattern.Match(given, name) {
			return name, true
		}
	}
	return "", false
}
