package publish

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/rewrite"
)

// parallelFiles lets one file be prepared while others keep the link busy. It also bounds the scratch space.
const parallelFiles = 3

// send puts the plan's files and deletion vectors in place, side by side, and returns the add actions that name them.
func (p *publication) send(ctx context.Context, progress *tracker) ([]*delta.Add, error) {
	adds, dead, err := p.addActions()
	if err != nil {
		return nil, err
	}
	name, vectors, count, err := sealVectors(p.target.Version+1, adds, dead)
	if err != nil {
		return nil, err
	}
	p.VectorsSent = count
	var vectorBytes, fileBytes int64
	group, ctx := errgroup.WithContext(ctx)
	if p.VectorsSent > 0 {
		group.Go(func() (err error) {
			vectorBytes, err = delta.UploadBytes(ctx, p.store, name, vectors)
			return err
		})
	}
	group.Go(func() (err error) {
		fileBytes, err = p.sendFiles(ctx, adds, progress)
		return err
	})
	err = group.Wait()
	p.BytesSent += vectorBytes + fileBytes
	return adds, err
}

// addActions returns the commit's add actions, and the dead rows of each. The new files come first, and have no content yet.
func (p *publication) addActions() (adds []*delta.Add, dead []*roaring64.Bitmap, err error) {
	for _, file := range p.plan.Send {
		tags, err := p.plan.Tags(file, p.target.Version+1)
		if err != nil {
			return nil, nil, err
		}
		adds = append(adds, &delta.Add{Tags: tags})
		dead = append(dead, file.Dead())
	}
	for _, kept := range p.plan.UpdateVectors {
		add := *kept.Add
		add.Vector, add.Tags = nil, delta.Properties{}
		maps.Copy(add.Tags, kept.Add.Tags)
		delete(add.Tags, plan.VectorTag)
		if add.Stats, err = delta.WideStats(add.Stats, kept.Rows); err != nil {
			return nil, nil, err
		}
		adds, dead = append(adds, &add), append(dead, kept.Dead)
	}
	return adds, dead, nil
}

// sealVectors gives each add with dead rows its vector, and returns the one file that holds them all.
func sealVectors(version int64, adds []*delta.Add, dead []*roaring64.Bitmap) (name string, data []byte, count int, err error) {
	var vectors delta.VectorFile
	for i, add := range adds {
		if !dead[i].IsEmpty() {
			if add.Vector, err = vectors.Add(dead[i]); err != nil {
				return "", nil, 0, err
			}
			count++
		}
	}
	name, data = vectors.Seal(version)
	for i, add := range adds {
		if add.Vector != nil {
			add.Tags[plan.VectorTag] = delta.PositionsDigest(add.Vector.ID(), dead[i])
		}
	}
	return name, data, count, nil
}

func (p *publication) sendFiles(ctx context.Context, adds []*delta.Add, progress *tracker) (int64, error) {
	files := p.plan.Send
	var total, done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	progress.expect(len(files), p.plan.Bytes())
	if len(files) > 0 {
		progress.log("sending files", "table", p.Table, "files", len(files))
	}
	var pooled datafile.Splitter
	defer pooled.Close()
	for i, file := range files {
		if file.Pool != nil && (i == 0 || files[i-1].Pool != file.Pool) {
			pooled.Start(p.readPool(ctx, file.Pool), file.Pool.Rows)
		}
		rows := pooled.Take(file.Rows)
		if file.Pool == nil {
			rows = p.readSources(ctx, file)
		}
		// Files are built and audited in order and one at a time, which bounds memory.
		audited := make(chan struct{})
		group.Go(func() error {
			release := sync.OnceFunc(func() { close(audited) })
			defer release()
			sent, err := p.sendFile(ctx, file, rows, adds[i], progress, release)
			if err == nil {
				progress.log("sent a file", "table", p.Table, "file", done.Add(1), "of", len(files), "bytes_so_far", total.Add(sent))
			}
			return err
		})
		<-audited
	}
	err := group.Wait()
	return total.Load(), err
}

// sendFile builds a file on local disk, and completes its add action. The same bytes are then audited and uploaded
// side by side: the store lets the file appear only once the audit has passed, and a failure of either ends the other.
func (p *publication) sendFile(ctx context.Context, file plan.NewFile, rows rewrite.Rows, add *delta.Add, progress *tracker, audited func()) (sent int64, err error) {
	scratch, err := datafile.NewScratch()
	if err != nil {
		return 0, err
	}
	defer func() { _ = scratch.Close() }()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		draft, digest, err := p.build(ctx, file, rows, add.Tags[plan.SegmentsTag], scratch)
		if err != nil {
			return fmt.Errorf("preparing %s: %w", file, err)
		}
		add.Path, add.Size, add.ModificationTime = delta.DataFileName(p.target.Version+1, digest), draft.Content.Size(), time.Now().UnixMilli()
		audit := sync.OnceValue(func() (err error) {
			if add.Stats, err = p.audit(ctx, draft, add.Path); err != nil {
				return fmt.Errorf("checking the file made from %s: %w; nothing was published", file, err)
			}
			audited()
			return nil
		})
		group.Go(audit)
		return progress.send(ctx, file.Bytes(), add.Size, func(ctx context.Context) (err error) {
			sent, err = p.store.Upload(ctx, add.Path, draft.Content, audit)
			return err
		})
	})
	err = group.Wait()
	return sent, err
}
