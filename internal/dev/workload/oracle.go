package workload

import (
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	placeholder = "__debezium_unavailable_value"
	// noRowID is what LogMiner gives for an insert into a table with a LOB.
	noRowID = "AAAAAAAAAAAAAAAAAA"
)

// Oracle writes changes as Debezium 3.7's LogMiner connector does with deploy/debezium/oracle.json. It follows the
// connector's source and documentation, and has not been compared with a running Oracle.
type Oracle struct {
	// Prefix is the connector's topic.prefix.
	Prefix string
	// Schema owns the tables. Like every name, it is written in upper case.
	Schema string
	// NoMetadata turns provide.transaction.metadata off: no event has a transaction block, and there is no BEGIN or END.
	NoMetadata bool
	// Clock dates the commits of a Source or a Clerk, in whole seconds. The default is time.Now.
	Clock func() time.Time

	// ties counts the transactions that share the commit SCN of the one before.
	transactions, ties int64
	schemas            map[*Table]connectSchemas
}

// firstSCN is just short of a power of ten, so that a reader who compares SCNs as text goes wrong.
const firstSCN = 9_999_999_000

// Topic is where a table's events go.
func (o *Oracle) Topic(t *Table) string {
	return o.Prefix + "." + strings.ToUpper(o.Schema+"."+t.Name)
}

// Snapshot returns the reads of an initial snapshot, which has an SCN and no commit.
func (o *Oracle) Snapshot(t *Table, rows []Row) []*kgo.Record {
	return o.SnapshotPart(t, rows, true, true)
}

// SnapshotPart returns some of a snapshot's reads, which may be its first or its last.
func (o *Oracle) SnapshotPart(t *Table, rows []Row, begins, ends bool) []*kgo.Record {
	first, last := "true", "true"
	if begins {
		first = "first_in_data_collection"
	}
	if ends {
		last = "last_in_data_collection"
	}
	return o.reads(t, rows, instant{o.commitSCN(), o.now()}, first, last)
}

func (o *Oracle) reads(t *Table, rows []Row, asOf instant, first, last string) []*kgo.Record {
	records := make([]*kgo.Record, len(rows))
	for i, row := range rows {
		at := position{snapshot: "true", instant: asOf}
		switch i {
		case len(rows) - 1:
			at.snapshot = last
		case 0:
			at.snapshot = first
		}
		records[i] = o.record(t, "r", nil, row, at)
	}
	return records
}

// commitSCN is that of the latest transaction.
func (o *Oracle) commitSCN() int64 { return firstSCN + 100*(o.transactions-o.ties) }

func (o *Oracle) now() time.Time {
	if o.Clock == nil {
		return time.Now()
	}
	return o.Clock()
}

// Tie has the next transaction commit at the SCN of the last one. The two must share no row.
func (o *Oracle) Tie() { o.ties++ }

// Commit returns the records of one transaction of a Source or a Clerk. The first and the last are its BEGIN and END.
func (o *Oracle) Commit(changes []Change) []*kgo.Record { return slices.Collect(o.Stream(changes)) }

// Stream is Commit for a transaction whose records may not fit in memory. To range over it again is a replay.
func (o *Oracle) Stream(changes []Change) iter.Seq[*kgo.Record] {
	o.transactions++
	tx := transaction{id: firstSCN + 100*o.transactions, thread: 1, commit: instant{o.commitSCN(), o.now().Truncate(time.Second)}}
	// Every third transaction began before the one ahead of it, so scn runs backwards along the log, and only
	// commit_scn rises.
	start := tx.commit.scn - 50
	if o.transactions%3 == 0 && changes[0].After != nil {
		start -= 130
	}
	for i, c := range changes {
		tx.redo = append(tx.redo, redo{c, instant{min(start+int64(i/3), tx.commit.scn), tx.commit.time}})
	}
	return o.stream(tx.events(), func(e event, column int) any { return e.After[column] })
}

// records follows RelationalChangeRecordEmitter: a change of key is a delete, a tombstone and a create, and the
// delete and the create share one source block. For the create, reselect supplies each LOB that the redo log lacks.
func (o *Oracle) records(e event, reselect func(column int) any) []*kgo.Record {
	t, hide := e.Table, func(int) any { return placeholder }
	switch {
	case e.Before == nil && e.After == nil:
		return []*kgo.Record{o.record(t, "t", nil, nil, e.at)}
	case e.Before == nil:
		return []*kgo.Record{o.record(t, "c", nil, e.After, e.at)}
	}
	before := replaceUnchangedLOBs(t, e.Before, e.Before, hide)
	if e.After != nil && !e.MovesKey() {
		return []*kgo.Record{o.record(t, "u", before, replaceUnchangedLOBs(t, e.After, e.Before, hide), e.at)}
	}
	deletion := o.record(t, "d", before, nil, e.at)
	tombstone := &kgo.Record{Topic: deletion.Topic, Key: deletion.Key}
	if e.After == nil {
		return []*kgo.Record{deletion, tombstone}
	}
	e.at.order = e.at.order.next()
	creation := o.record(t, "c", nil, replaceUnchangedLOBs(t, e.After, e.Before, reselect), e.at)
	deletion.Headers = []kgo.RecordHeader{{Key: "__debezium.newkey", Value: keyPayload(t, e.After)}}
	creation.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: keyPayload(t, e.Before)}}
	tombstone.Headers = deletion.Headers
	return []*kgo.Record{deletion, tombstone, creation}
}

// replaceUnchangedLOBs replaces each LOB that is as it was, since the redo log holds only those that are written.
func replaceUnchangedLOBs(t *Table, row, was Row, with func(column int) any) Row {
	row = slices.Clone(row)
	for i, c := range t.Columns {
		if c.Kind == LOB && row[i] == was[i] {
			row[i] = with(i)
		}
	}
	return row
}

func (o *Oracle) record(t *Table, op string, before, after Row, at position) *kgo.Record {
	schemas := o.schemasOf(t)
	record := &kgo.Record{Topic: o.Topic(t)}
	keyed := after
	if keyed == nil {
		keyed = before
	}
	if keyed != nil {
		record.Key = fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, schemas.key, keyPayload(t, keyed))
	}
	b := append(make([]byte, 0, len(schemas.value)+2000), `{"schema":`...)
	b = append(append(b, schemas.value...), `,"payload":{"before":`...)
	b = append(appendRow(b, t, before), `,"after":`...)
	b = append(appendRow(b, t, after), `,"source":`...)
	b = append(o.appendSource(b, t, at), `,"transaction":`...)
	b, now := o.appendTransaction(b, at), time.Now()
	record.Value = fmt.Appendf(b, `,"op":%q,"ts_ms":%d,"ts_us":%d,"ts_ns":%d}}`, op, now.UnixMilli(), now.UnixMicro(), now.UnixNano())
	return record
}

func (o *Oracle) appendSource(b []byte, t *Table, at position) []byte {
	b = fmt.Appendf(b, `{"version":"3.7.1.Final","connector":"oracle","name":%q,"ts_ms":%d,"snapshot":%q,"db":"IFSPROD","sequence":null,`+
		`"ts_us":%d,"ts_ns":%d,"schema":%q,"table":%q,`,
		o.Prefix, at.time.UnixMilli(), at.snapshot, at.time.UnixMicro(), at.time.UnixNano(), strings.ToUpper(o.Schema), strings.ToUpper(t.Name))
	if at.commit.scn == 0 {
		return fmt.Appendf(b, `"txId":null,"scn":"%d","commit_scn":null,"lcr_position":null,"rs_id":null,"ssn":0,"redo_thread":null,`+
			`"user_name":null,"redo_sql":null,"row_id":null,"commit_ts_ms":null,"start_scn":null,"start_ts_ms":null,"txSeq":null}`, at.scn)
	}
	// Neither rs_id nor ssn tells two changes apart.
	return fmt.Appendf(b, `"txId":"%016x","scn":"%d","commit_scn":"%d","lcr_position":null,"rs_id":"0x00012c.%08x.0010","ssn":0,"redo_thread":%d,`+
		`"user_name":"IFSAPP","redo_sql":null,"row_id":%q,"commit_ts_ms":%d,"start_scn":"%d","start_ts_ms":%d,"txSeq":%d}`,
		at.transaction, at.scn, at.commit.scn, uint32(at.scn), at.thread,
		at.rowID, at.commit.time.UnixMilli(), at.start.scn, at.start.time.UnixMilli(), at.sequence)
}

// rowID writes a table's object number, a file, a block and a slot in it, in Oracle's base 64.
func rowID(table string, slot int) string {
	const digits, rowsInBlock = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 60
	object := 70_000 + int(crc32.ChecksumIEEE([]byte(table))%100_000)
	id := make([]byte, 0, len(noRowID))
	for _, part := range []struct{ value, width int }{{object, 6}, {4, 3}, {151 + slot/rowsInBlock, 6}, {slot % rowsInBlock, 3}} {
		for i := part.width - 1; i >= 0; i-- {
			id = append(id, digits[part.value>>(6*i)&63])
		}
	}
	return string(id)
}
