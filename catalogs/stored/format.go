// Package stored has the two rules for all that lakegate keeps: it carries a format number, of which a newer one is refused,
// and a local file is replaced in one step.
package stored

import (
	"errors"
	"fmt"
)

// ErrNewer marks what a later release has written.
var ErrNewer = errors.New("upgrade lakegate")

// CheckFormat refuses a format above the one that this release knows. The message ends in its remedy, to which a caller may add another.
func CheckFormat(what string, found, known int) error {
	if found > known {
		return fmt.Errorf("%s has format %d, and this lakegate reads up to %d: %w", what, found, known, ErrNewer)
	}
	return nil
}
