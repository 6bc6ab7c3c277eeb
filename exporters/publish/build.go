package publish

import (
	"context"
	"crypto/sha256"
	"hash"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/datafile"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
)

func (p *publication) readSources(ctx context.Context, file plan.NewFile) rewrite.Rows {
	parts := make([]rewrite.Part, len(file.Sources))
	for i, s := range file.Sources {
		parts[i] = rewrite.Part{File: s.File, Rows: file.RowsFrom(s), WithDeleted: file.Whole}
	}
	return rewrite.Scan(ctx, p.view, parts...).Map(p.layout.Convert)
}

// readPool yields a pool's rows in the table's order.
func (p *publication) readPool(ctx context.Context, pool *plan.Pool) rewrite.Rows {
	return datafile.Sorted(ctx, p.order, func(visit func(arrow.RecordBatch) error) error {
		for _, part := range pool.Parts {
			for batch, err := range part.Read(ctx, p.view) {
				if err == nil {
					err = visit(batch.RecordBatch)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}).Map(p.layout.Convert)
}

// build puts a data file into scratch, and returns it with the digest that names it.
func (p *publication) build(ctx context.Context, file plan.NewFile, rows rewrite.Rows, segments string, scratch *os.File) (*datafile.Draft, []byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	if file.Whole {
		digest := fileHash(segments)
		size, err := p.download(ctx, file.Sources[0].File, io.MultiWriter(scratch, digest))
		if err != nil {
			return nil, nil, err
		}
		if draft := datafile.Adopt(ctx, p.layout.Files, io.NewSectionReader(scratch, 0, size), rows); draft != nil {
			return draft, digest.Sum(nil), nil
		}
	}
	draft, err := datafile.Write(ctx, p.layout.Files, scratch, rows)
	if err != nil {
		return nil, nil, err
	}
	digest, err := fileDigest(segments, draft.Content)
	return draft, digest, err
}

// audit returns a file's statistics, and notes its rows in the index.
func (p *publication) audit(ctx context.Context, draft *datafile.Draft, name string) (stats string, err error) {
	draft.Order = p.order
	if draft.Clustered, err = p.target.ClusteringIn(p.layout.Fields); err != nil {
		return "", err
	}
	err = p.index.Note(ctx, name, func(observe func(arrow.RecordBatch)) (err error) {
		draft.Observe = observe
		stats, err = draft.Audit(ctx)
		return err
	})
	return stats, err
}

func (p *publication) download(ctx context.Context, file *snapshot.File, into io.Writer) (int64, error) {
	body, err := p.lake.Get(ctx, file.Path, 0, file.Size)
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	return io.CopyBuffer(into, body, make([]byte, 1<<20))
}

// fileHash covers a file's sources too, or two files with equal rows would get one name.
func fileHash(segments string) hash.Hash {
	digest := sha256.New()
	digest.Write([]byte(segments))
	return digest
}

func fileDigest(segments string, content *io.SectionReader) ([]byte, error) {
	digest := fileHash(segments)
	_, err := io.Copy(digest, io.NewSectionReader(content, 0, content.Size()))
	return digest.Sum(nil), err
}
