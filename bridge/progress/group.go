package progress

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lakegate/internal/formatversion"
)

// Wait is a table that others, or its own layer, wait for. The zero Wait is none.
type Wait struct {
	Table string    `json:"table"`
	Since time.Time `json:"since"`
	// Detail names the transaction, and quotes no value.
	Detail string `json:"detail,omitempty"`
}

// Cut is what the reports show of a cut.
type Cut struct {
	Name string    `json:"name"`
	Made time.Time `json:"made_at"`
	// SourceTime is when the source committed its last transaction, if that is known.
	SourceTime time.Time `json:"source_time,omitzero"`
	// Doubts say why it isn't complete.
	Doubts []string `json:"doubts"`
}

// Group is what a bridge knows of a group.
type Group struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	// Entries are the config's names and patterns. Members is empty unless this replica runs the group.
	Entries []string `json:"entries"`
	Members []string `json:"members,omitempty"`
	// Unread are the topics whose table isn't known yet. The group doesn't start without them.
	Unread      []string  `json:"unread,omitempty"`
	UnreadSince time.Time `json:"unread_since,omitzero"`
	// Building is a table whose silver or history the next cut waits for.
	Building Wait `json:"building,omitzero"`
	// Latest is the newest cut, and Complete the newest without doubts.
	Latest   *Cut `json:"latest,omitempty"`
	Complete *Cut `json:"complete,omitempty"`
}

func groupPath(dataDir, name string) string { return filepath.Join(dataDir, "groups", name+".json") }

// Write replaces the group's file.
func (g Group) Write(dataDir string) error {
	g.Format = format
	return writeJSON(groupPath(dataDir, g.Name), g)
}

// ReadGroup returns a blank status if the group's can't be read.
func ReadGroup(dataDir, name string) (g Group) {
	if readJSON(groupPath(dataDir, name), &g, &g.Format) != nil {
		g = Group{}
	}
	g.Name = name
	return g
}

// ReadGroups returns them in order of name. It leaves out a damaged file, which the bridge replaces.
func ReadGroups(dataDir string) (groups []Group, err error) {
	names, err := groupNames(dataDir)
	for _, name := range names {
		var g Group
		switch err := readJSON(groupPath(dataDir, name), &g, &g.Format); {
		case errors.Is(err, formatversion.ErrNewer), errors.Is(err, fs.ErrPermission):
			return nil, err
		case err == nil:
			groups = append(groups, g)
		}
	}
	return groups, err
}

// ForgetGroups removes the status of each group that isn't kept.
func ForgetGroups(dataDir string, keep func(name string) bool) error {
	names, err := groupNames(dataDir)
	for _, name := range names {
		if !keep(name) {
			err = errors.Join(err, os.Remove(groupPath(dataDir, name)))
		}
	}
	return err
}

func groupNames(dataDir string) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(dataDir, "groups"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			names = append(names, name)
		}
	}
	return names, err
}
