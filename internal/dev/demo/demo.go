// Package demo runs the whole path, from a source database to a notebook and to ADLS, and checks every copy against
// the source.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/workload"
)

var tables = []*workload.Table{workload.Orders, workload.PartTraits, workload.Costs}

func tableNames() (names []string) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

// A Demo is one run of the demo, on a site of its own.
type Demo struct {
	site *site.Site
	out  io.Writer

	workload *workload.Source
	source   *site.Source
	analyst  *site.Analyst
	gateway  string
	token    string
	// expected holds each table's rows once the source has stopped changing.
	expected map[*workload.Table]site.Rows
	past     moment
}

// New returns a demo that writes its progress and findings to out.
func New(s *site.Site, out io.Writer) *Demo {
	orders := workload.Orders
	return &Demo{
		site: s, out: out, expected: map[*workload.Table]site.Rows{},
		workload: workload.New(1, orders, orders, orders, orders, workload.PartTraits, workload.PartTraits, workload.Costs),
	}
}

// Run returns nil only if every comparison holds. It leaves lakegate running.
func (d *Demo) Run(ctx context.Context) (err error) {
	if d.analyst, err = d.site.NewAnalyst(); err != nil {
		return err
	}
	defer d.analyst.Close()
	steps := []struct {
		title string
		run   func(context.Context) error
	}{
		{"Fill an IFS-like source in PostgreSQL, and point Debezium at it", d.fillSource},
		{"Start `lakegate run`, and wait for the snapshot", d.start},
		{"Change the source, and kill -9 lakegate in mid-stream", d.change},
		{"Renumber order lines, so that each takes the key of the next", d.renumber},
		{"Compare Track A, and silver through Trino, with the source", d.compareTracks},
		{"Keep the group of orders as it was before the renumbering, and read that in Trino", d.cutAsOf},
		{"Change rows behind Debezium's back, and find them with `lakegate verify`", d.findMissed},
		{"Run `lakegate repair`, and compare again", d.repair},
		{"Join silver to Track A through the gateway", d.join},
		{"Export silver to ADLS (Azurite) as Delta, and read it with deltalake", d.export},
		{"Delay after T0: from the commit at the source until a change showed", d.showDelay},
	}
	for i, step := range steps {
		fmt.Fprintf(d.out, "\n[%d/%d] %s\n", i+1, len(steps), step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	fmt.Fprintln(d.out, "\nEvery copy equals the source, row for row.")
	return nil
}

func (d *Demo) say(format string, args ...any) {
	text := strings.TrimRight(fmt.Sprintf(format, args...), "\n")
	fmt.Fprintln(d.out, "      "+strings.ReplaceAll(text, "\n", "\n      "))
}

func (d *Demo) fillSource(ctx context.Context) (err error) {
	if d.source, err = d.site.NewSource(ctx, site.DDL(tables...)); err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, d.source.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Like Oracle, this table then leaves its large text out of the log when an update doesn't touch it.
	if _, err := conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s.%s REPLICA IDENTITY DEFAULT", d.site.Schema, workload.Costs.Name)); err != nil {
		return err
	}
	// Like Oracle, this one then checks its key at the end of a statement, not after each row.
	if _, err := conn.Exec(ctx, fmt.Sprintf(
		"ALTER TABLE %s.orders_tab DROP CONSTRAINT orders_tab_pkey, ADD PRIMARY KEY (order_no, line_no) DEFERRABLE", d.site.Schema)); err != nil {
		return err
	}
	for i, rows := range []int{5000, 3000, 200} {
		if err := workload.Apply(ctx, conn, d.site.Schema, d.workload.Fill(tables[i], rows)); err != nil {
			return err
		}
		d.say("%-20s %5d rows", tables[i].Name, rows)
	}
	for _, c := range []site.Connector{
		// verify waits for a heartbeat before it calls a row different.
		{Tables: []string{workload.Orders.Name, workload.Costs.Name}, Settings: map[string]string{"heartbeat.interval.ms": "1000"}},
		{Tables: []string{workload.PartTraits.Name}, Suffix: "_bare", Settings: site.WithoutSchemas},
	} {
		if _, err := d.source.Capture(ctx, d.site.Stack.Connect, c); err != nil {
			return err
		}
	}
	d.say("%s travels as JSON without schemas, and the others with them", workload.PartTraits.Name)
	return nil
}

func (d *Demo) config() site.Map {
	return site.Map{
		"gateway":  site.Map{"listen": strings.TrimPrefix(d.gateway, "http://"), "trino": d.site.Stack.Trino, "auth": "token"},
		"defaults": site.Map{"interval": "1s"},
		"groups":   site.Map{group: site.Map{"tables": []string{members[0].Name, members[1].Name}}},
		"catalogs": site.Map{"source": d.source.Catalog},
		// The bridge would otherwise repair by itself what the commands are to show.
		"source": site.Map{"unasked": "off"},
		// Without a schema, a timestamp is only a number.
		"tables": site.Map{workload.PartTraits.Name: site.Map{"columns": site.Map{"rowversion": "timestamp_us"}}},
	}
}

func (d *Demo) start(ctx context.Context) error {
	listen, err := stack.FreeAddress()
	if err != nil {
		return err
	}
	d.gateway = "http://" + listen
	if err := d.site.Configure(d.config()); err != nil {
		return err
	}
	token, err := d.site.Lakegate(ctx, nil, "token", "create", "analyst", "--operator", "-c", d.site.Config())
	if err != nil {
		return err
	}
	d.token = strings.TrimSpace(token)
	began := time.Now()
	if _, err := d.site.Start(); err != nil {
		return err
	}
	if err := d.awaitTrackA(ctx); err != nil {
		return err
	}
	d.say("the snapshot is in Track A after %.1f s", time.Since(began).Seconds())
	return nil
}

func (d *Demo) awaitTrackA(ctx context.Context) (err error) {
	for _, t := range tables {
		if d.expected[t], err = d.source.Table(ctx, t.Name, t.Names()); err != nil {
			return err
		}
		if err := d.site.AwaitRows(ctx, d.site.TrackATable, t.Name, t.Names(), d.expected[t]); err != nil {
			return errors.Join(err, d.source.Failures(ctx))
		}
	}
	return nil
}

func (d *Demo) change(ctx context.Context) error {
	const transactions = 900
	conn, err := pgx.Connect(ctx, d.source.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	counts, pace := map[string]int{}, time.NewTicker(15*time.Millisecond)
	defer pace.Stop()
	for i := range transactions {
		if i == transactions/3 {
			d.site.Kill()
			d.say("killed after %d transactions, and started again", i)
			if _, err := d.site.Start(); err != nil {
				return err
			}
		}
		changes := d.workload.Transaction()
		if err := workload.Apply(ctx, conn, d.site.Schema, changes); err != nil {
			return err
		}
		for _, c := range changes {
			counts[kind(c)]++
		}
		<-pace.C
	}
	d.say("%d transactions: %d inserts, %d updates, %d deletes, %d key changes",
		transactions, counts["insert"], counts["update"], counts["delete"], counts["move"])
	return nil
}

func kind(c workload.Change) string {
	switch {
	case c.Before == nil:
		return "insert"
	case c.After == nil:
		return "delete"
	case c.MovesKey():
		return "move"
	}
	return "update"
}

// renumber makes room for a new first line in some orders. Debezium sends a delete and a create for each line, so
// most keys get their new row before they lose the old one.
func (d *Demo) renumber(ctx context.Context) error {
	const statement = "UPDATE orders_tab SET line_no = line_no + 1 WHERE order_no < '*0000200'"
	if err := d.remember(ctx); err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, d.source.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "SET search_path = "+d.site.Schema); err != nil {
		return err
	}
	result, err := conn.Exec(ctx, statement)
	if err != nil {
		return err
	}
	if result.RowsAffected() == 0 {
		return errors.New("there was no order line to renumber")
	}
	d.say("%s\n%d lines have a new key", statement, result.RowsAffected())
	return nil
}

func (d *Demo) compareTracks(ctx context.Context) error {
	if err := d.awaitTrackA(ctx); err != nil {
		return fmt.Errorf("Track A: %w", err)
	}
	for _, t := range tables {
		if err := d.site.AwaitRows(ctx, d.site.SilverTable, t.Name, t.Names(), d.expected[t]); err != nil {
			return fmt.Errorf("silver: %w", err)
		}
		d.say("%-20s %5d rows  source = Track A = silver", t.Name, len(d.expected[t]))
	}
	return nil
}
