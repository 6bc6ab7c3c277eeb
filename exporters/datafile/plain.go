package datafile

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/iceberg-go"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// plainFormat begins a Digest. It rises when the files that were made before must be made again.
const plainFormat = "2-"

// Plain makes data files that need no log to be read rightly: they hold live rows only, in Delta's types,
// under the columns' own names, and nothing of a dropped column.
type Plain struct {
	// Fields is the table's schema, without column mapping.
	Fields []delta.Field
	// Digest is equal for two schemas if the files of one serve the other.
	Digest string
	// Order is the table's sort order, which a file of several sources keeps.
	Order sortorder.Order

	view   *snapshot.View
	layout *layout.Layout
}

// Live is the rows of a source file that aren't deleted.
type Live struct {
	File *snapshot.File
	Rows int64
	// Digest is equal for the same rows of the same file.
	Digest string
}

// NewPlain lays out a view's schema.
func NewPlain(view *snapshot.View) (*Plain, error) {
	columns := view.Schema.Fields()
	l, err := layout.Plain(view.Schema)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", view.Name, err)
	}
	for i, column := range columns {
		if column.Doc != "" {
			l.Fields[i].Metadata["comment"] = column.Doc
		}
	}
	digest := fmt.Sprint(plainFormat, layout.TypeDigest(&iceberg.StructType{FieldList: columns}))
	order := sortorder.Of(view.State.Metadata, view.Schema)
	return &Plain{Fields: l.Fields, Digest: digest + OrderDigest(order), Order: order, view: view, layout: l}, nil
}

// Live reads the deletes that apply to one of the view's files.
func (p *Plain) Live(ctx context.Context, file *snapshot.File) (Live, error) {
	deleted, err := p.view.Deleted(ctx, file)
	if err != nil {
		return Live{}, err
	}
	return Live{file, file.Rows - int64(deleted.GetCardinality()), delta.PositionsDigest(file.Path, deleted)}, nil
}

// Adopt audits the content of a source file with no deleted rows, and returns its statistics.
// If the file can't serve as it is, they are empty.
func (p *Plain) Adopt(ctx context.Context, source Live, content *io.SectionReader) (stats string, err error) {
	if source.Rows != source.File.Rows {
		return "", nil
	}
	draft := Adopt(ctx, p.layout.Files, content, p.scan(ctx, source).Map(p.layout.Convert))
	if draft == nil {
		return "", nil
	}
	draft.Order = p.Order
	return draft.Audit(ctx)
}

// Rewrite puts the sources' live rows into scratch as one file, audits it, and returns its statistics.
func (p *Plain) Rewrite(ctx context.Context, sources []Live, scratch Scratch) (stats string, err error) {
	rows := p.scan(ctx, sources...)
	if len(sources) > 1 {
		rows = Sorted(ctx, p.Order, rows)
	}
	draft, err := Write(ctx, p.layout.Files, scratch, rows.Map(p.layout.Convert))
	if err != nil {
		return "", err
	}
	draft.Order = p.Order
	return draft.Audit(ctx)
}

func (p *Plain) scan(ctx context.Context, sources ...Live) rewrite.Rows {
	parts := make([]rewrite.Part, len(sources))
	for i, source := range sources {
		parts[i] = rewrite.Part{File: source.File, Rows: source.Rows}
	}
	return rewrite.Scan(ctx, p.view, parts...)
}
