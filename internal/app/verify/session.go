package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/source"
	"lakegate/internal/app/config"
	"lakegate/internal/pattern"
	"lakegate/internal/textfmt"
)

const sourceAdvice = "give --source URL, or name its catalog file in catalogs.source"

// session is what one run of verify or repair has open.
type session struct {
	config *config.Config
	bridge *bridge.Bridge
	meter  *meter
	text   io.Writer
}

// openSession's bridge must be closed.
func openSession(cfg *config.Config, o Common) (*session, error) {
	cfg.UseSource(o.Source)
	b, err := cfg.NewBridge(o.Postgres, false)
	return &session{config: cfg, bridge: b, meter: &meter{terminal: o.Terminal}, text: o.Text}, err
}

func (s *session) print(report fmt.Stringer) error {
	s.meter.clear()
	_, err := fmt.Fprintln(s.text, strings.Trim(textfmt.Paragraph(report.String()), "\n"))
	return err
}

// IsOneTable reports whether the arguments name one table, whatever the lake holds.
func IsOneTable(args []string) bool { return len(args) == 1 && !pattern.Is(args[0]) }

// sourceDown ends a run, since each further table would wait for the same failure.
type sourceDown struct{ error }

func (e sourceDown) Unwrap() error { return e.error }

// reachSource returns a sourceDown unless the source can be read now.
func (s *session) reachSource(ctx context.Context) (*source.DB, error) {
	db, err := s.bridge.Source(ctx)
	if err != nil {
		return nil, sourceDown{err}
	}
	snapshot, err := db.Snapshot(ctx)
	if err != nil {
		return nil, sourceDown{err}
	}
	snapshot.Close()
	return db, nil
}

// explain tells a failure of one table from a sourceDown, and adds the remedy for a table that the source no longer has.
func (s *session) explain(ctx context.Context, t *bridge.Table, failure error) error {
	if errors.Is(failure, source.ErrNoTable) {
		return fmt.Errorf("%w. If it is gone for good, run: lakegate retire %s", failure, textfmt.ShellWord(t.Name))
	}
	if _, err := s.reachSource(ctx); err != nil {
		return sourceDown{fmt.Errorf("%s: %w", t.Name, failure)}
	}
	return failure
}
