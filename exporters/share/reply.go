package share

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/exporters/delta"
)

const (
	capabilitiesHeader = "Delta-Sharing-Capabilities"
	fileIDHeader       = "Fileidhash"
	// snapshotProperty tells a recipient which Iceberg snapshot a version shows.
	snapshotProperty = "lakegate.sourceSnapshot"
)

// capabilities reads the header key=value,value;key=value, in any letter case.
func capabilities(r *http.Request) map[string][]string {
	offered := map[string][]string{}
	header := strings.ToLower(strings.Join(r.Header.Values(capabilitiesHeader), ";"))
	for pair := range strings.SplitSeq(strings.ReplaceAll(header, " ", ""), ";") {
		key, values, _ := strings.Cut(pair, "=")
		offered[key] = append(offered[key], strings.Split(values, ",")...)
	}
	return offered
}

// A reply writes the lines of a table's metadata and files, in the format that the client can read.
type reply struct {
	*call
	listing listing
	// number is the version that the reply is of, or at which its changes start.
	number int64
	// expires is when the client is told that its URLs end.
	expires time.Time
	// fields are the table's columns in their true types, and metadata has them as this client gets them.
	fields   []delta.Field
	metadata delta.Metadata
	protocol delta.Protocol
	inDelta  bool
	// zonesAdded is set if timestamps without a zone go as plain timestamps, for a client that has no other.
	zonesAdded bool
	// pinned is set if the client named a version, and mustEnd if it asked for an endStreamAction.
	pinned, mustEnd bool
	lines           *json.Encoder
}

func newReply(c *call, l listing, pinned bool) (*reply, error) {
	offered := capabilities(c.r)
	formats := offered["responseformat"]
	takesDelta, takesParquet := slices.Contains(formats, "delta"), formats == nil || slices.Contains(formats, "parquet")
	if !takesDelta && !takesParquet {
		return nil, Errorf(http.StatusBadRequest, "responseformat must be parquet, delta or both")
	}
	if scheme := strings.ToLower(c.r.Header.Get(fileIDHeader)); scheme == "parquet" || scheme == "delta" {
		c.w.Header().Set(fileIDHeader, scheme)
	} else if scheme != "" {
		return nil, Errorf(http.StatusBadRequest, "fileidhash must be parquet or delta")
	}
	r := &reply{
		call: c, listing: l, number: l.Number, expires: l.expires, pinned: pinned, mustEnd: slices.Contains(offered["includeendstreamaction"], "true"), protocol: delta.Protocol{}.With(),
		metadata: delta.Metadata{
			ID: l.UUID, Name: c.table.name, Format: delta.Format{Provider: "parquet"}, SchemaString: l.Schema, PartitionColumns: []string{},
			Configuration: delta.Properties{snapshotProperty: strconv.FormatInt(l.Snapshot, 10)},
		},
	}
	if l.Cut != nil {
		l.Cut.describe(r.metadata.Configuration)
	}
	if c.share.ChangeFeed {
		// The parquet format has the name without Delta's prefix.
		r.metadata.Configuration["delta.enableChangeDataFeed"], r.metadata.Configuration["enableChangeDataFeed"] = "true", "true"
		r.protocol = r.protocol.With(delta.FeatureChangeFeed)
	}
	var err error
	if r.fields, err = r.metadata.Fields(); err != nil {
		return nil, err
	}
	zoned := slices.Clone(r.fields)
	for i := range zoned {
		zoned[i].Type = withZones(zoned[i].Type, &r.zonesAdded)
	}
	r.inDelta = !takesParquet
	if r.zonesAdded && takesDelta && slices.Contains(offered["readerfeatures"], strings.ToLower(delta.FeatureTimestampNTZ)) {
		r.inDelta, r.zonesAdded, r.protocol = true, false, r.protocol.With(delta.FeatureTimestampNTZ)
	}
	// Other clients take the type from the files. Spark would shift each value into its session's zone.
	if r.zonesAdded && strings.Contains(c.r.UserAgent(), "Delta-Sharing-Spark") {
		return nil, Errorf(http.StatusBadRequest, "%s has timestamps without a zone, which this reader would take for UTC: "+
			"set responseFormat to delta, with a reader that has the feature %s", c.table, delta.FeatureTimestampNTZ)
	}
	if r.zonesAdded {
		err = r.metadata.SetFields(zoned)
	}
	return r, err
}

// withZones returns a type, as JSON decodes it, with timestamp in place of timestamp_ntz at every depth.
func withZones(typ any, replaced *bool) any {
	switch typ := typ.(type) {
	case string:
		if typ == "timestamp_ntz" {
			*replaced = true
			return "timestamp"
		}
	case []any:
		members := make([]any, len(typ))
		for i, member := range typ {
			members[i] = withZones(member, replaced)
		}
		return members
	case map[string]any:
		nested := maps.Clone(typ)
		for _, key := range []string{"type", "fields", "elementType", "keyType", "valueType"} {
			if inner, has := nested[key]; has {
				nested[key] = withZones(inner, replaced)
			}
		}
		return nested
	}
	return typ
}

func (r *reply) line(kind string, body item) {
	_ = r.lines.Encode(item{kind: body}) // the client has gone
}

// begin sends the headers, the protocol and the metadata.
func (r *reply) begin() {
	agreed := "responseformat=parquet"
	if r.inDelta {
		agreed = "responseformat=delta"
	}
	if r.mustEnd {
		agreed += ";includeendstreamaction=true"
	}
	r.w.Header().Set(capabilitiesHeader, agreed)
	r.w.Header().Set("Content-Type", "application/x-ndjson; charset=utf-8")
	r.setVersion(r.number)
	r.lines = json.NewEncoder(r.w)
	r.lines.SetEscapeHTML(false)

	var size int64
	for _, p := range r.listing.pieces {
		size += p.Size
	}
	m, about := r.metadata, item{"size": size, "numFiles": len(r.listing.pieces), "accessModes": []string{"url"}}
	if r.pinned {
		about["version"] = r.number
	}
	if r.inDelta {
		r.line("protocol", item{"deltaProtocol": r.protocol})
		about["deltaMetadata"] = m
	} else {
		r.line("protocol", item{"minReaderVersion": 1})
		maps.Copy(about, item{
			"id": m.ID, "name": m.Name, "format": item{"provider": m.Format.Provider},
			"schemaString": m.SchemaString, "partitionColumns": m.PartitionColumns, "configuration": m.Configuration,
		})
	}
	r.line("metaData", about)
}

// The kinds of a file's line, as the parquet format names them.
const (
	snapshotFile = "file"
	addedFile    = "add"
	removedFile  = "remove"
	changeFile   = "cdf"
)

// file lists a piece of a version.
func (r *reply) file(kind string, p *piece, of *version, url string) {
	stats := p.Stats
	if r.zonesAdded || stats == "" {
		stats = fmt.Sprintf(`{"numRecords":%d}`, p.Rows) // a client would read the zoneless bounds in its own zone
	}
	file := item{"id": p.ID, "expirationTimestamp": r.expires.UnixMilli()}
	if r.pinned {
		file["version"], file["timestamp"] = of.Number, of.time()
	}
	if !r.inDelta {
		maps.Copy(file, item{"url": url, "size": p.Size, "partitionValues": item{}})
		if kind == snapshotFile || kind == addedFile {
			file["stats"] = stats
		}
		r.line(kind, file)
		return
	}
	add := &delta.Add{Path: url, Size: p.Size, DataChange: true, Stats: stats}
	switch kind {
	case changeFile:
		file["deltaSingleAction"] = item{"cdc": item{"path": url, "size": p.Size, "partitionValues": item{}, "dataChange": false}}
	case removedFile:
		file["deltaSingleAction"] = delta.Action{Remove: add.Removal(of.time())}
	default:
		file["deltaSingleAction"] = delta.Action{Add: add}
	}
	r.line(snapshotFile, file)
}

// time is in Unix milliseconds. Without a change feed, the number is one.
func (v *version) time() int64 {
	if v.Feed != nil {
		return v.Feed.Time
	}
	return v.Number
}
