package gold

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/sqllex"
	"lakegate/internal/sqlquote"
	"lakegate/internal/sqltables"
)

type reference = sqltables.Reference

// inLake gives a name as the lake has it, and reports whether it is in the lake's catalog.
func inLake(name sqltables.Name, catalog string) (lake.Name, bool) {
	return lake.Name{Namespace: name.Schema, Table: name.Table}, name.Catalog == "" || name.Catalog == catalog
}

// parse checks that a file's text is one query, and returns it without a closing semicolon, and what it reads.
// A name without a schema is left out, since Trino refuses it.
func parse(text string) (string, []reference, error) {
	tokens, err := sqllex.Tokens(strings.TrimRightFunc(text, unicode.IsSpace))
	if err != nil {
		return "", nil, err
	}
	for len(tokens) > 0 && tokens[len(tokens)-1].Is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	if len(tokens) == 0 {
		return "", nil, errors.New("it holds no query")
	}
	if first := tokens[0]; !first.Is("SELECT", "WITH", "VALUES", "TABLE", "(") {
		return "", nil, fmt.Errorf("line %d: it begins with %.40q: write only the SELECT, and lakegate makes the table or view", first.Line(text), first.Text)
	}
	for _, t := range tokens {
		if t.Is(";") {
			return "", nil, fmt.Errorf("line %d: more follows this semicolon, and a file holds one query", t.Line(text))
		}
	}
	return text[:tokens[len(tokens)-1].End()], slices.DeleteFunc(sqltables.Find(tokens), func(r reference) bool { return r.Schema == "" }), nil
}

// inlined returns the model with the query of each chosen view in place of that view's name, so that its tables can be pinned.
func (m *Model) inlined(catalog string, chosen func(*Model) bool) (*Model, error) {
	var problem error
	size := len(m.sql)
	sql := sqltables.Rewrite(m.sql, m.references, func(r reference) string {
		name, ours := inLake(r.Name, catalog)
		at := slices.IndexFunc(m.needs, func(need *Model) bool { return need.Name == name && need.View && chosen(need) })
		if !ours || r.Fixed || at < 0 || problem != nil {
			return ""
		}
		view, err := m.needs[at].inlined(catalog, chosen)
		if err != nil {
			problem = err
			return ""
		}
		size += len(view.sql)
		if size > maxQueryBytes {
			problem = fmt.Errorf("with the views that it reads it is longer than %d bytes: make tables of some of them", maxQueryBytes)
		}
		if r.Aliased {
			return "(" + oneLine(view.sql) + ")"
		}
		return "(" + oneLine(view.sql) + ") " + sqlquote.Name(name.Table)
	})
	if problem != nil {
		return nil, problem
	}
	whole := *m
	whole.sql, whole.references, problem = parse(sql)
	return &whole, problem
}

// oneLine drops a query's comments and line breaks, so that the lines of the query around it keep their numbers.
func oneLine(sql string) string {
	var text strings.Builder
	l, end := sqllex.New(sql), 0
	for token := l.Next(); token.Text != ""; token = l.Next() {
		if token.Start > end {
			text.WriteByte(' ')
		}
		text.WriteString(token.Text)
		end = token.End()
	}
	return text.String()
}
