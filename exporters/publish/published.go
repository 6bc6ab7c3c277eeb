package publish

import (
	"context"

	"lakegate/exporters/autoloader"
)

// LocationOf returns the URL of a table's folder, which holds no secret. It is empty if To isn't valid.
func (c Config) LocationOf(table string) string {
	destination, err := parseDestination(c)
	if err != nil {
		return ""
	}
	return destination.url(table)
}

// PublishedEvents asks the destination of an export with FormatAutoLoader for the last event that it has of a table.
func (c Config) PublishedEvents(ctx context.Context, table string) (int64, error) {
	e, err := New(c)
	if err != nil {
		return 0, err
	}
	return autoloader.Published(ctx, e.store(table))
}
