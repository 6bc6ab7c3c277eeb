package publish

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/status"
)

func TestAScheduleTakesUpATableThatComesToMatch(t *testing.T) {
	w := newFixture(t)
	w.put("first", 1)
	e, source, matches := w.exporter().Of([]string{"ord*"}), w.source(), [][]string{{"orders"}, {"orders", "order_lines"}}
	e.config.Every = 50 * time.Millisecond
	exported := func() (tables []string) {
		exports, _ := status.Read(source.DataDir)
		for _, x := range exports {
			if x.Rows == 1 {
				tables = append(tables, x.Table)
			}
		}
		return tables
	}
	source.Match = func(context.Context, string) ([]string, error) {
		return slices.Clone(matches[min(len(exported()), 1)]), nil
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	running.Go(func() { Run(ctx, source, []*Exporter{e}) })
	require.Eventually(t, func() bool { return slices.Equal(exported(), []string{"order_lines", "orders"}) }, time.Minute, 10*time.Millisecond)
}
