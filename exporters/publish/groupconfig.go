package publish

import (
	"errors"
	"fmt"
	"strings"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/pattern"
)

func (c Config) checkCut() error {
	switch {
	case c.Cut == "":
		return nil
	case c.Format == FormatAutoLoader:
		return fmt.Errorf("events belong to no cut; leave cut out with format %s", c.Format)
	case c.Retention != 0:
		return errors.New("the versions of named cuts stay until you delete their folder; leave retention out with cut")
	case pattern.Is(c.Cut) && cut.CheckName(strings.ReplaceAll(c.Cut, "*", "x")) == nil:
		return nil
	}
	return cut.CheckName(c.Cut)
}

// ValidateGroups checks the entries against the groups. groupOf gives "" for a table that is in no cut.
func ValidateGroups(configs []Config, groupOf func(table string) string) error {
	type place struct{ folder, name string }
	type job struct {
		place
		cut string
	}
	windows, named := map[job]string{}, map[place]bool{}
	var problems []error
	for _, c := range configs {
		destination, err := parseDestination(c)
		if err != nil || c.Format == FormatAutoLoader {
			continue // Validate reports that.
		}
		for _, table := range c.Tables {
			group, folder := groupOf(table), destination.url("")
			if group == "" {
				if c.Cut != "" && !pattern.Is(table) {
					problems = append(problems, fmt.Errorf("%s is in no group, so it has no cut %s; only a member's silver and history have cuts", table, c.Cut))
				}
				continue
			}
			shared, copied := job{place{folder, group}, c.Cut}, place{folder, strings.ToLower(table)}
			if window, seen := windows[shared]; seen && window != c.Window {
				problems = append(problems, fmt.Errorf("%s has another window than the rest of group %s in %s, which is sent as one; give those entries of exports the same window", table, group, folder))
			} else {
				windows[shared] = c.Window
			}
			if was, seen := named[copied]; seen && was != (c.Cut != "") {
				problems = append(problems, fmt.Errorf("%s goes to %s both as a live copy and at a named cut; give the entry with cut a folder of its own", table, folder))
			}
			named[copied] = c.Cut != ""
		}
	}
	return errors.Join(problems...)
}
