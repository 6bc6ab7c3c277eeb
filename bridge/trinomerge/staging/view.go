package staging

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/bridge/change"
	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/sqlquote"
)

const viewFormat = 1

// viewMark is the comment by which lakegate knows its views, and what they were made from.
var viewMark = regexp.MustCompile(`COMMENT 'Kept by lakegate: format (\d+), definition ([0-9a-f]+)'`)

func (t *Trino) viewCatalog() string {
	return strings.ToLower(cmp.Or(t.Config.ViewCatalog, t.Config.LakeCatalog()))
}

// ViewName is the full, quoted name of one of lakegate's views.
func (t *Trino) ViewName(name lake.Name) string {
	return sqlquote.Name(t.viewCatalog(), name.Namespace, name.Table)
}

// Definition returns a hash of what one of lakegate's views was made from, or "" if there is no view. Another program's is commit.ErrForeign.
func (t *Trino) Definition(ctx context.Context, name lake.Name) (string, error) {
	var text string
	err := t.Row(ctx, "SHOW CREATE VIEW "+t.ViewName(name), &text)
	if Missing(err) || connect.TrinoErrorName(err) == "NOT_SUPPORTED" { // the latter for a table
		return "", nil
	}
	if err != nil {
		return "", err
	}
	mark := viewMark.FindStringSubmatch(text)
	if mark == nil {
		return "", fmt.Errorf("%s is a view, and %w", t.ViewName(name), commit.ErrForeign)
	}
	if format, _ := strconv.Atoi(mark[1]); format != viewFormat {
		return "", change.Stopf("the view %s has format %s, and this lakegate knows format %d: upgrade lakegate", name, mark[1], viewFormat)
	}
	return mark[2], nil
}

// EnsureView makes a name a view of the query, and reports whether it wasn't that already. A view's columns are fixed
// when it is made, so it is recreated whenever its basis differs. It replaces a lakegate table of that name;
// another program's table or view is commit.ErrForeign.
func (t *Trino) EnsureView(ctx context.Context, name lake.Name, query, basis string) (changed bool, err error) {
	table, err := t.Table(ctx, name)
	if err != nil {
		return false, err
	}
	was, err := t.Definition(ctx, name)
	hash := fmt.Sprintf("%.12x", sha256.Sum256([]byte(query+"\x00"+basis)))
	if err != nil || was == hash && table == nil {
		return false, err
	}
	if table == nil {
		return true, t.createView(ctx, name, query, hash)
	}
	if err := checkNoNamedCut(table); err != nil {
		return false, err
	}
	// The table goes only once it is sure that the view can be made.
	trial := name
	if t.viewCatalog() == t.Config.LakeCatalog() {
		trial.Table += "__trial"
		if _, err := t.Definition(ctx, trial); err != nil {
			return false, err
		}
	}
	if err := t.createView(ctx, trial, query, hash); err != nil {
		return false, err
	}
	if _, err := t.Exec(ctx, "DROP TABLE IF EXISTS "+t.Config.Table(name)); err != nil || trial == name {
		return true, err
	}
	return true, errors.Join(t.createView(ctx, name, query, hash), t.DropView(ctx, trial))
}

// checkNoNamedCut refuses to drop a table that a named cut needs.
func checkNoNamedCut(table *commit.Table) error {
	view := table.View()
	tags, err := cut.Tags(view.State.Metadata)
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		if tag := tags[name]; tag.Kind == cut.Named && !tag.Expired(time.Now()) {
			return change.Stopf("%s can't become a view, since it holds the cut %s of group %s.\n"+
				"Nothing was lost. Keep it in another lane than on-read, or delete that cut with `lakegate cut delete`", view.Name, name, tag.Group)
		}
	}
	return err
}

func (t *Trino) createView(ctx context.Context, name lake.Name, query, hash string) error {
	err := t.create(ctx, t.viewCatalog(), name.Namespace,
		fmt.Sprintf("CREATE OR REPLACE VIEW %s COMMENT 'Kept by lakegate: format %d, definition %s' AS %s", t.ViewName(name), viewFormat, hash, query))
	if connect.TrinoErrorName(err) == "NOT_SUPPORTED" && strings.Contains(strings.ToLower(err.Error()), "view") {
		return change.Stopf("Trino's catalog %s can't hold the view %s (%w).\nNothing was lost. Set trino.view_catalog to a catalog that can, "+
			"such as one on a Hive metastore, or keep %s as a table", t.viewCatalog(), name, err, name)
	}
	return err
}

// DropView removes one of lakegate's views, if it is there. Another program's is commit.ErrForeign.
func (t *Trino) DropView(ctx context.Context, name lake.Name) error {
	was, err := t.Definition(ctx, name)
	if err == nil && was != "" {
		_, err = t.Exec(ctx, "DROP VIEW IF EXISTS "+t.ViewName(name))
	}
	return err
}
