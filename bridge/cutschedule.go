package bridge

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zoneinfo

	"github.com/robfig/cron/v3"

	"lakegate/internal/iceberg/cut"
)

// CutSchedule is an entry of a group's `cuts`. Each of its cuts holds what was committed before one of its times.
type CutSchedule struct {
	// Name has placeholders for the last moment that a cut holds.
	Name string `yaml:"name"`
	// Schedule has the five fields of cron.
	Schedule string `yaml:"schedule"`
	TimeZone string `yaml:"time_zone"`
	// Keep counts from a cut's time. Zero keeps it until it is deleted.
	Keep time.Duration `yaml:"keep"`
}

// checkedCuts is how many of a schedule's cuts are checked for names that repeat.
const checkedCuts = 400

// Next returns the schedule's first time after another, in its zone. That is zero if there is none.
func (s CutSchedule) Next(after time.Time) (time.Time, error) {
	times, zone, err := s.parse()
	if err != nil {
		return time.Time{}, err
	}
	return times.Next(after.In(zone)), nil
}

func (s CutSchedule) parse() (cron.Schedule, *time.Location, error) {
	zone, zoneErr := time.LoadLocation(s.TimeZone)
	if zoneErr != nil || s.TimeZone == "" || s.TimeZone == "Local" {
		zoneErr = fmt.Errorf("time_zone is %.80q: name one, such as Europe/Warsaw or UTC", s.TimeZone)
	}
	const form = `write minute, hour, day, month and weekday, such as "0 0 1 * *" for the midnight that ends each month`
	fields := strings.Fields(s.Schedule)
	if len(fields) != 5 || strings.ContainsAny(s.Schedule, "@=") {
		return nil, nil, errors.Join(fmt.Errorf("schedule is %.80q: %s", s.Schedule, form), zoneErr)
	}
	times, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		err = fmt.Errorf("schedule: %w: %s", err, form)
	}
	return times, zone, errors.Join(err, zoneErr)
}

// NameAt names the cut of one of the schedule's times. The cut of the midnight that ends a day is named after that day.
func (s CutSchedule) NameAt(due time.Time) string {
	last := due.Add(-time.Microsecond)
	return strings.NewReplacer(
		"{date}", last.Format("2006_01_02"), "{year}", last.Format("2006"), "{month}", last.Format("01"), "{day}", last.Format("02"),
		"{hour}", last.Format("15"), "{minute}", last.Format("04"),
	).Replace(s.Name)
}

func (s CutSchedule) validate(earlier []CutSchedule) error {
	times, _, err := s.parse()
	problems := []error{err}
	if err == nil {
		problems = append(problems, s.checkNames(times))
	}
	if s.Keep < 0 {
		problems = append(problems, errors.New("keep is negative: leave it out to keep the cuts until they are deleted"))
	}
	if slices.ContainsFunc(earlier, func(other CutSchedule) bool { return other.Name == s.Name }) {
		problems = append(problems, fmt.Errorf("an earlier entry has the name %.80q too: give each its own", s.Name))
	}
	return errors.Join(problems...)
}

func (s CutSchedule) checkNames(times cron.Schedule) error {
	const remedy = "The placeholders are {date}, {year}, {month}, {day}, {hour} and {minute}"
	used, due := map[string]time.Time{}, time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	for range checkedCuts {
		if due = times.Next(due); due.IsZero() {
			break
		}
		name := s.NameAt(due)
		if err := cut.CheckName(name); err != nil {
			return fmt.Errorf("%w. %s", err, remedy)
		}
		if last, taken := used[name]; taken && (s.Keep == 0 || due.Sub(last) <= s.Keep) {
			return fmt.Errorf("the name %q would be the same for two cuts that are kept at once. %s", s.Name, remedy)
		}
		used[name] = due
	}
	if len(used) == 0 {
		return fmt.Errorf("the schedule %q names a day that never comes", s.Schedule)
	}
	return nil
}
