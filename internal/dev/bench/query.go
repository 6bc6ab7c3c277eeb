package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
)

const (
	// The users' join: their order lines in silver, summed up by what Track A knows of each customer.
	joinSQL = `SELECT c.country, count(*), sum(o.qty), sum(o.price) FROM lake.%s o JOIN tracka.%s c ON c.customer_no = o.customer_no
		GROUP BY 1 ORDER BY 1`
	// mostOverhead is what the gateway may cost a query whose time is all Trino's.
	mostOverhead = 1.1
	// warmingRuns come before the warm-up round, since a new Trino goes on compiling for longer than that.
	warmingRuns = 4
)

func init() { register("query", withSilverLake(benchQuery)) }

// queryFronts are a Trino with both catalogs, and the two proxies before it.
type queryFronts struct{ direct, lakegate, peer front }

func benchQuery(ctx context.Context, l *silverLake) error {
	var orders *silverTable
	var live int
	var customers string
	var fronts queryFronts
	setUp, setUpCtx := errgroup.WithContext(ctx)
	setUp.Go(func() (err error) {
		orders, live, err = loadOrders(setUpCtx, l)
		return err
	})
	// This half has a site of its own, since a site isn't for two goroutines.
	return l.run.onSite(func(s *site.Site) error {
		setUp.Go(func() (err error) {
			customers, err = loadCustomers(setUpCtx, s)
			if err == nil {
				fronts, err = l.run.startQueryFronts(setUpCtx, s)
			}
			return err
		})
		if err := setUp.Wait(); err != nil {
			return err
		}
		count := "SELECT count(*) FROM lake." + orders.silver.String()
		got, err := byTrinoProtocol(ctx, &caller{base: "http://" + fronts.direct.address}, count)
		if err != nil {
			return err
		}
		if want := fmt.Sprintf("[[%d]]", live); fmt.Sprintf("%s", got) != want {
			return fmt.Errorf("Trino counts %s rows in silver, and the changes leave %s", got, want)
		}
		l.run.Figure("rows in silver", float64(live), "", Target{})
		// A count is short and its time uneven, so it gets more rounds.
		if err := fronts.compare(ctx, l.run, "count", count, 3*l.run.Repeats); err != nil {
			return err
		}
		return fronts.compare(ctx, l.run, "join", fmt.Sprintf(joinSQL, orders.silver, customers), l.run.Repeats)
	})
}

func (f queryFronts) compare(ctx context.Context, r *Run, name, sql string, rounds int) error {
	for range warmingRuns {
		if _, err := byTrinoProtocol(ctx, &caller{base: "http://" + f.direct.address}, sql); err != nil {
			return err
		}
	}
	// A Trino that is still warming up favours those who come later in a round, so lakegate comes first.
	stock := &shortRead{name: name + ", through lakegate", front: f.lakegate, protocol: byTrinoProtocol}
	paged := &shortRead{name: name + ", by its paged API", front: f.lakegate, protocol: byPagedAPI}
	direct := &shortRead{name: name + ", direct", front: f.direct, protocol: byTrinoProtocol}
	peer := &shortRead{name: name + ", through trino-gateway", front: f.peer, protocol: byTrinoProtocol}
	results, err := r.compareFor(ctx, rounds, stock.contender(sql), paged.contender(sql), direct.contender(sql), peer.contender(sql))
	if err != nil {
		return err
	}
	r.Ratio(name+": lakegate's time, to direct", results[0].Seconds, results[2].Seconds, AtMost(mostOverhead))
	r.Ratio(name+": the paged API's time, to direct", results[1].Seconds, results[2].Seconds, AtMost(mostOverhead))
	r.Ratio(name+": lakegate's time, to trino-gateway's", results[0].Seconds, results[3].Seconds, Target{})
	return nil
}

// startQueryFronts starts a Trino of its own, since trino-gateway needs a setting that the stack's lacks.
func (r *Run) startQueryFronts(ctx context.Context, s *site.Site) (f queryFronts, err error) {
	options := stack.TrinoOptions{
		Dir: filepath.Join(r.Dir, "trino"), Optimized: true, Plugins: stack.CatalogPlugins,
		Config: map[string]string{"http-server.process-forwarded": "true"}, Files: map[string]string{},
	}
	for _, path := range []string{r.Stack.LakeCatalog, r.Stack.TrackACatalog} {
		text, err := os.ReadFile(path)
		if err != nil {
			return f, err
		}
		options.Files["etc/catalog/"+filepath.Base(path)] = string(text)
	}
	url, trino, err := r.Stack.StartTrino(ctx, options)
	if err != nil {
		return f, err
	}
	s.OnClose(func(context.Context) error { trino.Kill(); return nil })
	f.direct.address = strings.TrimPrefix(url, "http://")
	f.lakegate, err = r.startOpenGateway(ctx, s, f.direct)
	if err == nil {
		f.peer, err = startTrinoGateway(ctx, s, f.direct)
	}
	return f, err
}
