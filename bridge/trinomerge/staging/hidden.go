package staging

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"

	"lakegate/internal/iceberg/lake"
)

// removeTimeout bounds tidying up, which goes on after the work's own context has ended.
const removeTimeout = 10 * time.Second

// hiddenName has the table's name, the second at which the build began, and a random number.
var hiddenName = regexp.MustCompile(`^(.+)__build_([0-9a-f]{9})[0-9a-f]{8}$`)

func hide(name lake.Name) lake.Name {
	name.Table += fmt.Sprintf("__build_%09x%08x", time.Now().Unix(), rand.Uint32())
	return name
}

// IsBuild reports whether a table is a build that has not been published.
func IsBuild(name lake.Name) bool { return hiddenName.MatchString(name.Table) }

// Builds gives a table's builds, under way or abandoned, with the time at which each began.
func (t *Trino) Builds(ctx context.Context, name lake.Name) (map[lake.Name]time.Time, error) {
	tables, err := t.Lake.Catalog.Tables(ctx, name.Namespace)
	builds := map[lake.Name]time.Time{}
	for _, other := range tables {
		if parts := hiddenName.FindStringSubmatch(other.Table); parts != nil && parts[1] == name.Table {
			began, _ := strconv.ParseInt(parts[2], 16, 64)
			builds[other] = time.Unix(began, 0)
		}
	}
	return builds, err
}

// Remove drops builds that can no longer be published.
func (t *Trino) Remove(ctx context.Context, builds map[lake.Name]time.Time) {
	for build := range builds {
		t.remove(ctx, build)
	}
}

// remove drops a hidden table. Publishing takes it out of the catalog too, so its files are deleted only after a drop that succeeded.
func (t *Trino) remove(ctx context.Context, hidden lake.Name) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	state, err := t.Lake.Catalog.Load(ctx, hidden, lake.State{})
	if err == nil {
		err = t.Lake.Catalog.Drop(ctx, hidden)
	}
	if err == nil {
		err = t.Lake.Store.List(ctx, state.Metadata.Location(), func(file lake.Object) error { return t.Lake.Store.Remove(ctx, file.Path) })
	}
	if err != nil && !errors.Is(err, lake.ErrNoTable) {
		slog.Warn("removing a build that was not published failed", "table", hidden.String(), "error", err)
	}
}
