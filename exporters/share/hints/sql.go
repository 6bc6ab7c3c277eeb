package hints

import (
	"regexp"
	"slices"
	"strings"
)

const (
	sqlColumn   = "([A-Za-z_]\\w*|`(?:[^`]|``)+`)"
	sqlLiteral  = `(-?\d+(?:\.\d+)?(?:L|BD)?|(?:(?:DATE|TIMESTAMP|TIMESTAMP_NTZ) )?'[^'\\]*')`
	sqlOperator = `\s*(=|<>|!=|<=|>=|<|>)\s*`
)

// The forms of predicateHints that the protocol lists.
var (
	columnFirst  = regexp.MustCompile(`(?i)^` + sqlColumn + sqlOperator + sqlLiteral + `$`)
	literalFirst = regexp.MustCompile(`(?i)^` + sqlLiteral + sqlOperator + sqlColumn + `$`)
	nullTest     = regexp.MustCompile(`(?i)^` + sqlColumn + `\s+IS\s+(NOT\s+)?NULL$`)
)

var sqlOperators = map[string]string{
	"=": "equal", "<>": "equal", "!=": "equal", "<": "lessThan", "<=": "lessThanOrEqual", ">": "greaterThan", ">=": "greaterThanOrEqual",
}

// sqlHint turns one of predicateHints into the node that means the same.
func (c *compiler) sqlHint(text string) (n node) {
	text = strings.TrimSpace(text)
	for strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	var negated bool
	if match := nullTest.FindStringSubmatch(text); match != nil {
		n, negated = node{Op: "isNull", Children: []node{columnNode(match[1])}}, match[2] != ""
	} else if match := columnFirst.FindStringSubmatch(text); match != nil {
		n, negated = c.sqlComparison(match[1], sqlOperators[match[2]], match[3]), match[2] == "<>" || match[2] == "!="
	} else if match := literalFirst.FindStringSubmatch(text); match != nil {
		n, negated = c.sqlComparison(match[3], mirrored[sqlOperators[match[2]]], match[1]), match[2] == "<>" || match[2] == "!="
	}
	if negated {
		return node{Op: "not", Children: []node{n}}
	}
	return n
}

func columnNode(name string) node {
	if name[0] == '`' {
		name = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	return node{Op: "column", Name: name, ValueType: ownType}
}

// sqlComparison takes only the pairs of types that no engine casts in a way of its own.
func (c *compiler) sqlComparison(name, op, literal string) node {
	left, value, types := columnNode(name), strings.TrimRight(literal, "LBDlbd"), []string{"integer", "long", "decimal", "double"}
	if keyword, quoted, isText := strings.Cut(literal, "'"); isText {
		value, types = strings.TrimSuffix(quoted, "'"), []string{"timestamp", "timestamp_ntz"}
		switch strings.ToUpper(keyword) {
		case "":
			types = append(types, "date", "string")
		case "DATE ":
			types = append(types, "date")
		}
	}
	if col, _ := c.column(left); !slices.Contains(types, col.typ) {
		return node{}
	}
	return node{Op: op, Children: []node{left, {Op: "literal", Value: value, ValueType: ownType}}}
}
