package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"lakegate/internal/atomicfile"
	"lakegate/internal/formatversion"
)

const (
	// A file has the lowest format that says it all. A lakegate that knows just format 1 would give SQL to a token with shares,
	// and one that knows just format 2 would accept a suspended token.
	sharesFormat = 2
	tokensFormat = 3
	tokenPrefix  = "lg_"
)

// A Token is the record of a secret. The secret itself is stored nowhere.
type Token struct {
	Name string `json:"name"`
	Grant
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	SHA256  string    `json:"sha256,omitempty"`
	// Suspended is set on a token that came from a backup, and may have been revoked since.
	Suspended bool `json:"suspended,omitempty"`
}

func (t Token) account() string { return "token:" + t.Name }

type tokenFile struct {
	Format int     `json:"format"`
	Tokens []Token `json:"tokens"`
}

// Tokens is a file of tokens. Commands change it while gateways read it.
type Tokens struct {
	path, marker string

	mu     sync.Mutex
	loaded fs.FileInfo
	byKey  map[string]Token // each token by its hash, and by its account
}

// NewTokens takes the path of the tokens file, and that of an empty marker file which keeps authentication on
// if the tokens file is lost. Neither need exist.
func NewTokens(path, marker string) *Tokens { return &Tokens{path: path, marker: marker} }

// Paths are those that NewTokens took.
func (t *Tokens) Paths() (path, marker string) { return t.path, t.marker }

// A secret has 260 random bits, so a fast hash is as safe as a slow one.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// List returns the tokens, oldest first.
func (t *Tokens) List() ([]Token, error) {
	data, err := os.ReadFile(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the tokens: %w", err)
	}
	return t.parse(data)
}

func (t *Tokens) parse(data []byte) ([]Token, error) {
	var file tokenFile
	err := json.Unmarshal(data, &file)
	if err := formatversion.Check(t.path, file.Format, tokensFormat); err != nil {
		return nil, err
	}
	if err != nil || file.Format < 1 {
		return nil, fmt.Errorf("%s is not a file of lakegate tokens, or is damaged: restore it, or delete it and create the tokens anew", t.path)
	}
	return file.Tokens, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}$`)

// Validate refuses a token that couldn't be used.
func (t Token) Validate() error {
	if !validName.MatchString(t.Name) {
		return fmt.Errorf("%.70q can't name a token: use up to 100 letters, digits and _ . @ -", t.Name)
	}
	return t.Grant.Validate()
}

// Create stores a token and returns its secret.
func (t *Tokens) Create(token Token) (secret string, err error) {
	if err := token.Validate(); err != nil {
		return "", err
	}
	secret = tokenPrefix + rand.Text() + rand.Text()
	token.SHA256, token.Created = hash(secret), time.Now().UTC().Truncate(time.Second)
	return secret, t.update(func(tokens []Token) ([]Token, error) {
		if slices.ContainsFunc(tokens, func(other Token) bool { return other.Name == token.Name }) {
			return nil, fmt.Errorf("there is a token named %s: choose another name, or revoke it first", token.Name)
		}
		return append(tokens, token), nil
	})
}

// Revoke deletes a token.
func (t *Tokens) Revoke(name string) error {
	return t.update(func(tokens []Token) ([]Token, error) {
		i, err := t.index(tokens, name)
		if err != nil {
			return nil, err
		}
		return slices.Delete(tokens, i, i+1), nil
	})
}

func (t *Tokens) index(tokens []Token, name string) (int, error) {
	i := slices.IndexFunc(tokens, func(token Token) bool { return token.Name == name })
	if i < 0 {
		return 0, fmt.Errorf("%s has no token of that name: see lakegate token list", t.path)
	}
	return i, nil
}

// Restore makes a lost file again from a backup's copy, with every token suspended.
func (t *Tokens) Restore(backup []byte) error {
	return t.update(func([]Token) ([]Token, error) {
		if exists(t.path) {
			return nil, fmt.Errorf("%s: %w", t.path, fs.ErrExist)
		}
		tokens, err := t.parse(backup)
		for i := range tokens {
			tokens[i].Suspended = true
		}
		return tokens, err
	})
}

// Resume makes suspended tokens work again: all of those named, or none.
func (t *Tokens) Resume(names ...string) error {
	return t.update(func(tokens []Token) ([]Token, error) {
		for _, name := range names {
			i, err := t.index(tokens, name)
			if err != nil {
				return nil, err
			}
			tokens[i].Suspended = false
		}
		return tokens, nil
	})
}

// update replaces the file in one step, under a lock, so that neither a reader nor another command sees it half done.
func (t *Tokens) update(edit func([]Token) ([]Token, error)) error {
	if err := os.MkdirAll(filepath.Dir(t.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(t.path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	tokens, err := t.List()
	if err == nil {
		tokens, err = edit(tokens)
	}
	if err != nil {
		return err
	}
	file := tokenFile{1, tokens}
	if slices.ContainsFunc(tokens, func(token Token) bool { return len(token.Shares) > 0 }) {
		file.Format = sharesFormat
	}
	if slices.ContainsFunc(tokens, func(token Token) bool { return token.Suspended }) {
		file.Format = tokensFormat
	}
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	// A file elsewhere is named by the config, which alone makes the gateway require tokens.
	if filepath.Dir(t.marker) == filepath.Dir(t.path) {
		if err := t.MarkNeeded(); err != nil {
			return err
		}
	}
	return atomicfile.ReplaceDurably(t.path, append(data, '\n'), 0o600) // or a power cut could bring back a revoked token
}

// Needed reports whether tokens have ever been in use here.
func (t *Tokens) Needed() bool { return exists(t.path) || exists(t.marker) }

// exists is also true of a broken link, and of a file that can't be examined.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// MarkNeeded makes Needed true permanently.
func (t *Tokens) MarkNeeded() error {
	if exists(t.marker) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.marker), 0o700); err != nil {
		return err
	}
	return atomicfile.ReplaceDurably(t.marker, nil, 0o600)
}

// find looks at the file on every call, so that a revocation holds from the next request on.
func (t *Tokens) find(key string) (token Token, found bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	info, err := os.Stat(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return token, false, nil
	} else if err != nil {
		return token, false, err
	}
	if was := t.loaded; was == nil || !os.SameFile(was, info) || !was.ModTime().Equal(info.ModTime()) || was.Size() != info.Size() {
		tokens, err := t.List()
		if err != nil {
			return token, false, err
		}
		t.loaded, t.byKey = info, map[string]Token{}
		for _, token := range tokens {
			t.byKey[token.SHA256], t.byKey[token.account()] = token, token
		}
	}
	token, found = t.byKey[key]
	return token, found, nil
}
