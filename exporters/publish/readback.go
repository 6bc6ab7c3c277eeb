package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
)

// readCopy visits the rows that a Delta reader would see. What is wrong with a file goes into Damaged; an error is the store's.
func (c *comparer) readCopy(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	c.Files, c.Rows, c.Damaged = len(c.files), 0, nil
	vectors := delta.VectorReader{Store: c.store}
	for _, add := range c.files {
		dead, err := vectors.Read(ctx, add.Vector)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			c.damage(add.Vector.File(), "it is missing")
		case errors.Is(err, delta.ErrDamagedVector):
			c.damage(add.Vector.File(), fmt.Sprintf("%v, for %s", err, add.Path))
		case err != nil:
			return err
		default:
			if err := c.readFile(ctx, add, dead, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *comparer) damage(file, problem string) {
	if damage := (Damage{file, problem}); !slices.Contains(c.Damaged, damage) {
		c.Damaged = append(c.Damaged, damage)
	}
}

func (c *comparer) readFile(ctx context.Context, add *delta.Add, dead *roaring64.Bitmap, visit func(arrow.RecordBatch) error) error {
	name, err := url.PathUnescape(add.Path)
	if err != nil || !fs.ValidPath(name) {
		c.damage(add.Path, "it lies outside the table's folder")
		return nil
	}
	scratch, err := datafile.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	if err := c.store.Download(ctx, name, scratch); errors.Is(err, fs.ErrNotExist) {
		c.damage(name, "it is missing")
		return nil
	} else if err != nil {
		return err
	}
	size, err := scratch.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	content := io.NewSectionReader(scratch, 0, size)
	if delta.IsOwnDataFile(name) {
		digest, err := fileDigest(add.Tags[plan.SegmentsTag], content)
		if err != nil {
			return err
		}
		if !delta.IsNamedFor(name, digest) {
			c.damage(name, fmt.Sprintf("its %d bytes don't have the SHA-256 of the %d that were sent", size, add.Size))
		}
	}
	if err := c.decode(ctx, content, dead, visit); err != nil {
		c.damage(name, "it can't be decoded: "+err.Error())
	}
	return ctx.Err()
}

func (c *comparer) decode(ctx context.Context, content *io.SectionReader, dead *roaring64.Bitmap, visit func(arrow.RecordBatch) error) error {
	var position int64
	return datafile.Read(ctx, content, nil, func(batch arrow.RecordBatch) (err error) {
		if c.layout != nil {
			if batch, err = byName(ctx, batch, c.layout.Files); err != nil {
				return err
			}
		}
		for first, i := int64(0), int64(0); i <= batch.NumRows() && err == nil; i++ {
			if i == batch.NumRows() || dead.Contains(uint64(position+i)) {
				if first < i {
					c.Rows += i - first
					err = visit(batch.NewSlice(first, i))
				}
				first = i + 1
			}
		}
		position += batch.NumRows()
		return err
	})
}

// byName finds a schema's columns in a file as Delta does. One that the file lacks is null.
func byName(ctx context.Context, batch arrow.RecordBatch, schema *arrow.Schema) (_ arrow.RecordBatch, err error) {
	fields, columns := schema.Fields(), make([]arrow.Array, schema.NumFields())
	for i, field := range fields {
		switch at := batch.Schema().FieldIndices(field.Name); {
		case len(at) == 0:
			columns[i] = array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, int(batch.NumRows()))
		case arrow.IsNested(field.Type.ID()):
			columns[i] = batch.Column(at[0])
			fields[i].Type = columns[i].DataType()
		default:
			if columns[i], err = compute.CastToType(ctx, batch.Column(at[0]), field.Type); err != nil {
				return nil, fmt.Errorf("column %s: %w", field.Name, err)
			}
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, batch.NumRows()), nil
}
