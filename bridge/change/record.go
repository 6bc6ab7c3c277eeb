package change

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

// InactiveSuffix ends the name of a table in a layer that is no longer written. It is as long as _live, for which names
// leave room.
const InactiveSuffix = "__old"

// Location is where a record was read. In a file, Topic is the path and Offset the line.
type Location struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	InFile    bool   `json:"in_file,omitempty"`
}

func (p Location) String() string {
	switch {
	case p.InFile:
		return fmt.Sprintf("%s, line %d", p.Topic, p.Offset)
	case p.Offset < 0: // it was no record
		return p.Topic
	}
	return fmt.Sprintf("topic %s, partition %d, offset %d", p.Topic, p.Partition, p.Offset)
}

// Header is one of a Kafka record's headers.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// Record is a Kafka record, or its equivalent in a file. A nil Value is a tombstone.
type Record struct {
	Location
	Key     []byte    `json:"key"`
	Value   []byte    `json:"value"`
	Headers []Header  `json:"headers,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	// Skipped counts the offsets just before it that Kafka no longer has, or that were aborted.
	Skipped int64 `json:"-"`
	// Without lists the excluded columns whose values the quarantine has redacted. Withheld is set if the whole value had to
	// be removed; a nil Value is then not a tombstone.
	Without  []string `json:"without,omitempty"`
	Withheld bool     `json:"withheld,omitempty"`
}

// Clone is a copy that shares no bytes with r.
func (r *Record) Clone() Record {
	clone := Record{Location: r.Location, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Time: r.Time}
	for _, header := range r.Headers {
		clone.Headers = append(clone.Headers, Header{header.Key, bytes.Clone(header.Value)})
	}
	return clone
}

// Bad is a record that can't be applied, kept whole but for excluded columns.
type Bad struct {
	Record
	Reason string `json:"reason"`
	// After is the Seq of the last event before it in the log.
	After int64 `json:"after"`
}

// ID hashes a bad record's location and bytes, so that it is the same on both tracks and after a restart.
func (b *Bad) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s%s%s", b.Location, len(b.Key), b.Key, b.Value, strings.Join(b.Without, "\x00")))
	return hex.EncodeToString(sum[:8])
}
