package trino

import (
	"context"
	"strings"
)

// unknownUser is a user whom no rule names.
const unknownUser = "lakegate-rules-check"

// EnforcesRules reports whether Trino keeps a user whom no rule names from writing. It has a statement validated, not run.
func (c *Client) EnforcesRules(ctx context.Context) (bool, error) {
	cursor, reply, err := c.Submit(ctx, "EXPLAIN (TYPE VALIDATE) DELETE FROM system.runtime.nodes", As(unknownUser))
	defer cursor.Close() //nolint:staticcheck // Submit returns a cursor with an error too
	for err == nil {
		failure := reply.Failure()
		reply.Release()
		switch {
		case failure == nil && cursor.Done():
			return false, nil
		case failure == nil:
			reply, err = cursor.Next(ctx, func() bool { return true })
		case failure.TrinoError == "PERMISSION_DENIED" && !strings.Contains(failure.Message, "impersonate"):
			return true, nil
		case failure.TrinoError == "NOT_SUPPORTED": // the table says so only once the rules have let the statement pass
			return false, nil
		default:
			err = failure
		}
	}
	return false, err
}
