package tracka

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"lakegate/bridge/change"
)

// maxName is the longest name that PostgreSQL doesn't cut.
const maxName = 63

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// list joins what item says of each column.
func list(columns []change.Column, item func(i int, c change.Column) string) string {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = item(i, c)
	}
	return strings.Join(items, ", ")
}

func names(columns []change.Column) string {
	return list(columns, func(_ int, c change.Column) string { return quote(c.Name) })
}

// evolve creates the table, or alters it, to fit the schema.
func (w *Writer) evolve(ctx context.Context, schema *change.Schema) error {
	old, existed := w.next.schema, w.next.hasTable()
	w.next.schema = schema
	var statements []string
	switch {
	case old == schema || !w.next.hasTable():
	case existed:
		if statements = alterations(w.next.target, old, schema); statements != nil {
			grants, err := w.viewGrants(ctx)
			if err != nil {
				return err
			}
			statements = append(statements, grants...)
		}
	default:
		target := &w.next.target
		target.Schema = cmp.Or(target.Schema, strings.ToLower(schema.Source.Schema), "public")
		if len(target.Schema) > maxName || strings.HasPrefix(target.Schema, "pg_") || target.Schema == "lakegate" || strings.ContainsRune(target.Schema, 0) {
			return change.Stopf("%q can't be the name of a schema in PostgreSQL. Nothing was lost. Name another in track_a.schema", target.Schema)
		}
		if err := createSchema(ctx, w.tx, target.Schema); err != nil {
			return err
		}
		statements = []string{creation(*target, schema), "CREATE " + view(*target, schema)}
	}
	for _, statement := range statements {
		if _, err := w.tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// viewGrants gives the statements that restore the rights on the view, which a change of type has to make anew.
func (w *Writer) viewGrants(ctx context.Context) ([]string, error) {
	rows, _ := w.tx.Query(ctx, `SELECT format('GRANT %s ON %s TO %s%s', privilege_type, c.oid::regclass,
			CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
		FROM pg_class c, aclexplode(c.relacl) WHERE c.oid = to_regclass($1) AND grantee <> c.relowner`, viewName(w.next.target))
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func definition(_ int, c change.Column) string { return quote(c.Name) + " " + typeName(c.Type) }

// creation leaves room in each page, so that most updates stay in it and spare the index.
func creation(target Target, schema *change.Schema) string {
	return fmt.Sprintf("CREATE TABLE %s (%s, %s, PRIMARY KEY (%s)) WITH (fillfactor = 90)",
		target.identifier(), list(schema.Columns, definition), list(ownColumns, definition), names(schema.KeyOnly()))
}

func viewName(target Target) string { return Target{target.Schema, target.Name + "_live"}.identifier() }

func view(target Target, schema *change.Schema) string {
	return fmt.Sprintf("VIEW %s AS SELECT %s FROM %s WHERE NOT __deleted", viewName(target), names(schema.Columns), target.identifier())
}

func alterations(target Target, old, schema *change.Schema) []string {
	var actions, statements []string
	for i, c := range schema.Columns {
		if i >= len(old.Columns) {
			actions = append(actions, "ADD COLUMN "+definition(i, c))
		} else if was := old.Columns[i]; typeName(was.Type) != typeName(c.Type) {
			actions = append(actions, fmt.Sprintf("ALTER COLUMN %s TYPE %s%s", quote(c.Name), typeName(c.Type), conversion(was, c.Type)))
			statements = []string{"DROP VIEW IF EXISTS " + viewName(target)}
		}
	}
	if len(actions) == 0 {
		return nil
	}
	return append(statements, "ALTER TABLE "+target.identifier()+" "+strings.Join(actions, ", "), "CREATE OR REPLACE "+view(target, schema))
}

// conversion turns stored values into the text that change.Value gives for new ones.
func conversion(from change.Column, to change.Type) string {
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
