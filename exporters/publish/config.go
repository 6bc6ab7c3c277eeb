package publish

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/exporters/autoloader"
	"lakegate/exporters/schedule"
	"lakegate/internal/pattern"
)

// The ways in which a row deleted at the source leaves the copy.
const (
	// DeletesVectors marks the row in a deletion vector, so its file isn't sent again.
	DeletesVectors = "vectors"
	// DeletesRewrite sends the file again without the row, which any Delta reader understands.
	DeletesRewrite = "rewrite"
)

// What an export makes of a table.
const (
	// FormatDelta is the table's current rows, as a Delta table.
	FormatDelta = "delta"
	// FormatAutoLoader is a bronze table's events, as Parquet files that never change.
	FormatAutoLoader = "autoloader"
)

const defaultEvery = 15 * time.Minute

// Config is one entry of exports: some tables and their destination.
type Config struct {
	Tables []string `yaml:"tables"`
	// To is the folder in which each table gets a folder of its own name.
	To string `yaml:"to"`
	// Format is FormatDelta, which "" means too, or FormatAutoLoader.
	Format string `yaml:"format"`
	// Cut is a named cut to send, or a pattern of some. With "" a group's tables are sent at its latest cut.
	Cut string `yaml:"cut"`
	// Auth is one of Auths. SecretEnv names the environment variable that holds its secret.
	Auth      string `yaml:"auth"`
	SecretEnv string `yaml:"secret_env"`
	// TenantID and ClientID name an identity in Microsoft Entra. Certificate is a service principal's, as a file.
	TenantID    string `yaml:"tenant_id"`
	ClientID    string `yaml:"client_id"`
	Certificate string `yaml:"certificate" config:"path"`
	// UnitySchema is the catalog.schema in the statement that registers a copy.
	UnitySchema string `yaml:"unity_schema"`
	// Deletes is DeletesVectors or DeletesRewrite. "" keeps a copy's way, and gives a new one vectors.
	Deletes string `yaml:"deletes"`
	// ChangeFeed turns the copy's change feed on or off. Nil leaves it as it is.
	ChangeFeed *bool `yaml:"change_feed"`
	// Retention is how long old versions stay readable. 0 leaves that to the Delta table's properties.
	Retention time.Duration `yaml:"retention"`
	// Bandwidth caps uploads to Azure, as in "20Mbit/s".
	Bandwidth string `yaml:"bandwidth"`
	// Every and Window say when the schedule exports.
	Every  time.Duration `yaml:"every"`
	Window string        `yaml:"window"`
	// Replace lets an export overwrite what another source or another writer put into a copy.
	// It is a decision for one run, so a file can't set it.
	Replace bool `yaml:"-"`
	// Resend keeps none of the copy's files, which repairs one that is damaged. It too is for one run.
	Resend bool `yaml:"-"`
}

// Validate reports every problem. It doesn't look for the secret, which only the process that exports needs.
func (c Config) Validate() error {
	_, badDestination := parseDestination(c)
	_, badBandwidth := parseBandwidth(c.Bandwidth)
	_, badWindow := schedule.ParseWindow(c.Window)
	problems := []error{c.checkTables(), c.checkFormat(), c.checkCut(), badDestination, badBandwidth, badWindow}
	if c.Deletes != "" && c.Deletes != DeletesVectors && c.Deletes != DeletesRewrite {
		problems = append(problems, fmt.Errorf("deletes is %q; it must be %s or %s", c.Deletes, DeletesVectors, DeletesRewrite))
	}
	if catalog, schema, _ := strings.Cut(c.UnitySchema, "."); c.UnitySchema != "" && (catalog == "" || schema == "" || strings.Contains(schema, ".")) {
		problems = append(problems, fmt.Errorf("unity_schema is %q; write it as catalog.schema, like main.erp", c.UnitySchema))
	}
	if c.Retention != 0 && c.Retention < time.Hour {
		problems = append(problems, fmt.Errorf("retention is %s; it must be at least 1h, and longer than any query on the copy", c.Retention))
	}
	if c.Every != 0 && c.Every < time.Second {
		problems = append(problems, fmt.Errorf("every is %s; it must be at least 1s", c.Every))
	}
	return errors.Join(problems...)
}

// ValidateAll checks what no entry of exports shows by itself.
func ValidateAll(configs []Config) error {
	var streamed []string
	for _, c := range configs {
		if c.Format == FormatAutoLoader {
			streamed = append(streamed, c.Tables...)
		}
	}
	for _, table := range streamed {
		if !strings.EqualFold(table, streamed[0]) {
			return autoloader.SecondTable(streamed[0], table)
		}
	}
	return nil
}

func (c Config) checkFormat() error {
	switch {
	case c.Format == "" || c.Format == FormatDelta:
		return nil
	case c.Format != FormatAutoLoader:
		return fmt.Errorf("format is %q; it must be %s or %s", c.Format, FormatDelta, FormatAutoLoader)
	case c.Deletes != "" || c.Retention != 0 || c.Replace || c.Resend || c.UnitySchema != "":
		return fmt.Errorf("deletes, retention, replace, resend and unity_schema are for Delta tables; leave them out with format %s", c.Format)
	case c.ChangeFeed != nil && *c.ChangeFeed:
		return fmt.Errorf("the events are the changes already; leave change_feed out with format %s", c.Format)
	case slices.ContainsFunc(c.Tables, pattern.Is):
		return fmt.Errorf("format %s takes one table; name it, and not a pattern", c.Format)
	}
	return ValidateAll([]Config{c})
}

func (c Config) checkTables() error {
	if len(c.Tables) == 0 {
		return errors.New("tables is empty; name at least one")
	}
	var problems []error
	for i, table := range c.Tables {
		if table == "" || strings.HasPrefix(table, ".") || strings.ContainsAny(table, `/\`) {
			problems = append(problems, fmt.Errorf("the table %q can't name a folder; write it as orders_tab or namespace.table", table))
		}
		if hasName(c.Tables[:i], table) {
			problems = append(problems, fmt.Errorf("the table %s is named twice", table))
		}
	}
	return errors.Join(problems...)
}

func hasName(tables []string, table string) bool {
	return slices.ContainsFunc(tables, func(other string) bool { return strings.EqualFold(other, table) })
}

var (
	bandwidthForm  = regexp.MustCompile(`^(\d{1,6}(?:\.\d+)?) ?([kKMG])(bit|B)(?:/s)?$`)
	bandwidthUnits = map[string]float64{"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "bit": 1.0 / 8, "B": 1}
)

// parseBandwidth returns bytes a second, and 0 for no cap.
func parseBandwidth(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	match := bandwidthForm.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("bandwidth is %q; write it like 20Mbit/s or 2.5MB/s", text)
	}
	number, err := strconv.ParseFloat(match[1], 64)
	rate := int64(number * bandwidthUnits[match[2]] * bandwidthUnits[match[3]])
	// Any slower, and the blocks in flight would time out.
	if err != nil || rate < 500_000/8 {
		return 0, fmt.Errorf("bandwidth is %s; it must be at least 500kbit/s", text)
	}
	return rate, nil
}
