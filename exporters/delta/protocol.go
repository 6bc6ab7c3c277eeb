package delta

import (
	"fmt"
	"slices"
	"strings"
)

// The table features that readers must support too.
const (
	FeatureColumnMapping = "columnMapping"
	FeatureVectors       = "deletionVectors"
	FeatureTimestampNTZ  = "timestampNtz"
)

// The table features that only writers must support.
const (
	FeatureChangeFeed           = "changeDataFeed"
	featureRowTracking          = "rowTracking"
	featureTimestamps           = "inCommitTimestamp"
	featureCheckpointProtection = "checkpointProtection"
)

// preview ends the name of a feature, and of its properties, in a table that got it before its release.
const preview = "-preview"

var (
	readerFeatures = []string{
		FeatureColumnMapping, FeatureVectors, FeatureTimestampNTZ, "vacuumProtocolCheck", "v2Checkpoint", "typeWidening", "typeWidening" + preview,
	}
	writerFeatures = []string{
		"domainMetadata", "clustering", featureRowTracking, featureTimestamps, featureTimestamps + preview, featureCheckpointProtection,
	}
)

// legacyFeatures lists what each writer version below 7 adds to the one before it. None asks anything
// of a writer until a table property or a column turns it on.
var legacyFeatures = [][]string{
	2: {"appendOnly", "invariants"},
	3: {"checkConstraints"},
	4: {FeatureChangeFeed, "generatedColumns"},
	5: {FeatureColumnMapping},
	6: {"identityColumns"},
}

// Protocol says what a client must support to use a table.
type Protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// Supports reports whether the table's clients must know a feature.
func (p Protocol) Supports(feature string) bool {
	return slices.Contains(p.features(), feature)
}

func (p Protocol) features() []string {
	if p.MinWriterVersion >= len(legacyFeatures) {
		return p.WriterFeatures
	}
	return slices.Concat(legacyFeatures[:max(p.MinWriterVersion, 0)+1]...)
}

// With returns the oldest protocol that has p's features and the given ones. The zero Protocol is a new table's.
func (p Protocol) With(features ...string) Protocol {
	if p.MinWriterVersion == 0 {
		p = Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	}
	missing := slices.DeleteFunc(slices.Clone(features), p.Supports)
	if len(missing) == 0 {
		return p
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.features(), missing))))
	forReaders := slices.DeleteFunc(slices.Clone(all), func(f string) bool { return !slices.Contains(readerFeatures, f) })
	next := Protocol{MinReaderVersion: p.MinReaderVersion, MinWriterVersion: p.MinWriterVersion}
	switch {
	case p.MinReaderVersion == 3 || slices.ContainsFunc(forReaders, func(f string) bool { return f != FeatureColumnMapping }):
		next.MinReaderVersion, next.ReaderFeatures = 3, forReaders
	case len(forReaders) > 0:
		next.MinReaderVersion = 2
	}
	for next.MinWriterVersion < len(legacyFeatures) && slices.ContainsFunc(all, func(f string) bool { return !next.Supports(f) }) {
		next.MinWriterVersion++
	}
	if next.MinWriterVersion >= len(legacyFeatures) {
		next.WriterFeatures = all
	}
	return next
}

// checkProtocol returns an error if the table has a feature that this package doesn't know. Any write could then damage it.
func (t *Table) checkProtocol() error {
	if t.Protocol.MinReaderVersion > 3 || t.Protocol.MinWriterVersion > 7 {
		return fmt.Errorf("the table needs Delta reader version %d and writer version %d, and lakegate knows 3 and 7",
			t.Protocol.MinReaderVersion, t.Protocol.MinWriterVersion)
	}
	known := slices.Concat(readerFeatures, writerFeatures, slices.Concat(legacyFeatures...))
	for _, feature := range t.Protocol.features() {
		if !slices.Contains(known, feature) {
			return fmt.Errorf("the table has the Delta feature %s, which lakegate can't write", feature)
		}
	}
	return nil
}

// CheckWritable returns an error if the table asks something of its writers that this package doesn't do.
func (t *Table) CheckWritable() error {
	if err := t.checkProtocol(); err != nil {
		return err
	}
	for key := range t.Metadata.Configuration {
		if strings.HasPrefix(key, "delta.constraints.") || (key == "delta.appendOnly" && t.Metadata.Configuration.isTrue(key)) {
			return fmt.Errorf("the table has the property %s, which lakegate can't enforce", key)
		}
	}
	return nil
}
