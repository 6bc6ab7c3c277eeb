package source

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/bridge/source/connectors"
)

// The defaults are modest, since the source is someone's production database.
const (
	defaultRate             = 50_000
	defaultConnections      = 2
	defaultStatementTimeout = 30 * time.Second
	defaultLockTimeout      = 2 * time.Second
	defaultCheckEvery       = 7 * 24 * time.Hour
	defaultDeletePercent    = 10

	// MaxConnections bounds Config.Connections.
	MaxConnections = 64
)

// Config is the section `source` of lakegate.yaml. Its zero value has the defaults.
type Config struct {
	// RowsPerSecond caps the rows that all statements of the process make the source pass over.
	RowsPerSecond Rate `yaml:"rows_per_second"`
	Connections   int  `yaml:"connections"`
	// Windows are the times at which the source may be read, such as "Mon-Fri 22:00-06:00". None means always.
	Windows  []string `yaml:"windows"`
	TimeZone string   `yaml:"time_zone"`
	// Standby is a HOST:PORT to read instead of the one in the URL.
	Standby          string        `yaml:"standby"`
	StatementTimeout time.Duration `yaml:"statement_timeout"`
	LockTimeout      time.Duration `yaml:"lock_timeout"`

	// Unasked is what a running bridge does by itself: repair, check or off.
	Unasked          string        `yaml:"unasked"`
	CheckEvery       time.Duration `yaml:"check_every"`
	MaxDeletePercent float64       `yaml:"max_delete_percent"`

	Debezium Modes `yaml:"debezium"`
	// Connect is the Kafka Connect that runs the connectors.
	Connect connectors.Config `yaml:"connect"`

	follows func(topic string) bool
}

// Following is the config for a bridge that reads the topics for which follows is true.
func (c Config) Following(follows func(topic string) bool) Config {
	c.follows = follows
	return c
}

// Modes repeat the connector's settings that change how a value arrives. An empty one is inferred from the stored columns.
type Modes struct {
	Decimal string `yaml:"decimal_handling_mode"`
	Time    string `yaml:"time_precision_mode"`
	Binary  string `yaml:"binary_handling_mode"`
	Schemas *bool  `yaml:"schemas_enable"`
}

// Rate is a number of rows a second, or Unlimited.
type Rate int

// Unlimited lifts the cap.
const Unlimited Rate = -1

// UnmarshalText reads a number, or the word unlimited.
func (r *Rate) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "unlimited") {
		*r = Unlimited
		return nil
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(string(text), "_", ""), 10, 32)
	if err != nil || n < 1 {
		return errors.New("write a number of rows above 0, such as 50000, or unlimited")
	}
	*r = Rate(n)
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (r Rate) MarshalText() ([]byte, error) {
	if r == Unlimited {
		return []byte("unlimited"), nil
	}
	return strconv.AppendInt(nil, int64(cmp.Or(r, defaultRate)), 10), nil
}

// Interval is how often each table is checked unasked.
func (c *Config) Interval() time.Duration { return cmp.Or(c.CheckEvery, defaultCheckEvery) }

// ChecksUnasked reports whether a running bridge compares tables with the source by itself.
func (c *Config) ChecksUnasked() bool { return c.Unasked != "off" }

// RepairsUnasked reports whether it also repairs what it finds.
func (c *Config) RepairsUnasked() bool { return cmp.Or(c.Unasked, "repair") == "repair" }

// DeleteShare is the part of a table, from 0 to 1, beyond which a repair asks before it deletes.
func (c *Config) DeleteShare() float64 { return cmp.Or(c.MaxDeletePercent, defaultDeletePercent) / 100 }

func (c Config) withDefaults() Config {
	c.RowsPerSecond = cmp.Or(c.RowsPerSecond, defaultRate)
	c.Connections = cmp.Or(c.Connections, defaultConnections)
	c.StatementTimeout = cmp.Or(c.StatementTimeout, defaultStatementTimeout)
	c.LockTimeout = cmp.Or(c.LockTimeout, defaultLockTimeout)
	return c
}

// Validate reports every problem.
func (c *Config) Validate() error {
	_, err := parseWindows(c.Windows, c.TimeZone)
	problems := []error{
		err,
		c.Connect.Validate(),
		oneOf("unasked", c.Unasked, "repair", "check", "off"),
		oneOf("debezium.decimal_handling_mode", c.Debezium.Decimal, "precise", "double", "string"),
		oneOf("debezium.binary_handling_mode", c.Debezium.Binary, "bytes", "base64", "base64-url-safe", "hex"),
		oneOf("debezium.time_precision_mode", c.Debezium.Time,
			"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds", "structured"),
		atLeast("statement_timeout", c.StatementTimeout, time.Millisecond),
		atLeast("lock_timeout", c.LockTimeout, time.Millisecond),
		atLeast("check_every", c.CheckEvery, time.Millisecond),
	}
	if c.RowsPerSecond < Unlimited {
		problems = append(problems, fmt.Errorf("source.rows_per_second is %d: write a number above 0, or unlimited", c.RowsPerSecond))
	}
	if c.Connections < 0 || c.Connections > MaxConnections {
		problems = append(problems, fmt.Errorf("source.connections is %d: choose 1 to %d", c.Connections, MaxConnections))
	}
	if inRange := c.MaxDeletePercent >= 0 && c.MaxDeletePercent <= 100; !inRange {
		problems = append(problems, fmt.Errorf("source.max_delete_percent is %v: choose a number above 0, up to 100", c.MaxDeletePercent))
	}
	if c.Standby != "" && !isAddress(c.Standby) {
		problems = append(problems, errors.New("source.standby is not an address: write HOST:PORT, with no scheme, login or database"))
	}
	return errors.Join(problems...)
}

func oneOf(key, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("source.%s is %q: choose among %s", key, value, strings.Join(choices, ", "))
}

func atLeast(key string, value, least time.Duration) error {
	if value == 0 || value >= least {
		return nil
	}
	return fmt.Errorf("source.%s is %s: choose %s or more", key, value, least)
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && host != "" && !strings.ContainsAny(host, "/@?#, ")
}
