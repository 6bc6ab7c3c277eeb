// Package kafka reads topics from the offsets that the writers have stored, and shares topics among replicas.
//
// Each table and track reads with a client of its own, so that none waits for another. The consumer group
// decides only which replica has which topic, and shows the offsets to the users' lag monitors.
package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"lakegate/internal/tlsconfig"
)

// Config is the section `kafka`.
type Config struct {
	Brokers []string `yaml:"brokers"`
	// Topics is a regular expression that a topic's whole name must match.
	Topics string `yaml:"topics"`
	Group  string `yaml:"group"`
	// SessionTimeout is how long a replica may be silent before the others take its topics.
	SessionTimeout time.Duration `yaml:"session_timeout"`
	// HeartbeatPrefix is the connectors' topic.heartbeat.prefix, if that isn't Debezium's default.
	HeartbeatPrefix string `yaml:"heartbeat_prefix"`
	// TransactionTopic is where the connector sends BEGIN and END, if that isn't Debezium's default.
	TransactionTopic string `yaml:"transaction_topic"`
	TLS              TLS    `yaml:"tls"`
	SASL             SASL   `yaml:"sasl"`
}

// TLS is on if Enabled is set or a file is named.
type TLS struct {
	Enabled bool   `yaml:"enabled"`
	CA      string `yaml:"ca" config:"path"`
	Cert    string `yaml:"cert" config:"path"`
	Key     string `yaml:"key" config:"path"`
}

// SASL is a login.
type SASL struct {
	Mechanism string `yaml:"mechanism"`
	User      string `yaml:"user"`
	Password  string `yaml:"password"`
}

// Validate reports every problem.
func (c Config) Validate() error {
	var problems []error
	if len(c.Brokers) == 0 {
		problems = append(problems, errors.New("kafka.brokers is empty: list at least one HOST:PORT"))
	}
	for _, broker := range c.Brokers {
		if strings.ContainsAny(broker, "/, @") {
			problems = append(problems, errors.New("kafka.brokers: write each broker as HOST:PORT, in a list such as [a:9092, b:9092]"))
			break
		}
	}
	if c.Topics == "" {
		problems = append(problems, errors.New(`kafka.topics is empty: give a regular expression such as 'ifs\.IFSAPP\..*'`))
	} else if _, err := regexp.Compile(c.Topics); err != nil {
		problems = append(problems, fmt.Errorf("kafka.topics: %w", err))
	}
	if c.SessionTimeout != 0 && c.SessionTimeout < time.Second {
		problems = append(problems, errors.New("kafka.session_timeout must be at least 1s"))
	}
	_, tlsErr := c.TLS.config()
	_, saslErr := c.SASL.mechanism()
	return errors.Join(append(problems, tlsErr, saslErr)...)
}

func (c Config) pattern() string { return "^(?:" + c.Topics + ")$" }

// Matches reports whether a topic is one to read.
func (c Config) Matches(topic string) bool {
	matches, err := regexp.MatchString(c.pattern(), topic)
	return matches && err == nil
}

func (c Config) group() string { return cmp.Or(c.Group, "lakegate") }

func (c Config) options() ([]kgo.Opt, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("lakegate"), kgo.DisableClientMetrics(),
		kgo.RetryTimeout(10 * time.Second), kgo.MetadataMinAge(250 * time.Millisecond),
	}
	secure, tlsErr := c.TLS.config()
	if secure != nil {
		options = append(options, kgo.DialTLSConfig(secure))
	}
	login, saslErr := c.SASL.mechanism()
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	return options, errors.Join(tlsErr, saslErr)
}

func (t TLS) config() (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	config, err := tlsconfig.Files{CA: t.CA, Cert: t.Cert, Key: t.Key}.Load()
	if err != nil {
		return nil, fmt.Errorf("kafka.tls: %w", err)
	}
	return config, nil
}

func (s SASL) mechanism() (sasl.Mechanism, error) {
	if s == (SASL{}) {
		return nil, nil
	}
	if s.User == "" || s.Password == "" {
		return nil, errors.New("kafka.sasl needs both user and password")
	}
	switch strings.ToUpper(s.Mechanism) {
	case "PLAIN":
		return plain.Auth{User: s.User, Pass: s.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("kafka.sasl.mechanism is %q: use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", s.Mechanism)
}
