package pins

import (
	"errors"
	"log/slog"

	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// cause withholds why a cut is in doubt from all but an operator, since that can name a table or quote a value.
func cause(caller access.Caller, why string) string {
	if caller.Operator {
		return why
	}
	return "a token made with --operator shows the cause, as does lakegate lag"
}

func describe(caller access.Caller, c *cut.Cut) (pages.Cut, error) {
	told := pages.Cut{
		CutName: pages.CutName{Group: c.Group, Name: c.Name}, SourceTime: c.Time.UTC(), AsOf: c.AsOf.UTC(), ExpiresAt: c.Expires.UTC(),
		Complete: c.Complete(), Members: map[string]string{},
	}
	switch {
	case !c.Complete():
		told.Warning = "the cut is incomplete: " + cause(caller, c.Why())
	case c.Behind != "":
		told.Warning = "this is the latest complete cut, but not the newest: " + cause(caller, c.Behind)
	}
	for _, member := range c.Tables() {
		now, _, err := c.Snapshot(member)
		if err != nil {
			return pages.Cut{}, err
		}
		told.Members[member.Table] = now.Table
	}
	return told, nil
}

// refusal words an error anew, since the lake's own can name a table that the caller may not see.
func refusal(caller access.Caller, of pages.CutName, err error) error {
	switch {
	case errors.Is(err, cut.ErrNone) && of.Name == "":
		return fault.New(fault.NotFound, "group %s has no cut at present: lakegate lag names the table that it waits for", of.Group)
	case errors.Is(err, cut.ErrNone):
		return fault.New(fault.Gone, "the cut %.120q of group %s has expired or been deleted, or never existed: take the latest again, or see lakegate cut list", of.Name, of.Group)
	case errors.Is(err, cut.ErrIncomplete) && of.Name == "":
		return fault.New(fault.NotFound, "group %s has no complete cut: %s", of.Group, cause(caller, err.Error()))
	case errors.Is(err, cut.ErrIncomplete):
		return fault.New(fault.BadRequest, "the cut %s is incomplete, which group %s doesn't allow: %s", of.Name, of.Group, cause(caller, err.Error()))
	case errors.Is(err, cut.ErrTooMany):
		return fault.New(fault.BadRequest, "group %s has %d pinned cuts, which is the limit: read a named cut, or wait until a pin expires", of.Group, cut.MaxPins)
	case errors.Is(err, lake.ErrUnavailable) || errors.Is(err, lake.ErrConflict):
		slog.Warn("gateway: can't read or pin a cut", "group", of.Group, "error", err)
		return fault.New(fault.Unavailable, "the lake is down or busy: try again")
	}
	return err
}
