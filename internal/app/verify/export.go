package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/compare"
	"lakegate/exporters/publish"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
	"lakegate/internal/textfmt"
)

type exportResult struct {
	publish.Comparison
	TrackA *Result `json:"track_a,omitempty"`
	// EqualsSource is set if the copy equals a snapshot of silver that equals the source, but for the Link's changed keys.
	EqualsSource bool `json:"equals_source"`
	// Repairs counts the repairs among the events that the Link leaves out.
	Repairs int64 `json:"repairs_since,omitempty"`
	// InFlight counts the keys that the comparison of that snapshot with the source left out.
	InFlight int64 `json:"keys_in_flight,omitempty"`
}

// complete reports whether each comparison that was tried could be made. A key that was repaired since the export is not
// merely behind: the copy may hold its wrong row.
func (e exportResult) complete() bool {
	return e.Compared && (e.Link == nil || e.Link.Compared) && e.Repairs == 0
}

// Conclusion says how the copy stands to the source.
func (e exportResult) Conclusion() string {
	switch {
	case e.Repairs > 0 && e.OK():
		return fmt.Sprintf("it lacks %s, so it may have rows that were wrong: export it again", textfmt.Count(e.Repairs, "repair"))
	case e.NamedCut != "":
		return "a named cut shows the past, so it is not compared with the source"
	case e.EqualsSource:
		return fmt.Sprintf("snapshot %d equals the source, so the copy does%s", e.Link.Snapshot, e.Exceptions())
	case e.Linked() && e.Link.Vacuous():
		return "every key has changed since its export, so none could be traced to the source"
	}
	return "it is not shown to equal the source"
}

// Exceptions is a clause that counts what the chain from the copy to the source leaves out. It is empty if that is nothing.
func (e exportResult) Exceptions() string {
	var changes, exceptions []string
	if e.Link.ChangedKeys > 0 {
		changes = append(changes, textfmt.Count(e.Link.ChangedKeys, "key")+" changed")
	}
	if len(e.Link.NewColumns) > 0 {
		changes = append(changes, textfmt.Count(len(e.Link.NewColumns), "column")+" added")
	}
	if len(changes) > 0 {
		exceptions = append(exceptions, strings.Join(changes, " and ")+" since its export")
	}
	if e.InFlight > 0 {
		exceptions = append(exceptions, textfmt.Count(e.InFlight, "key")+" in flight")
	}
	if len(exceptions) == 0 {
		return ""
	}
	return ", but for " + strings.Join(exceptions, ", and ")
}

func (c *checker) checkExports(ctx context.Context) error {
	if !c.options.wants(exportCheck) {
		return nil
	}
	exports := c.config.Exports
	if c.options.Export.To != "" {
		exports = []publish.Config{c.options.exportOf(c.name)}
	}
	found := false
	for _, export := range exports {
		tables, err := c.exported(ctx, export)
		if err != nil {
			return err
		}
		for _, table := range tables {
			if name, err := c.config.TableName(table); err == nil && (strings.EqualFold(table, c.name) || c.hasLayer(name)) {
				found = true
				if err := c.checkExport(ctx, export, table); err != nil {
					c.report.addError(err)
				}
			}
		}
	}
	if !found && c.options.names(exportCheck) {
		return errors.New("there is no export to compare: none in the config has the table; give --to URL")
	}
	return nil
}

// exported lists an export's tables, with its patterns replaced by what they match.
func (v *verifier) exported(ctx context.Context, export publish.Config) ([]string, error) {
	if !slices.ContainsFunc(export.Tables, pattern.Is) {
		return export.Tables, nil
	}
	opened, err := v.bridge.Lake(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := export.Expand(ctx, v.config.ExportSource(opened))
	return slices.DeleteFunc(tables, pattern.Is), err
}

func (c *checker) hasLayer(name lake.Name) bool {
	return slices.ContainsFunc(c.layers, func(layer lake.Name) bool { return strings.EqualFold(layer.String(), name.String()) })
}

func (c *checker) checkExport(ctx context.Context, export publish.Config, table string) error {
	exporter, err := publish.New(export)
	if err != nil {
		return err
	}
	opened, err := c.bridge.Lake(ctx)
	if err != nil {
		return err
	}
	var checked exportResult
	options := publish.CompareOptions{Download: c.options.Download, Progress: func(done, files int) {
		c.meter.show("comparing an export", int64(done), int64(files), "files")
	}}
	if name, _ := c.config.TableName(strings.ToLower(table)); c.ours != nil && name == c.ours.silver {
		options.Key, options.Changes = c.ours.key, c.ours.changes(&checked.Repairs)
		if silver := c.report.sourceCopy(compare.Silver); silver != nil && silver.Verdict == compare.Equal {
			options.LinkTo, checked.InFlight = silver.View, silver.InFlight
		}
	}
	if checked.Comparison, err = exporter.CompareWith(ctx, c.config.ExportSource(opened), table, options); err != nil {
		return err
	}
	checked.EqualsSource = options.LinkTo != nil && checked.OK() && checked.Linked() && !checked.Link.Vacuous() && checked.Repairs == 0
	// The copy equals that snapshot, so this compares it with Track A too. An old snapshot may have no offset in common.
	if view, latest := checked.View, c.report.TrackA; view != nil && checked.NamedCut == "" && latest != nil && view.Name == c.ours.silver && latest.Snapshot != view.ID {
		var result Result
		result, err = c.ours.CompareTracks(ctx, view)
		if err == nil {
			checked.TrackA = &result
		}
	}
	c.report.Exports = append(c.report.Exports, checked)
	return err
}
