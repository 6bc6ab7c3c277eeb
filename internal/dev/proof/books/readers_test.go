//go:build integration

package books

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/catalogs"
	"lakegate/catalogs/connect"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/workload"
	"lakegate/internal/iceberg/lake"
)

// A relation says what to write after FROM for a table.
type relation func(table string) string

// totalsOf is one query whose rows statesOf takes.
func totalsOf(label string, tables []*workload.Table, from relation) string {
	return strings.Join(totalsOfEach(label, tables, from), " UNION ALL ")
}

func totalsOfEach(label string, tables []*workload.Table, from relation) (queries []string) {
	for _, t := range tables {
		queries = append(queries, fmt.Sprintf("SELECT '%s', '%s', %s FROM %s", label, t.Name, workload.TotalsSQL, from(t.Name)))
	}
	return queries
}

func version(cut string) string {
	if cut == "" {
		return ""
	}
	return " FOR VERSION AS OF '" + cut + "'"
}

// silverAt and historyAt read at a cut, or for "" the tables as they stand.
func (r *run) silverAt(cut string) relation {
	return func(table string) string { return "lake." + r.site.Silver + "." + table + "_dedup" + version(cut) }
}

func (r *run) historyAt(cut string) relation {
	return func(table string) string {
		return "lake." + r.site.Silver + "." + table + "_history" + version(cut) + " WHERE __valid_to IS NULL"
	}
}

// trackA keeps its connection, which costs more than many reads.
func (r *run) trackA(name string, s *site.Site, tables []*workload.Table, pause time.Duration) *reader {
	conn, err := pgx.Connect(r.Context(), s.Stack.TrackAReader.URL)
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, conn.Close(context.Background())) })
	query := totalsOf("", tables, func(table string) string { return s.Schema + "." + table + "_live" })
	return &reader{name: name, pause: pause, read: func(ctx context.Context) (site.Rows, error) {
		return site.Query(context.WithoutCancel(ctx), conn, query)
	}}
}

func (r *run) inTrino(name, query string) *reader {
	return &reader{name: name, pause: 4 * time.Second, read: func(ctx context.Context) (site.Rows, error) { return r.site.Trino(ctx, query) }}
}

// everyVersion has Trino read each version that list gives, once. Versions sort by their age.
func (r *run) everyVersion(name string, list func(context.Context) ([]string, error), query func(version string, newest bool) string) *reader {
	var done string
	return &reader{name: name, pause: 2 * time.Second, read: func(ctx context.Context) (site.Rows, error) {
		versions, err := list(ctx)
		versions = slices.DeleteFunc(versions, func(v string) bool { return v <= done })
		if err != nil || len(versions) == 0 {
			return nil, err
		}
		slices.Sort(versions)
		versions = versions[:min(len(versions), 10)]
		var queries []string
		for i, v := range versions {
			queries = append(queries, query(v, i == len(versions)-1))
		}
		rows, err := r.site.Trino(ctx, strings.Join(queries, " UNION ALL "))
		if err == nil {
			done = versions[len(versions)-1]
		}
		return rows, err
	}}
}

// everyCut goes by the tags that all of the tables have. It reads history too at some of them.
func (r *run) everyCut(catalog lake.Catalog) *reader {
	if *ungrouped {
		return r.inTrino("silver in Trino", totalsOf("", members, r.silverAt("")))
	}
	list := func(ctx context.Context) (cuts []string, err error) {
		tagged := map[string]int{}
		for _, t := range members {
			for _, suffix := range []string{"_dedup", "_history"} {
				state, err := catalog.Load(ctx, lake.Name{Namespace: r.site.Silver, Table: t.Name + suffix}, lake.State{})
				if err != nil {
					return nil, err
				}
				for tag := range state.Metadata.Refs() {
					tagged[tag]++
					if tagged[tag] == 2*len(members) && strings.HasPrefix(tag, "step_") {
						cuts = append(cuts, tag)
					}
				}
			}
		}
		return cuts, nil
	}
	return r.everyVersion("every cut in Trino", list, func(cut string, newest bool) string {
		query := totalsOf(cut, members, r.silverAt(cut))
		if newest {
			query += " UNION ALL " + totalsOf(cut+"_history", members, r.historyAt(cut))
		}
		return query
	})
}

func (r *run) everyGoldBuild(catalog lake.Catalog) *reader {
	name := lake.Name{Namespace: r.site.Gold, Table: "trial_balance"}
	list := func(ctx context.Context) (builds []string, err error) {
		state, err := catalog.Load(ctx, name, lake.State{})
		if err != nil {
			return nil, err
		}
		for _, snapshot := range state.Metadata.Snapshots() {
			builds = append(builds, fmt.Sprint(snapshot.TimestampMs, snapshot.SnapshotID))
		}
		return builds, nil
	}
	return r.everyVersion("every gold build", list, func(build string, _ bool) string {
		_, id, _ := strings.Cut(build, " ")
		return fmt.Sprintf("SELECT '%s', name, lines, cents, stamps FROM lake.%s FOR VERSION AS OF %s", build, name, id)
	})
}

// openCatalog is for listing versions, which would cost Trino as much as to read them.
func (r *run) openCatalog() lake.Catalog {
	properties, err := catalogs.ReadIceberg(r.site.Stack.LakeCatalog)
	require.NoError(r, err)
	opened, err := connect.Iceberg(r.Context(), properties)
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, opened.Close()) })
	return opened.Catalog
}

// inPython returns the readers that use the clients of notebooks. They take turns in one process.
func (r *run) inPython() []*reader {
	analyst, err := r.site.NewAnalyst()
	require.NoError(r, err)
	r.Cleanup(analyst.Close)
	tables := names(members)
	readers := []*reader{
		{name: "the share", pause: 2 * time.Second, read: func(ctx context.Context) (site.Rows, error) {
			return analyst.SharedTotals(ctx, "latest.share", false, tables)
		}},
		{name: "every set of Delta versions", pause: 2 * time.Second, read: func(ctx context.Context) (site.Rows, error) {
			if *ungrouped {
				return analyst.DeltaTotals(ctx, "", tables)
			}
			return analyst.DeltaTotals(ctx, group, tables)
		}},
	}
	if !*ungrouped {
		readers = append(readers,
			&reader{name: "the share, at one version", pause: 2 * time.Second, read: func(ctx context.Context) (site.Rows, error) {
				return analyst.SharedTotals(ctx, "versioned.share", true, tables)
			}},
			&reader{name: "a notebook's cut", pause: 4 * time.Second, read: func(ctx context.Context) (site.Rows, error) {
				return analyst.AtCut(ctx, r.gateway, r.token, group, totalsOfEach("", members, r.silverAt("")))
			}})
	}
	return readers
}

func (r *run) startReaders() {
	r.together = r.trackA("Track A", r.site, members, 200*time.Millisecond)
	r.lone = r.trackA("Track A, a table alone", r.site, journal, 200*time.Millisecond)
	r.controls = map[string]*reader{
		r.together.name: r.trackA("the control", r.controlSite, members, time.Second/2),
		r.lone.name:     r.trackA("the control, a table alone", r.controlSite, journal, time.Second/2),
	}
	r.readers = []*reader{
		r.together, r.lone,
		r.inTrino("silver, a table alone", totalsOf("", journal, r.silverAt(""))),
		r.inTrino("history, a table alone", totalsOf("", journal, r.historyAt(""))),
	}
	controls := slices.Collect(maps.Values(r.controls))
	for _, reader := range slices.Concat(r.readers, controls) {
		reader.loads = true
	}
	catalog := r.openCatalog()
	r.readers = slices.Concat(r.readers, r.inPython(), []*reader{r.everyCut(catalog), r.everyGoldBuild(catalog)})

	ctx, end := context.WithCancel(r.Context())
	var all sync.WaitGroup
	for _, reader := range slices.Concat(r.readers, controls) {
		all.Go(func() { reader.watch(ctx, &r.ledger) })
	}
	r.stopReaders = sync.OnceFunc(func() {
		end()
		all.Wait()
		for _, reader := range r.readers {
			r.Log(reader)
		}
	})
	r.Cleanup(r.stopReaders)
}
