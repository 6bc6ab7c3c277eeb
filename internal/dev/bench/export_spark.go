package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/sparktest"
)

// scansInTrial evens out a scan that lasts about a second.
const scansInTrial = 5

// inSpark scans the copy beside a clean one, and then optimises it. Spark has it in a folder, since it can't reach Azurite.
func (b *fortyBench) inSpark(ctx context.Context, firstExport float64) error {
	spark, err := sparktest.StartWithDelta(ctx, b.Stack, b.Dir)
	if err != nil {
		return err
	}
	defer spark.Kill()
	if _, err := b.site.Lakegate(ctx, nil, "export", b.silver.String(), "--to", "file://"+filepath.Join(b.Dir, "clean"), "--deletes", "rewrite"); err != nil {
		return err
	}
	blobs, err := b.download(ctx)
	if err != nil {
		return err
	}
	table := func(folder string) string {
		return "spark_catalog.delta.`" + filepath.Join(b.Dir, folder, b.silver.String()) + "`"
	}
	scan := func(name, folder string) Contender {
		return Contender{Name: name, Run: func(ctx context.Context, t *Trial) error {
			for range scansInTrial {
				answer, err := spark.SQL(ctx, "SELECT count(*), sum(hash(*)) FROM "+table(folder))
				if err != nil {
					return err
				}
				t.Answer, t.Seconds = strings.Join(answer.Rows, ""), t.Seconds+answer.Seconds/scansInTrial
			}
			return nil
		}}
	}
	scans, err := b.Compare(ctx, scan("Spark scans the copy", "copy"), scan("Spark scans a clean one", "clean"))
	if err != nil {
		return err
	}
	b.Ratio("Spark's scan of the copy, against a clean one", scans[0].Seconds, scans[1].Seconds, AtMost(2))

	if _, err := spark.SQL(ctx, "OPTIMIZE "+table("copy")+" ZORDER BY (customer_no)"); err != nil {
		return err
	}
	if err := b.upload(ctx, blobs); err != nil {
		return err
	}
	result, crossed, err := b.update()
	if err != nil {
		return err
	}
	b.Figure("sent again after Spark's OPTIMIZE ZORDER", float64(result.BytesSent), "bytes", AtMost(0))
	b.Ratio("read back after it, against the first export", crossed, firstExport, Target{})
	return b.compareCopy(ctx, "copy")
}

func (b *fortyBench) download(ctx context.Context) (map[string]int64, error) {
	blobs, err := b.blobSizes(ctx, "copy")
	if err != nil {
		return nil, err
	}
	for name, size := range blobs {
		data := make([]byte, size)
		if _, err := b.azure.DownloadBuffer(ctx, b.container, "copy/"+name, data, nil); err != nil {
			return nil, err
		}
		if err := delta.Folder(filepath.Join(b.Dir, "copy")).Create(ctx, name, data); err != nil {
			return nil, err
		}
	}
	return blobs, nil
}

// upload sends the files that Spark has added.
func (b *fortyBench) upload(ctx context.Context, had map[string]int64) error {
	folder, added := os.DirFS(filepath.Join(b.Dir, "copy")), 0
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if _, old := had[name]; err != nil || old || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		if err == nil {
			_, err = b.azure.UploadBuffer(ctx, b.container, "copy/"+name, data, nil)
			added++
		}
		return err
	})
	if added == 0 {
		err = errors.Join(err, fmt.Errorf("OPTIMIZE wrote nothing in %s", b.Dir))
	}
	return err
}
