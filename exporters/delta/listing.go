package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

const (
	logDir             = "_delta_log/"
	sidecarDir         = logDir + "_sidecars/"
	lastCheckpointName = logDir + "_last_checkpoint"
)

// logName matches a file that belongs to one version: a commit, its checksum, a compaction of the commits from it on,
// or a checkpoint, which is classic, in parts, or named by a UUID.
var logName = regexp.MustCompile(`^_delta_log/(\d{20})\.(json|crc|\d{20}\.compacted\.json|` +
	`checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[0-9a-fA-F-]{36}\.(?:json|parquet)))$`)

func commitName(version int64) string { return fmt.Sprintf("%s%020d.json", logDir, version) }
func checkpointName(version int64) string {
	return fmt.Sprintf("%s%020d.checkpoint.parquet", logDir, version)
}

type logFile struct {
	Object
	version int64
	commit  bool
	// parts is the number of files in this file's checkpoint, and 0 if it belongs to none.
	parts int
}

// Log is a listing of part of a table's log. It fixes the version that its Load returns.
type Log struct {
	store Store
	files []logFile
	// newest is the highest version of any file, or -1.
	newest int64
}

// ListLog lists the log from its last checkpoint on. _last_checkpoint is only a hint: unless the listing shows a whole
// checkpoint, the log is listed from its beginning. Probing for commits instead would take a gap for the log's end.
func ListLog(ctx context.Context, store Store) (Log, error) {
	text, err := store.Read(ctx, lastCheckpointName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Log{}, fmt.Errorf("list the Delta log: %w", err)
	}
	var hint struct{ Version int64 }
	if json.Unmarshal(text, &hint) == nil && hint.Version > 0 {
		log, err := listLog(ctx, store, fmt.Sprintf("%s%020d", logDir, hint.Version), nil)
		if checkpoint, _ := log.checkpointUpTo(log.newest); err != nil || checkpoint >= 0 {
			return log, err
		}
	}
	return listLog(ctx, store, "", nil)
}

// listLog lists the log from a name on. If last is set, it ends with the first file that last accepts.
func listLog(ctx context.Context, store Store, from string, last func(logFile) bool) (Log, error) {
	log := Log{store: store, newest: -1}
	for object, err := range store.ListFrom(ctx, logDir, from) {
		if err != nil {
			return Log{}, fmt.Errorf("list the Delta log: %w", err)
		}
		match := logName.FindStringSubmatch(object.Name)
		if match == nil {
			continue
		}
		file := logFile{Object: object, commit: match[2] == "json"}
		if file.version, err = strconv.ParseInt(match[1], 10, 64); err != nil {
			return Log{}, fmt.Errorf("%s: %w", object.Name, err)
		}
		if parts, err := strconv.Atoi(match[3]); err == nil {
			file.parts = parts
		} else if strings.HasPrefix(match[2], "checkpoint.") {
			file.parts = 1
		}
		log.files = append(log.files, file)
		log.newest = max(log.newest, file.version)
		if last != nil && last(file) {
			break
		}
	}
	return log, nil
}

// Empty reports whether the folder holds no table.
func (l Log) Empty() bool { return l.newest < 0 }

// checkpointUpTo returns the version and files of the newest complete checkpoint at or before limit, or -1.
func (l Log) checkpointUpTo(limit int64) (version int64, names []string) {
	type checkpoint struct {
		version int64
		parts   int
	}
	seen := map[checkpoint][]string{}
	version = -1
	for _, file := range l.files {
		if file.parts == 0 || file.version > limit {
			continue
		}
		key := checkpoint{file.version, file.parts}
		seen[key] = append(seen[key], file.Name)
		if len(seen[key]) == file.parts && file.version > version {
			version, names = file.version, seen[key]
		}
	}
	return version, names
}
