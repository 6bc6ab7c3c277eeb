// Package lake says what a lake is: a catalog of Iceberg tables, and a store for their files.
// The packages beside it read (snapshot), write (commit) and maintain (compact, retain) those tables.
package lake

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Errors, sorted by what the caller may do.
var (
	// ErrUnavailable means that the catalog or the store failed. The same call may succeed later.
	ErrUnavailable = errors.New("the lake is unavailable")
	// ErrDamaged means that a file is missing or can't be decoded. Trying again won't help.
	ErrDamaged = errors.New("damaged file")
	// ErrConflict means that a commit was certainly refused, because another commit came first.
	ErrConflict = errors.New("another commit came first")
	// ErrNoTable means that the catalog doesn't have the table.
	ErrNoTable = errors.New("no such table")
	// ErrRetired means that an operator has ended the table, so that nothing is to be written to it or made of it.
	ErrRetired = errors.New("is retired")
	// ErrTableExists means that the catalog already has the table.
	ErrTableExists = errors.New("the table already exists")
)

// Unavailable wraps a server's failure in ErrUnavailable, unless the caller's context was cancelled.
func Unavailable(server string, err error) error {
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s: %w", server, err)
	}
	return fmt.Errorf("%w: %s: %w", ErrUnavailable, server, err)
}

// LoadingProperty is "true" on a table while the snapshot that fills it is under way. It is set and removed in the
// commits that hold the rows. Nothing may be exported, shared or built from such a table.
const LoadingProperty = "lakegate.loading"

// StagingProperty is "true" on a table while its folder has files that wait in another table for their commit.
const StagingProperty = "lakegate.staging"

// RestoredProperty names the last restore of a table from a backup. Each restore sets another value.
const RestoredProperty = "lakegate.restored"

// CutPrefix and a tag's name make the property that describes the cut which the tag belongs to.
const CutPrefix = "lakegate.cut."

// Lake is an open lake. It is safe for concurrent use.
type Lake struct {
	Catalog   Catalog
	Store     Store
	Retention Retention
}

// Close releases the catalog's connections.
func (l *Lake) Close() error { return l.Catalog.Close() }

// Catalog knows the current state of each table, and changes it atomically.
type Catalog interface {
	// Load returns the table's state. If that is still the known one, which may be zero, it reads no file.
	Load(ctx context.Context, name Name, known State) (State, error)
	// Create makes an empty, unpartitioned table of format 2, and its namespace if need be.
	Create(ctx context.Context, name Name, schema *iceberg.Schema, properties iceberg.Properties) (State, error)
	// Register adds a table whose metadata file is in the store, and its namespace if need be, or returns ErrTableExists.
	Register(ctx context.Context, name Name, state State) error
	// Commit applies the updates if the table is still exactly in the base state, and returns ErrConflict if not.
	// After ErrUnavailable the outcome is unknown. A REST catalog compares the table's identity, branches, tags, schema,
	// partitioning and order, but not its properties, nor new tags that the updates don't name: another writer's change to
	// those alone is kept, and is no conflict.
	Commit(ctx context.Context, name Name, base State, updates []table.Update) (State, error)
	// Tables lists a namespace, in order of name.
	Tables(ctx context.Context, namespace string) ([]Name, error)
	// Locations returns State.Location for each table of a namespace, by Name.Table. It reads no file, and makes as
	// few requests as the catalog allows. A namespace that doesn't exist has no tables.
	Locations(ctx context.Context, namespace string) (map[string]string, error)
	// Rename gives a table another name in its namespace, or returns ErrTableExists. Its files stay where they are.
	Rename(ctx context.Context, name Name, to string) error
	// Drop removes a table from the catalog. Its files stay.
	Drop(ctx context.Context, name Name) error
	Close() error
}

// State is one version of a table's metadata.
type State struct {
	Location string // of the metadata file
	Metadata table.Metadata
}

// Name names a table.
type Name struct {
	Namespace, Table string
}

// ParseName reads namespace.table. A namespace may have dots of its own.
func ParseName(text string) (Name, error) {
	dot := strings.LastIndexByte(text, '.')
	if dot <= 0 || dot == len(text)-1 {
		return Name{}, fmt.Errorf("%q is not a table name of the form namespace.table", text)
	}
	return Name{Namespace: text[:dot], Table: text[dot+1:]}, nil
}

func (n Name) String() string { return n.Namespace + "." + n.Table }

// DataFolder is where a table's new data and delete files go.
func DataFolder(metadata table.Metadata) string {
	return folder(metadata, table.WriteDataPathKey, "/data")
}

// MetadataFolder is where a table's new manifests and metadata files go.
func MetadataFolder(metadata table.Metadata) string {
	return folder(metadata, table.WriteMetadataPathKey, "/metadata")
}

func folder(metadata table.Metadata, property, fallback string) string {
	return strings.TrimSuffix(metadata.Properties().Get(property, strings.TrimSuffix(metadata.Location(), "/")+fallback), "/")
}
