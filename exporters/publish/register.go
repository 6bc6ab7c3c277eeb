package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakegate/exporters/cutrecord"
	"lakegate/exporters/delta"
	"lakegate/internal/pattern"
)

// logsAtOnce is how many folders are asked at a time whether they hold a table.
const logsAtOnce = 8

// unityName is a copy's quoted name in Unity Catalog, whose names hold no dot or space.
func (e *Exporter) unityName(table string) string {
	// Spark would substitute ${name}, even inside quotes.
	parts := []string{strings.NewReplacer(".", "_", " ", "_", "${", "$_").Replace(strings.ToLower(table))}
	if catalog, schema, ok := strings.Cut(e.config.UnitySchema, "."); ok {
		parts = []string{catalog, schema, parts[0]}
	}
	for i, part := range parts {
		parts[i] = "`" + strings.ReplaceAll(part, "`", "``") + "`"
	}
	return strings.Join(parts, ".")
}

// registerSQL is the statement that makes a copy a table of Unity Catalog.
func (e *Exporter) registerSQL(table string) string {
	location := strings.NewReplacer(`\`, `\\`, `'`, `\'`, "${", `\u0024{`).Replace(e.destination.url(table))
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s USING DELTA LOCATION '%s';", e.unityName(table), location)
}

// RegisterScript returns SQL that registers the exporters' copies in Unity Catalog, and brings its lists of their columns up to
// date. It can be run any number of times. An exporter without tables stands for all that its folder holds.
//
// A table that has no copy yet is left out, since its statement could make an empty table there. waiting names those.
func RegisterScript(ctx context.Context, exporters []*Exporter) (script string, waiting []string, err error) {
	var sql strings.Builder
	var clashes []error
	// Unity Catalog takes a location only once.
	locations, registered := map[string]string{}, map[string]bool{}
	for _, e := range exporters {
		copies, err := e.copies(ctx)
		if err != nil {
			return "", nil, fmt.Errorf("listing the copies in %s: %w", e.Location(), err)
		}
		for _, given := range e.config.Tables {
			if !slices.ContainsFunc(copies, func(table string) bool { return pattern.MatchTable(given, table) }) {
				waiting = append(waiting, e.destination.url(given))
			}
		}
		for _, table := range copies {
			name, location := e.unityName(table), e.destination.url(table)
			switch other := locations[strings.ToLower(name)]; {
			case registered[location]:
			case other != "":
				clashes = append(clashes, fmt.Errorf("%s and %s would both be %s: export them by entries that differ in unity_schema", other, location, name))
			default:
				locations[strings.ToLower(name)], registered[location] = location, true
				fmt.Fprintf(&sql, "%s\nMSCK REPAIR TABLE %s SYNC METADATA;\n", e.registerSQL(table), name)
			}
		}
	}
	return sql.String(), waiting, errors.Join(clashes...)
}

// copies lists the exporter's folders that hold a Delta table, with the record of cuts.
func (e *Exporter) copies(ctx context.Context) ([]string, error) {
	folders, err := e.store("").Folders(ctx)
	if errors.Is(err, fs.ErrPermission) && len(e.config.Tables) > 0 && !slices.ContainsFunc(e.config.Tables, pattern.Is) {
		folders, err = slices.Clone(e.config.Tables), nil // The credential is for the tables' own folders alone.
	}
	if err != nil {
		return nil, err
	}
	folders = slices.DeleteFunc(folders, func(folder string) bool {
		listed := slices.ContainsFunc(e.config.Tables, func(given string) bool { return pattern.MatchTable(given, folder) })
		return !listed && len(e.config.Tables) > 0 && folder != cutrecord.Folder
	})
	slices.Sort(folders)
	listing, ctx := errgroup.WithContext(ctx)
	listing.SetLimit(logsAtOnce)
	for i, folder := range folders {
		listing.Go(func() error {
			log, err := delta.ListLog(ctx, e.store(folder))
			if err == nil && log.Empty() {
				folders[i] = ""
			}
			return err
		})
	}
	err = listing.Wait()
	return slices.DeleteFunc(folders, func(folder string) bool { return folder == "" }), err
}
