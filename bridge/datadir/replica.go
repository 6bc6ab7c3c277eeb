package datadir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lakegate/bridge/change"
	"lakegate/internal/atomicfile"
)

// Replica is what a bridge keeps of itself across restarts.
type Replica struct {
	Format int `json:"format"`
	// Instance is its static member ID in the consumer group.
	Instance string `json:"instance"`
	// Topics has the source table of each topic that it follows, so that a restart needn't read a record to learn it.
	Topics map[string]change.Origin `json:"topics"`
	// Topicless has the group of each table that it runs without a topic.
	Topicless map[string]string `json:"topicless,omitempty"`
}

func replicaPath(dir string) string { return filepath.Join(dir, "replica.json") }

// LoadReplica returns a new identity if the file is missing or damaged, which costs only a rebalance.
func LoadReplica(dir string) (Replica, error) {
	var r Replica
	text, err := os.ReadFile(replicaPath(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	if json.Unmarshal(text, &r) != nil || r.Instance == "" || r.Topics == nil {
		return Replica{Format: change.Format, Instance: "lakegate-" + strings.ToLower(rand.Text()[:12]), Topics: map[string]change.Origin{}}, nil
	}
	return r, change.CheckFormat(replicaPath(dir), r.Format)
}

// Save replaces the file atomically.
func (r Replica) Save(dir string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.ReplaceDurably(replicaPath(dir), text, 0o644)
}
