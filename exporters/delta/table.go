package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// parallelRequests bounds the reads and deletes of small files, which wait on the link's latency, not its width.
// A checkpoint and the commits until the next fit into one round trip.
const parallelRequests = 16

// readBackTimeout bounds the read of a commit whose outcome is unknown.
const readBackTimeout = 2 * time.Minute

// ErrConflict means that another writer committed the version first. Load the table and plan again.
var ErrConflict = errors.New("another writer committed first")

// Table is the state of a Delta table at one version. It is not safe for concurrent use.
type Table struct {
	// Version is -1 until the first commit.
	Version  int64
	Protocol Protocol
	Metadata Metadata
	// Files holds the live files by path.
	Files map[string]*Add
	// Txns holds the applications' numbers by application.
	Txns map[string]Txn

	store      Store
	tombstones map[logicalFile]*Remove
	domains    map[string]Domain
	checkpoint int64
	// info is the commitInfo of the table's version, or nil if that commit hasn't been read.
	info map[string]any
}

// logicalFile is the protocol's primary key for an add or a remove.
type logicalFile struct{ path, vector string }

// Load reads a table's newest version. A folder with no log gives an empty table.
func Load(ctx context.Context, store Store) (*Table, error) {
	log, err := ListLog(ctx, store)
	if err != nil {
		return nil, err
	}
	return log.Load(ctx)
}

// Load reads the newest version that is listed.
func (l Log) Load(ctx context.Context) (*Table, error) {
	checkpoint, names := l.checkpointUpTo(l.newest)
	t := &Table{
		Version: l.newest, Files: map[string]*Add{}, Txns: map[string]Txn{},
		store: l.store, tombstones: map[logicalFile]*Remove{}, domains: map[string]Domain{}, checkpoint: checkpoint,
	}
	commits, err := t.commitNames(checkpoint)
	if err != nil {
		return nil, err
	}
	files, err := t.readLogFiles(ctx, append(names, commits...))
	if err != nil {
		return nil, err
	}
	sidecars, err := t.readLogFiles(ctx, sidecarNames(files[:len(names)]))
	if err != nil {
		return nil, err
	}
	for _, actions := range slices.Concat(sidecars, files) {
		t.apply(actions)
	}
	return t, nil
}

// sidecarNames finds the files that a checkpoint refers to. They lie in the table's own log, whatever their paths say.
func sidecarNames(checkpoint [][]Action) (names []string) {
	for _, action := range slices.Concat(checkpoint...) {
		if action.Sidecar == nil {
			continue
		}
		name := action.Sidecar.Path
		if decoded, err := url.PathUnescape(name); err == nil {
			name = decoded
		}
		names = append(names, sidecarDir+path.Base(name))
	}
	return names
}

// CommitsAfter returns the actions of each commit after a version, up to the table's own.
// The error matches fs.ErrNotExist if one of them is no longer in the log.
func (t *Table) CommitsAfter(ctx context.Context, version int64) ([][]Action, error) {
	names, err := t.commitNames(version)
	if err != nil {
		return nil, err
	}
	return t.readLogFiles(ctx, names)
}

func (t *Table) commitNames(after int64) (names []string, err error) {
	const limit = 1_000_000
	if t.Version-after > limit {
		return nil, fmt.Errorf("the Delta log has more than %d commits after version %d and no checkpoint", limit, after)
	}
	for version := after + 1; version <= t.Version; version++ {
		names = append(names, commitName(version))
	}
	return names, nil
}

func (t *Table) readLogFiles(ctx context.Context, names []string) ([][]Action, error) {
	files := make([][]Action, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, name := range names {
		decode := decodeCheckpoint
		if strings.HasSuffix(name, ".json") {
			decode = decodeActions
		}
		group.Go(func() error {
			data, err := t.store.Read(ctx, name)
			if err == nil {
				files[i], err = decode(data)
			}
			if err != nil {
				return fmt.Errorf("read %s: %w", name, err)
			}
			return nil
		})
	}
	return files, group.Wait()
}

// Lost returns the paths of the live files that belong among the folder's objects and aren't, or whose deletion vector
// isn't. The objects must have been listed after the log, or another exporter's new files would seem lost.
func (t *Table) Lost(objects []Object) map[string]bool {
	present, lost := map[string]bool{}, map[string]bool{}
	for _, object := range objects {
		present[object.Name] = true
	}
	for path, add := range t.Files {
		for _, name := range []string{add.Name(), add.Vector.File()} {
			if name != "" && !strings.Contains(name, "/") && !present[name] {
				lost[path] = true
			}
		}
	}
	return lost
}

// apply reconciles one commit. Its actions have no order, so a remove takes out only the very pair of path and vector.
func (t *Table) apply(actions []Action) {
	t.info = nil
	for _, a := range actions {
		switch {
		case a.CommitInfo != nil:
			t.info = a.CommitInfo
		case a.Domain != nil && a.Domain.Removed:
			delete(t.domains, a.Domain.Name)
		case a.Domain != nil:
			t.domains[a.Domain.Name] = *a.Domain
		case a.Protocol != nil:
			t.Protocol = *a.Protocol
		case a.Metadata != nil:
			t.Metadata = *a.Metadata
		case a.Txn != nil:
			t.Txns[a.Txn.AppID] = *a.Txn
		case a.Add != nil:
			t.Files[a.Add.Path] = a.Add
			delete(t.tombstones, logicalFile{a.Add.Path, a.Add.Vector.ID()})
		case a.Remove != nil:
			if live := t.Files[a.Remove.Path]; live != nil && live.Vector.ID() == a.Remove.Vector.ID() {
				delete(t.Files, a.Remove.Path)
			}
			t.tombstones[logicalFile{a.Remove.Path, a.Remove.Vector.ID()}] = a.Remove
		}
	}
}

// Commit publishes actions as the next version, or returns ErrConflict. The actions must hold something
// unique, such as an id in commitInfo, since that is how a commit whose reply was lost is recognised.
// Commit adds what the table's features ask of each writer.
func (t *Table) Commit(ctx context.Context, actions []Action) error {
	actions, err := t.complete(ctx, actions)
	if err != nil {
		return fmt.Errorf("commit version %d: %w", t.Version+1, err)
	}
	data, err := encodeActions(actions)
	if err != nil {
		return err
	}
	if len(data) > MaxLogFile {
		return fmt.Errorf("the commit has %d bytes; the limit is %d", len(data), MaxLogFile)
	}
	name := commitName(t.Version + 1)
	if err := t.store.Create(ctx, name, data); err != nil {
		if err := t.readBack(ctx, name, data, err); err != nil {
			return fmt.Errorf("commit version %d: %w", t.Version+1, err)
		}
	}
	t.Version++
	t.apply(actions)
	return nil
}

// readBack finds out what a failed create did. Even "it exists" may be the answer to a retry of a request that won.
func (t *Table) readBack(ctx context.Context, name string, want []byte, cause error) error {
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	found, err := t.store.Read(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return cause
	case err != nil:
		return fmt.Errorf("the outcome is unknown, and the next export will look: %w", cause)
	case !bytes.Equal(found, want):
		return ErrConflict
	}
	return nil
}
