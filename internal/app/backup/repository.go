// Package backup copies the lake and the gateway's tokens while lakegate runs, and restores them.
//
// A repository holds any number of backups, which share their files:
//
//	backups/ID.json.gz            a Manifest. It is written last, and the backup exists from then on
//	tables/UUID/records/ID.json.gz  a table's metadata, and the checksums of its files
//	tables/UUID/files/            those files, byte for byte
//	gateway/SHA256                the tokens and the audit log
//	running/                      the lease of a backup that is under way
package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lakegate/catalogs"
	"lakegate/catalogs/connect"
	"lakegate/internal/atomicfile"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/store"
)

// rootName is the one folder under the user's URL in which anything is written or deleted.
const rootName = "lakegate-backup"

// Repository is where backups are kept.
type Repository struct {
	Store lake.Store
	root  string
}

// ErrURL marks a URL that can't name a repository.
var ErrURL = errors.New("name a folder, or s3://BUCKET/PREFIX")

// Open does no I/O on the repository. storeFile has the s3.* keys, and is needed only for a URL on S3.
func Open(url, storeFile string) (*Repository, error) {
	url = strings.TrimPrefix(url, "file://")
	onS3 := catalogs.OnS3(url)
	switch {
	case url == "", strings.Contains(url, "://") && !onS3, onS3 && strings.ContainsAny(url, "@?"):
		return nil, fmt.Errorf("a backup can't be kept there: %w", ErrURL)
	case onS3 && storeFile == "":
		return nil, errors.New("the embedded lake has no keys for S3: give --store FILE, with s3.endpoint, s3.aws-access-key and s3.aws-secret-key")
	case onS3:
		keys, err := catalogs.ReadS3(storeFile)
		return newRepository(connect.Store(keys), url), err
	}
	folder, err := filepath.Abs(url)
	return newRepository(store.Local{}, folder), err
}

func newRepository(files lake.Store, url string) *Repository {
	return &Repository{files, strings.TrimSuffix(strings.TrimRight(url, "/"), "/"+rootName) + "/" + rootName}
}

func (r *Repository) String() string { return r.root }

func (r *Repository) path(parts ...string) string { return r.root + "/" + path.Join(parts...) }

func (r *Repository) local() bool { return filepath.IsAbs(r.root) }

// prepare makes a folder that only its owner can read. The user's own folder is made too, but not its parent, which may be
// a disk that isn't mounted.
func (r *Repository) prepare() error {
	if !r.local() {
		return nil
	}
	for _, folder := range []string{filepath.Dir(r.root), r.root, r.path(manifestsFolder)} {
		if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("creating the backup's folder: %w; its parent must exist, and be writable", err)
		}
	}
	return nil
}

// list returns the sizes of the files under a folder, by path.
func (r *Repository) list(ctx context.Context, folder ...string) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := r.Store.List(ctx, r.path(folder...), func(object lake.Object) error {
		sizes[object.Path] = object.Size
		return nil
	})
	return sizes, err
}

func (r *Repository) manifestPath(id string) string { return r.path(manifestsFolder, id+suffix) }

// ids names the backups, oldest first.
func (r *Repository) ids(ctx context.Context) (ids []string, err error) {
	listed, err := r.list(ctx, manifestsFolder)
	for location := range listed {
		if id := strings.TrimSuffix(path.Base(location), suffix); validID.MatchString(id) && location == r.manifestPath(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

func (r *Repository) manifest(ctx context.Context, id string) (*Manifest, error) {
	m := &Manifest{}
	return m, r.read(ctx, r.manifestPath(id), "", m)
}

// List returns the backups, oldest first, and the ids of those whose manifests are damaged.
func (r *Repository) List(ctx context.Context) (sound []*Manifest, damaged []string, err error) {
	ids, err := r.ids(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, id := range ids {
		switch m, err := r.manifest(ctx, id); {
		case errors.Is(err, lake.ErrDamaged):
			damaged = append(damaged, id)
		case err != nil:
			return nil, nil, err
		default:
			sound = append(sound, m)
		}
	}
	return sound, damaged, nil
}

// Find returns a backup, or the newest if id is empty.
func (r *Repository) Find(ctx context.Context, id string) (*Manifest, error) {
	ids, err := r.ids(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(ids) == 0:
		return nil, fmt.Errorf("there is no finished backup in %s: check the URL", r)
	case id == "":
		id = ids[len(ids)-1]
	case !slices.Contains(ids, id):
		return nil, fmt.Errorf("%s has no backup %.40q: see lakegate restore --list", r, id)
	}
	m, err := r.manifest(ctx, id)
	if errors.Is(err, lake.ErrDamaged) {
		return nil, fmt.Errorf("%w. Choose another with --backup: see lakegate restore --list", err)
	}
	return m, err
}

// publish makes the backup exist, whole or not at all.
func (r *Repository) publish(ctx context.Context, m *Manifest) error {
	data, err := encode(m)
	if err != nil {
		return err
	}
	if r.local() {
		return atomicfile.ReplaceDurably(r.manifestPath(m.ID), data, 0o600)
	}
	return lake.WriteFile(ctx, r.Store, r.manifestPath(m.ID), data)
}
