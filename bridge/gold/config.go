// Package gold keeps the users' SQL files as views and tables in Trino, each built after its inputs and only when they change.
package gold

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"lakegate/internal/pattern"
)

// Config is the section `gold`.
type Config struct {
	// Dir holds the models: NAME.sql becomes gold.NAME.
	Dir       string `yaml:"dir" config:"path"`
	Namespace string `yaml:"namespace"`
	// Interval is how often the files and their inputs are looked at.
	Interval time.Duration `yaml:"interval"`
	// Timeout is the longest that one model may take to build.
	Timeout time.Duration `yaml:"timeout"`
	// Workers is how many models build at once.
	Workers int `yaml:"workers"`
	// IgnoreCuts are the models, or patterns, that read a group's tables as they are now.
	IgnoreCuts []string `yaml:"ignore_cuts"`
}

const (
	defaultInterval = time.Minute
	defaultTimeout  = time.Hour
	defaultWorkers  = 2
	maxWorkers      = 64
)

var plainName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,62}$`)

// Configured reports whether there are models to keep.
func (c Config) Configured() bool { return c.Dir != "" }

// Schema is the namespace that holds the models.
func (c Config) Schema() string { return cmp.Or(c.Namespace, "gold") }

// Validate reports every problem. An empty section has none.
func (c Config) Validate(hasTrino bool) error {
	if reflect.ValueOf(c).IsZero() {
		return nil
	}
	var problems []error
	if c.Dir == "" {
		problems = append(problems, errors.New("gold.dir is not set: name the folder with the SQL files"))
	}
	if !hasTrino {
		problems = append(problems, errors.New("gold needs Trino: set trino.url"))
	}
	if !plainName.MatchString(c.Schema()) {
		problems = append(problems, fmt.Errorf("gold.namespace is %.70q: use up to 63 lower-case letters, digits and _, with a letter first", c.Namespace))
	}
	if c.Interval < 0 || c.Timeout < 0 {
		problems = append(problems, errors.New("gold.interval and gold.timeout can't be negative"))
	}
	if c.Workers < 0 || c.Workers > maxWorkers {
		problems = append(problems, fmt.Errorf("gold.workers is %d: choose 1 to %d", c.Workers, maxWorkers))
	}
	return errors.Join(problems...)
}

func (c Config) ignoresCuts(m *Model) bool {
	return slices.ContainsFunc(c.IgnoreCuts, func(entry string) bool { return pattern.Match(strings.ToLower(entry), m.Name.Table) })
}

// Every is the time between two rounds.
func (c Config) Every() time.Duration { return cmp.Or(c.Interval, defaultInterval) }
