package rowindex

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"log/slog"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/exporters/checked"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/snapshot"
)

// fewDeletes in a file are as quickly read from the lake.
const fewDeletes = 4096

// LiveSources is plan.LiveSources, but reads each large delete file from the lake only once. A table's deletes pile up to a
// third of its rows, and an export needs them all.
func (x Index) LiveSources(ctx context.Context, view *snapshot.View) ([]*plan.Source, error) {
	large, keep := map[string]*snapshot.File{}, map[string]bool{}
	for _, deletes := range view.DeleteFiles {
		if deletes.HoldsPositions() && !deletes.IsVector() && deletes.Rows > fewDeletes {
			id := "deletes1-" + delta.Digest(fmt.Appendln(nil, deletes.Path, deletes.Size, deletes.Rows))
			large[id], keep[id] = deletes, true
		}
	}
	if x.Root == "" || len(large) == 0 {
		return plan.LiveSources(ctx, view)
	}
	records, err := checked.Open(ctx, x.Root, x.Name+".deletes")
	if err != nil {
		slog.Debug("the table's deletes can't be kept", "error", err)
		return plan.LiveSources(ctx, view)
	}
	defer records.Close()
	if err := records.KeepOnly(keep); err != nil {
		return nil, err
	}
	for id, deletes := range large {
		if err := recallOrKeep(ctx, records, id, view, deletes); err != nil {
			return nil, err
		}
	}
	return plan.LiveSources(ctx, view)
}

func recallOrKeep(ctx context.Context, records *checked.Records, id string, view *snapshot.View, deletes *snapshot.File) (err error) {
	var positions map[string]*roaring64.Bitmap
	if _, found := records.Find(id); found {
		if err = records.Read(id, func(body io.Reader) error { return gob.NewDecoder(body).Decode(&positions) }); err == nil {
			deletes.Recall(positions)
		}
		return err
	}
	if positions, err = view.Positions(ctx, deletes); err != nil {
		return err
	}
	draft := records.Begin(id)
	if err := gob.NewEncoder(appender{draft}).Encode(positions); err != nil {
		draft.Discard()
		return err
	}
	draft.Commit(checked.Header{})
	return nil
}

type appender struct{ *checked.Draft }

func (a appender) Write(data []byte) (int, error) {
	a.Append(data)
	return len(data), nil
}
