package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lakegate/gateway"
	"lakegate/internal/atomicfile"
	"lakegate/internal/textfmt"
)

const (
	gatewayFolder = "gateway"
	// The names of the gateway's files in a manifest, wherever the config puts them.
	markerName, tokensName, auditPrefix = "needs-tokens", "tokens.json", "audit/"
)

func (r *Repository) gatewayPath(f File) string { return r.path(gatewayFolder, f.SHA256) }

func (s Site) hasTokens() bool {
	_, err := os.Stat(gateway.AuditDir(s.Config.DataDir))
	return err == nil || s.Config.Gateway.Tokens(s.Config.DataDir).Needed()
}

// gatewayFile is the local path for a name in a manifest.
func (s Site) gatewayFile(name string) (string, error) {
	tokens, marker := s.Config.Gateway.Tokens(s.Config.DataDir).Paths()
	switch day, isAudit := strings.CutPrefix(name, auditPrefix); {
	case name == tokensName:
		return tokens, nil
	case name == markerName:
		return marker, nil
	case isAudit && filepath.IsLocal(day) && filepath.Base(day) == day:
		return filepath.Join(gateway.AuditDir(s.Config.DataDir), day), nil
	}
	return "", fmt.Errorf("the backup names %.80q, which is no file of the gateway's", name)
}

// copyGateway lists the marker first, so that a restore that is interrupted leaves the gateway closed.
func (s Site) copyGateway(ctx context.Context, r *Repository, copied *tally) (files []File, err error) {
	if _, err := s.Config.Gateway.Tokens(s.Config.DataDir).List(); err != nil {
		return nil, err
	}
	days, err := os.ReadDir(gateway.AuditDir(s.Config.DataDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := []string{markerName, tokensName}
	for _, day := range days {
		if day.Type().IsRegular() && strings.HasSuffix(day.Name(), ".jsonl") {
			names = append(names, auditPrefix+day.Name())
		}
	}
	held, err := r.list(ctx, gatewayFolder)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch f, err := s.copyGatewayFile(ctx, r, name, held, copied); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, fmt.Errorf("backing up the gateway's %s: %w", name, err)
		default:
			files = append(files, f)
		}
	}
	return files, nil
}

// copyGatewayFile copies as much as there was at its first reading. These files are only ever replaced or appended to.
func (s Site) copyGatewayFile(ctx context.Context, r *Repository, name string, held map[string]int64, copied *tally) (File, error) {
	location, err := s.gatewayFile(name)
	if err != nil {
		return File{}, err
	}
	file, err := os.Open(location)
	if err != nil {
		return File{}, err
	}
	defer func() { _ = file.Close() }()
	f, err := digest(io.Discard, file)
	f.Path = name
	if size, there := held[r.gatewayPath(f)]; err != nil || there && size == f.Size {
		return f, err
	}
	upload, err := r.Store.Create(ctx, r.gatewayPath(f))
	if err != nil {
		return f, err
	}
	defer upload.Abort()
	sent, err := digest(upload, io.NewSectionReader(file, 0, f.Size))
	if err != nil {
		return f, err
	}
	if sent.SHA256 != f.SHA256 {
		return f, errors.New("it was changed meanwhile: run the backup again")
	}
	copied.add(f)
	return f, upload.Close()
}

// restoreGateway leaves alone a file that exists, since that is newer: a token may have been revoked in it.
func (s Site) restoreGateway(ctx context.Context, r *Repository, files []File, written *tally) (notes []string, err error) {
	for _, f := range files {
		location, err := s.gatewayFile(f.Path)
		if err != nil {
			return notes, err
		}
		if info, err := os.Stat(location); err == nil {
			if f.Path == tokensName || info.Size() < f.Size {
				notes = append(notes, fmt.Sprintf("%s exists, and was left as it is. The backup's is %s.", location, r.gatewayPath(f)))
			}
			continue
		}
		if f.Path == tokensName {
			err = s.restoreTokens(ctx, r, f)
		} else {
			err = r.download(ctx, f, location)
		}
		if err != nil {
			return notes, fmt.Errorf("restoring %s: %w", location, err)
		}
		written.add(f)
	}
	return append(notes, s.suspendedNote()...), nil
}

func (s Site) restoreTokens(ctx context.Context, r *Repository, f File) error {
	var text bytes.Buffer
	if _, err := fetch(ctx, &text, r.Store, r.gatewayPath(f), f); err != nil {
		return err
	}
	return s.Config.Gateway.Tokens(s.Config.DataDir).Restore(text.Bytes())
}

// suspendedNote also covers the tokens that an interrupted restore has brought back.
func (s Site) suspendedNote() []string {
	tokens, err := s.Config.Gateway.Tokens(s.Config.DataDir).List()
	if err != nil {
		return []string{err.Error() + "."}
	}
	var names []string
	for _, token := range tokens {
		if token.Suspended {
			names = append(names, token.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("These tokens are suspended, since they may have been revoked after the backup: %s. "+
		"Run lakegate token resume with the names of those that should work.", textfmt.Some(names))}
}

// download makes a file appear whole.
func (r *Repository) download(ctx context.Context, f File, location string) error {
	if err := os.MkdirAll(filepath.Dir(location), 0o700); err != nil {
		return err
	}
	partial := location + ".restoring"
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = fetch(ctx, file, r.Store, r.gatewayPath(f), f)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	if err := os.Rename(partial, location); err != nil {
		return err
	}
	return atomicfile.Sync(filepath.Dir(location))
}
