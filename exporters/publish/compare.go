package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
)

// ErrNoCopy means that a table has never been exported to the destination.
var ErrNoCopy = errors.New("there is no copy")

// CompareOptions may all be left unset.
type CompareOptions struct {
	// Key names a row that differs. Unset, it is the table's identifier fields, or else all columns.
	Key []string
	// Download fetches even the files that have been checked before.
	Download bool
	// Changes lets a Delta copy be compared with another snapshot than it shows: with LinkTo if that is set, and otherwise
	// with the current one if its own has expired.
	Changes Changes
	LinkTo  *snapshot.View
	// Progress is told how many of the copy's files have been read.
	Progress func(done, files int)
}

// Compare is CompareWith, for a caller that has only a key to give.
func (e *Exporter) Compare(ctx context.Context, source Source, table string, key []string) (Comparison, error) {
	return e.CompareWith(ctx, source, table, CompareOptions{Key: key})
}

// CompareWith checks each file and deletion vector of a table's copy, and compares the rows that a reader would see with those
// of the snapshot that the copy names. It downloads only the files that are new or have changed since it last checked them.
// Memory doesn't grow with the rows: if some differ, both sides are read a second time to name them.
func (e *Exporter) CompareWith(ctx context.Context, source Source, table string, o CompareOptions) (Comparison, error) {
	return inAnySpelling(table, func(table string) (Comparison, error) { return e.compare(ctx, source, table, o) })
}

func (e *Exporter) compare(ctx context.Context, source Source, table string, o CompareOptions) (_ Comparison, err error) {
	c := &comparer{Comparison: Comparison{Table: table, Location: e.destination.url(table)}, options: o}
	c.copy = newCopyReader(ctx, e.store(table), source.DataDir, c.Location, o)
	defer c.copy.records.Close()
	if e.config.Format == FormatAutoLoader {
		err = c.events(ctx, e, source)
	} else {
		err = c.delta(ctx, e, source)
	}
	if err != nil {
		return Comparison{}, fmt.Errorf("compare %s with %s: %w", table, c.Location, err)
	}
	c.Files, c.Rows, c.Damaged = len(c.copy.files), c.copy.rows, append(c.copy.damaged, c.Damaged...)
	c.DownloadedFiles, c.DownloadedBytes = len(c.copy.downloaded), c.copy.downloadedBytes
	if !c.OK() && c.Compared && e.config.Format != FormatAutoLoader {
		c.Note = "To send the table again, run lakegate export once with --resend"
	}
	return c.Comparison, nil
}

type comparer struct {
	Comparison
	options CompareOptions
	copy    *copyReader
}

func (c *comparer) delta(ctx context.Context, e *Exporter, source Source) error {
	target, err := delta.Load(ctx, c.copy.store)
	if err != nil {
		return err
	}
	current, err := source.Pin(ctx, c.Table)
	if err != nil {
		return err
	}
	properties := target.Metadata.Configuration
	if properties[formatProperty] == "" {
		return cmp.Or(e.checkSpelling(ctx, c.Table, current.UUID), ErrNoCopy)
	}
	if err := checkFormat(c.Location, properties[formatProperty]); err != nil {
		return err
	}
	if properties[sourceUUIDProperty] != current.UUID {
		return fmt.Errorf("the copy shows another table, %s, or one of that name that has since been dropped", properties[sourceProperty])
	}
	c.Version = target.Version
	if err := c.copy.list(ctx, slices.Collect(maps.Values(target.Files))); err != nil {
		return err
	}
	origin, err := readOrigin(ctx, target)
	if properties[namedProperty] != "" {
		// A named cut is meant to differ from the present, and may be at no position from which the changes could be traced.
		c.NamedCut, c.options.Changes, c.options.LinkTo = origin.cut, nil, nil
	}
	if err == nil {
		err = c.withOrigin(ctx, target, current, origin)
	}
	if errors.Is(err, errExpired) {
		return c.withoutOrigin(ctx, target, current, origin)
	} else if err != nil || !c.Compared {
		return err
	}
	return c.linkIfAsked(ctx, target, cmp.Or(origin.position, source.position(c.View)))
}

// linkIfAsked goes on from the copy's own snapshot, if the copy equals that.
func (c *comparer) linkIfAsked(ctx context.Context, target *delta.Table, position string) error {
	if c.options.LinkTo == nil || !c.Compared || len(c.Differences) > 0 {
		return nil
	}
	return c.link(ctx, target, position, c.options.LinkTo)
}

func (c *comparer) withOrigin(ctx context.Context, target *delta.Table, current *snapshot.View, origin origin) error {
	c.SourceSnapshot = origin.id
	err := c.withSnapshot(ctx, target, current, origin)
	if errors.Is(err, fs.ErrNotExist) && !origin.listed(current) {
		return errExpired
	}
	return err
}

// withoutOrigin does what can be done once the snapshot that the copy names is gone.
func (c *comparer) withoutOrigin(ctx context.Context, target *delta.Table, current *snapshot.View, named origin) error {
	latest := cmp.Or(c.options.LinkTo, current)
	// An export that finds no change commits nothing, so the copy may show a later snapshot than it names.
	same, err := matchesView(ctx, target, latest)
	if err != nil {
		return err
	}
	if same {
		c.SourceSnapshot = latest.ID
		err := c.withView(ctx, target, latest)
		if err != nil {
			return err
		}
		return c.linkIfAsked(ctx, target, "")
	}
	c.Expired, c.Note = true, "its source snapshot has expired; export, and compare again at once"
	if c.NamedCut != "" {
		c.Note = "the lake no longer has its cut " + c.NamedCut
	}
	if c.options.Changes != nil && named.position != "" {
		if err := c.link(ctx, target, named.position, latest); err != nil {
			return err
		}
		if c.Linked() {
			c.Compared, c.Note = true, ""
			return nil
		}
		c.Note = "its source snapshot has expired, and " + c.Link.Reason
	}
	c.layOut(current, target)
	return c.copy.checkFiles(ctx)
}

// matchesView reports whether the copy's log has the very files and deletes of a view.
func matchesView(ctx context.Context, target *delta.Table, view *snapshot.View) (bool, error) {
	sources, err := plan.LiveSources(ctx, view)
	if err != nil {
		return false, err
	}
	difference := plan.Plan{Limits: plan.DefaultLimits, Vectors: true}
	err = difference.Compare(ctx, target.Files, sources, func(string) bool { return false })
	return difference.Empty(), err
}

func (c *comparer) withSnapshot(ctx context.Context, target *delta.Table, current *snapshot.View, origin origin) error {
	view, err := origin.view(ctx, current)
	if err != nil {
		return err
	}
	return c.withView(ctx, target, view)
}

func (c *comparer) withView(ctx context.Context, target *delta.Table, view *snapshot.View) error {
	view = c.layOut(view, target)
	if view == nil {
		c.Note = "its columns are those of no schema of the source"
		c.Damaged = []Damage{{"_delta_log", "another writer has changed the columns, or the source has forgotten them"}}
		return c.copy.checkFiles(ctx)
	}
	return c.withRows(ctx, view, rewrite.Read(ctx, view, view.Files...).Map(c.copy.hasher.layout.Convert))
}

// layOut prepares to hash the copy's rows, and returns the view in the copy's schema, or nil if the source never had that.
func (c *comparer) layOut(view *snapshot.View, target *delta.Table) *snapshot.View {
	view, laidOut := asExported(view, target.Metadata)
	c.copy.hasher = nil
	if laidOut == nil {
		return nil
	}
	c.copy.hasher = newRowHasher(laidOut, keyColumns(view.Schema, c.options.Key))
	return view
}

// keyColumns returns the key's column indexes, or nil unless the schema has all of it.
func keyColumns(schema *iceberg.Schema, key []string) (columns []int) {
	for i, field := range schema.Fields() {
		if slices.Contains(key, field.Name) || len(key) == 0 && slices.Contains(schema.IdentifierFieldIDs, field.ID) {
			columns = append(columns, i)
		}
	}
	if len(columns) < len(key) {
		return nil
	}
	return columns
}

func (c *comparer) withRows(ctx context.Context, view *snapshot.View, source rewrite.Rows) (err error) {
	c.Totals, err = c.diff(ctx, source, nil)
	if err == nil {
		c.Compared, c.View = true, view
	}
	return err
}
