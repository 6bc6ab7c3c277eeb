package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakegate/internal/parquettime"
)

var checkpointSchema = func() *arrow.Schema {
	field := func(name string, typ arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: typ, Nullable: true}
	}
	group := func(name string, fields ...arrow.Field) arrow.Field { return field(name, arrow.StructOf(fields...)) }
	text, flag := arrow.BinaryTypes.String, arrow.FixedWidthTypes.Boolean
	integer, long := arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	texts, properties := arrow.ListOfField(field("element", text)), arrow.MapOf(text, text)
	vector := group("deletionVector", field("storageType", text), field("pathOrInlineDv", text),
		field("offset", integer), field("sizeInBytes", integer), field("cardinality", long))
	baseRowID, commitVersion := field("baseRowId", long), field("defaultRowCommitVersion", long)
	return arrow.NewSchema([]arrow.Field{
		group("protocol", field("minReaderVersion", integer), field("minWriterVersion", integer),
			field("readerFeatures", texts), field("writerFeatures", texts)),
		group("metaData", field("id", text), field("name", text), field("description", text),
			group("format", field("provider", text), field("options", properties)), field("schemaString", text),
			field("partitionColumns", texts), field("createdTime", long), field("configuration", properties)),
		group("txn", field("appId", text), field("version", long), field("lastUpdated", long)),
		group("add", field("path", text), field("partitionValues", properties), field("size", long),
			field("modificationTime", long), field("dataChange", flag), field("stats", text), field("tags", properties), vector,
			baseRowID, commitVersion, field("clusteringProvider", text)),
		group("remove", field("path", text), field("deletionTimestamp", long), field("dataChange", flag),
			field("extendedFileMetadata", flag), field("partitionValues", properties), field("size", long), field("tags", properties), vector,
			baseRowID, commitVersion),
		group("domainMetadata", field("domain", text), field("configuration", text), field("removed", flag)),
	}, nil)
}()

// SinceCheckpoint is the number of commits that a reader must replay after the newest checkpoint.
func (t *Table) SinceCheckpoint() int64 { return t.Version - t.checkpoint }

// Checkpoint writes the table's state as a classic checkpoint, less the tombstones from before expiry.
// The protocol allows that kind in every table, whatever its checkpoint policy.
func (t *Table) Checkpoint(ctx context.Context, expiry time.Time) error {
	if err := t.checkProtocol(); err != nil {
		return err
	}
	actions := []Action{{Protocol: &t.Protocol}, {Metadata: &t.Metadata}}
	for _, txn := range t.Txns {
		actions = append(actions, Action{Txn: &txn})
	}
	for _, domain := range t.domains {
		actions = append(actions, Action{Domain: &domain})
	}
	for _, path := range slices.Sorted(maps.Keys(t.Files)) {
		add := *t.Files[path]
		add.DataChange = false
		actions = append(actions, Action{Add: &add})
	}
	for _, tombstone := range t.tombstones {
		if remove := *tombstone; remove.DeletionTimestamp >= expiry.UnixMilli() {
			remove.DataChange = false
			actions = append(actions, Action{Remove: &remove})
		}
	}
	data, err := encodeCheckpoint(actions)
	if err != nil {
		return fmt.Errorf("encode checkpoint %d: %w", t.Version, err)
	}
	if err := t.store.Create(ctx, checkpointName(t.Version), data); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("write checkpoint %d: %w", t.Version, err)
	}
	t.checkpoint = t.Version
	return t.store.Replace(ctx, lastCheckpointName, fmt.Appendf(nil, `{"version":%d,"size":%d}`, t.Version, len(actions)))
}

func encodeCheckpoint(actions []Action) ([]byte, error) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, checkpointSchema)
	defer builder.Release()
	for _, action := range actions {
		var row map[string]any
		if err := throughJSON(action, &row); err != nil {
			return nil, err
		}
		for i, field := range checkpointSchema.Fields() {
			if err := appendJSON(builder.Field(i), row[field.Name]); err != nil {
				return nil, err
			}
		}
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()

	var out bytes.Buffer
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
	writer, err := pqarrow.NewFileWriter(checkpointSchema, &out, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	err = errors.Join(writer.Write(batch), writer.Close())
	return out.Bytes(), err
}

// decodeCheckpoint reads a checkpoint from any writer, whatever further columns it has.
func decodeCheckpoint(data []byte) ([]Action, error) {
	opened, err := parquettime.Open(context.Background(), bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	table, err := reader.ReadTable(context.Background())
	if err != nil {
		return nil, err
	}
	defer table.Release()
	batches := array.NewTableReader(table, 0)
	defer batches.Release()

	var actions []Action
	for batches.Next() {
		rows := array.RecordToStructArray(batches.RecordBatch())
		for i := range rows.Len() {
			var action Action
			if err := throughJSON(jsonAt(rows, i), &action); err != nil {
				return nil, err
			}
			if action.Add != nil && action.Add.Stats == "" {
				if action.Add.Stats, err = parsedStats(rows, i); err != nil {
					return nil, err
				}
			}
			actions = append(actions, action)
		}
	}
	return actions, batches.Err()
}

// throughJSON converts between an action and plain maps, so that JSON tags alone name an action's fields.
func throughJSON(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(to)
}
