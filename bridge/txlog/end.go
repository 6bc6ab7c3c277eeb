package txlog

import (
	"strings"
	"time"
	"unicode/utf8"

	"lakegate/bridge/change"
)

// End says that a transaction has been sent in full, and what it holds. It is immutable.
type End struct {
	// ID is as in the events' change.Transaction.
	ID string
	// Time is in microseconds since the epoch, and is never later than the commit. If Exact is set it is the commit time, cut
	// to milliseconds. Otherwise it may be 0.
	Time  int64
	Exact bool
	// Sent is the record's Kafka timestamp.
	Sent   time.Time
	Offset int64
	// Restarted is when a restarted connector began the transaction anew, or zero. It may then have left out what Kafka
	// already had, and numbered the rest from 1. The counts are of the records that were sent from that time on.
	Restarted time.Time
	// Again is set if the transaction has had an END before, with other counts. These replace them: some of the events that
	// the first one counted may have come only under their new numbers.
	Again  bool
	Tables []Table

	// repeat is set if the END says nothing new.
	repeat bool
}

// Table is one table's part in a transaction.
type Table struct {
	// Name ends in SCHEMA.TABLE.
	Name   string
	Events int64
	// Previous is the ID of the last transaction before this one with events for the table, or "" if that isn't known.
	Previous string
}

// Count is the number of events that the transaction has for a table.
func (e *End) Count(origin change.Origin) int64 { return e.table(origin).Events }

// Previous is the table's Previous.
func (e *End) Previous(origin change.Origin) string { return e.table(origin).Previous }

func (e *End) table(origin change.Origin) (found Table) {
	for _, t := range e.Tables {
		rest, ok := cutName(t.Name, origin.Table)
		if ok && origin.Schema != "" {
			_, ok = cutName(rest, origin.Schema)
		}
		switch {
		case ok && strings.HasSuffix(t.Name, origin.Table):
			return t
		case ok:
			found = t
		}
	}
	return found
}

// cutName takes the last part off a dotted name. The part may be spelled as in a topic's name, which is all that a flattened
// row has to go by: there, _ stands for each character that Kafka doesn't allow.
func cutName(name, part string) (rest string, ok bool) {
	for part != "" {
		have, haveSize := utf8.DecodeLastRuneInString(name)
		want, wantSize := utf8.DecodeLastRuneInString(part)
		if name == "" || have != want && (want != '_' || allowedInTopic(have)) {
			return "", false
		}
		name, part = name[:len(name)-haveSize], part[:len(part)-wantSize]
	}
	rest, dotted := strings.CutSuffix(name, ".")
	return rest, dotted || name == ""
}

func allowedInTopic(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-'
}

// endsAtCommitTime tells by a transaction's ID whether its END has the commit time, as PostgreSQL's and MySQL's do.
// Oracle's has the time at which the transaction began, in the database's time zone. SQL Server's has the next transaction's.
func endsAtCommitTime(id string) bool {
	const logMinerDigits = 16
	oracle := len(id) == logMinerDigits || strings.Count(id, ".") == 2 && !strings.HasPrefix(id, "file=")
	sqlServer := len(id) == len("00000025:00000d08:0025") && id[8] == ':' && id[17] == ':'
	return !oracle && !sqlServer
}
