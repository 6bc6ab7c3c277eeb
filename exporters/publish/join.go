package publish

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
)

// joinSmallFiles follows an export's commit with one that changes no row, if the copy has gathered enough small files.
// It may fail at no harm: a later export then sends their rows again, as one file.
func (p *publication) joinSmallFiles(ctx context.Context) error {
	join, err := p.plan.Join()
	if join == nil || err != nil {
		return err
	}
	var files []*delta.Add
	var names []string
	for _, file := range join.Files {
		add := p.target.Files[file.Add.Path]
		files, names = append(files, add), append(names, add.Path)
	}
	joined, err := p.concatenate(ctx, join, files)
	if err != nil {
		return err
	}
	name, vector, count, err := sealVectors(p.target.Version+1, []*delta.Add{joined}, []*roaring64.Bitmap{join.Dead})
	if err != nil {
		return err
	}
	if count > 0 {
		sent, err := delta.UploadBytes(ctx, p.store, name, vector)
		p.BytesSent += sent
		if err != nil {
			return err
		}
	}
	if err := p.index.NoteJoined(ctx, joined.Path, names); err != nil {
		return err
	}
	return p.target.Commit(ctx, append(p.heading("OPTIMIZE"), fileActions(files, []*delta.Add{joined}, false)...))
}

func (p *publication) concatenate(ctx context.Context, join *plan.Join, files []*delta.Add) (*delta.Add, error) {
	stats, err := delta.JoinStats(p.layout.Files, files)
	if err != nil {
		return nil, err
	}
	ranges, tail, err := datafile.Join(ctx, p.store, files)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(fmt.Append(nil, ranges, string(tail)))
	joined := &delta.Add{
		Path: delta.DataFileName(p.target.Version+1, digest[:]), Size: int64(len(tail)), ModificationTime: time.Now().UnixMilli(),
		Stats: stats, Tags: join.Tags,
	}
	for _, source := range ranges {
		joined.Size += source.Length
	}
	p.BytesSent += int64(len(tail))
	return joined, p.store.Concatenate(ctx, joined.Path, ranges, tail)
}
