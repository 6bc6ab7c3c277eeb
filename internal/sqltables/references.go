// Package sqltables finds the tables that a query reads: in its text, and in Trino's plan, which sees through views.
package sqltables

import (
	"slices"
	"strings"

	"lakegate/internal/sqllex"
)

// A Name is a table's or a view's, in lower case. A part that the query leaves out is empty.
type Name struct{ Catalog, Schema, Table string }

// A Reference is a Name where a query has it.
type Reference struct {
	Name
	// Fixed is set if the query itself asks for a snapshot or a time, and Aliased if it gives the table another name.
	Fixed, Aliased bool

	start, end int
	// prefix makes a query of TABLE name and of TABLE(name), which take no version and no alias.
	prefix string
}

// level is what is known within one pair of brackets.
type level struct {
	// selects tells a query's FROM from that in extract(day FROM x).
	selects, inFrom bool
	// queries are the names that a WITH has defined so far, and defining is the one whose query comes next.
	queries           []string
	defining          string
	inWith, recursive bool
}

// Find returns the names that stand where a table may: after FROM, JOIN or TABLE, or a comma of a FROM.
// It leaves out those that a WITH defines.
func Find(tokens []sqllex.Token) (found []Reference) {
	levels, expected := []level{{}}, false
	for i, t := range tokens {
		here, wasExpected := &levels[len(levels)-1], expected
		expected = false
		switch {
		case at(tokens, i-1).Is(".") && !isNumber(at(tokens, i-2)): // a part of a name, and not what follows 100.
		case t.Is("(", "["):
			expected = wasExpected
			levels = append(levels, level{inFrom: wasExpected})
		case t.Is(")", "]") && len(levels) > 1:
			levels = levels[:len(levels)-1]
			if outer := &levels[len(levels)-1]; outer.defining != "" && !at(tokens, i+1).Is("AS") {
				outer.queries, outer.defining = append(outer.queries, outer.defining), ""
			}
		case t.Is("SELECT"):
			*here = level{selects: true, queries: here.queries}
		case t.Is("FROM") && (here.selects && !tokens[i-1].Is("DISTINCT") || at(tokens, i-1).Is("(") && at(tokens, i-2).Is("NEAREST")):
			here.inFrom, expected = true, true
		case t.Is("JOIN", "TABLE"), t.Is(",") && here.inFrom:
			expected = true
		case t.Is("WITH") && !at(tokens, i+1).Is("ORDINALITY"):
			here.inFrom, here.inWith, here.recursive = false, true, at(tokens, i+1).Is("RECURSIVE")
		case t.Is("WHERE", "GROUP", "HAVING", "ORDER", "UNION", "INTERSECT", "EXCEPT", "VALUES"), t.Is("WINDOW") && at(tokens, i+2).Is("AS"):
			here.inFrom = false
		case wasExpected:
			if r, ok := referenceAt(tokens[i:]); ok && !isDefined(levels, r.Name) {
				if tokens[i-1].Is("TABLE") {
					r.start, r.prefix = tokens[i-1].Start, "SELECT * FROM "
				} else if tokens[i-1].Is("(") && at(tokens, i-2).Is("TABLE") { // a table function's argument
					r.prefix = "SELECT * FROM "
				}
				found = append(found, r)
			}
		case here.inWith && t.IsName() && tokens[i-1].Is("WITH", "RECURSIVE", ",") && at(tokens, i+1).Is("AS", "("):
			here.defining = t.Name()
		}
	}
	return found
}

func isNumber(t sqllex.Token) bool { return t.Text != "" && '0' <= t.Text[0] && t.Text[0] <= '9' }

// at returns an empty token before the first and after the last.
func at(tokens []sqllex.Token, i int) sqllex.Token {
	if 0 <= i && i < len(tokens) {
		return tokens[i]
	}
	return sqllex.Token{}
}

func isDefined(levels []level, name Name) bool {
	return name.Schema == "" && slices.ContainsFunc(levels, func(l level) bool {
		return slices.Contains(l.queries, name.Table) || l.recursive && l.defining == name.Table
	})
}

func referenceAt(tokens []sqllex.Token) (Reference, bool) {
	parts, n := []string{"", "", tokens[0].Name()}, 1
	for at(tokens, n).Is(".") && at(tokens, n+1).IsName() {
		parts, n = append(parts[1:], tokens[n+1].Name()), n+2
	}
	if !tokens[0].IsName() || n > 5 || at(tokens, n).Is("(") { // the last is a function
		return Reference{}, false
	}
	return Reference{
		Name: Name{parts[0], parts[1], parts[2]}, Fixed: at(tokens, n).Is("FOR"), Aliased: isAlias(tokens[n:]),
		start: tokens[0].Start, end: tokens[n-1].End(),
	}, true
}

func isAlias(tokens []sqllex.Token) bool {
	next := at(tokens, 0)
	return next.IsName() && !next.Is(
		"JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "ON", "USING", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER",
		"OFFSET", "LIMIT", "FETCH", "UNION", "INTERSECT", "EXCEPT", "TABLESAMPLE", "MATCH_RECOGNIZE", "FOR")
}

// Rewrite substitutes what replace returns for each reference, unless that is empty. It may be anything that can follow FROM.
func Rewrite(sql string, references []Reference, replace func(Reference) string) string {
	var text strings.Builder
	done := 0
	for _, r := range references {
		if replacement := replace(r); replacement != "" {
			text.WriteString(sql[done:r.start] + r.prefix + replacement)
			done = r.end
		}
	}
	return text.String() + sql[done:]
}
