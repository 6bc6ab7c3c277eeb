package bridge

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"lakegate/bridge/runner/lanes"
	"lakegate/internal/pattern"
)

// groupName fits into a tag's name, a file's name and a metric's label.
var groupName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// ValidateGroups reports every problem of the section `groups`.
func (c *Config) ValidateGroups() error {
	var problems []error
	names := slices.Sorted(maps.Keys(c.Groups))
	for i, name := range names {
		problems = append(problems, prefixed("groups."+name, c.checkGroup(name)))
		for _, other := range names[:i] {
			problems = append(problems, c.checkApart(other, name))
		}
	}
	return errors.Join(problems...)
}

func (c *Config) checkGroup(name string) error {
	g := c.Groups[name]
	problems := []error{g.over(Policy{}).Validate(true)}
	for i, schedule := range g.Cuts {
		problems = append(problems, prefixed(fmt.Sprintf("cuts[%d]", i), schedule.validate(g.Cuts[:i])))
	}
	if !groupName.MatchString(name) {
		problems = append(problems, errors.New("a group's name is 1 to 40 of a-z, 0-9 and _, and begins with a letter"))
	}
	if len(g.Tables) == 0 || len(g.Tables) > MaxGroupTables {
		problems = append(problems, fmt.Errorf("it lists %d tables: list 1 to %d under `tables`", len(g.Tables), MaxGroupTables))
	}
	for _, entry := range g.Tables {
		if err := checkName(strings.ToLower(entry)); err != nil {
			problems = append(problems, fmt.Errorf("%w. A member goes by its name in lakegate, without a schema", err))
		}
	}
	policies := c.policies(g)
	for _, key := range slices.Sorted(maps.Keys(policies)) {
		if c.Lanes.Assign(policies[key], c.Defaults, false).Lane == lanes.OnRead {
			problems = append(problems, errors.New("a member can't be in the lane on-read, since a view has no cuts: give the group another `lane`"))
			break
		}
	}
	if g.SLA != 0 || g.Interval != 0 {
		problems = append(problems, c.Lanes.Check(g.over(Policy{}), c.Defaults))
	}
	return errors.Join(problems...)
}

func (c *Config) checkApart(first, second string) error {
	for _, a := range c.Groups[first].Tables {
		for _, b := range c.Groups[second].Tables {
			if pattern.Overlap(a, b) {
				return fmt.Errorf("groups.%s has %.80q and groups.%s has %.80q, which can be the same table: "+
					"a table is in one group at most, so join the groups or list their tables by name", first, a, second, b)
			}
		}
	}
	return nil
}
