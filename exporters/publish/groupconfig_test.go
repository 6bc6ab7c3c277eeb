package publish

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEntriesAreCheckedAgainstGroups(t *testing.T) {
	groupOf := func(table string) string {
		group, _, _ := strings.Cut(table, "_")
		return strings.TrimPrefix(group, "lone")
	}
	entry := func(table, to string, c Config) Config {
		c.Tables, c.To = []string{table}, "file:///"+to
		return c
	}
	night := Config{Window: "22:00-06:00"}
	for want, configs := range map[string][]Config{
		"": {
			entry("a_1", "x", Config{}), entry("a_2", "x/", Config{Every: time.Hour}), entry("a_3", "y", night), entry("b_1", "x", night),
			entry("a_1", "z", Config{Cut: "close_*"}), entry("a_1", "z", Config{Cut: "audit"}),
		},
		"a_2 has another window":   {entry("a_1", "x", Config{}), entry("a_2", "x/", night)},
		"lone is in no group":      {entry("lone", "x", Config{Cut: "close"})},
		"both as a live copy and":  {entry("a_1", "x", Config{}), entry("a_1", "x", Config{Cut: "close"})},
		"can't be a cut's name":    {entry("a_1", "x", Config{Cut: "../*"})},
		"leave retention out":      {entry("a_1", "x", Config{Cut: "close", Retention: time.Hour})},
		"events belong to no cut;": {entry("a_1", "x", Config{Cut: "close", Format: FormatAutoLoader})},
	} {
		err := ValidateGroups(configs, groupOf)
		for _, c := range configs {
			err = errors.Join(err, c.Validate())
		}
		if want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}
