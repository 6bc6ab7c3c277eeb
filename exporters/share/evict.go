package share

import (
	"log/slog"
	"os"
	"slices"
	"time"
)

// maxVersions bounds the history of one table.
const maxVersions = 10_000

// evict deletes the old versions that neither a URL nor the history needs any more, and the pieces that only they had.
// Time travel gets only half the cache, so that it leaves room for the next version.
func (t *table) evict() { t.evictTo(int64(t.share.CacheBytes) / 2) }

// evictTo also trims old versions, oldest first, while the cache holds more than so many bytes.
func (t *table) evictTo(room int64) {
	history := t.dropVersions()
	t.dropPieces()
	for _, v := range history[:max(len(history)-1, 0)] {
		// Retained pieces count as used, though the advance under way may yet let them go.
		crowded := len(t.retained) == 0 && t.share.cache.used.Load() > room
		if !v.Feed.Trimmed && (crowded || t.stale(v, time.Now().Add(t.share.URLLifetime))) {
			t.trim(v)
			t.dropPieces()
		}
	}
}

// dropVersions returns the history that remains. That loses only its beginning, so it never has a gap.
func (t *table) dropVersions() []*version {
	now, newest, current := time.Now(), t.newest(), t.current()
	t.mu.Lock()
	history := t.history()
	for t.outlived(history, now) && now.After(history[0].leased) {
		history = history[1:]
	}
	kept := map[*version]bool{newest: true, current: true}
	for _, v := range history {
		kept[v] = true
	}
	var paths []string
	t.versions = slices.DeleteFunc(t.versions, func(v *version) bool {
		expired := !kept[v] && now.After(v.leased)
		if expired {
			paths = append(paths, t.versionPath(v))
		}
		return expired
	})
	t.mu.Unlock()
	removeFiles(paths)
	return history
}

// outlived reports whether a history's first version is past its time. The current one never is.
func (t *table) outlived(history []*version, now time.Time) bool {
	return len(history) > maxVersions || len(history) > 1 && now.Sub(history[0].Checked) > t.share.History
}

// trim leaves a version only its changes, unless it is leased. It stores a copy, since requests read versions without the lock.
func (t *table) trim(v *version) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !time.Now().After(v.leased) {
		return
	}
	trimmed, f := *v, *v.Feed
	f.Trimmed, f.Columns, f.Lineage, f.ManifestList = true, nil, "", ""
	trimmed.Feed, trimmed.Pieces, trimmed.EarlierNames = &f, nil, nil
	if newest := t.newest(); newest.Schema == v.Schema {
		trimmed.Schema = newest.Schema // to hold the text once
	}
	t.versions[slices.Index(t.versions, v)] = &trimmed
	t.storeAgain(&trimmed)
}

// storeAgain only logs a failure: after a restart the version is then merely served for less long. The caller holds the lock.
func (t *table) storeAgain(v *version) {
	err := replaceJSON(t.versionPath(v), v)
	if err == nil {
		err = t.extend(v, v.leased)
	}
	if err != nil {
		slog.Warn("share: can't store a version again", "table", t.String(), "error", err)
	}
}

func (t *table) dropPieces() {
	needed := map[string]bool{}
	need := func(ids []string) {
		for _, id := range ids {
			needed[id] = true
		}
	}
	need(t.retained)
	for _, v := range t.versions {
		need(v.Pieces)
		if v.Feed != nil {
			need(v.Feed.Removed)
			need(v.Feed.Added)
		}
	}
	var paths []string
	t.mu.Lock()
	for id, p := range t.pieces {
		if !needed[id] {
			delete(t.pieces, id)
			t.share.cache.used.Add(-p.cached())
			paths = append(paths, t.recordPath(id), t.dataPath(id))
		}
	}
	t.mu.Unlock()
	removeFiles(paths)
}

func removeFiles(paths []string) {
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			slog.Warn("share: can't delete a file of the cache", "error", err)
		}
	}
}
