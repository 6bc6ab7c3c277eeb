package demo

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/workload"
)

// joinOf gives every order line with its part's length, from wherever the two tables are.
func joinOf(orders, traits string) string {
	return fmt.Sprintf("SELECT o.%s, c.attr_value_numeric AS length FROM %s o LEFT JOIN %s c "+
		"ON c.contract = o.contract AND c.part_no = o.part_no AND c.characteristic_code = 'LENGTH'",
		strings.Join(workload.Orders.Names(), ", o."), orders, traits)
}

func summaryOf(join string) string {
	return "SELECT rowstate, count(*) AS lines, count(length) AS with_length FROM (" + join + ") j GROUP BY 1 ORDER BY 1"
}

func (d *Demo) silverOrders() string { return "lake." + d.site.Silver + ".orders_tab_dedup" }

func (d *Demo) login() []string {
	return []string{"LAKEGATE_URL=" + d.gateway, "LAKEGATE_TOKEN=" + d.token}
}

func (d *Demo) join(ctx context.Context) error {
	atSource := joinOf(d.site.Schema+".orders_tab", d.site.Schema+".inventory_part_char")
	inTrino := joinOf(d.silverOrders(), "tracka."+d.site.Schema+".inventory_part_char_live")
	want, err := site.Postgres(ctx, d.source.Role, atSource)
	if err != nil {
		return err
	}
	got, err := d.analyst.Notebook(ctx, d.gateway, d.token, inTrino)
	if err != nil {
		return err
	}
	if err := want.Equal(got); err != nil {
		return fmt.Errorf("the notebook's result: %w", err)
	}
	d.say("%-20s %5d rows  source = pandas\n`lakegate query` sums them up:", "the join", len(want))
	return d.query(ctx, summaryOf(atSource), summaryOf(inTrino))
}

func (d *Demo) query(ctx context.Context, atSource, inTrino string) error {
	table, err := d.site.Lakegate(ctx, d.login(), "query", inTrino)
	if err != nil {
		return err
	}
	d.say("%s", table)
	want, err := site.Postgres(ctx, d.source.Role, atSource)
	if err != nil {
		return err
	}
	text, err := d.site.Lakegate(ctx, d.login(), "query", inTrino, "--format", "csv")
	if err != nil {
		return err
	}
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		return err
	}
	var rows [][]any
	for _, line := range lines[min(1, len(lines)):] {
		rows = append(rows, []any{line[0], line[1], line[2]})
	}
	return want.Equal(site.RowsOf(rows))
}

// export sends the group at its latest complete cut, which comes a moment after the repair's proof.
func (d *Demo) export(ctx context.Context) error {
	var report string
	err := d.site.Await(ctx, func(ctx context.Context) (err error) {
		report, err = d.exportOnce(ctx)
		return err
	})
	d.say("%s", report)
	return err
}

func (d *Demo) exportOnce(ctx context.Context) (report string, err error) {
	export := append([]string{"export", "-c", d.site.Config(), "--to", d.site.ExportURL(), "--auth", "key"}, tableNames()...)
	if report, err = d.site.Lakegate(ctx, nil, export...); err != nil {
		return report, err
	}
	for _, t := range tables {
		copied, err := d.analyst.Delta(ctx, t.Name, t.Names())
		if err == nil {
			err = d.expected[t].Equal(copied)
		}
		if err != nil {
			return report, fmt.Errorf("the Delta copy of %s: %w", t.Name, err)
		}
		report += fmt.Sprintf("%-20s %5d rows  source = Delta\n", t.Name, len(copied))
	}
	return report, nil
}

func (d *Demo) showDelay(ctx context.Context) error {
	text, err := d.site.Lakegate(ctx, nil, "lag", "--json", "-c", d.site.Config())
	if err != nil {
		return err
	}
	var report struct {
		Tables []struct {
			Table  string
			TrackA *float64 `json:"track_a_after_t0_seconds"`
			Silver *float64 `json:"silver_after_t0_seconds"`
		}
	}
	if err := json.Unmarshal([]byte(text), &report); err != nil || len(report.Tables) != len(tables) {
		return fmt.Errorf("`lakegate lag` should report on %d tables, and says: %s", len(tables), text)
	}
	for _, t := range report.Tables {
		if t.TrackA == nil || t.Silver == nil {
			return fmt.Errorf("`lakegate lag` has no delay for %s", t.Table)
		}
		d.say("%-20s Track A %4.1f s   silver %4.1f s", t.Table, *t.TrackA, *t.Silver)
	}
	return nil
}
