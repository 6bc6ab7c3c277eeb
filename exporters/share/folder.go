package share

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"lakegate/internal/atomicfile"
	"lakegate/internal/formatversion"
)

// format is the version of all that a folder holds.
const format = 1

// A folder has state.json, and under each table's id that table's versions and pieces.
// All of it can be lost: versions go on rising, and only the URLs that were signed before stop working.
type folder struct {
	Format int    `json:"format"`
	Key    string `json:"key"`
	// Matched are the tables that the patterns matched last. With them a restart keeps their versions, even if the lake is down.
	Matched []string `json:"matched,omitempty"`

	dir  string
	lock *flock.Flock
}

func openFolder(dir string) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another lakegate is serving shares from %s: stop it, or give this one its own data folder or profile", dir)
	}
	if err := f.readState(); err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

func (f *folder) statePath() string { return filepath.Join(f.dir, "state.json") }

func (f *folder) readState() error {
	path := f.statePath()
	err := readJSON(path, f)
	if err := formatversion.Check(path, f.Format, format); err != nil {
		return fmt.Errorf("%w, or delete that folder, which is a cache", err)
	}
	if err != nil || f.Key == "" {
		f.Format, f.Key = format, rand.Text()+rand.Text()
		return replaceJSON(path, f)
	}
	return nil
}

func (f *folder) setMatched(tables []string) error {
	if slices.Equal(tables, f.Matched) {
		return nil
	}
	f.Matched = tables
	return replaceJSON(f.statePath(), f)
}

func (f *folder) load(t *table) error {
	err := t.load(filepath.Join(f.dir, t.id))
	t.loaded = err == nil
	return err
}

// keepOnly deletes the files of all other tables.
func (f *folder) keepOnly(tables map[string]*table) error {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		if uuid.Validate(entry.Name()) == nil && tables[entry.Name()] == nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.dir, entry.Name())))
		}
	}
	return err
}

// sign returns an HMAC of some strings, valid for one recipient.
func (f *folder) sign(to Recipient, words ...string) string {
	mac := hmac.New(sha256.New, []byte(f.Key))
	_, _ = mac.Write(fmt.Appendf(nil, "%q %q %q", to.Account, to.Credential, words))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (f *folder) signed(signature string, to Recipient, words ...string) bool {
	return hmac.Equal([]byte(signature), []byte(f.sign(to, words...)))
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// replaceJSON writes a private file in one step.
func replaceJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.ReplaceDurably(path, append(data, '\n'), 0o600)
}
