package sharing

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/exporters/share"
	"lakegate/gateway"
	"lakegate/internal/app/config"
	"lakegate/internal/pattern"
)

// Standalone is a share that is served by itself, to the holder of one profile.
type Standalone struct {
	Name string
	// Profile is the path of the profile's file, and Lifetime how long a new one lasts.
	Profile  string
	Lifetime time.Duration
	Share    share.Share
	Port     gateway.Config
}

// Validate reports every problem, by the names of the flags.
func (s *Standalone) Validate(cfg *config.Config) error {
	problems := []error{share.Config{s.Name: s.Share}.Validate(cfg.Retention)}
	if _, _, err := net.SplitHostPort(s.Port.Listen); err != nil {
		problems = append(problems, errors.New("--listen must be HOST:PORT, such as 127.0.0.1:8471"))
	}
	if (s.Port.TLS.Cert == "") != (s.Port.TLS.Key == "") {
		problems = append(problems, errors.New("TLS needs both --tls-cert and --tls-key"))
	}
	if s.Port.PublicURL != "" || s.Port.TLS.AtProxy {
		problems = append(problems, CheckOrigin("--public-url", s.Port.PublicURL))
	}
	if s.Profile == "" {
		problems = append(problems, errors.New("--profile must name a file"))
	}
	return errors.Join(problems...)
}

// Serve writes the profile, and serves until ctx ends.
func (s *Standalone) Serve(ctx context.Context, cfg *config.Config, stdout, stderr io.Writer) error {
	profile, isNew, err := share.OwnProfile(s.Profile, s.Lifetime)
	if err != nil {
		return err
	}
	port, err := gateway.ListenStandalone(s.Port)
	if err != nil {
		return err
	}
	defer port.Close()
	server, err := s.open(ctx, cfg, profile)
	if err != nil {
		return err
	}
	defer server.Close()

	running, runCtx := errgroup.WithContext(ctx)
	running.Go(func() error { server.Run(runCtx); return nil })
	running.Go(func() error { return port.Serve(runCtx, mount(server)) })
	running.Go(func() error {
		// A profile appears only when its tables can be read.
		err := server.Ready(runCtx)
		if err == nil {
			err = profile.Write(s.Profile, s.origin(port.URL()))
		}
		if ctx.Err() != nil || err != nil {
			return err
		}
		token := "the same"
		if isNew {
			token = "a new"
		}
		fmt.Fprintf(stderr, "%s has %s token, until %s. Its tables, looked at every %s:\n", s.Profile, token, profile.Expires.UTC().Format(time.RFC3339), s.Share.Every)
		for _, table := range server.Tables() {
			fmt.Fprintf(stderr, "  %s#%s\n", s.Profile, table)
		}
		_, err = fmt.Fprintln(stdout, "listening on", port.URL())
		return err
	})
	if err := running.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// open gives each profile a folder of its own, so that several can be served from one data folder.
func (s *Standalone) open(ctx context.Context, cfg *config.Config, profile share.Profile) (*audited, error) {
	opened, err := cfg.OpenLake(ctx, false)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	for i, table := range s.Share.Tables {
		if pattern.Is(table) {
			found, err := cfg.Bridge.MatchInLake(ctx, opened, table)
			if err == nil {
				_, err = pattern.Expand([]string{table}, found) // which refuses it if it matches nothing
			}
			if err != nil {
				return nil, err
			}
			continue
		}
		view, err := cfg.LoadTable(ctx, opened, table)
		if err != nil {
			return nil, err
		}
		if strings.Contains(table, ".") {
			s.Share.Tables[i] = view.Name.String()
		}
	}
	path, err := filepath.Abs(s.Profile)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(path))
	return openShares(cfg, share.Config{s.Name: s.Share}, fmt.Sprintf("profile-%x", sum[:8]), profile.Gate(s.Name), s.Port.PublicURL)
}

// origin keeps the host as it was given, since that is the name in the certificate.
func (s *Standalone) origin(listening string) string {
	bound, err := url.Parse(listening)
	if s.Port.PublicURL != "" || err != nil {
		return s.Port.PublicURL
	}
	host, _, _ := net.SplitHostPort(s.Port.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	return bound.Scheme + "://" + net.JoinHostPort(host, bound.Port())
}
