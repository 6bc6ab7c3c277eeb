package debezium

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"lakegate/bridge/change"
)

// sourceField is a field of the source block, or one that flattening added to a row or its headers.
type sourceField uint8

const (
	noField sourceField = iota
	unusedField
	opField
	deletedField
	databaseField
	schemaField
	tableField
	snapshotField
	millisField
	microsField
	commitMillisField
	versionField
	connectorField
	rowIDField
	txIDField
	txOrderField
	firstCoordinate // a coordinate's fact is this plus the coordinate
)

var sourceFieldsByName = map[string]sourceField{
	"db": databaseField, "schema": schemaField, "table": tableField, "snapshot": snapshotField,
	"ts_ms": millisField, "ts_us": microsField, "commit_ts_ms": commitMillisField,
	"version": versionField, "connector": connectorField, "row_id": rowIDField,
}

func sourceFieldNamed(name string) sourceField {
	if c, ok := coordinates[name]; ok {
		return firstCoordinate + sourceField(c)
	}
	return max(sourceFieldsByName[name], unusedField)
}

// addedFields are the fields that add.fields can name, beyond those that sourceFieldNamed uses.
// A bare ts_ms is when Debezium saw the change, not when the source made it.
var addedFields = func() map[string]sourceField {
	sourceFields := map[string]sourceField{
		"op": opField, "deleted": deletedField, "id": txIDField, "transaction_id": txIDField,
		"data_collection_order": txOrderField, "transaction_data_collection_order": txOrderField,
	}
	for name := range strings.FieldsSeq(`ts_ms ts_us ts_ns name xmin origin origin_lsn thread query lcr_position rs_id ssn redo_thread
		user_name redo_sql start_scn start_ts_ms total_order`) {
		sourceFields[name] = unusedField
	}
	return sourceFields
}()

// addedField returns noField for a column of the source's own.
func addedField(name string) sourceField {
	name, added := strings.CutPrefix(name, "__")
	if !added {
		return noField
	}
	if name, ok := strings.CutPrefix(name, "source_"); ok {
		return sourceFieldNamed(name)
	}
	if f, ok := addedFields[name]; ok {
		return f
	}
	if f := sourceFieldNamed(name); f != unusedField || strings.HasPrefix(name, "transaction_") {
		return f
	}
	return noField
}

// source collects the source fields of one change.
type source struct {
	sourceFields
	// names are the last database, schema and table, cached so that each record needn't allocate them.
	names [3]string
	// lastTx is the last transaction's id, cached likewise.
	lastTx string
	// members are those of the last source block, which the next is likely to repeat.
	members []member
}

type sourceFields struct {
	position                     change.Position
	millis, micros, commitMillis int64
	op                           change.Op
	deleted, incremental         bool
	marker                       change.Marker
	rowID                        change.Fingerprint
	tx                           change.Transaction
	// connector is set if the source block names one, as Debezium's own does.
	connector, staleCommits bool
	named                   [3]bool
}

func (s *source) reset() { s.sourceFields = sourceFields{} }

func (s *source) name(f sourceField) string {
	if !s.named[f-databaseField] {
		return ""
	}
	return s.names[f-databaseField]
}

func (s *source) origin() change.Origin {
	o := change.Origin{Schema: s.name(schemaField), Table: s.name(tableField)}
	if o.Schema == "" {
		o.Schema = s.name(databaseField)
	}
	return o
}

// meta prefers Oracle's commit_ts_ms, since its ts_ms is when the statement ran.
func (s *source) meta(op change.Op) change.Meta {
	const year10000 = 253_402_300_800_000
	meta := change.Meta{Op: op, Point: change.Point{Position: s.position}, Incremental: s.incremental}
	if s.staleCommits {
		meta.Position.Unset(change.CommitSCN)
	}
	switch {
	case s.commitMillis > 0 && s.commitMillis < year10000:
		meta.Time = s.commitMillis * 1000
	case s.micros > 0 && s.micros < year10000*1000:
		meta.Time = s.micros
	case s.millis < year10000:
		meta.Time = s.millis * 1000
	}
	return meta
}

func (d *Decoder) sourceBlock() {
	const remembered = 64
	s := &d.source
	d.open()
	for i := 0; ; i++ {
		if i < len(s.members) && d.expect(s.members[i].head) {
			d.readSourceField(s.members[i].sourceField)
			continue
		}
		start := d.at
		if !d.more('}') {
			return
		}
		f := sourceFieldNamed(string(d.name()))
		if i <= len(s.members) && i < remembered && d.at-start < remembered && d.err == nil {
			s.members = append(s.members[:i], member{head: string(d.data[start:d.at]), sourceField: f})
		}
		d.readSourceField(f)
	}
}

// readSourceField reads one source field's value, which may be a string whatever its type.
func (d *Decoder) readSourceField(f sourceField) {
	switch c := d.peek(); {
	case c == '"' && f == unusedField:
		d.quoted()
	case f == unusedField || c == 'n':
		d.skip()
	case c == '"':
		text, ok := d.text()
		if !ok {
			d.fail(change.Rejectf("the source's %s %s", excerpt(text), notUnicode))
		}
		d.note(f, text)
	default:
		d.note(f, d.skip())
	}
}

func (d *Decoder) note(f sourceField, text []byte) {
	s := &d.source
	switch f {
	case noField, unusedField:
	case opField:
		s.op = change.Op(text)
	case deletedField:
		s.deleted = bytes.EqualFold(text, []byte("true"))
		if !s.deleted && !bytes.EqualFold(text, []byte("false")) {
			d.fail(change.Rejectf("__deleted is %s, neither true nor false", excerpt(text)))
		}
	case databaseField, schemaField, tableField:
		i := f - databaseField
		s.named[i] = true
		if s.names[i] != string(text) {
			s.names[i] = string(text)
		}
	case snapshotField:
		s.incremental, s.marker = string(text) == "incremental", markerOf(text)
	case versionField:
		s.staleCommits = hasStaleCommits(text)
	case connectorField:
		s.connector = true
	case rowIDField:
		s.rowID = rowID(text)
	case txIDField:
		if id := transactionID(text); s.lastTx != string(id) {
			s.lastTx = string(id)
		}
		s.tx.ID = s.lastTx
	case txOrderField:
		s.tx.Order = instant(text)
	case millisField:
		s.millis = instant(text)
	case microsField:
		s.micros = instant(text)
	case commitMillisField:
		s.commitMillis = instant(text)
	default:
		setCoordinate(&s.position, change.Coordinate(f-firstCoordinate), text)
	}
}

func markerOf(text []byte) change.Marker {
	switch string(text) {
	case "true":
		return change.Within
	case "first":
		return change.FirstOfAll
	case "first_in_data_collection":
		return change.FirstOfTable
	case "last", "last_in_data_collection":
		return change.Last
	}
	return 0
}

func instant(text []byte) int64 {
	if n, ok := unsigned(text); ok && n <= math.MaxInt64 {
		return int64(n)
	}
	return 0
}

func unsigned(text []byte) (n uint64, ok bool) {
	if n, count := leadingDigits(text); count == 0 || count == len(text) && count <= safeDigits {
		return n, count > 0
	}
	n, err := strconv.ParseUint(plainNumber(text), 10, 64)
	return n, err == nil
}

// headerFields reads what add.headers wrote, with Kafka Connect's plain header converter or its JSON one.
func (d *Decoder) headerFields(headers []change.Header) {
	for _, h := range headers {
		f := addedField(h.Key)
		if f <= unusedField {
			continue
		}
		text := h.Value
		if _, payload, wrapped := bytes.Cut(text, []byte(`"payload":`)); wrapped {
			text = bytes.TrimSuffix(payload, []byte("}"))
		}
		if len(text) > 0 && string(text) != "null" {
			d.note(f, bytes.ToValidUTF8(bytes.Trim(text, `"`), nil))
		}
	}
}
