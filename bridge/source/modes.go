package source

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lakegate/bridge/change"
)

// modes are the config's, completed from what is stored.
type modes struct {
	Modes
	schemaless bool
}

// inferModes lets a new column arrive as the stored ones did.
func (s *Selection) inferModes(stored *change.Schema) modes {
	m := modes{Modes: s.Table.db.config.Debezium, schemaless: len(stored.Columns) > 0}
	for _, c := range stored.Columns {
		kind := c.Type.Kind
		fromValue := kind == change.Boolean || kind == change.Long || kind == change.Double || kind == change.String || kind == change.Decimal && c.Type.Precision == change.MaxPrecision
		m.schemaless = m.schemaless && !c.HasDefault && (c.Override && c.DeclaredScale == 0 || fromValue && !c.Type.List)
	}
	if m.Schemas != nil {
		m.schemaless = !*m.Schemas
	}
	for _, c := range s.Columns {
		if c.Stored < 0 || m.schemaless || stored.Columns[c.Stored].Override || c.Field.Type.Kind != change.Decimal {
			continue
		}
		if kind := stored.Columns[c.Stored].Type.Kind; kind == change.String || kind == change.Double {
			m.Decimal = cmp.Or(m.Decimal, kind.String())
		}
	}
	return m
}

// adapt sets the column's type, and how its values get there.
func (c *Selected) adapt(stored *change.Schema, options *change.Options, m modes) {
	natural := c.Field.Type
	switch override, chosen := options.Override(c.Name); {
	case c.Stored >= 0:
		c.Type, c.override = stored.Columns[c.Stored].Type, stored.Columns[c.Stored].Override
	case chosen:
		c.Type, c.override = override, true
	default:
		c.Type = m.typeFor(natural)
	}
	conversion, delivered, reason := m.convert(c)
	c.forth, c.back, c.lossy = conversion.forth, conversion.back, conversion.lossy
	c.Skipped = cmp.Or(c.source.Unsure, reason)
	// A column that was dropped and added again keeps its name, and so its mask.
	if slices.ContainsFunc(stored.Columns, func(old change.Column) bool { return old.Masked && old.Field == c.Field.Name }) {
		c.Skipped = maskedReason
	}
	if (delivered || c.Stored < 0) && !c.override || c.Skipped != "" {
		c.Field.Type = c.Type
	}
	c.Field.HasDefault = c.Field.HasDefault && !m.schemaless
}

// typeFor is the type that events would give a new column.
func (m modes) typeFor(t change.Type) change.Type {
	kind := t.Kind
	switch {
	case kind == change.Decimal && m.Decimal == "double":
		kind = change.Double
	case kind == change.Decimal && m.Decimal == "string", kind == change.Binary && cmp.Or(m.Binary, "bytes") != "bytes":
		kind = change.String
	case !m.schemaless:
	case t.List, kind == change.Binary, kind == change.Timestamptz, isTime(kind) && !m.countsTime():
		return change.Type{Kind: change.String}
	case kind == change.Int, isTime(kind):
		kind = change.Long
	case kind == change.Float:
		kind = change.Double
	}
	if kind == t.Kind {
		return t
	}
	return change.Type{Kind: kind, List: t.List}
}

func (m modes) countsTime() bool { return m.Time != "isostring" && m.Time != "structured" }

func isTime(kind change.Kind) bool { return kind >= change.Date && kind <= change.Timestamptz }

func isExact(kind change.Kind) bool {
	return kind == change.Int || kind == change.Long || kind == change.Decimal
}

func isFloat(kind change.Kind) bool { return kind == change.Float || kind == change.Double }

// convert chooses a column's conversion. delivered is set if events have the stored type, and not the source's. A reason
// means that there is none to be sure of.
func (m modes) convert(c *Selected) (conv conversion, delivered bool, reason string) {
	from, to := c.Field.Type.Kind, c.Type.Kind
	switch {
	case c.Field.Type.List != c.Type.List:
	case (from == change.Time || from == change.Timestamp) && to == from && m.Time == "connect":
		return conversion{forth: toMillis, lossy: c.source.unit < time.Millisecond}, false, ""
	case from == change.Decimal && isFloat(to):
		return conversion{forth: decimalToFloat(c.Type), back: floatToDecimal}, true, ""
	case from == change.Float && to == change.Double && m.schemaless:
		return conversion{forth: reprinted(32, 64), back: floatOfDouble}, true, ""
	case from == to, isExact(from) && (isExact(to) || isFloat(to)), isFloat(from) && isFloat(to), from == change.Date && to == change.Timestamp:
		return conv, false, ""
	case from == change.Decimal && to == change.String && c.source.oddScale:
	case from == change.Decimal && to == change.String && (m.Decimal == "string" || !c.override && !m.schemaless):
		return conversion{forth: func(v change.Value) change.Value { return change.StringValue(v.DecimalText()) }}, true, ""
	case from == change.Decimal && to == change.String && m.schemaless:
		return conv, false, "it is stored as text, which may be digits or base64. If the connector's decimal.handling.mode is string, set source.debezium.decimal_handling_mode"
	case from == change.Binary && to == change.String && m.Binary == "":
		return conv, false, "it is stored as text, which may be base64 or hex. Set source.debezium.binary_handling_mode as the connector has it"
	case from == change.Binary && to == change.String:
		return binaryAsText(m.Binary), true, ""
	case isTime(from) && from != change.Timestamptz && to == change.Long && m.countsTime():
		return countedTime(from, m.unitOf(c.source)), true, ""
	case c.override && (to != change.String || !isFloat(from) && (!m.schemaless || !isTime(from))):
		return conv, false, ""
	}
	return conv, false, fmt.Sprintf("it is %s at the source and stored as %s, and it isn't certain how Debezium writes that", c.source.Declared, c.Type)
}

func (m modes) unitOf(c *Column) time.Duration {
	switch {
	case m.Time == "connect":
		return time.Millisecond
	case m.Time == "nanoseconds":
		return time.Nanosecond
	case m.Time == "microseconds", m.Time == "adaptive_time_microseconds" && c.Field.Type.Kind == change.Time:
		return time.Microsecond
	}
	return cmp.Or(c.unit, time.Microsecond)
}
