package gold

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"lakegate/bridge/trinomerge/staging"
	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/sqlquote"
	"lakegate/internal/sqltables"
)

func digest(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// relation is a table of any of Trino's catalogs.
type relation struct {
	catalog string
	name    lake.Name
}

func (r relation) quoted() string {
	return sqlquote.Name(r.catalog, r.name.Namespace, r.name.Table)
}

// inputs is all that a model reads.
type inputs struct {
	model *Model
	// family is set for a table that is built at a cut.
	family *family
	// members has the version of each group's table that the model is made of, directly or through other models.
	members map[string]string
	// opaque are the quoted names that may be views.
	opaque []string
	// tables are those in the lake.
	tables map[lake.Name]observation
	// views are lakegate's, with their full names.
	views map[lake.Name]string
	// outside are tables that have no snapshots, such as Track A's.
	outside []relation
	// indirect is set if a table may be read other than by a name that the query gives it.
	indirect bool
	// definitions changes with the model's SQL, and with that of any of lakegate's views that it names.
	definitions string
}

// query is the model's, with each of lakegate's views in the catalog that holds it, and each table that has been checked at that snapshot.
func (in *inputs) query(trino *staging.Trino) string {
	return sqltables.Rewrite(in.model.sql, in.model.references, func(r reference) string {
		name, ours := inLake(r.Name, trino.Config.LakeCatalog())
		if !ours || r.Fixed {
			return ""
		}
		if checked := in.tables[name].Snapshot; checked != 0 {
			return trino.Pinned(name, checked)
		}
		return in.views[name]
	})
}

// find works out a model's inputs: from its text, and from Trino's plan, which sees through views.
func (k *Builder) find(ctx context.Context, m *Model, f *family, cache *modelCache) (*inputs, error) {
	in := &inputs{
		model: m, family: f, members: map[string]string{}, tables: map[lake.Name]observation{}, views: map[lake.Name]string{}, definitions: digest(m.sql),
	}
	catalog, fixed := k.trino.Config.LakeCatalog(), map[lake.Name]bool{}
	for _, r := range m.references {
		var err error
		switch name, ours := inLake(r.Name, catalog); {
		case !ours:
			in.indirect, in.opaque = true, append(in.opaque, relation{r.Catalog, name}.quoted())
		case r.Fixed:
			fixed[name] = true
		case f != nil && f.binds(name):
			err = f.findAtCut(ctx, in, name)
		default:
			err = k.findInLake(ctx, in, name)
		}
		if err != nil {
			return nil, err
		}
	}
	// What a view reads may change at any time. For tables alone, Trino is asked once.
	if query := in.query(k.trino); in.indirect || query != cache.planned {
		read, err := k.plan(ctx, query)
		if err != nil {
			return nil, err
		}
		cache.planned, cache.read = query, read
	}
	if err := k.checkViews(ctx, in, cache.read); err != nil {
		return nil, err
	}
	for _, r := range cache.read {
		var metadata bool
		if r.catalog == catalog {
			r.name.Table, _, metadata = strings.Cut(r.name.Table, "$") // as in t$snapshots
		}
		if _, named := in.tables[r.name]; r.catalog == catalog && (named || fixed[r.name] && !in.indirect) {
			continue
		}
		if r.catalog != catalog {
			in.outside = append(in.outside, r)
			continue
		}
		if !metadata && !fixed[r.name] && !m.View && !k.config.ignoresCuts(m) && k.groupOf(r.name) != nil {
			return nil, errUnpinned(m, r.name.String()+" without naming it and its schema")
		}
		now, err := k.source(r.name).observe(ctx)
		if err != nil {
			return nil, err
		}
		in.tables[r.name], in.indirect = now, true
	}
	return in, nil
}

func (k *Builder) findInLake(ctx context.Context, in *inputs, name lake.Name) error {
	now, err := k.source(name).observe(ctx)
	if err == nil {
		in.tables[name] = now
	}
	if !errors.Is(err, lake.ErrNoTable) {
		return err
	}
	// If it is no view either, Trino's plan says so, with the line.
	in.indirect = true
	definition, err := k.trino.Definition(ctx, name)
	if definition != "" || errors.Is(err, commit.ErrForeign) {
		in.views[name], in.definitions, err = k.trino.ViewName(name), digest(in.definitions, definition), nil
	}
	in.opaque = append(in.opaque, cmp.Or(in.views[name], k.trino.Config.Table(name)))
	return err
}

// plan asks Trino which tables a query reads.
func (k *Builder) plan(ctx context.Context, query string) ([]relation, error) {
	names, err := k.trino.Reads(ctx, query)
	if connect.TrinoErrorName(err) == "MISSING_SCHEMA_NAME" {
		return nil, fmt.Errorf("%w. Name each table with its schema, as in silver.orders_tab_dedup or %s.other_model", err, k.config.Schema())
	}
	read := make([]relation, len(names))
	for i, name := range names {
		read[i] = relation{name.Catalog, lake.Name{Namespace: name.Schema, Table: name.Table}}
	}
	return read, err
}

// versions returns each input's, by its name.
func (k *Builder) versions(ctx context.Context, in *inputs) (map[string]observation, error) {
	versions := map[string]observation{}
	for name, r := range in.tables {
		versions[name.String()] = r
	}
	for _, r := range in.outside {
		version, err := k.fingerprint(ctx, in.model, r)
		if err != nil {
			return nil, err
		}
		versions[r.catalog+"."+r.name.String()] = observation{Version: version}
	}
	return versions, nil
}
