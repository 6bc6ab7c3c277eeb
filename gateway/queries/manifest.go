package queries

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"lakegate/gateway/audit"
	"lakegate/gateway/fault"
	"lakegate/gateway/spool"
	"lakegate/gateway/sqltext"
	"lakegate/internal/formatversion"
)

const manifestFormat = 1

// A manifest is written twice: before Trino sees the statement, and before any client sees its end. So after a
// crash an idempotency key still can't run twice, and a result that was reported as finished is still there.
type manifest struct {
	Format int    `json:"format"`
	Spec   Spec   `json:"spec"`
	Status Status `json:"status"`
	// Pending is only read: an earlier release kept the audit record of a running query here.
	Pending *audit.Record `json:"pending,omitempty"`
}

func (q *Query) save(status Status) (size int, err error) {
	data, err := json.Marshal(manifest{Format: manifestFormat, Spec: q.Spec, Status: status})
	if err != nil {
		return 0, err
	}
	return len(data), q.folder.SaveManifest(data, q.Expires(), q.Kind == sqltext.Write)
}

func (m *Manager) restore() error {
	ids, err := m.Spool.Stored()
	for _, id := range ids {
		if err == nil {
			err = m.restoreOne(id)
		}
	}
	if err != nil {
		return err
	}
	pending, err := m.Audit.Pending()
	for _, record := range pending {
		if q := m.byID[record.ID]; record.Outcome == "" && q != nil {
			record = q.withOutcome(record, q.status)
		} else if record.Outcome == "" {
			record.Outcome, record.Error = string(Failed), string(fault.Interrupted)
		}
		m.record(record)
	}
	return err
}

func (m *Manager) restoreOne(id string) error {
	var found manifest
	data, expires, err := m.Spool.Manifest(id)
	if err == nil {
		err = json.Unmarshal(data, &found)
	}
	if err := formatversion.Check("the spool's result "+id, found.Format, manifestFormat); err != nil {
		return fmt.Errorf("%w, or empty the spool", err)
	}
	if err != nil || found.Spec.ID != id {
		return m.Spool.Discard(id)
	}
	q := m.newQuery(found.Spec, found.Status)
	q.used = expires.Add(-m.TTL)
	q.delivered = q.API == PagedAPI || time.Until(expires) <= min(deliveredTTL, m.TTL/2)
	if q.delivered && q.API == TrinoAPI {
		q.used = expires.Add(-min(m.TTL, deliveredTTL))
	}
	close(q.done)
	lost := q.restorePages()
	if lost || !q.status.State.Ended() {
		q.status.fail(q.clientError(errInterrupted, true))
		if found.Pending != nil {
			m.record(q.withOutcome(*found.Pending, q.status))
		}
		// Removing the folder also takes the pages that the manifest doesn't list.
		if err := q.folder.Remove(); err != nil {
			return err
		}
		_, err := q.save(q.status)
		if _, full := errors.AsType[*spool.FullError](err); err != nil && !full {
			return err
		}
	}
	m.register(q)
	m.chargeMemory(q, len(data))
	return nil
}

// restorePages reports whether a page is damaged or missing. A stock client's first pages may have been evicted.
func (q *Query) restorePages() (lost bool) {
	evictable := q.API == TrinoAPI
	for i, page := range q.status.Pages {
		whole := q.folder.Restore(i, page.Bytes)
		if page.Difference != nil && !q.differences.Restore(i, page.Difference.Bytes) {
			q.status.Pages[i].Difference = nil
		}
		evictable = evictable && !whole && i < len(q.status.Pages)-1
		lost = lost || (!whole && !evictable)
	}
	return lost
}

func (s *Status) fail(cause *fault.Error) {
	s.State, s.Error, s.Pages = Failed, cause, nil
	if cause.Code == fault.Cancelled {
		s.State = Cancelled
	}
	cause.TrinoQueryID = s.TrinoID
}

// clientError converts an error for the client. A write that Trino may have started is never marked retryable.
func (q *Query) clientError(err error, started bool) *fault.Error {
	cause := fault.From(err)
	if started && q.Kind == sqltext.Write {
		cause.Retryable = false
		if cause.Code != fault.Trino {
			cause.Message += ". The statement may have taken effect: check before you run it again"
		}
	}
	return cause
}

func (q *Query) withOutcome(record audit.Record, status Status) audit.Record {
	record.ID, record.Cluster, record.TrinoQueryID = q.ID, status.Cluster, status.TrinoID
	record.Rows, record.Bytes, record.Outcome = status.Rows, status.Bytes, string(status.State)
	record.Base, record.SavedBytes = string(status.BaseOutcome), status.SavedBytes()
	if status.UpdateCount != nil {
		record.Rows = *status.UpdateCount
	}
	if status.Error != nil {
		record.Error = string(status.Error.Code)
		if status.Error.TrinoError != "" {
			record.Error = status.Error.TrinoError
		}
	}
	return record
}
