package manual

import (
	"fmt"
	"go/constant"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// figure is a number, its unit, any further words, and the comment that names its constant.
	figure = regexp.MustCompile(`(\d[\d,]*(?:\.\d+)?) ?(\w*)[^\d<]*<!-- (\S+) -->`)
	sizes  = map[string]float64{"kB": 1e3, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "million": 1e6}
	spans  = map[string]float64{"second": 1, "minute": 60, "hour": 3600, "day": 86400}
)

// checkLimit takes a cell in which each number must equal its constant, and anything in backticks be a key or a flag.
func checkLimit(source *Source, keys map[string]bool, cell string) error {
	for _, key := range Spans(cell) {
		if !keys[key] && !strings.HasPrefix(key, "--") {
			return fmt.Errorf("configuration.md has no key %s", key)
		}
	}
	if rest := span.ReplaceAllString(figure.ReplaceAllString(cell, ""), ""); strings.ContainsAny(rest, "0123456789<") || rest == cell {
		return fmt.Errorf("write a key, or each number with <!-- package.constant --> after it")
	}
	for _, found := range figure.FindAllStringSubmatch(cell, -1) {
		stated, _ := strconv.ParseFloat(strings.ReplaceAll(found[1], ",", ""), 64)
		stated *= max(sizes[found[2]], 1)
		if seconds, ok := spans[strings.TrimSuffix(found[2], "s")]; ok {
			stated *= seconds
			if !strings.HasPrefix(found[3], "python.") {
				stated *= 1e9
			}
		}
		value, err := source.Constant(found[3])
		if err != nil {
			return err
		}
		if actual, _ := constant.Float64Val(value); actual != stated {
			return fmt.Errorf("%s is %s, not %s %s", found[3], value, found[1], found[2])
		}
	}
	return nil
}

func TestEachLimitIsThatOfTheCode(t *testing.T) {
	source, keys := ReadSource(t), map[string]bool{}
	for _, row := range Read(t, "docs/reference/configuration.md").Rows("key") {
		keys[strings.Trim(row[0], "`")] = true
	}
	rows := Read(t, "docs/reference/limits.md").Rows("what")
	require.NotEmpty(t, rows)
	for _, row := range rows {
		if isHeading := strings.HasPrefix(row[0], "**"); !isHeading {
			assert.NoError(t, checkLimit(source, keys, row[1]), "docs/reference/limits.md: %s", row[0])
		}
	}

	for _, wrong := range []string{
		"1,501 <!-- change.MaxColumns -->", "1,500 KiB <!-- change.MaxColumns -->", "1,500 seconds <!-- change.MaxColumns -->",
		"1,500 <!-- gateway.MaxColumns -->", "7, or 1,500 <!-- change.MaxColumns -->", "1,500", "many", "`gateway.gone`",
	} {
		assert.Error(t, checkLimit(source, keys, wrong), wrong)
	}
}
