package delta

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// The table properties that say how long old versions stay readable.
const (
	FileRetentionProperty   = "delta.deletedFileRetentionDuration"
	LogRetentionProperty    = "delta.logRetentionDuration"
	protectedBeforeProperty = "delta.requireCheckpointProtectionBeforeVersion"
)

const day = 24 * time.Hour

var intervalUnits = map[string]time.Duration{
	"week": 7 * day, "day": day, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
}

// Interval spells a duration as a table property, rounded up to whole hours.
func Interval(d time.Duration) string {
	return fmt.Sprintf("interval %d hours", (d+time.Hour-1)/time.Hour)
}

// retention reads a property such as "interval 1 week 2 days". One that it can't read stops all deleting.
func (t *Table) retention(property string, fallback time.Duration) (time.Duration, error) {
	text, set := t.Metadata.Configuration[property]
	if !set {
		return fallback, nil
	}
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	var total time.Duration
	valid := len(words) > 0 && len(words)%2 == 0
	for i := 0; valid && i < len(words); i += 2 {
		count, err := strconv.ParseFloat(words[i], 64)
		unit := intervalUnits[strings.TrimSuffix(words[i+1], "s")]
		valid = err == nil && unit > 0 && count >= 0
		total += time.Duration(min(count*float64(unit), float64(36500*day)))
	}
	if !valid || total < 0 {
		return 0, fmt.Errorf("the table property %s is %q; set it to a value like \"interval 7 days\"", property, text)
	}
	return total, nil
}

// FileExpiry is the time before which a file must have been removed for no reader to need it now.
func (t *Table) FileExpiry(now time.Time) (time.Time, error) {
	retention, err := t.retention(FileRetentionProperty, 7*day)
	return now.Add(-retention), err
}

// Vacuum deletes lakegate's own files that no version within the retention uses, and the log from before
// its retention. It returns how many files it deleted. Other writers' data files are never touched.
// It goes by the folder's objects as they were listed, however long ago: what came later hasn't expired.
func (t *Table) Vacuum(ctx context.Context, objects []Object, now time.Time) (int, error) {
	if err := t.checkProtocol(); err != nil {
		return 0, err
	}
	data, err := t.expiredData(objects, now)
	if err != nil {
		return 0, err
	}
	changes, err := t.expiredChanges(ctx, now)
	if err != nil {
		return 0, err
	}
	commits, checkpoints, err := t.expiredLog(ctx, now)
	if err != nil {
		return 0, err
	}
	// Checkpoints go last, since one may shield readers from the commits before it.
	names := slices.Concat(data, changes, commits)
	if err := t.deleteAll(ctx, names); err != nil {
		return 0, err
	}
	return len(names) + len(checkpoints), t.deleteAll(ctx, checkpoints)
}

func (t *Table) deleteAll(ctx context.Context, names []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, name := range names {
		group.Go(func() error { return t.store.Delete(ctx, name) })
	}
	return group.Wait()
}

func (t *Table) expiredData(objects []Object, now time.Time) ([]string, error) {
	expiry, err := t.FileExpiry(now)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, add := range t.Files {
		needed[add.Path], needed[add.Vector.File()] = true, true
	}
	for _, remove := range t.tombstones {
		if remove.DeletionTimestamp >= expiry.UnixMilli() {
			needed[remove.Path], needed[remove.Vector.File()] = true, true
		}
	}
	var names []string
	for _, object := range objects {
		version, own := writtenFor(object.Name)
		if own && version <= t.Version && !needed[object.Name] && object.Modified.Before(expiry) {
			names = append(names, object.Name)
		}
	}
	return names, nil
}

// expiredLog keeps the newest checkpoint from which every version within the retention can be rebuilt. It lists only the
// log's expired beginning. Sidecars are left to their writer, since only reading every checkpoint shows which are unused.
func (t *Table) expiredLog(ctx context.Context, now time.Time) (commits, checkpoints []string, err error) {
	retention, err := t.retention(LogRetentionProperty, 30*day)
	if err != nil {
		return nil, nil, err
	}
	oldestNeeded := t.Version
	log, err := listLog(ctx, t.store, "", func(file logFile) bool {
		if file.commit && !file.Modified.Before(now.Add(-retention)) {
			oldestNeeded = min(oldestNeeded, file.version-1)
		}
		return file.version > oldestNeeded
	})
	if err != nil {
		return nil, nil, err
	}
	keepFrom, _ := log.checkpointUpTo(oldestNeeded)
	if !t.mayCutLogAt(keepFrom) {
		return nil, nil, nil
	}
	for _, file := range log.files {
		switch {
		case file.version >= keepFrom:
		case file.parts > 0:
			checkpoints = append(checkpoints, file.Name)
		default:
			commits = append(commits, file.Name)
		}
	}
	return commits, checkpoints, nil
}

// mayCutLogAt is false within the versions that DROP FEATURE has protected, which must go all at once.
func (t *Table) mayCutLogAt(version int64) bool {
	text, set := t.Metadata.Configuration[protectedBeforeProperty]
	if !set || !t.Protocol.Supports(featureCheckpointProtection) {
		return true
	}
	boundary, err := strconv.ParseInt(text, 10, 64)
	return err == nil && version >= boundary
}

// OldFiles lists the folder's data files by the version that added them, as far as they were written before a time.
func OldFiles(ctx context.Context, store Store, before time.Time) (objects []Object, err error) {
	for object, err := range store.ListFrom(ctx, "", dataFilePrefix) {
		if err != nil || !object.Modified.Before(before) {
			return objects, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}
