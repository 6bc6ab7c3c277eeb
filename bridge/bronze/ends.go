package bronze

import (
	"math"
	"slices"
	"time"
)

// maxEnds bounds the commits that a checkpoint remembers.
const maxEnds = 32

// addEnd returns ends with one more. To make room it drops the one whose neighbours are closest, so those that are left spread over
// the whole log. A layer that is far behind then still advances in steps.
func addEnd(ends []int64, seq int64) []int64 {
	if seq == 0 || len(ends) > 0 && ends[len(ends)-1] >= seq {
		return ends
	}
	ends = append(slices.Clone(ends), seq)
	if len(ends) <= maxEnds {
		return ends
	}
	const recent = 4
	drop, least := 0, ends[1]
	for i := 1; i < len(ends)-recent; i++ {
		if span := ends[i+1] - ends[i-1]; span < least {
			drop, least = i, span
		}
	}
	return slices.Delete(ends, drop, drop+1)
}

// follow gives a checkpoint that is about to be committed the Ends of the one before it, and its own.
func (c *checkpoint) follow(last *checkpoint) {
	c.Ends, c.EndTimes = addEnd(addEnd(last.Ends, last.Seq), c.Seq), map[int64]int64{}
	for _, end := range c.Ends {
		if at, known := last.EndTimes[end]; known {
			c.EndTimes[end] = at
		} else if end == c.Seq {
			c.EndTimes[end] = time.Now().UnixMicro()
		}
	}
}

// storedBy returns a time by which bronze had an event, whatever time its producer gave it.
func (l *Log) storedBy(seq int64) int64 {
	for _, end := range l.Ends {
		if at, known := l.endTimes[end]; known && end >= seq {
			return at
		}
	}
	return math.MaxInt64
}

// EndAfter returns the first of Ends that is at least seq, or else the log's Seq.
func (l *Log) EndAfter(seq int64) int64 {
	if i, _ := slices.BinarySearch(l.Ends, seq); i < len(l.Ends) {
		return l.Ends[i]
	}
	return l.Seq
}

// EndUpTo returns the last of Ends that is at most seq, but nothing before the horizon.
func (l *Log) EndUpTo(seq int64) int64 {
	if i, _ := slices.BinarySearch(l.Ends, seq+1); i > 0 {
		return max(l.Ends[i-1], l.Horizon.Seq)
	}
	return l.Horizon.Seq
}

// IsEnd reports whether bronze is known to have committed at seq.
func (l *Log) IsEnd(seq int64) bool { return l.EndAfter(seq) == seq }
