package asof

import (
	"fmt"
	"regexp"
	"time"
)

var timeForm = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d)?$`)

// ParseTime returns the last microsecond that a time's text covers. So 23:59:59 includes that whole second, whether the
// source dates its commits in seconds or more finely.
func ParseTime(text string) (time.Time, error) {
	const example = "2026-12-31T23:59:59+01:00"
	parts := timeForm.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, fmt.Errorf("%.80q is not a time: write the date, the seconds and the offset from UTC, as in %s", text, example)
	}
	clock, fraction, zone := parts[1]+"T"+parts[2], parts[3], parts[4]
	if zone == "" {
		return time.Time{}, fmt.Errorf("%s has no time zone: add its offset from UTC, as in %[2]s+01:00, or Z for UTC itself", text, clock+fraction)
	}
	if fraction == "" {
		fraction = "."
	}
	at, err := time.Parse(time.RFC3339, clock+(fraction + "999999")[:len(".000000")]+zone)
	if err != nil || at.Unix() <= 0 {
		return time.Time{}, fmt.Errorf("%s is not a time since 1970 that the calendar has", text)
	}
	return at, nil
}
