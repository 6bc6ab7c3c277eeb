// Package catalog implements lake.Catalog for a JDBC catalog, a Hive Metastore, a REST catalog and the embedded lake.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakegate/internal/iceberg/lake"
)

// A registry remembers which metadata file is each table's current one.
type registry interface {
	lake.Inspector
	// locate returns the path of a table's current metadata file.
	locate(ctx context.Context, name lake.Name) (string, error)
	// home returns the folder for a namespace's new tables, and may create the namespace.
	namespaceFolder(ctx context.Context, namespace string) (string, error)
	// insert registers a table unless its name is taken.
	insert(ctx context.Context, name lake.Name, first lake.State) (bool, error)
	// swap is the commit: it points the table at new metadata if it still points at the old.
	// False means that it certainly didn't; after an error it may have.
	swap(ctx context.Context, name lake.Name, from, to lake.State) (bool, error)

	Tables(ctx context.Context, namespace string) ([]lake.Name, error)
	Locations(ctx context.Context, namespace string) (map[string]string, error)
	Rename(ctx context.Context, name lake.Name, to string) error
	Drop(ctx context.Context, name lake.Name) error
	Close() error
}

// fileCatalog is a catalog whose clients write the metadata files themselves: JDBC, or a Hive Metastore.
type fileCatalog struct {
	registry
	store lake.Store
}

func (c *fileCatalog) Load(ctx context.Context, name lake.Name, known lake.State) (lake.State, error) {
	missing := ""
	for {
		location, err := c.locate(ctx, name)
		if err != nil {
			return lake.State{}, err
		}
		if location == known.Location {
			return known, nil
		}
		data, err := lake.ReadFile(ctx, c.store, location)
		switch {
		case errors.Is(err, fs.ErrNotExist) && location != missing:
			missing = location // A busy writer may have pruned it already.
			continue
		case errors.Is(err, fs.ErrNotExist):
			return lake.State{}, fmt.Errorf("%s: %w: %w", name, lake.ErrDamaged, err)
		case err != nil:
			return lake.State{}, fmt.Errorf("%s: %w", name, err)
		}
		metadata, err := lake.ParseMetadata(data)
		if err != nil {
			return lake.State{}, fmt.Errorf("%s: %w %s: %w", name, lake.ErrDamaged, location, err)
		}
		return lake.State{Location: location, Metadata: metadata}, nil
	}
}

var unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// tableFolder gives each table a folder of its own, so that removing its orphan files never touches a dropped or renamed
// table of the same name.
func tableFolder(parent string, name lake.Name, id uuid.UUID) string {
	return fmt.Sprintf("%s/%.100s-%x", strings.TrimSuffix(parent, "/"), unsafeInPath.ReplaceAllString(name.Table, "_"), id[:6])
}

func namesIn(namespace string, tables []string) (names []lake.Name) {
	slices.Sort(tables)
	for _, table := range tables {
		names = append(names, lake.Name{Namespace: namespace, Table: table})
	}
	return names
}

func (c *fileCatalog) Create(ctx context.Context, name lake.Name, schema *iceberg.Schema, properties iceberg.Properties) (lake.State, error) {
	parent, err := c.namespaceFolder(ctx, name.Namespace)
	if err != nil {
		return lake.State{}, err
	}
	id := uuid.New()
	location := tableFolder(parent, name, id)
	metadata, err := table.NewMetadataWithUUID(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, location, properties, id)
	if err != nil {
		return lake.State{}, fmt.Errorf("creating %s: %w", name, err)
	}
	return c.publish(ctx, name, metadata, 0, lake.ErrTableExists, func(to lake.State) (bool, error) { return c.insert(ctx, name, to) })
}

func (c *fileCatalog) Register(ctx context.Context, name lake.Name, state lake.State) error {
	if _, err := c.namespaceFolder(ctx, name.Namespace); err != nil {
		return err
	}
	inserted, err := c.insert(ctx, name, state)
	if err == nil && !inserted {
		return fmt.Errorf("%s: %w", name, lake.ErrTableExists)
	}
	return err
}

func (c *fileCatalog) Commit(ctx context.Context, name lake.Name, base lake.State, updates []table.Update) (lake.State, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.Location)
	if err != nil {
		return lake.State{}, fmt.Errorf("updating the metadata of %s: %w", name, err)
	}
	number, _, _ := strings.Cut(path.Base(base.Location), "-")
	version, _ := strconv.Atoi(number) // A file named in another way counts as version 0.
	next, err := c.publish(ctx, name, metadata, version+1, lake.ErrConflict, func(to lake.State) (bool, error) { return c.swap(ctx, name, base, to) })
	if err == nil && metadata.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		c.prune(ctx, base.Metadata, metadata)
	}
	return next, err
}

// publish writes a metadata file, and has point make it current. The file is removed only if that is refused for certain.
func (c *fileCatalog) publish(ctx context.Context, name lake.Name, metadata table.Metadata, version int, refusal error, point func(to lake.State) (bool, error)) (lake.State, error) {
	data, err := json.Marshal(metadata)
	if err != nil {
		return lake.State{}, fmt.Errorf("encoding the metadata of %s: %w", name, err)
	}
	location := fmt.Sprintf("%s/%05d-%s.metadata.json", lake.MetadataFolder(metadata), version, uuid.New())
	if err := lake.WriteFile(ctx, c.store, location, data); err != nil {
		return lake.State{}, err
	}
	next := lake.State{Location: location, Metadata: metadata}
	accepted, err := point(next)
	if err == nil && !accepted {
		err = fmt.Errorf("%s: %w", name, refusal)
	}
	if errors.Is(err, refusal) || errors.Is(err, errors.ErrUnsupported) {
		_ = c.store.Remove(ctx, location)
	}
	if err != nil {
		return lake.State{}, err
	}
	return next, nil
}

// prune removes the metadata files that have left the table's log. Orphan removal gets any that it misses.
func (c *fileCatalog) prune(ctx context.Context, before, after table.Metadata) {
	kept := map[string]bool{}
	for entry := range after.PreviousFiles() {
		kept[entry.MetadataFile] = true
	}
	for entry := range before.PreviousFiles() {
		if !kept[entry.MetadataFile] {
			_ = c.store.Remove(ctx, entry.MetadataFile)
		}
	}
}
