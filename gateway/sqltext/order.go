package sqltext

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lakegate/internal/sqllex"
)

// quotedOrderBy finds a sort in a statement that a table function passes to another database.
var quotedOrderBy = regexp.MustCompile(`(?is)\border\b.*\bby\b`)

// OrderColumns returns the result's columns that a query is sorted by: rows that are equal in those may come in any
// order. With none, all rows may. ok is false unless that is sure, and every row must then stay where Trino put it.
func OrderColumns(sql string, names []string) (columns []int, ok bool) {
	tokens, err := sqllex.Tokens(sql)
	if err != nil || len(tokens) == 0 || !tokens[0].Is("SELECT", "WITH", "TABLE", "(") {
		return nil, false
	}
	depth, sortsInside := 0, false
	for i, token := range tokens {
		switch {
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
		case token.Is("ORDER") && depth == 0:
			return sortItems(sqllex.New(sql[tokens[i].End():]), names)
		case token.Is("ORDER") || quotedOrderBy.MatchString(token.Text):
			sortsInside = true
		}
	}
	return nil, !sortsInside
}

// sortItems reads what follows ORDER. It takes only items that are a column of the result, by its name or number.
func sortItems(l sqllex.Lexer, names []string) (columns []int, ok bool) {
	for more := l.Take("BY"); more; more = l.Take(",") {
		column, ok := resultColumn(l.Next(), names)
		if !ok {
			return nil, false
		}
		columns = append(columns, column)
		_ = l.Take("ASC") || l.Take("DESC")
		_ = l.Take("NULLS", "FIRST") || l.Take("NULLS", "LAST")
	}
	next := l.Next()
	return columns, len(columns) > 0 && (next.Text == "" || next.Is("LIMIT", "OFFSET", "FETCH"))
}

// resultColumn relies on Trino looking for a name among the result's columns first.
func resultColumn(token sqllex.Token, names []string) (int, bool) {
	if number, err := strconv.Atoi(token.Text); err == nil {
		return number - 1, number >= 1 && number <= len(names)
	}
	name := token.Name()
	// A column that Trino has named _col0 has no name in the query.
	if !token.IsName() || !isASCII(token.Text) || strings.HasPrefix(name, "_col") {
		return 0, false
	}
	same := func(other string) bool { return strings.EqualFold(other, name) }
	column := slices.IndexFunc(names, same)
	return column, column >= 0 && !slices.ContainsFunc(names[column+1:], same)
}
