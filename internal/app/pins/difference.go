package pins

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/bridge/bronze"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/snapshot"
)

// maxNamedFiles bounds the files that a query lists for one position. With more, it reads them all.
const maxNamedFiles = 1000

// A difference says how to compare a table at two positions. The table is compared by value, so the result is right whatever
// has happened in between. The files and bySeq only spare Trino the rows that are known to be equal.
type difference struct {
	table pages.TableName
	// before is nil for a reader who has no rows yet.
	before, after *side
	// current is the table's schema, which both sides are read as.
	current *iceberg.Schema
	// wanted are the result's columns, and key those that pair a row's two versions.
	wanted, key []pages.TableColumn
	// silver is set if lakegate's own columns only tell how a row was written, and are no change by themselves.
	silver bool
	// bySeq is set if rows with one __seq are equal.
	bySeq bool
}

// A side is the table at one position.
type side struct {
	tag      string
	snapshot *table.Snapshot
	schema   *iceberg.Schema
	// If narrowed is set, only these files can hold a row that the other side lacks.
	narrowed bool
	files    []string
}

func (s source) difference(ctx context.Context, asked pages.Range, wanted, visible []pages.TableColumn) (d difference, err error) {
	for _, column := range wanted {
		if slices.Contains([]string{changeType, commitVersion, commitTimestamp}, column.Name) {
			return d, fault.New(fault.BadRequest, "the table has a column %s, as its changes do: choose the other columns, or rename it", column.Name)
		}
	}
	d = difference{table: asked.TableName, current: s.state.Metadata.CurrentSchema(), wanted: wanted, silver: s.silver()}
	if d.after, err = s.side(asked.Until, wanted); err != nil || asked.Since == "" {
		return d, err
	}
	if d.key, err = s.key(ctx, visible); err != nil {
		return d, err
	}
	compared := slices.Concat(wanted, d.key)
	if d.before, err = s.side(asked.Since, compared); err != nil {
		return d, err
	}
	if !sameFields(d.before.schema, d.after.schema, compared) {
		return d, nil // One file may show other values under another schema.
	}
	shared, err := s.narrow(ctx, d.before, d.after)
	// A rebuild replaces every file, and a restore keeps only the positions of the history that it goes on with.
	// So if silver's own writer has kept a file from one to the other, it has used no __seq twice.
	d.bySeq = shared && s.silver() && d.before.written() && d.after.written() &&
		slices.ContainsFunc(visible, func(c pages.TableColumn) bool { return c.Name == seqColumn })
	return d, err
}

func (s source) side(position string, columns []pages.TableColumn) (*side, error) {
	metadata := s.state.Metadata
	tag, err := cut.Position(metadata, position)
	if err != nil {
		return nil, err
	}
	found := &side{tag: tag.Name, snapshot: metadata.SnapshotByID(tag.Snapshot), schema: cut.Schema(metadata, tag.Snapshot)}
	if found.snapshot == nil {
		return nil, cut.ErrNone
	}
	for _, column := range columns {
		then, had := found.schema.FindFieldByName(column.Name)
		now, has := metadata.CurrentSchema().FindFieldByName(column.Name)
		// Trino's rules go by name, so reading it by the old one could show what they hide.
		if was, known := found.schema.FindColumnName(now.ID); has && known && was != column.Name {
			return nil, fault.New(fault.Gone, "the column %s had another name at that position: %s", column.Name, startAgain)
		}
		if had && has && !holds(now.Type, then.Type) {
			return nil, fault.New(fault.Gone, "the column %s has changed from %s to %s since that position: %s", column.Name, then.Type, now.Type, startAgain)
		}
	}
	return found, nil
}

func (s *side) written() bool { return snapshot.Ours(s.snapshot) && !commit.Detached(s.snapshot) }

// holds reports whether one type has every value of another.
func holds(wide, narrow iceberg.Type) bool {
	types := iceberg.PrimitiveTypes
	if decimal, is := wide.(iceberg.DecimalType); is {
		was, wasDecimal := narrow.(iceberg.DecimalType)
		return wasDecimal && was.Scale() <= decimal.Scale() || narrow.Equals(types.Int32) || narrow.Equals(types.Int64)
	}
	if list, is := wide.(*iceberg.ListType); is {
		was, wasList := narrow.(*iceberg.ListType)
		return wasList && holds(list.Element, was.Element)
	}
	return wide.Equals(narrow) ||
		narrow.Equals(types.Int32) && (wide.Equals(types.Int64) || wide.Equals(types.Float64)) ||
		narrow.Equals(types.Float32) && wide.Equals(types.Float64) ||
		narrow.Equals(types.Date) && wide.Equals(types.Timestamp)
}

func sameFields(a, b *iceberg.Schema, columns []pages.TableColumn) bool {
	return !slices.ContainsFunc(columns, func(c pages.TableColumn) bool {
		one, inA := a.FindFieldByName(c.Name)
		other, inB := b.FindFieldByName(c.Name)
		return inA != inB || one.ID != other.ID
	})
}

// key is empty for a caller who may not see all of it. History's is the __seq that began the version.
func (s source) key(ctx context.Context, visible []pages.TableColumn) (key []pages.TableColumn, err error) {
	names := []string{seqColumn}
	if s.silver() {
		if names, err = bronze.Key(ctx, s.lake, s.bronze); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		at := slices.IndexFunc(visible, func(c pages.TableColumn) bool { return c.Name == name })
		if at < 0 {
			return nil, nil
		}
		key = append(key, visible[at])
	}
	return key, nil
}

// narrow leaves out the files that have the same live rows on both sides, and reports whether the sides share any file.
func (s source) narrow(ctx context.Context, before, after *side) (shared bool, err error) {
	old, err := cut.ViewOf(ctx, snapshot.Blank(s.lake.Store, s.name), s.state, before.snapshot.SnapshotID)
	if err != nil {
		return false, err
	}
	now, err := cut.ViewOf(ctx, old, s.state, after.snapshot.SnapshotID)
	if err != nil {
		return false, err
	}
	listed, equal := map[string]*snapshot.File{}, map[string]bool{}
	for _, file := range old.Files {
		listed[file.Path] = file
	}
	for _, file := range now.Files {
		earlier := listed[file.Path]
		if earlier == nil {
			continue
		}
		was, oldErr := old.Deleted(ctx, earlier)
		is, err := now.Deleted(ctx, file)
		if err := errors.Join(oldErr, err); err != nil {
			return false, err
		}
		shared, equal[file.Path] = true, was.Equals(is)
	}
	before.keep(old.Files, equal)
	after.keep(now.Files, equal)
	return shared, nil
}

func (s *side) keep(files []*snapshot.File, equal map[string]bool) {
	for _, file := range files {
		if !equal[file.Path] {
			s.files = append(s.files, file.Path)
		}
	}
	s.narrowed = len(s.files) < len(files) && len(s.files) <= maxNamedFiles
}
