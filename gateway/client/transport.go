package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"lakegate/gateway/fault"
	"lakegate/internal/backoff"
	"lakegate/internal/tlsconfig"
)

// stallTimeout ends a request on which nothing arrives.
const stallTimeout = 45 * time.Second

// startGrace is how long a closed port is retried, in case the gateway has only just been started.
const startGrace = 2 * time.Second

// Options say how to reach a gateway.
type Options struct {
	URL, Token string
	// CA is a PEM file to trust in place of the system's certificates.
	CA string
	// RetryFor is how long a request is repeated while it makes no progress.
	RetryFor time.Duration
	// Cache is a folder that keeps Parquet and JSON results, so that a repeated query fetches only its difference.
	Cache string
}

// A Client talks to one gateway. It is for one goroutine at a time.
type Client struct {
	base, token string
	cache       string
	retryFor    time.Duration
	transport   *http.Transport
	// reached is true once a connection has been made. Before that, a failure is a wrong address and not an outage.
	reached atomic.Bool
}

// New checks the options.
func New(o Options) (*Client, error) {
	u, err := url.Parse(o.URL)
	if err != nil || u.Host == "" || u.User != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("write the gateway's URL as https://HOST:PORT")
	}
	token := strings.TrimSpace(o.Token)
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return nil, errors.New("the token has a space or another character that no token has")
	}
	if token != "" && u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return nil, errors.New("a token is sent to another machine only over https")
	}
	trusted, err := tlsconfig.Files{CA: o.CA}.Load()
	c := &Client{base: strings.TrimRight(o.URL, "/"), token: token, cache: o.Cache, retryFor: o.RetryFor}
	c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trusted, DialContext: c.dial}
	return c, err
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err == nil {
		c.reached.Store(true)
	}
	return conn, err
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) retry(ctx context.Context, attempt func() (progressed bool, err error)) error {
	backoff := backoff.Backoff{First: 50 * time.Millisecond, Longest: 2 * time.Second}
	var failingSince time.Time
	for {
		progressed, err := attempt()
		if err == nil {
			return nil
		}
		if progressed || failingSince.IsZero() {
			failingSince = time.Now()
			backoff.Reset()
		}
		if ctx.Err() == nil && (!c.isTransient(err, time.Since(failingSince)) || time.Since(failingSince) >= c.retryFor) {
			return c.withRemedy(err)
		}
		if backoff.Wait(ctx) != nil {
			return errors.New("interrupted")
		}
	}
}

func (c *Client) isTransient(err error, lasted time.Duration) bool {
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal.Retryable
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	starting := errors.Is(err, syscall.ECONNREFUSED) && lasted < startGrace
	return (c.reached.Load() || starting) && !untrusted && !notTLS
}

func (c *Client) withRemedy(err error) error {
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
		return fmt.Errorf("%w. Use a host name that the certificate lists, or give the gateway a certificate for this one", err)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Errorf("%w. Have the gateway's certificate renewed, or check this machine's clock", err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w. Name the gateway's CA with --ca or LAKEGATE_CA", err)
	}
	if fault.Is(err, fault.Unauthorized) {
		return fmt.Errorf("%w. The token is read from LAKEGATE_TOKEN or --token-file", err)
	}
	if _, refused := errors.AsType[*fault.Error](err); refused {
		return err
	}
	return fmt.Errorf("can't reach the gateway at %s: %w. Check that it is running, and check --url or LAKEGATE_URL", c.base, err)
}

// exchange makes one request. What arrived of a good reply is in into, even after an error.
func (c *Client) exchange(ctx context.Context, method, path string, header http.Header, body []byte, into *bytes.Buffer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %s", stallTimeout)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	maps.Copy(request.Header, header)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(response)
	}
	if response.StatusCode != http.StatusPartialContent {
		into.Reset()
	}
	for err == nil {
		stall.Reset(stallTimeout)
		_, err = io.CopyN(into, response.Body, 32<<10)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (c *Client) refusal(response *http.Response) error {
	var reply struct{ Error *fault.Error }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) == nil && reply.Error != nil && reply.Error.Code != "" {
		return reply.Error
	}
	if status := response.StatusCode; status == http.StatusTooManyRequests || (status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout) {
		return fault.New(fault.Unavailable, "%s answers %s", c.base, response.Status)
	}
	return fault.New(fault.BadRequest, "%s answers %s, and not as a lakegate gateway does: check the port, and http against https", c.base, response.Status)
}

// discard cancels and deletes a query, also after ctx has ended. If that fails, the query expires.
func (c *Client) discard(ctx context.Context, path string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = c.exchange(ctx, http.MethodDelete, path, nil, nil, new(bytes.Buffer))
}
