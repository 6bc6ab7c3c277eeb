// Package pattern matches table names against patterns such as order_*.
//
// A * stands for any text, and no other character is special, since names may hold ? [ $ and #. Letter case is ignored.
package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// Is reports whether text is a pattern, and not a plain name.
func Is(text string) bool { return strings.Contains(text, "*") }

// Match reports whether a name matches a pattern, or equals a plain name.
func Match(pattern, name string) bool {
	parts := strings.Split(strings.ToLower(pattern), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(name), parts[0])
	if len(parts) == 1 || !ok {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

// MatchTable is Match for tables of the lake: a pattern stays within its namespace, and one without a dot matches short names only.
func MatchTable(pattern, table string) bool {
	namespace := func(name string) string { return name[:strings.LastIndexByte(name, '.')+1] }
	return strings.EqualFold(namespace(pattern), namespace(table)) && Match(pattern, table)
}

// Overlap reports whether some name matches both patterns.
func Overlap(a, b string) bool {
	if !Is(a) || !Is(b) {
		return Match(a, b) || Match(b, a)
	}
	x, y := strings.Split(strings.ToLower(a), "*"), strings.Split(strings.ToLower(b), "*")
	endX, endY := x[len(x)-1], y[len(y)-1]
	return (strings.HasPrefix(x[0], y[0]) || strings.HasPrefix(y[0], x[0])) && (strings.HasSuffix(endX, endY) || strings.HasSuffix(endY, endX))
}

// Expand replaces each pattern with the known names that match it, and drops repeats. A plain name stays as it is, known or not.
// A pattern that matches nothing is an error.
func Expand(given, known []string) (names []string, err error) {
	seen := map[string]bool{}
	for _, text := range given {
		found := []string{text}
		if Is(text) {
			found = slices.DeleteFunc(slices.Clone(known), func(name string) bool { return !Match(text, name) })
		}
		if len(found) == 0 {
			err = errors.Join(err, fmt.Errorf("%.80q matches no table: check the pattern, and which lake this is", text))
		}
		for _, name := range found {
			if lower := strings.ToLower(name); !seen[lower] {
				seen[lower], names = true, append(names, name)
			}
		}
	}
	return names, err
}

// Matching returns the patterns among keys that match any of the names, the most specific first: that with the most
// characters other than *. Equal ones are in alphabetical order.
func Matching(keys iter.Seq[string], names ...string) (found []string) {
	for key := range keys {
		if Is(key) && slices.ContainsFunc(names, func(name string) bool { return Match(key, name) }) {
			found = append(found, key)
		}
	}
	fixed := func(key string) int { return utf8.RuneCountInString(key) - strings.Count(key, "*") }
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(cmp.Compare(fixed(b), fixed(a)), strings.Compare(a, b)) })
	return found
}
