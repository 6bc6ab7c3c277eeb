package publish

import (
	"context"
	"slices"

	"lakegate/internal/pattern"
)

// Expand returns the tables with each pattern replaced by those that it matches now. With a named cut, it matches only members of
// groups. One that matches nothing stays, and is then reported like any table that doesn't exist.
func (c Config) Expand(ctx context.Context, source Source) (tables []string, err error) {
	for _, given := range c.Tables {
		var found []string
		if pattern.Is(given) {
			if found, err = source.Match(ctx, given); err != nil {
				return nil, err
			}
		}
		found = slices.DeleteFunc(found, func(table string) bool {
			if c.Cut == "" {
				return false
			}
			cuts, _ := source.Group(table)
			return cuts == nil
		})
		if len(found) == 0 {
			found = []string{given}
		}
		tables = append(tables, slices.DeleteFunc(found, func(table string) bool { return hasName(tables, table) })...)
	}
	return tables, nil
}

// Of returns an exporter of other tables, which shares this one's credential and bandwidth.
func (e *Exporter) Of(tables []string) *Exporter {
	other := *e
	other.config.Tables = tables
	return &other
}
