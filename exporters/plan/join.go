package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/smallfiles"
)

// joinTag marks a small file that can be joined. It has a digest of the file's Plan.Schema, a slash, and the number
// of sent files that it consists of.
const joinTag = "lakegate.join"

// A file with under joinColumnBytes for each column is mostly footer, which every join fetches and sends. Its rows cost less.
const joinColumnBytes = 400

// A Join makes one file of several small ones inside the store, so that their rows aren't sent again. Dead rows come along.
type Join struct {
	Files []*KeptFile
	Dead  *roaring64.Bitmap
	Tags  delta.Properties
}

// Joined reports whether a file came from a Join, and so never was on this side of the link.
func Joined(add *delta.Add) bool {
	_, pieces := joinTagOf(add)
	return pieces > 1
}

func joinTagOf(add *delta.Add) (schema string, pieces int) {
	schema, count, _ := strings.Cut(add.Tags[joinTag], "/")
	pieces, _ = strconv.Atoi(count)
	return schema, pieces
}

func (p *Plan) schemaDigest() string { return delta.Digest([]byte(p.Schema.String()))[:8] }

// joins is false where a larger file would cost more: without vectors it is sent again for one deleted row, and in a sorted
// table it spans a wider range.
func (p *Plan) joins() bool { return p.JoinFiles > 0 && p.Vectors && p.Order == "" }

// Join returns the join that is due once the plan is committed, or nil. It takes the smallest files, and a larger one only if
// that would at most double the result.
func (p *Plan) Join() (*Join, error) {
	if !p.joins() {
		return nil, nil
	}
	var files []*KeptFile
	var all int
	digest, least := p.schemaDigest(), int64(joinColumnBytes*p.Schema.NumFields())
	for _, file := range p.kept {
		schema, pieces := joinTagOf(file.Add)
		if schema == digest && !file.foreign && !file.Outdated && least <= file.Add.Size && file.Add.Size < p.SmallFile {
			files, all = append(files, file), all+pieces
		}
	}
	if len(files) < p.JoinFiles || all > p.JoinPieces {
		return nil, nil
	}
	size := func(file *KeptFile) int64 { return file.Add.Size }
	slices.SortStableFunc(files, func(a, b *KeptFile) int { return cmp.Compare(size(a), size(b)) })
	files = smallfiles.Group(files, size, smallfiles.Policy{Ratio: 1, MinFiles: max(2, p.JoinFiles-1)})[0]
	slices.SortFunc(files, func(a, b *KeptFile) int { return strings.Compare(a.Add.Path, b.Add.Path) })
	return p.newJoin(files)
}

func (p *Plan) newJoin(files []*KeptFile) (*Join, error) {
	join := &Join{Files: files, Dead: roaring64.New(), Tags: p.commonTags()}
	var segments []segment
	var offset uint64
	var all int
	for _, file := range files {
		for position := range roaring64.Values(file.Dead) {
			join.Dead.Add(offset + position)
		}
		_, pieces := joinTagOf(file.Add)
		segments, offset, all = file.appendSegments(segments), offset+uint64(file.Rows), all+pieces
	}
	if len(segments) > p.MergedSources {
		return nil, nil
	}
	text, err := json.Marshal(segments)
	join.Tags[SegmentsTag], join.Tags[joinTag] = string(text), fmt.Sprint(p.schemaDigest(), "/", all)
	return join, err
}

// appendSegments forgets the source files that have gone.
func (k *KeptFile) appendSegments(segments []segment) []segment {
	for _, next := range segmentsOf(k.Add) {
		switch last := len(segments) - 1; {
		case slices.ContainsFunc(k.sources, func(s *Source) bool { return s.id == next.Source }):
			segments = append(segments, next)
		case last >= 0 && segments[last].Source == "":
			segments[last].Rows += next.Rows
		default:
			segments = append(segments, segment{Rows: next.Rows})
		}
	}
	return segments
}
