// Package delta reads and writes the Delta Lake format: the log, checkpoints, deletion vectors and
// statistics. It knows nothing about where a table's rows come from.
package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Action is one line of a commit or one row of a checkpoint. One field is set, or none for an action
// that this package doesn't know, which the protocol says to ignore.
type Action struct {
	CommitInfo map[string]any `json:"commitInfo,omitempty"`
	Protocol   *Protocol      `json:"protocol,omitempty"`
	Metadata   *Metadata      `json:"metaData,omitempty"`
	Txn        *Txn           `json:"txn,omitempty"`
	Add        *Add           `json:"add,omitempty"`
	Remove     *Remove        `json:"remove,omitempty"`
	CDC        *CDC           `json:"cdc,omitempty"`
	Domain     *Domain        `json:"domainMetadata,omitempty"`
	Sidecar    *Sidecar       `json:"sidecar,omitempty"`
}

// Metadata is a table's identity, schema and properties.
type Metadata struct {
	ID               string     `json:"id"`
	Name             string     `json:"name,omitempty"`
	Description      string     `json:"description,omitempty"`
	Format           Format     `json:"format"`
	SchemaString     string     `json:"schemaString"`
	PartitionColumns []string   `json:"partitionColumns"`
	CreatedTime      int64      `json:"createdTime,omitempty"`
	Configuration    Properties `json:"configuration"`
}

// Format names the encoding of data files, which is always Parquet.
type Format struct {
	Provider string     `json:"provider"`
	Options  Properties `json:"options"`
}

// Txn is a number that an application keeps in the table. Unlike commitInfo, it outlives the log's cleanup.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitempty"`
}

// Domain is the state that a table feature or an application keeps under a name. Every writer must preserve it.
type Domain struct {
	Name          string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// Sidecar names a file that holds some of a checkpoint's adds and removes.
type Sidecar struct {
	Path string `json:"path"`
}

// Add puts a data file, less the rows in its deletion vector, into the table.
type Add struct {
	Path             string     `json:"path"`
	PartitionValues  Properties `json:"partitionValues"`
	Size             int64      `json:"size"`
	ModificationTime int64      `json:"modificationTime"`
	DataChange       bool       `json:"dataChange"`
	Stats            string     `json:"stats,omitempty"`
	Tags             Properties `json:"tags,omitempty"`
	Vector           *Vector    `json:"deletionVector,omitempty"`
	// ClusteringProvider marks a file that OPTIMIZE has clustered.
	ClusteringProvider string `json:"clusteringProvider,omitempty"`
	RowIDs
}

// Remove takes a file out of the table. It stays on as a tombstone until the retention has passed.
type Remove struct {
	Path                 string     `json:"path"`
	DeletionTimestamp    int64      `json:"deletionTimestamp,omitempty"`
	DataChange           bool       `json:"dataChange"`
	ExtendedFileMetadata bool       `json:"extendedFileMetadata"`
	PartitionValues      Properties `json:"partitionValues"`
	Size                 int64      `json:"size"`
	// Tags must be present with ExtendedFileMetadata. Removal leaves it empty, since an add's can be large.
	Tags   Properties `json:"tags"`
	Vector *Vector    `json:"deletionVector,omitempty"`
	RowIDs
}

// Removal is the action that undoes a, at a time in Unix milliseconds.
func (a *Add) Removal(at int64) *Remove {
	return &Remove{
		Path: a.Path, DeletionTimestamp: at, DataChange: true,
		ExtendedFileMetadata: true, PartitionValues: a.PartitionValues, Size: a.Size, Vector: a.Vector, RowIDs: a.RowIDs,
	}
}

// Properties is a map that is written as {} when it is nil, since readers refuse null for a required map.
type Properties map[string]string

// MarshalJSON implements json.Marshaler.
func (p Properties) MarshalJSON() ([]byte, error) {
	if p == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]string(p))
}

func (p Properties) isTrue(key string) bool { return strings.EqualFold(p[key], "true") }

func encodeActions(actions []Action) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, action := range actions {
		if err := encoder.Encode(action); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func decodeActions(data []byte) ([]Action, error) {
	var actions []Action
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for {
		var action Action
		switch err := decoder.Decode(&action); {
		case errors.Is(err, io.EOF):
			return actions, nil
		case err != nil:
			return nil, fmt.Errorf("action %d is not valid JSON: %w", len(actions)+1, err)
		}
		actions = append(actions, action)
	}
}
