package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
)

const (
	leasesFolder = "running"
	// leaseTime is how long a backup that was killed keeps those of other machines out.
	leaseTime = 5 * time.Minute
)

// ErrBusy means that another backup is writing to the repository.
var ErrBusy = errors.New("another backup is running")

var errLeaseLost = errors.New("this backup could not renew its lease, so another may have begun: run it again")

// exclusively runs work while no other backup does, since each prunes the files that it doesn't know.
//
// A file lock keeps out the backups of this data folder, so the next of those needn't wait for a killed one's lease.
// Each backup writes its lease before it looks for others, so of two that begin together at least one gives up.
func (r *Repository) exclusively(ctx context.Context, dataDir string, work func(context.Context) error) error {
	host, hostErr := os.Hostname()
	dataDir, err := filepath.Abs(dataDir)
	if err = errors.Join(hostErr, err); err != nil {
		return err
	}
	if err := os.MkdirAll(dataDir, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dataDir, "backup-"+checksum([]byte(r.root))[:8]+".lock"))
	defer lock.Close()
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("%w from %s to %s: wait until it ends", ErrBusy, dataDir, r)
	}

	own := r.path(leasesFolder, host+"@"+checksum([]byte(dataDir))[:8])
	if err := r.writeLease(ctx, own); err != nil {
		return fmt.Errorf("writing to %s: %w", r, err)
	}
	held, end := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		end(r.renew(held, own))
	}()
	err = r.checkLeases(held, own)
	if err == nil {
		err = work(held)
	}
	if err != nil && errors.Is(context.Cause(held), errLeaseLost) {
		err = errLeaseLost
	}
	end(nil)
	<-ended
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = r.Store.Remove(ctx, own) // one that stays expires
	return err
}

func (r *Repository) writeLease(ctx context.Context, own string) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTime/5)
	defer cancel()
	text, err := json.Marshal(map[string]int{"format": format})
	if err != nil {
		return err
	}
	return lake.WriteFile(ctx, r.Store, own, text)
}

// renew gives up well before others can take the lease for expired.
func (r *Repository) renew(ctx context.Context, own string) error {
	for renewed := time.Now(); time.Since(renewed) < leaseTime/2; {
		if err := backoff.Sleep(ctx, leaseTime/10); err != nil {
			return err
		}
		if now := time.Now(); now.Sub(renewed) < leaseTime/2 && r.writeLease(ctx, own) == nil {
			renewed = now
		}
	}
	return errLeaseLost
}

// checkLeases goes by the store's clock alone.
func (r *Repository) checkLeases(ctx context.Context, own string) error {
	written := map[string]time.Time{}
	err := r.Store.List(ctx, r.path(leasesFolder), func(lease lake.Object) error {
		if strings.Contains(path.Base(lease.Path), "@") { // which a renewal's temporary file lacks
			written[lease.Path] = lease.Modified
		}
		return nil
	})
	if err != nil {
		return err
	}
	for other, at := range written {
		if other == own {
			continue
		}
		if written[own].Sub(at) < leaseTime {
			host, _, _ := strings.Cut(path.Base(other), "@")
			return fmt.Errorf("%w from %s to %s: wait until it ends or, if it was killed, for 5 minutes", ErrBusy, host, r)
		}
		if err := r.Store.Remove(ctx, other); err != nil {
			return err
		}
	}
	return nil
}
