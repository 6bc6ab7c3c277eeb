package snapshot

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/internal/parquettime"
)

// A large table may have millions of position deletes. lakegate notes in the footer of each large delete file how many it
// holds for each data file, so that work on a few new files, and the planning of compaction, needn't read them.
const (
	// TargetsKey names that note, and its format. A file without it is read whole.
	TargetsKey = "lakegate.targets.1"
	// FewDeletes in a file are cheaper to read than a note.
	FewDeletes = 4096

	targetsTailBytes, maxTargetsBytes = 4 << 10, 64 << 20
)

// EncodeTargets returns the value of TargetsKey. Its gzip has a checksum, which a footer lacks.
func EncodeTargets(targets map[string]int64) (string, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(packer).Encode(targets), packer.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

// decodeTargets returns nil unless the note is whole, and accounts for all the file's rows.
func decodeTargets(note string, rows int64) (targets map[string]int64) {
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(note)))
	if err != nil {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(unpacker, maxTargetsBytes))
	if err != nil || json.Unmarshal(text, &targets) != nil {
		return nil
	}
	for _, count := range targets {
		rows -= count
	}
	if rows != 0 {
		return nil
	}
	return targets
}

// Targets returns how many positions a position delete file holds for each data file. It must not be changed.
func (v *View) Targets(ctx context.Context, deletes *File) (map[string]int64, error) {
	targets, err := v.notedTargets(ctx, deletes)
	if err != nil || targets != nil {
		return targets, err
	}
	positions, err := v.Positions(ctx, deletes)
	if err != nil {
		return nil, err
	}
	targets = make(map[string]int64, len(positions))
	for path, bitmap := range positions {
		targets[path] = int64(bitmap.GetCardinality())
	}
	deletes.mu.Lock()
	defer deletes.mu.Unlock()
	deletes.targets = targets
	return targets, nil
}

// PositionsIn returns what a position delete file holds for one data file, or nil. It must not be changed.
func (v *View) PositionsIn(ctx context.Context, deletes *File, path string) (*roaring64.Bitmap, error) {
	targets, err := v.notedTargets(ctx, deletes)
	if err != nil || targets != nil && targets[path] == 0 {
		return nil, err
	}
	positions, err := v.Positions(ctx, deletes)
	return positions[path], err
}

// notedTargets returns nil if only the positions can tell.
func (v *View) notedTargets(ctx context.Context, deletes *File) (map[string]int64, error) {
	deletes.mu.Lock()
	defer deletes.mu.Unlock()
	if deletes.targets != nil || deletes.positions != nil || deletes.Rows <= FewDeletes || !strings.HasSuffix(deletes.Path, "-deletes.parquet") {
		return deletes.targets, nil
	}
	err := catchPanic(func() error {
		footer := source{store: v.store, file: deletes, first: targetsTailBytes}
		if err := footer.fetchFooter(ctx); err != nil {
			return err
		}
		opened, err := parquettime.Open(ctx, io.NewSectionReader(&footer, 0, deletes.Size))
		if err != nil {
			return err
		}
		if note := opened.MetaData().KeyValueMetadata().FindValue(TargetsKey); note != nil {
			deletes.targets = decodeTargets(*note, deletes.Rows)
		}
		return nil
	})
	return deletes.targets, damaged(deletes.Path, err)
}
