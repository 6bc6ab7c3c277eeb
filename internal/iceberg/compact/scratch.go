package compact

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/sqlquote"
)

const (
	// scratchInfix stands between a table's name and a random number.
	scratchInfix = "__compact_"
	// removeTimeout bounds the cleanup, which goes on after an interrupt.
	removeTimeout = 30 * time.Second
)

// scratch is a staging table into which Trino writes another table's new files. It lies in that table's data folder and has
// its field ids, so the files can be moved to that table. It leaves the catalog first, since dropping it in Trino would
// delete them. For the same reason, only the process whose drop has succeeded deletes them.
type scratch struct {
	lake *lake.Lake
	view *snapshot.View
}

// newScratch first removes those that killed runs have left. What it returns must be removed even after an error.
func (e trino) newScratch(ctx context.Context, t *commit.Table) (*scratch, error) {
	opened, of := t.Lake(), t.View()
	name := lake.Name{Namespace: of.Name.Namespace, Table: fmt.Sprintf("%s%s%016x", of.Name.Table, scratchInfix, rand.Uint64())}
	s := &scratch{opened, snapshot.Blank(opened.Store, name)}
	siblings, err := opened.Catalog.Tables(ctx, name.Namespace)
	if err != nil {
		return s, err
	}
	for _, sibling := range siblings {
		if strings.HasPrefix(sibling.Table, of.Name.Table+scratchInfix) {
			(&scratch{opened, snapshot.Blank(opened.Store, sibling)}).remove(ctx)
		}
	}
	location := sqlquote.Literal(lake.DataFolder(of.State.Metadata) + "/" + scratchFolder(name))
	err = e.exec(ctx, of.Name, fmt.Sprintf("CREATE TABLE %s WITH (format = 'PARQUET', format_version = 2, location = %s) AS SELECT * FROM %s WITH NO DATA",
		e.config.Table(name), location, e.config.Table(of.Name)))
	if err != nil {
		return s, err
	}
	state, err := opened.Catalog.Load(ctx, name, lake.State{})
	if err != nil {
		return s, err
	}
	if updates := matchSchema(of, state.Metadata); len(updates) > 0 {
		_, err = opened.Catalog.Commit(ctx, name, state, updates)
	}
	return s, err
}

func scratchFolder(name lake.Name) string {
	return "compact-" + name.Table[strings.LastIndex(name.Table, scratchInfix)+len(scratchInfix):]
}

// matchSchema gives a new table the field ids and the sort order of another.
func matchSchema(of *snapshot.View, made table.Metadata) (updates []table.Update) {
	if own := made.CurrentSchema(); !own.Equals(of.Schema) {
		schema := iceberg.NewSchema(own.ID+1, of.Schema.Fields()...)
		updates = append(updates, table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(-1))
	}
	if order := of.State.Metadata.SortOrder(); !order.IsUnsorted() {
		updates = append(updates, table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(-1))
	}
	return updates
}

// release drops the table and leaves its data files.
func (s *scratch) release(ctx context.Context) error {
	if err := s.lake.Catalog.Drop(ctx, s.view.Name); err != nil {
		return fmt.Errorf("%w. Nothing was published; check that only one compaction of the table runs", err)
	}
	return s.removeFolder(ctx, lake.MetadataFolder(s.view.State.Metadata))
}

// remove drops the table with all its files, unless it was released. It spares a table of that name that isn't in a scratch
// folder.
func (s *scratch) remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	name := s.view.Name
	state, err := s.lake.Catalog.Load(ctx, name, lake.State{})
	if errors.Is(err, lake.ErrNoTable) || err == nil && path.Base(state.Metadata.Location()) != scratchFolder(name) {
		return
	}
	if err == nil {
		err = s.lake.Catalog.Drop(ctx, name)
	}
	if err == nil {
		err = s.removeFolder(ctx, state.Metadata.Location())
	}
	if err != nil {
		slog.Warn("removing a compaction's scratch table failed; the next compaction on Trino tries again", "table", name.String(), "error", err)
	}
}

func (s *scratch) removeFolder(ctx context.Context, folder string) error {
	return s.lake.Store.List(ctx, folder, func(file lake.Object) error { return s.lake.Store.Remove(ctx, file.Path) })
}

// IsScratch reports whether a name is that of a scratch table.
func IsScratch(name lake.Name) bool { return strings.Contains(name.Table, scratchInfix) }
