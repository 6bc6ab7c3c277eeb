package delta

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"

	"github.com/google/uuid"
)

// Every file that lakegate puts into a table is named for its content and for the version that first adds it.
// The content makes an upload safe to repeat, resume or race. The version makes vacuum safe: once the table
// has reached that version, a file that the log doesn't mention can never become part of it.
var (
	ownDataFile = regexp.MustCompile(`^lakegate-(\d{10})-[0-9a-f]{32}\.parquet$`)
	// A vector file must be named by a UUID. Ours hold "lake", the version, and 8 bytes of the content's digest.
	ownVectorFile = regexp.MustCompile(`^deletion_vector_6c616b65-([0-9a-f]{4})-([0-9a-f]{4})-[0-9a-f]{4}-[0-9a-f]{12}\.bin$`)
)

const dataFilePrefix = "lakegate-"

// DataFileName names the data file with the given SHA-256 that a version adds.
func DataFileName(version int64, digest []byte) string {
	return fmt.Sprintf("%s%010d-%x.parquet", dataFilePrefix, version, digest[:16])
}

// IsOwnDataFile reports whether DataFileName could have made a name.
func IsOwnDataFile(name string) bool { return ownDataFile.MatchString(name) }

// IsNamedFor reports whether DataFileName made a name from the digest.
func IsNamedFor(name string, digest []byte) bool {
	version, own := writtenFor(name)
	return own && name == DataFileName(version, digest)
}

func vectorFileID(version int64, content []byte) (id uuid.UUID) {
	digest := sha256.Sum256(content)
	copy(id[:], "lake")
	binary.BigEndian.PutUint32(id[4:], uint32(version))
	copy(id[8:], digest[:])
	return id
}

// writtenFor returns the version in the name of one of lakegate's files.
func writtenFor(name string) (version int64, own bool) {
	if match := ownDataFile.FindStringSubmatch(name); match != nil {
		version, err := strconv.ParseInt(match[1], 10, 64)
		return version, err == nil
	}
	if match := ownVectorFile.FindStringSubmatch(name); match != nil {
		version, err := strconv.ParseInt(match[1]+match[2], 16, 64)
		return version, err == nil
	}
	return 0, false
}
