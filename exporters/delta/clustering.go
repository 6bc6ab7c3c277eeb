package delta

import (
	"reflect"
	"slices"
)

const clusteringDomain = "delta.clustering"

// clusteredBy returns the physical paths of the table's clustering columns.
func (t *Table) clusteredBy() ([][]string, error) {
	var state struct{ ClusteringColumns []any }
	if err := t.readDomain(clusteringDomain, &state); err != nil {
		return nil, err
	}
	paths := make([][]string, len(state.ClusteringColumns))
	for i, column := range state.ClusteringColumns {
		// The protocol's example has plain names. Spark writes paths.
		if name, plain := column.(string); plain {
			column = []string{name}
		}
		if err := throughJSON(column, &paths[i]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// ClusteringIn returns the physical paths that the table's clustering columns have among some later fields.
// It leaves out a column that has gone, or whose new type has no statistics.
func (t *Table) ClusteringIn(later []Field) ([][]string, error) {
	paths, err := t.clusteredBy()
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	fields, err := t.Metadata.Fields()
	if err != nil {
		return nil, err
	}
	kept := [][]string{}
	for _, path := range paths {
		if next := followPath(path, fields, later); next != nil {
			kept = append(kept, next)
		}
	}
	return kept, nil
}

// followPath finds a column by its physical name, or else by its own: a table that is sent again gets new physical names.
func followPath(path []string, before, after []Field) []string {
	if len(path) == 0 {
		return nil
	}
	physical := func(f Field) bool { return f.PhysicalName() == path[0] }
	was, now := slices.IndexFunc(before, physical), slices.IndexFunc(after, physical)
	if was >= 0 && now < 0 {
		now = slices.IndexFunc(after, func(f Field) bool { return f.Name == before[was].Name })
	}
	if was < 0 || now < 0 {
		return nil
	}
	field := after[now]
	if len(path) == 1 {
		if name, primitive := field.Type.(string); !primitive || name == "boolean" || name == "binary" {
			return nil
		}
		return []string{field.PhysicalName()}
	}
	rest := followPath(path[1:], before[was].members(), field.members())
	if rest == nil {
		return nil
	}
	return slices.Insert(rest, 0, field.PhysicalName())
}

// members returns a struct's fields, and none for any other type.
func (f Field) members() []Field {
	var typ struct{ Fields []Field }
	if throughJSON(f.Type, &typ) != nil {
		return nil
	}
	return typ.Fields
}

// followClustering keeps the clustering columns within the schema. Spark can't write to a table that is clustered by a missing one.
func (c *pending) followClustering() error {
	if c.metadata.SchemaString == c.table.Metadata.SchemaString {
		return nil
	}
	before, err := c.table.clusteredBy()
	if err != nil || len(before) == 0 {
		return err
	}
	fields, err := c.metadata.Fields()
	if err != nil {
		return err
	}
	after, err := c.table.ClusteringIn(fields)
	if err != nil || reflect.DeepEqual(before, after) {
		return err
	}
	return c.setInDomain(clusteringDomain, "clusteringColumns", after)
}
