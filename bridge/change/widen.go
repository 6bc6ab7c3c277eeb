package change

// WidensTo reports whether Iceberg can change a column from t to wider without touching its files.
func (t Type) WidensTo(wider Type) bool {
	switch {
	case t.List != wider.List:
		return false
	case t.Kind == Decimal && wider.Kind == Decimal:
		return t.Scale == wider.Scale && t.Precision <= wider.Precision
	}
	return t.Kind == wider.Kind || t.Kind == Int && wider.Kind == Long || t.Kind == Float && wider.Kind == Double
}

// holds reports whether every value of type other has an exact equal in t.
func (t Type) holds(other Type) bool {
	switch {
	case other.WidensTo(t), t.Kind == String && !t.List:
		return true
	case t.List || other.List:
		return false
	case t.Kind == Decimal && (other.Kind == Int || other.Kind == Long || other.Kind == Decimal):
		return t.Scale >= other.Scale && t.wholeDigits() >= other.wholeDigits()
	}
	return t.Kind == Double && other.Kind == Int || t.Kind == Timestamp && other.Kind == Date
}

// accept gives the type of a column of type t once it has to hold values declared as other.
// It reports false when Iceberg can't make such a column of the one that it has.
func (t Type) accept(other Type) (Type, bool) {
	switch {
	case t.List != other.List:
		return t, false
	case t.Unbounded:
		return t, other.Kind == Decimal || other.Kind == Int || other.Kind == Long
	case t.Kind == Decimal && (other.Kind == Decimal || other.Kind == Int || other.Kind == Long):
		t.Precision = max(t.Precision, min(other.wholeDigits()+t.Scale, MaxPrecision))
		return t, !other.Unbounded && other.Scale <= t.Scale
	case t.WidensTo(other):
		return other, true
	}
	return t, other.WidensTo(t) || t.Kind == Double && (other.Kind == Int || other.Kind == Long)
}

// roomFor suggests a type that holds the values of both t and other.
func (t Type) roomFor(other Type) Type {
	decimal := Type{Kind: Decimal, Precision: MaxPrecision, Scale: max(t.Scale, other.Scale)}
	if other.Unbounded || other.Kind == Double || other.Kind == Float {
		decimal.Scale = max(decimal.Scale, Unscaled.Scale)
	}
	isNumber := other.Kind >= Int && other.Kind <= Decimal && !other.List
	switch {
	case isNumber && decimal.holds(t):
		return decimal
	case t.Kind == Date && other.Kind == Timestamp && !t.List && !other.List:
		return other
	}
	return Type{Kind: String}
}
