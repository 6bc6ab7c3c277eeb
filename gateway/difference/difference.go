// Package difference is the form in which a page is sent to a client that holds most of its rows.
// gateway/pages/openapi.yaml specifies it.
package difference

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxBytes bounds what a difference unpacks to.
	maxBytes = 1 << 30
	// runBytes is the size of a run's three numbers.
	runBytes = 12
)

// A Run stands for the next Fresh new rows, and then Length rows of the base from Start on.
type Run struct{ Fresh, Start, Length int }

// A Difference makes a page from a base. The new rows that no run takes come last.
type Difference struct {
	Runs []Run
	// NewRows is a page of the rows that the base lacks, or empty.
	NewRows []byte
}

// These fail only on an option that is not valid.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBytes))
		return decoder
	})
)

// CompressedSize estimates what a page of text takes in transit.
func CompressedSize(page []byte) int { return len(compressor().EncodeAll(page, nil)) }

// Encode puts the numbers' bytes of equal rank together, since the higher ones then compress to nearly nothing.
func (d Difference) Encode() []byte {
	n := len(d.Runs)
	raw := make([]byte, 4+runBytes*n, 4+runBytes*n+len(d.NewRows))
	binary.LittleEndian.PutUint32(raw, uint32(n))
	end := 0
	for i, run := range d.Runs {
		for column, number := range [...]int{run.Fresh, run.Start - end, run.Length} {
			for rank := range 4 {
				raw[4+(3*rank+column)*n+i] = byte(number >> (8 * rank))
			}
		}
		end = run.Start + run.Length
	}
	return compressor().EncodeAll(append(raw, d.NewRows...), nil)
}

var errMalformed = errors.New("a page's difference is malformed")

// Decode reads what Encode wrote. No number of a run is negative, but a run may lie beyond the base.
func Decode(data []byte) (Difference, error) {
	raw, err := decompressor().DecodeAll(data, nil)
	if err != nil {
		return Difference{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if len(raw) < 4 || int(binary.LittleEndian.Uint32(raw)) > (len(raw)-4)/runBytes {
		return Difference{}, errMalformed
	}
	n := int(binary.LittleEndian.Uint32(raw))
	d := Difference{Runs: make([]Run, n), NewRows: raw[4+runBytes*n:]}
	end := 0
	for i := range d.Runs {
		var numbers [3]int32
		for column := range numbers {
			for rank := range 4 {
				numbers[column] |= int32(raw[4+(3*rank+column)*n+i]) << (8 * rank)
			}
		}
		run := Run{Fresh: int(numbers[0]), Start: end + int(numbers[1]), Length: int(numbers[2])}
		if min(run.Fresh, run.Start, run.Length) < 0 {
			return Difference{}, errMalformed
		}
		d.Runs[i], end = run, run.Start+run.Length
	}
	return d, nil
}
