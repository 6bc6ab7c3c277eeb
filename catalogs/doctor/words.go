package doctor

import (
	"time"

	"lakegate/catalogs/prose"
)

// Count is prose.Count.
func Count(n int, noun string) string { return prose.Count(n, noun) }

// Span is prose.Span.
func Span(length time.Duration) string { return prose.Span(length) }

// Some is prose.Some.
func Some(names []string) string { return prose.Some(names) }
