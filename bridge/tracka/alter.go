package tracka

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"lakegate/bridge/change"
)

// alteration is the DDL that turns a table of one schema into another. Where it can, it keeps each column and the view,
// since users' views, indexes and grants depend on them.
type alteration struct {
	// erased are set to null. The names in drops, and the first in each of renames, are those from before.
	erased, drops []string
	renames       [][2]string
	actions       []string
	newView       bool
}

func plan(old, schema *change.Schema) (a alteration) {
	kept := make([]bool, len(old.Columns))
	for _, c := range schema.Columns {
		i := old.Find(c.ID())
		// A column that was dropped and added again reuses the old one.
		if namesake := old.Index(c.Name); i < 0 && namesake >= 0 && schema.Find(old.Columns[namesake].ID()) < 0 &&
			typeName(old.Columns[namesake].Type) == typeName(c.Type) {
			i = namesake
		}
		if i < 0 {
			a.actions = append(a.actions, "ADD COLUMN "+definition(0, c))
			continue
		}
		kept[i] = true
		a.keep(old.Columns[i], c)
	}
	for i, c := range old.Columns {
		if !kept[i] {
			a.drops, a.newView = append(a.drops, c.Name), true
		}
	}
	return a
}

func (a *alteration) keep(was, c change.Column) {
	if !was.Blank && (c.Blank || was.ID() != c.ID()) {
		a.erased = append(a.erased, quote(was.Name))
	}
	if was.Name != c.Name {
		a.renames, was.Name = append(a.renames, [2]string{was.Name, c.Name}), c.Name
	}
	if typeName(was.Type) != typeName(c.Type) {
		a.actions = append(a.actions, fmt.Sprintf("ALTER COLUMN %s TYPE %s%s", quote(c.Name), typeName(c.Type), conversion(was, c.Type)))
		a.newView = true
	}
	if c.NullKey && !was.NullKey {
		a.actions = append(a.actions, "ALTER COLUMN "+quote(c.Name)+" DROP NOT NULL")
	}
}

// statements erase first: that takes longest, and doesn't lock readers out.
func (a *alteration) statements(target Target) (statements []string) {
	table := "ALTER TABLE " + target.identifier()
	if a.erased != nil {
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = NULL WHERE %s IS NOT NULL",
			target.identifier(), strings.Join(a.erased, " = NULL, "), strings.Join(a.erased, " IS NOT NULL OR ")))
	}
	if a.newView {
		statements = append(statements, "DROP VIEW IF EXISTS "+viewName(target))
	}
	for _, name := range a.drops {
		statements = append(statements, table+" DROP COLUMN "+quote(name))
	}
	rename := func(from, to string) {
		step := " RENAME COLUMN " + quote(from) + " TO " + quote(to)
		statements = append(statements, table+step, "ALTER VIEW IF EXISTS "+viewName(target)+step)
	}
	for i, names := range a.renames { // by way of another name, as two may swap theirs
		rename(names[0], fmt.Sprint("__renamed_", i))
	}
	for i, names := range a.renames {
		rename(fmt.Sprint("__renamed_", i), names[1])
	}
	if a.actions != nil {
		statements = append(statements, table+" "+strings.Join(a.actions, ", "))
	}
	return statements
}

// alter brings the table from an earlier schema to the writer's.
func (w *Writer) alter(ctx context.Context, old *change.Schema) error {
	target, schema := w.next.target, w.next.current
	a := plan(old, schema)
	statements := a.statements(target)
	if statements == nil {
		return nil
	}
	if moved := w.next.tableState.MovedRow; moved != nil {
		refit(schema, moved.Row)
	}
	grants, err := w.viewGrants(ctx)
	if err != nil {
		return err
	}
	if a.erased != nil {
		if err := w.exec(ctx, statements[0]); err != nil {
			return err
		}
		statements = statements[1:]
	}
	if err := w.shared.lockReadersOut(ctx); err != nil {
		return err
	}
	if hasNullKeys(schema) && !hasNullKeys(old) {
		if err := w.allowNullKeys(ctx, old); err != nil {
			return err
		}
	}
	if err := w.exec(ctx, statements...); err != nil {
		return err
	}
	if err := w.defineView(ctx); err != nil {
		return err
	}
	return w.exec(ctx, grants...)
}

// defineView takes the table's order of columns, since a view can only gain them at its end, as the table does.
func (w *Writer) defineView(ctx context.Context) error {
	target, schema := w.next.target, w.next.current
	rows, _ := w.tx.Query(ctx, `SELECT attname::text FROM pg_attribute WHERE attrelid = $1::regclass ORDER BY attnum`, target.identifier())
	order, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	columns := slices.SortedFunc(slices.Values(schema.Columns), func(a, b change.Column) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	return w.exec(ctx, "CREATE OR REPLACE "+view(target, columns))
}

// allowNullKeys replaces the primary key with a unique constraint.
func (w *Writer) allowNullKeys(ctx context.Context, schema *change.Schema) error {
	table := w.next.target.identifier()
	var name string
	if err := w.tx.QueryRow(ctx, `SELECT conname::text FROM pg_constraint WHERE conrelid = $1::regclass AND contype = 'p'`, table).Scan(&name); err != nil {
		return fmt.Errorf("finding its primary key: %w", err)
	}
	return w.exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s, ADD UNIQUE (%s)", table, quote(name), names(schema.KeyOnly())))
}

// viewGrants returns the statements that restore the rights on the view, which a change of type has to make anew.
func (w *Writer) viewGrants(ctx context.Context) ([]string, error) {
	rows, _ := w.tx.Query(ctx, `SELECT format('GRANT %s ON %s TO %s%s', privilege_type, c.oid::regclass,
			CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
		FROM pg_class c, aclexplode(c.relacl) WHERE c.oid = to_regclass($1) AND grantee <> c.relowner`, viewName(w.next.target))
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// conversion turns stored values into what change.Value gives for new ones.
func conversion(from change.Column, to change.Type) string {
	if from.Type.Kind == change.Double && to.Kind == change.Decimal { // a cast would keep 15 digits
		return " USING " + quote(from.Name) + "::text::numeric"
	}
	form, special := textForms[from.Type.Kind]
	if from.Type.List {
		form, special = "to_json(%[1]s)::text", true
	}
	if to.Kind != change.String || !special {
		return ""
	}
	return " USING " + fmt.Sprintf(form, quote(from.Name))
}

var textForms = map[change.Kind]string{
	change.Float:       "%[1]s::float8::text",
	change.Decimal:     "trim_scale(%[1]s)::text",
	change.Date:        "to_json(%[1]s) #>> '{}'",
	change.Timestamp:   "to_json(%[1]s) #>> '{}'",
	change.Timestamptz: "(to_json(%[1]s AT TIME ZONE 'UTC') #>> '{}') || CASE WHEN isfinite(%[1]s) THEN 'Z' ELSE '' END",
	change.Binary:      `replace(encode(%[1]s, 'base64'), E'\n', '')`,
}
