package plan

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/exporters/delta"
)

// The tags of an add action are all that the exporter remembers about a file.
const (
	// SegmentsTag lists, as JSON, the source files whose rows the file holds, in order.
	SegmentsTag = "lakegate.segments"
	// VectorTag is a digest of the file's deletion vector, which spares reading the vector back.
	VectorTag = "lakegate.vector"
	// orderTag is the Plan.Order in which the file's rows are. runTag is equal for the files that one sort made.
	orderTag = "lakegate.order"
	runTag   = "lakegate.run"
	// droppedTag is the Plan.Dropped with which the file was written, unless that was 0.
	droppedTag = "lakegate.dropped"
)

// segment is the run of rows in a Delta file that came from one source file. A file of a Pool has one segment,
// which names none.
type segment struct {
	Source string `json:"source"`
	Rows   int64  `json:"rows"`
	// Skipped holds the source positions that were left out, being deleted already, as a Roaring bitmap.
	Skipped []byte `json:"skipped,omitempty"`
	// SkippedDigest stands in for Skipped in a file that will never get a deletion vector.
	SkippedDigest string `json:"skippedDigest,omitempty"`
}

// Tags are those of a file that the plan sends for a version of the copy.
func (p *Plan) Tags(file NewFile, version int64) (delta.Properties, error) {
	segments, err := p.segments(file)
	tags := p.commonTags()
	tags[SegmentsTag] = string(segments)
	switch {
	case p.joins() && !file.Whole:
		tags[joinTag] = p.schemaDigest() + "/1"
	case p.Order == "":
	case file.Pool != nil:
		tags[orderTag], tags[runTag] = p.Order, fmt.Sprint(version, "-", file.Pool.number)
	case len(file.Sources) == 1 && p.InOrder(file.Sources[0].File):
		tags[orderTag] = p.Order
	}
	return tags, err
}

func (p *Plan) commonTags() delta.Properties {
	if p.Dropped == 0 {
		return delta.Properties{}
	}
	return delta.Properties{droppedTag: strconv.Itoa(p.Dropped)}
}

func (p *Plan) segments(file NewFile) ([]byte, error) {
	if file.Pool != nil {
		return json.Marshal([]segment{{Rows: file.Rows}})
	}
	segments := make([]segment, len(file.Sources))
	for i, s := range file.Sources {
		segments[i] = segment{Source: s.id, Rows: file.RowsFrom(s)}
		switch {
		case file.Whole || s.Deleted.IsEmpty():
		case !p.Vectors:
			segments[i].SkippedDigest = delta.PositionsDigest("", s.Deleted)
		default:
			skipped := s.Deleted.Clone()
			skipped.RunOptimize()
			var err error
			if segments[i].Skipped, err = skipped.ToBytes(); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(segments)
}

// segmentsOf names no source for a file that the exporter didn't write, even if its writer copied the tags.
func segmentsOf(add *delta.Add) []segment {
	if !delta.IsOwnDataFile(add.Path) {
		return []segment{{Rows: max(0, delta.NumRecords(add.Stats))}}
	}
	var segments []segment
	if json.Unmarshal([]byte(add.Tags[SegmentsTag]), &segments) != nil {
		return nil
	}
	return segments
}

// markDead adds to dead the rows of the segment, which starts at offset, that are deleted at the source.
// It returns false if the segment can't show the source, since a row that it left out is live again.
func (s segment) markDead(dead, deleted *roaring64.Bitmap, offset uint64) bool {
	if s.SkippedDigest != "" {
		return s.SkippedDigest == delta.PositionsDigest("", deleted)
	}
	skipped := roaring64.New()
	if len(s.Skipped) > 0 && skipped.UnmarshalBinary(s.Skipped) != nil {
		return false
	}
	if skipped.AndCardinality(deleted) != skipped.GetCardinality() {
		return false
	}
	if offset == 0 && skipped.IsEmpty() {
		dead.Or(deleted)
		return true
	}
	var skippedBefore uint64
	for position := range roaring64.Values(deleted) {
		if skipped.Contains(position) {
			skippedBefore++
		} else {
			dead.Add(offset + position - skippedBefore)
		}
	}
	return true
}
