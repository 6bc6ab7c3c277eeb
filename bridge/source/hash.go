package source

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"lakegate/bridge/change"
)

// A row's hash is the start of the MD5 of its columns' texts, joined by "|". Null is the empty text, and a text that could be
// empty or hold a "|" is framed, so no two rows have the same text. Both the SQL and the Go for it are in this file.
const (
	hashVersion = 1
	// hashDigits of hex fit a signed 64-bit integer in every database.
	hashDigits = 15
	// groupSize bounds the arguments of a function and the length of a text. A wider row is hashed in groups, and then their
	// digests are.
	groupSize = 48
)

// Sum is the count of some rows, and the sum of their hashes modulo 2^64.
type Sum struct {
	Rows int64  `json:"rows"`
	Hash uint64 `json:"hash"`
}

// Add counts a row.
func (s *Sum) Add(hash uint64) { s.Merge(Sum{1, hash}) }

// Remove undoes Add.
func (s *Sum) Remove(hash uint64) { s.Merge(Sum{-1, -hash}) }

// Merge counts the rows of another sum.
func (s *Sum) Merge(other Sum) { s.Rows, s.Hash = s.Rows+other.Rows, s.Hash+other.Hash }

// Rounds reports whether the hashes ignore digits or infinities that Iceberg can't hold and Track A can.
func (s *Selection) Rounds() bool {
	return slices.ContainsFunc(s.hashed(), s.rounds)
}

// Exact is the same selection with hashes that round nothing.
func (s *Selection) Exact() *Selection {
	exact := *s
	exact.exact = true
	return &exact
}

func (s *Selection) rounds(column int) bool {
	c := &s.Columns[column]
	if s.exact || c.source.rounded == nil || !c.asIs() || slices.Contains(s.Key, column) {
		return false
	}
	natural := c.source.Field.Type
	return natural.Kind != change.Decimal || natural.Unbounded || natural.Scale > c.Type.Scale
}

// hashed are the columns that the copies have and that can be compared, and those of the key.
func (s *Selection) hashed() (columns []int) {
	for i, c := range s.Columns {
		if c.Skipped == "" && c.Stored >= 0 || slices.Contains(s.Key, i) {
			columns = append(columns, i)
		}
	}
	return columns
}

func (s *Selection) hashSQL() string { return s.digestSQL(s.hashed()) }

func (s *Selection) digestSQL(columns []int) string {
	d := s.Table.db.dialect
	parts := make([]string, len(columns))
	for i, column := range columns {
		c := &s.Columns[column]
		parts[i] = c.source.hashed
		if s.rounds(column) {
			parts[i] = c.source.rounded(c.Type.Scale)
		}
	}
	if len(parts) > groupSize {
		var groups []string
		for group := range slices.Chunk(parts, groupSize) {
			groups = append(groups, d.md5(group))
		}
		parts = groups
	}
	return d.integer(d.md5(parts))
}

// hasIntegerKey reports whether a key's bucket needs no digest.
func (s *Selection) hasIntegerKey() bool {
	natural := s.Columns[s.Key[0]].source.Field.Type
	return len(s.Key) == 1 && !natural.List && (natural.Kind == change.Int || natural.Kind == change.Long)
}

func (s *Selection) bucketSQL(buckets int) string {
	switch {
	case buckets == 1:
		return "0"
	case s.hasIntegerKey():
		return fmt.Sprintf("COALESCE(ABS(MOD(%s, %d)), 0)", s.Columns[s.Key[0]].source.name, buckets)
	}
	return fmt.Sprintf("MOD(%s, %d)", s.digestSQL(s.Key), buckets)
}

// Hasher computes from a copy's values what the source computes from its own. It serves one goroutine.
type Hasher struct {
	selection *Selection
	columns   []int
	rounds    []bool
	// plain has, for each column, the kind of the values that need no conversion, or Null.
	plain        []change.Kind
	integerKey   bool
	text, groups []byte
}

// NewHasher returns a Hasher of the selection's rows.
func (s *Selection) NewHasher() *Hasher {
	h := &Hasher{selection: s, columns: s.hashed(), integerKey: s.hasIntegerKey()}
	for i := range s.Columns {
		h.rounds, h.plain = append(h.rounds, s.rounds(i)), append(h.plain, s.plainKind(i))
	}
	return h
}

func (s *Selection) plainKind(column int) change.Kind {
	switch c := &s.Columns[column]; {
	case s.rounds(column) || c.source.canonical != nil || c.back != nil || !c.asIs() || c.Type.List:
		return change.Null
	case c.Type.Kind == change.Int:
		return change.Long
	default:
		return c.Type.Kind
	}
}

// Row hashes a row. It ignores the cells of new and skipped columns.
func (h *Hasher) Row(row []change.Value) uint64 {
	return h.digest(h.columns, func(i int) *change.Value { return &row[h.columns[i]] })
}

// Bucket is that of a key, among so many.
func (h *Hasher) Bucket(key []change.Value, buckets int) int {
	if h.integerKey {
		v, _ := h.selection.Columns[h.selection.Key[0]].original(key[0])
		rest := int(v.N % int64(buckets))
		return max(rest, -rest)
	}
	return int(h.digest(h.selection.Key, func(i int) *change.Value { return &key[i] }) % uint64(buckets))
}

func (h *Hasher) digest(columns []int, value func(i int) *change.Value) uint64 {
	h.text, h.groups = h.text[:0], h.groups[:0]
	for i, column := range columns {
		h.appendCell(column, value(i))
		if (i+1)%groupSize != 0 && i+1 < len(columns) {
			h.text = append(h.text, '|')
		} else if len(columns) > groupSize {
			h.groups = append(appendMD5(h.groups, h.text), '|')
			h.text = h.text[:0]
		}
	}
	text := h.text
	if len(columns) > groupSize {
		text = h.groups[:len(h.groups)-1]
	}
	digest := md5.Sum(text)
	return binary.BigEndian.Uint64(digest[:]) >> (64 - 4*hashDigits)
}

func appendMD5(b, text []byte) []byte {
	digest := md5.Sum(text)
	return hex.AppendEncode(b, digest[:])
}

func (h *Hasher) appendCell(column int, v *change.Value) {
	c := &h.selection.Columns[column]
	if v.Kind == h.plain[column] && v.Kind != change.Null {
		h.appendText(c.source, v)
		return
	}
	converted := c.Canonical(*v)
	if converted.Kind == change.Null {
		return
	}
	if h.rounds[column] {
		converted, _ = c.Type.Round(converted)
	}
	if original, ok := c.original(converted); ok {
		h.appendText(c.source, &original)
	} else {
		h.text = append(h.text, 0xff) // no text of the source's has this byte
	}
}

func (h *Hasher) appendText(c *Column, v *change.Value) {
	start := len(h.text)
	h.text = c.format(h.text, *v)
	switch c.frame {
	case counted:
		var space [24]byte
		h.text = slices.Insert(h.text, start, append(strconv.AppendInt(space[:0], int64(len(h.text)-start), 10), ':')...)
	case digested:
		h.text = appendMD5(h.text[:start], h.text[start:])
	}
}
