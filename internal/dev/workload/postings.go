package workload

import (
	"math/rand/v2"
	"slices"
)

// The books. Between transactions, the amounts of Vouchers, VoucherLines and VoucherTaxes together sum to zero, and
// so do those of Journal alone. Each version of a row has a new random stamp.
var (
	Vouchers     = bookTable("voucher", "voucher_no")
	VoucherLines = bookTable("voucher_line", "voucher_no", "line_no")
	VoucherTaxes = bookTable("voucher_tax", "voucher_no")
	Journal      = bookTable("journal", "voucher_no", "line_no")
)

func bookTable(name string, keys ...string) *Table {
	t := &Table{Name: name, Keys: len(keys)}
	for _, key := range keys {
		t.Columns = append(t.Columns, Column{key, Integer, nil})
	}
	t.Columns = append(t.Columns, Column{"amount", Money, nil}, Column{"stamp", Integer, nil})
	return t
}

// Totals tell one state of a table of the books from all others. In SQL they are TotalsSQL.
type Totals struct{ Rows, Cents, Stamps int64 }

// TotalsSQL selects a table's Totals.
const TotalsSQL = "count(*), coalesce(sum(amount * 100), 0), coalesce(sum(stamp), 0)"

// After returns the totals that a change leaves.
func (t Totals) After(c Change) Totals { return t.add(c.Before, -1).add(c.After, 1) }

func (t Totals) add(row Row, sign int64) Totals {
	if row == nil {
		return t
	}
	return Totals{t.Rows + sign, t.Cents + sign*cents(row), t.Stamps + sign*int64(row[len(row)-1].(int32))}
}

func cents(row Row) int64 { return row[len(row)-2].(Decimal).Unscaled }

const (
	// maxClerks is the step between a clerk's voucher numbers.
	maxClerks = 16
	// A clerk changes only the latest openVouchers vouchers, and none of more than openLines lines.
	openVouchers, openLines = 20, 10
)

// A Clerk makes balanced transactions on the books. Clerks share no rows, so their transactions commit in any order.
type Clerk struct {
	random *rand.Rand
	// voucher and slot are the last that were used.
	voucher, slot int
	// open has the rows of each voucher that may yet change, as their latest changes. The header is first.
	open [][]Change
}

// NewClerk takes a number from 0 to 15 that no other clerk of these books has.
func NewClerk(seed uint64, number int) *Clerk {
	return &Clerk{random: rand.New(rand.NewPCG(seed, uint64(number))), voucher: number, slot: number}
}

// Transaction posts, corrects, renumbers or cancels a small voucher.
func (c *Clerk) Transaction() []Change {
	dice := c.random.IntN(100)
	if dice < 50 || len(c.open) == 0 {
		return c.Post(1 + c.random.IntN(openLines))
	}
	i := c.random.IntN(len(c.open))
	rows := c.open[i]
	switch {
	case dice < 70:
		return c.transfer(&rows[0], &rows[1])
	case dice < 80:
		return c.transfer(&rows[len(rows)-1], &rows[len(rows)-2])
	case dice < 90:
		moved := c.update(&rows[1], 0)
		moved.After[1] = moved.Before[1].(int32) + openLines
		return []Change{moved}
	}
	c.open = slices.Delete(c.open, i, i+1)
	for i, row := range rows {
		rows[i].Before, rows[i].After = row.After, nil
	}
	return rows
}

// Post enters a voucher with some lines, now and then a tax, and two entries in the journal.
func (c *Clerk) Post(lines int) []Change {
	c.voucher += maxClerks
	rows, total := make([]Change, 1, lines+4), int64(0)
	add := func(t *Table, key ...any) {
		amount := 1 + c.random.Int64N(10_000)
		rows, total = append(rows, c.insert(t, amount, key...)), total+amount
	}
	for line := range int32(lines) {
		add(VoucherLines, line+1)
	}
	if c.random.IntN(3) == 0 || lines > openLines {
		add(VoucherTaxes)
	}
	rows[0] = c.insert(Vouchers, -total)
	rows = append(rows, c.insert(Journal, total, int32(1)), c.insert(Journal, -total, int32(2)))
	if lines <= openLines {
		c.open = append(c.open[max(0, len(c.open)+1-openVouchers):], slices.Clone(rows))
	}
	return rows
}

// PostJournal enters one credit and some debits in the journal, and nothing in the other tables.
func (c *Clerk) PostJournal(debits int) []Change {
	c.voucher += maxClerks
	rows := []Change{c.insert(Journal, -100*int64(debits), int32(0))}
	for line := range int32(debits) {
		rows = append(rows, c.insert(Journal, 100, line+1))
	}
	return rows
}

func (c *Clerk) insert(t *Table, amount int64, key ...any) Change {
	c.slot += maxClerks
	return Change{Table: t, After: slices.Concat(Row{int32(c.voucher)}, key, Row{Decimal{amount, 2}, c.random.Int32()}), slot: c.slot}
}

func (c *Clerk) transfer(from, to *Change) []Change {
	amount := 1 + c.random.Int64N(10_000)
	return []Change{c.update(from, -amount), c.update(to, amount)}
}

// update adds to a row's amount.
func (c *Clerk) update(row *Change, amount int64) Change {
	row.Before = row.After
	row.After = slices.Concat(row.Before[:row.Table.Keys], Row{Decimal{cents(row.Before) + amount, 2}, c.random.Int32()})
	return *row
}
