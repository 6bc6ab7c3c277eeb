package verify

import (
	"context"
	"errors"
	"fmt"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/bridge/tracka"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/rowdiff"
)

// Verdict is what a comparison of the tracks comes to.
type Verdict = compare.Verdict

// The verdicts.
const (
	Equal     = compare.Equal
	Different = compare.Different
	// Unknown means that nothing could be compared.
	Unknown Verdict = "unknown"
)

// Result is the outcome of comparing Track A with silver.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// Reason says why the verdict is Unknown.
	Reason string `json:"reason,omitempty"`
	// Snapshot is silver's, or 0 if that isn't stored, and Seq the last event of bronze in it.
	Snapshot int64 `json:"silver_snapshot,string"`
	Seq      int64 `json:"silver_seq"`
	// Offsets are the next that Track A will read, by topic and partition.
	Offsets map[string]map[int32]int64 `json:"track_a_offsets,omitempty"`
	// TrackARows and SilverRows were compared. InFlight keys were not: one side has an event of theirs that the other lacks.
	TrackARows int64 `json:"track_a_rows"`
	SilverRows int64 `json:"silver_rows"`
	InFlight   int   `json:"keys_in_flight"`
	// More is set if there are further Differences.
	Differences []Difference `json:"differences,omitempty"`
	More        bool         `json:"more,omitempty"`
}

// Difference is a key whose rows differ.
type Difference = compare.Difference

// The kinds of Difference.
const (
	OnlyInTrackA = "only in Track A"
	OnlyInSilver = "only in silver"
	Repeated     = "more than once in silver"
	OtherValues  = "values differ"
)

var (
	// errNotYet means that the sides can't be compared, but later ones may.
	errNotYet = errors.New("the tracks have no common offset yet")
	// errBronzeBehind is the errNotYet that a later bronze cures, with the same Track A.
	errBronzeBehind = fmt.Errorf("%w: Track A has events that bronze lacks", errNotYet)
)

// sides are Track A and silver, each pinned at one commit while both are being written.
//
// The tracks read Kafka independently, so they are hardly ever at the same offset. Bronze tells which keys have an event
// that only one of them has applied. Every other key must be the same in both.
type sides struct {
	trackA *tracka.Pinned
	// backfilling is set while Track A is being filled from bronze, and so counts in bronze's Seq.
	backfilling bool

	silver *snapshot.View
	// seq is the last event that silver has. With ahead it may also have later ones.
	seq   int64
	ahead bool

	// log must reach seq.
	log           *bronze.Log
	logCheckpoint change.Checkpoint

	maxInFlight int
}

// compare lists up to limit keys that differ.
func (s sides) compare(ctx context.Context, limit int) (Result, error) {
	result := Result{Verdict: Unknown, Snapshot: s.silver.ID, Seq: s.seq, Offsets: map[string]map[int32]int64{}}
	for topic, cursor := range s.trackA.Checkpoint.Cursors {
		result.Offsets[topic] = cursor.Next
	}
	for from, done := uint64(0), false; !done && !result.More; {
		inFlight, err := s.inFlight(ctx, from)
		if err != nil {
			return result, err
		}
		if err := s.compareRange(ctx, inFlight, limit, &result); err != nil {
			return result, err
		}
		from, done = inFlight.through+1, inFlight.whole()
	}
	switch {
	case len(result.Differences) > 0:
		result.Verdict = Different
	case result.TrackARows == 0 && result.InFlight > 0:
		return result, fmt.Errorf("%w: every key has an event that only one of them has applied", errNotYet)
	default:
		result.Verdict = Equal
	}
	return result, nil
}

// compareRange reads both sides, and adds to the result what it finds in the set's range.
func (s sides) compareRange(ctx context.Context, inFlight *keySet, limit int, result *Result) error {
	readers, err := s.readers(inFlight)
	if err != nil {
		return err
	}
	found, err := rowdiff.Compare(ctx, readers, rowdiff.Options{Limit: limit, Columns: len(s.log.Schema.Columns), Concurrent: true})
	if err != nil {
		return err
	}
	result.TrackARows += found.Rows[trackASide]
	result.SilverRows += found.Rows[silverSide]
	result.InFlight += len(inFlight.hashes)
	listed := found.Mismatches[:min(len(found.Mismatches), limit-len(result.Differences))]
	result.More = found.More || len(listed) < len(found.Mismatches)
	for _, m := range listed {
		result.Differences = append(result.Differences, differenceOf(m, s.log.Schema))
	}
	return nil
}

func differenceOf(m rowdiff.Mismatch, schema *change.Schema) Difference {
	d := Difference{Key: m.Name, Kind: OtherValues}
	switch {
	case m.Rows[silverSide] > 1:
		d.Kind = Repeated
	case m.Rows[silverSide] < m.Rows[trackASide]:
		d.Kind = OnlyInTrackA
	case m.Rows[trackASide] == 0:
		d.Kind = OnlyInSilver
	}
	for _, i := range m.Columns {
		d.Columns = append(d.Columns, schema.Columns[i].Name)
	}
	return d
}
