package verify

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lakegate/bridge/bronze"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/exporters/publish"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
)

// changes reads from bronze which keys changed between an export of silver and a snapshot, and counts the repairs among them.
func (t *Table) changes(repairs *int64) publish.Changes {
	return func(ctx context.Context, position string, to *snapshot.View, key *iceberg.Schema) rewrite.Rows {
		return func(visit func(arrow.RecordBatch) error) error {
			log, between, err := t.eventsBetween(ctx, position, to)
			if err != nil {
				return err
			}
			columns, err := keyIndexes(log.Schema, key)
			if err != nil {
				return err
			}
			schema, err := snapshot.ArrowSchema(key)
			if err != nil {
				return err
			}
			for events, err := range log.Events(ctx, between) {
				if err != nil {
					return err
				}
				for i := range events {
					if events[i].Op == change.Truncate {
						return publish.Unlinked("the table has been truncated or reloaded since the export")
					} else if events[i].Repair {
						*repairs++
					}
				}
				if err := visit(columnar.Batch(schema, columns, events)); err != nil {
					return err
				}
			}
			return nil
		}
	}
}

// eventsBetween covers every event that only one of the two may have applied. Either may be the earlier.
func (t *Table) eventsBetween(ctx context.Context, position string, to *snapshot.View) (*bronze.Log, bronze.Range, error) {
	between := bronze.Range{KeysOnly: true, BatchBytes: batchBytes}
	var exported compare.DerivedCheckpoint
	if json.Unmarshal([]byte(position), &exported) != nil {
		return nil, between, publish.Unlinked("the copy doesn't say which event it was exported at")
	}
	log, err := t.bridge.ReadLog(ctx, t.table)
	if err != nil {
		return nil, between, err
	}
	reached, _ := compare.SilverCheckpoint(to)
	between.After, between.Through = min(exported.Seq, reached.Seq), max(exported.Seq, reached.Seq)
	if log == nil || exported.Bronze != log.UUID() || reached.Bronze != log.UUID() || between.Through > log.Seq {
		return nil, between, publish.Unlinked("bronze has been replaced since the export")
	}
	if between.After < log.Horizon.Seq {
		return nil, between, publish.Unlinked("bronze has been trimmed since the export")
	}
	if t.table.OnTrino() {
		between.Through = log.Seq // see Table.ahead
	}
	return log, between, nil
}

// keyIndexes finds the fields of an exported key among bronze's columns.
func keyIndexes(schema *change.Schema, key *iceberg.Schema) (indexes []int, err error) {
	for _, field := range key.Fields() {
		i := slices.IndexFunc(schema.Columns, func(c change.Column) bool { return c.Name == field.Name })
		if i < 0 || !columnar.Holds(field, schema.Columns[i]) {
			return nil, publish.Unlinked("the key's columns have changed since the export")
		}
		indexes = append(indexes, i)
	}
	return indexes, nil
}
