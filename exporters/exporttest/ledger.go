package exporttest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// Months is how many a Ledger's times span.
const Months = 120

// Month is the start of one of them, counted from 0.
func Month(n int) time.Time { return time.Date(2016, time.Month(1+n), 1, 0, 0, 0, 0, time.UTC) }

// Entry is a row of a Ledger.
type Entry struct {
	ID   int64
	Note string
	// Booked is in microseconds.
	Booked int64
}

// Ledger is a table with the columns id, note, some that are always null, and booked. Its rows come in random order.
type Ledger struct {
	*commit.Table
	// Entries has the rows of each file, deleted ones too, by path.
	Entries map[string][]Entry

	t      testing.TB
	random *rand.Rand
	lastID int64
}

// NewLedger creates one, with a null column of each given name.
func NewLedger(t testing.TB, opened *lake.Lake, name lake.Name, seed uint64, blanks ...string) *Ledger {
	types := iceberg.PrimitiveTypes
	fields := []iceberg.NestedField{{ID: 1, Name: "id", Type: types.Int64}, {ID: 2, Name: "note", Type: types.String}}
	for _, blank := range blanks {
		fields = append(fields, iceberg.NestedField{ID: len(fields) + 1, Name: blank, Type: types.Int64})
	}
	fields = append(fields, iceberg.NestedField{ID: len(fields) + 1, Name: "booked", Type: types.TimestampTz})
	table, err := commit.Create(t.Context(), opened, name, iceberg.NewSchema(0, fields...), nil)
	require.NoError(t, err)
	table.Sortable = true
	return &Ledger{Table: table, Entries: map[string][]Entry{}, t: t, random: rand.New(rand.NewPCG(seed, seed))}
}

// Blanks names so many columns.
func Blanks(count int) (names []string) {
	for n := range count {
		names = append(names, fmt.Sprint("blank_", n))
	}
	return names
}

// SortBy sets the table's sort order, and rewrites nothing.
func (l *Ledger) SortBy(column string) {
	field, _ := l.View().Schema.FindFieldByName(column)
	require.NoError(l.t, l.SetOrder(l.t.Context(), []sortorder.Column{{Field: field}}, nil))
}

// New makes up entries whose notes don't compress well.
func (l *Ledger) New(count int) (entries []Entry) {
	for range count {
		l.lastID++
		var note []byte
		for range 8 {
			note = strconv.AppendUint(note, l.random.Uint64(), 36)
		}
		entries = append(entries, Entry{l.lastID, string(note), Month(0).UnixMicro() + l.random.Int64N(Month(Months).Sub(Month(0)).Microseconds())})
	}
	return entries
}

// Live returns the entries of some files that aren't deleted.
func (l *Ledger) Live(files ...*snapshot.File) (entries []Entry) {
	for _, file := range files {
		deleted, err := l.View().Deleted(l.t.Context(), file)
		require.NoError(l.t, err)
		for position, entry := range l.Entries[file.Path] {
			if !deleted.Contains(uint64(position)) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// InMonth counts the live entries of a month.
func (l *Ledger) InMonth(n int) int {
	from, to := Month(n).UnixMicro(), Month(n+1).UnixMicro()
	return len(slices.DeleteFunc(l.Live(l.View().Files...), func(e Entry) bool { return e.Booked < from || e.Booked >= to }))
}

// Change deletes about so many rows at random, and adds entries as one unsorted file.
func (l *Ledger) Change(deletes int, entries []Entry) {
	change := commit.Change{Deletes: map[string]*roaring64.Bitmap{}}
	var rows int64
	for _, file := range l.View().Files {
		rows += file.Rows
	}
	for range min(int64(deletes), rows) {
		files, position := l.View().Files, l.random.Int64N(rows)
		for position >= files[0].Rows {
			files, position = files[1:], position-files[0].Rows
		}
		if change.Deletes[files[0].Path] == nil {
			change.Deletes[files[0].Path] = roaring64.New()
		}
		change.Deletes[files[0].Path].Add(uint64(position))
	}
	if len(entries) > 0 {
		change.Files = l.write(l.NewWriter(l.t.Context(), nil), entries)
	}
	require.NoError(l.t, l.Commit(l.t.Context(), change))
}

// Replace puts entries in the place of some files, in so many new ones: by time if the table has an order, and else shuffled.
func (l *Ledger) Replace(old []*snapshot.File, entries []Entry, files int) {
	view, change := l.View(), commit.Change{Replaces: old}
	order := sortorder.Of(view.State.Metadata, view.Schema)
	l.random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	if order.ID != 0 {
		slices.SortStableFunc(entries, func(a, b Entry) int { return int(a.Booked - b.Booked) })
	}
	for part := range slices.Chunk(entries, max(1, (len(entries)+files-1)/files)) {
		writer := l.NewWriter(l.t.Context(), nil)
		if order.ID != 0 {
			writer.InRun(order, strconv.FormatInt(view.ID, 36))
		}
		change.Files = append(change.Files, l.write(writer, part)...)
	}
	require.NoError(l.t, l.Commit(l.t.Context(), change))
}

// Compact rewrites some files, and changes no row.
func (l *Ledger) Compact(old []*snapshot.File, files int) { l.Replace(old, l.Live(old...), files) }

func (l *Ledger) write(writer *commit.Writer, entries []Entry) []*snapshot.File {
	schema, err := snapshot.ArrowSchema(l.View().Schema)
	require.NoError(l.t, err)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for i, column := range builder.Fields() {
		for _, entry := range entries {
			switch {
			case schema.Field(i).Name == "id":
				column.(*array.Int64Builder).Append(entry.ID)
			case schema.Field(i).Name == "note":
				column.(*array.StringBuilder).Append(entry.Note)
			case schema.Field(i).Name == "booked":
				column.(*array.TimestampBuilder).Append(arrow.Timestamp(entry.Booked))
			default:
				column.AppendNull()
			}
		}
	}
	_, err = writer.Write(builder.NewRecordBatch())
	require.NoError(l.t, err)
	files, err := writer.Close()
	require.NoError(l.t, err)
	l.Entries[files[0].Path] = slices.Clone(entries)
	return files
}
