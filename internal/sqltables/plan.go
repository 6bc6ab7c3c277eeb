package sqltables

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Explain, put before a query, makes Trino answer with one value, which Planned reads.
const Explain = "EXPLAIN (TYPE IO, FORMAT JSON) "

// Pushdown is the session property that must be false for Explain. Otherwise a database that is handed a join or
// an aggregate hides its tables behind a made-up name.
const Pushdown = "allow_pushdown_into_connectors"

// Planned returns each table that a plan reads, once.
func Planned(plan string) (read []Name, err error) {
	var parsed struct {
		InputTableColumnInfos []struct {
			Table struct {
				Catalog     string
				SchemaTable struct{ Schema, Table string }
			}
		}
	}
	if err := json.Unmarshal([]byte(plan), &parsed); err != nil {
		return nil, fmt.Errorf("reading Trino's plan: %w", err)
	}
	for _, input := range parsed.InputTableColumnInfos {
		if name := (Name{input.Table.Catalog, input.Table.SchemaTable.Schema, input.Table.SchemaTable.Table}); !slices.Contains(read, name) {
			read = append(read, name)
		}
	}
	return read, nil
}
