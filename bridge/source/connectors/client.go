// Package connectors asks Kafka Connect what the Debezium connectors keep out of their events, so that a read of the source
// doesn't bring it in.
package connectors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"lakegate/bridge/change"
	"lakegate/internal/tlsconfig"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 16 << 20
	// reuseTime is for how long one reply serves all tables.
	reuseTime = 5 * time.Second
)

// Config is the section `source.connect` of lakegate.yaml. Without a URL, nothing is asked.
type Config struct {
	URL      string          `yaml:"url"`
	User     string          `yaml:"user"`
	Password string          `yaml:"password"`
	TLS      tlsconfig.Files `yaml:"tls"`
}

// Validate reports a problem with the settings.
func (c Config) Validate() error {
	u, err := url.Parse(c.URL)
	switch {
	case c == Config{}:
		return nil
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "":
		return errors.New("source.connect.url must be the address of Kafka Connect's REST API, such as http://connect:8083")
	case strings.Contains(c.URL, "@"):
		return errors.New("source.connect.url must hold no login: set source.connect.user and source.connect.password")
	}
	return nil
}

// Client is safe for concurrent use.
type Client struct {
	config  Config
	follows func(topic string) bool
	http    *http.Client

	mu     sync.Mutex
	listed []connector
	asked  time.Time
}

// New makes no request. follows, if set, reports whether lakegate reads a topic.
func New(config Config, follows func(topic string) bool) (*Client, error) {
	tls, err := config.TLS.Load()
	if err != nil {
		return nil, fmt.Errorf("source.connect.tls: %w", err)
	}
	transport := &http.Transport{TLSClientConfig: tls, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return &Client{config: config, follows: follows, http: &http.Client{Transport: transport, Timeout: requestTimeout}}, nil
}

// Withheld returns what the connectors keep back of a table that has the given columns.
func (c *Client) Withheld(ctx context.Context, table change.Origin, columns []string) (Withheld, error) {
	if c.config.URL == "" {
		return Withheld{}, nil
	}
	listed, err := c.list(ctx)
	if err != nil {
		return Withheld{}, fmt.Errorf("Kafka Connect at %s didn't say what the connectors mask or leave out, so the source isn't read: %w.\n"+
			"Check source.connect. If the connectors keep nothing back, you may remove it", c.config.URL, err)
	}
	return withheld(capturing(listed, table, c.follows), table, columns)
}

func (c *Client) list(ctx context.Context) ([]connector, error) {
	c.mu.Lock()
	listed, asked := c.listed, c.asked
	c.mu.Unlock()
	if time.Since(asked) < reuseTime {
		return listed, nil
	}
	asked = time.Now()
	listed, err := c.fetch(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed, c.asked = listed, asked
	return listed, nil
}

// fetch never quotes the reply, which may hold the connectors' passwords.
func (c *Client) fetch(ctx context.Context) ([]connector, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(c.config.URL, "/")+"/connectors?expand=info", nil)
	if err != nil {
		return nil, err
	}
	if c.config.User != "" {
		request.SetBasicAuth(c.config.User, c.config.Password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	var reply map[string]struct{ Info connector }
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply); err != nil {
		return nil, fmt.Errorf("its reply is not a list of connectors within %d MiB", maxReplyBytes>>20)
	}
	var listed []connector
	for _, entry := range reply {
		if strings.Contains(entry.Info.Config["connector.class"], "debezium") || entry.Info.Config["topic.prefix"] != "" && entry.Info.Type == "source" {
			listed = append(listed, entry.Info)
		}
	}
	if len(listed) == 0 {
		return nil, errors.New("it has no Debezium connector")
	}
	return listed, nil
}
