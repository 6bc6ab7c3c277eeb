package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"lakegate/internal/app/config"
	"lakegate/internal/iceberg/lake"
)

// Part is what can be backed up by itself. The empty one stands for both.
type Part string

// The parts. Tokens includes the audit log.
const (
	Lake   Part = "lake"
	Tokens Part = "tokens"
)

// Validate refuses any other.
func (p Part) Validate() error {
	if p != "" && p != Lake && p != Tokens {
		return fmt.Errorf("--only is %.40q: use lake or tokens", string(p))
	}
	return nil
}

func (p Part) has(part Part) bool { return p == "" || p == part }

// Site is the installation that is backed up or restored.
type Site struct {
	Config *config.Config
	Only   Part
	// Lake, if set, is used in place of the config's.
	Lake *lake.Lake
}

func (s Site) embedded() bool { return s.Config.Catalogs.Lake == "" }

// hasLake is false for a gateway that runs by itself.
func (s Site) hasLake() bool {
	_, err := os.Stat(filepath.Join(s.Config.DataDir, "catalog.db"))
	return s.Lake != nil || !s.embedded() || !errors.Is(err, fs.ErrNotExist)
}

func (s Site) withLake(ctx context.Context, create bool, work func(*lake.Lake) error) error {
	if s.Lake != nil {
		return work(s.Lake)
	}
	opened, err := s.Config.OpenLake(ctx, create)
	if err != nil {
		return err
	}
	return errors.Join(work(opened), opened.Close())
}
