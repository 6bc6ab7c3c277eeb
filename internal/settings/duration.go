package settings

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"time"
)

const day = 24 * time.Hour

var (
	inDays = regexp.MustCompile(`^(\d+)d(\d.*)?$`)

	errDuration = errors.New("expected a duration with a unit, such as 500ms, 10s, 5m, 24h or 90d")
)

// ParseDuration is time.ParseDuration, but that whole days of 24 hours may come first, as in 90d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	days, rest := "0", text
	if parts := inDays.FindStringSubmatch(text); parts != nil {
		days, rest = parts[1], "0s"+parts[2]
	}
	count, countErr := strconv.ParseInt(days, 10, 64)
	span, err := time.ParseDuration(rest)
	if countErr != nil || err != nil || count > int64((math.MaxInt64-max(span, 0))/day) {
		return 0, errDuration
	}
	return time.Duration(count)*day + span, nil
}
