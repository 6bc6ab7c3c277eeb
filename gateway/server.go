// Package gateway is one HTTPS port in front of Trino, for clients behind a slow link.
//
// A request arrives at package port, is authenticated by access and rate-limited by limits. Package queries runs its
// statement on a Trino that clusters picks, reads the rows with trino, converts them with encode and stores them in spool.
// From there package statement serves the result to stock Trino clients, and package pages to those of the paged API.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"lakegate/gateway/access"
	"lakegate/gateway/audit"
	"lakegate/gateway/bases"
	"lakegate/gateway/clusters"
	"lakegate/gateway/limits"
	"lakegate/gateway/pages"
	"lakegate/gateway/port"
	"lakegate/gateway/queries"
	"lakegate/gateway/replicas"
	"lakegate/gateway/spool"
	"lakegate/gateway/ui"
	"lakegate/internal/tlsconfig"
)

// A Server is a gateway that holds its ports and its spool. Serve runs it, and releases them.
type Server struct {
	// Reports, Cuts and Tables may be set until Serve is called.
	Reports ui.Reports
	Cuts    pages.Cuts
	Tables  pages.Tables

	config   Config
	mounts   []Mount
	auth     *access.Authenticator
	rates    limits.Rates
	link     *limits.Link
	replicas *replicas.Set
	queries  *queries.Manager
	metrics  *metrics
	recent   ui.Recent

	port    *port.Port
	release []func()
}

// Listen prepares a gateway that keeps its files under dataDir/gateway.
func Listen(config Config, dataDir string, mounts ...Mount) (*Server, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	s := &Server{config: config, mounts: mounts, link: limits.NewLink(config.Bandwidth), metrics: newMetrics()}
	var err error
	s.auth, err = access.NewAuthenticator(config.authMode(), config.Tokens(dataDir), config.OIDC, config.Limits.Or(limits.Default))
	if err == nil {
		err = s.listen()
	}
	if err == nil {
		err = s.openQueries(dataDir)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.logAccessMode(config.Tokens(dataDir))
	s.addGauges()
	return s, nil
}

func (s *Server) listen() (err error) {
	var missing []error
	if !s.auth.Required() {
		missing = append(missing, errors.New("Create a token first, with: lakegate token create NAME (and don't set auth to none)"))
	}
	if !s.config.TLS.Encrypts() {
		missing = append(missing, errors.New("Give --tls-cert and --tls-key, or --tls-at-proxy if a proxy in front of it has the certificate"))
	}
	var unsafe error
	if missing != nil {
		unsafe = fmt.Errorf("the gateway needs authentication and TLS.\n%w", errors.Join(missing...))
	}
	s.port, err = port.Open(s.config.Listen, s.config.TLS, unsafe)
	if err == nil {
		s.release = append(s.release, s.port.Close)
	}
	return err
}

// logAccessMode warns if everyone is admitted, or nobody is. If tokens are required, it records that in the data folder.
func (s *Server) logAccessMode(tokens *access.Tokens) {
	if !s.auth.Required() {
		slog.Warn("gateway: no authentication: any program on this machine can query Trino as any user")
		return
	}
	if err := tokens.MarkNeeded(); err != nil {
		slog.Error("gateway: can't record in the data folder that tokens are needed", "error", err)
	}
	if listed, _ := tokens.List(); len(listed) == 0 && s.config.OIDC.Issuer == "" {
		slog.Warn("gateway: every request is refused, since a token is needed and there is none. Restore the tokens file, or run: lakegate token create NAME")
	}
}

func (s *Server) openQueries(dataDir string) error {
	trusted, err := tlsconfig.Files{CA: s.config.ReplicaCA}.Load()
	if err != nil {
		return err
	}
	if s.replicas, err = replicas.New(s.config.Replica, s.config.Replicas, trusted); err != nil {
		return err
	}
	pool, err := clusters.New(s.config.AllClusters(), DrainDir(dataDir))
	if err != nil {
		return err
	}
	store, err := spool.Open(filepath.Join(dataDir, "gateway", "spool"), s.config.Spool.MaxBytes)
	if err != nil {
		return err
	}
	s.release = append(s.release, s.replicas.Close, func() { store.Close() })
	remembered, err := bases.Open(filepath.Join(dataDir, "gateway", "bases"), s.config.Spool.HashBytes)
	if err != nil {
		return err
	}
	log, err := s.config.OpenAudit(dataDir)
	if err != nil {
		return err
	}
	s.queries, err = queries.Open(queries.Options{
		Spool: store, Bases: remembered, Clusters: pool, Queue: limits.NewQueue(s.config.MaxQueries), NewID: s.replicas.NewID,
		TTL: s.config.Spool.TTL, PageBytes: s.config.Spool.PageBytes,
		Audit: log, Observe: func(record audit.Record) {
			s.metrics.count(record)
			s.recent.Add(record)
		},
	})
	return err
}

func (s *Server) close() {
	for _, release := range s.release {
		release()
	}
}

// URL is the address that the gateway listens on.
func (s *Server) URL() string { return s.port.URL() }

// Serve runs until ctx ends, and then drains: /readyz fails and new queries are refused, while those
// under way get drain_timeout to end and be read.
func (s *Server) Serve(ctx context.Context) error {
	defer s.close()
	background, stop := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	workers.Go(func() { s.queries.Clusters.Watch(background) })
	workers.Go(func() { s.queries.RemoveExpired(background) })
	for n := range s.queries.Clusters.Health() {
		workers.Go(func() { s.watchRules(background, n) })
	}
	return s.port.Serve(ctx, s.routes(), s.drain)
}

func (s *Server) drain() time.Time {
	slog.Info("gateway: draining", "timeout", s.config.DrainTimeout)
	deadline := time.Now().Add(s.config.DrainTimeout)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	s.queries.Drain(ctx)
	// The extra second lets clients that are waiting hear that their query was interrupted.
	return deadline.Add(time.Second)
}
