package share

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/settings"
)

// Config is the shares section of lakegate.yaml: each share by its name.
type Config map[string]Share

// Share is some tables that are granted together. A zero field means its default.
type Share struct {
	Tables []string `yaml:"tables"`
	// Every is the pause between two looks at a table.
	Every time.Duration `yaml:"every"`
	// URLLifetime is how long a signed URL works.
	URLLifetime time.Duration `yaml:"url_lifetime"`
	// CacheBytes bounds the share's files on local disk.
	CacheBytes Bytes `yaml:"cache_bytes"`
	// InPlace serves clean files of other engines' tables from the lake too. With it the operator promises that they stay for
	// the retention grace, as those of lakegate's own tables do.
	InPlace bool `yaml:"in_place"`
	// Cut is a named cut to serve, in place of the latest.
	Cut string `yaml:"cut"`
	// Hold is how long a token may be silent, and still be kept on the cut that it is reading.
	Hold time.Duration `yaml:"hold"`
	// ChangeFeed serves each version's changed rows, and earlier versions. Recipients then see rows that have since been deleted.
	ChangeFeed bool `yaml:"change_feed"`
	// History is how long a change feed keeps a version's changes.
	History time.Duration `yaml:"history"`
}

// The defaults of a share.
const (
	DefaultEvery       = time.Minute
	defaultURLLifetime = time.Hour
	DefaultCacheBytes  = 50 << 30
	DefaultHold        = time.Minute
	defaultHistory     = 7 * 24 * time.Hour
)

func (s Share) orDefaults(grace time.Duration) Share {
	s.Every = cmp.Or(s.Every, DefaultEvery)
	s.URLLifetime = cmp.Or(s.URLLifetime, min(defaultURLLifetime, grace/2))
	s.CacheBytes = cmp.Or(s.CacheBytes, DefaultCacheBytes)
	s.Hold = cmp.Or(s.Hold, DefaultHold)
	s.History = cmp.Or(s.History, defaultHistory)
	return s
}

// Bytes is a size above 0. A 0 would stand for the default, which is far from what its writer meant.
type Bytes settings.Bytes

// UnmarshalText reads a size.
func (b *Bytes) UnmarshalText(text []byte) error {
	if (*settings.Bytes)(b).UnmarshalText(text) != nil || *b == 0 {
		return errors.New("expected a size above 0, such as 500MB or 10GiB")
	}
	return nil
}

// MarshalText writes a size for people.
func (b Bytes) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

func (b Bytes) String() string { return settings.Bytes(b).String() }

// shareName is narrower than the protocol's rule, so that a name needs no escaping in a URL or in a client's table path.
var shareName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,254}$`)

// CheckName refuses a name that no share can have.
func CheckName(name string) error {
	if !shareName.MatchString(name) {
		return fmt.Errorf("%.70q can't name a share: use up to 255 letters, digits, _ and -", name)
	}
	return nil
}

// Validate reports every problem.
func (c Config) Validate(retention lake.Retention) error {
	var problems []error
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if other, taken := seen[strings.ToLower(name)]; taken {
			problems = append(problems, fmt.Errorf("the shares %s and %s differ only in case, which recipients can't tell apart: rename one", other, name))
		}
		seen[strings.ToLower(name)] = name
		for _, problem := range append(c[name].problems(retention.OrDefaults().Grace), CheckName(name)) {
			if problem != nil {
				problems = append(problems, fmt.Errorf("share %s: %w", name, problem))
			}
		}
	}
	return errors.Join(problems...)
}

func (s Share) problems(grace time.Duration) (problems []error) {
	if s.History != 0 && !s.ChangeFeed {
		problems = append(problems, errors.New("history is how long a change feed is kept: turn on change_feed too"))
	}
	s = s.orDefaults(grace)
	if s.ChangeFeed && s.History < s.Every {
		problems = append(problems, fmt.Errorf("history is %s; it must be at least every (%s)", s.History, s.Every))
	}
	if len(s.Tables) == 0 || slices.Contains(s.Tables, "") {
		problems = append(problems, errors.New("tables must name at least one table, as orders_tab or namespace.table"))
	}
	if s.Every < time.Second {
		problems = append(problems, fmt.Errorf("every is %s; it must be at least 1s", s.Every))
	}
	if s.URLLifetime < time.Second {
		problems = append(problems, fmt.Errorf("url_lifetime is %s; it must be at least 1s", s.URLLifetime))
	}
	if s.Hold < time.Second || s.Hold > grace/2 {
		problems = append(problems, fmt.Errorf("hold is %s; it must be from 1s to half of retention.grace (%s)", s.Hold, grace))
	}
	if s.Cut != "" {
		problems = append(problems, cut.CheckName(s.Cut))
	}
	if s.Every >= grace-s.URLLifetime {
		problems = append(problems, fmt.Errorf("every (%s) and url_lifetime (%s) together must be shorter than retention.grace (%s), "+
			"or a file could go before its URL: shorten them, or raise the grace", s.Every, s.URLLifetime, grace))
	}
	return problems
}
