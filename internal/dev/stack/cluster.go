package stack

import (
	"context"
	"fmt"
	"path/filepath"
)

// StartTrinoCluster starts a coordinator that runs no task of a query, and workers, all with the stack's catalogs.
// It returns the coordinator's URL once that knows every worker.
func (d *Description) StartTrinoCluster(ctx context.Context, dir string, workers int) (url string, stop func(), err error) {
	files, err := shippedCatalogs()
	if err != nil {
		return "", nil, err
	}
	var nodes []*Process
	stop = func() {
		for _, node := range nodes {
			node.Kill()
		}
	}
	config := map[string]string{"node-scheduler.include-coordinator": "false"}
	for i := range 1 + workers {
		o := TrinoOptions{Dir: filepath.Join(dir, fmt.Sprint("trino-", i)), Config: config, Files: files, Plugins: CatalogPlugins}
		endpoint, node, err := d.StartTrino(ctx, o)
		if err != nil {
			stop()
			return "", nil, err
		}
		nodes = append(nodes, node)
		if i == 0 {
			url, config = endpoint, map[string]string{"coordinator": "false", "discovery.uri": endpoint}
		}
	}
	err = nodes[0].Await(ctx, func(ctx context.Context) error {
		return trinoRuns(ctx, url, fmt.Sprintf(
			"SELECT if(count(*) < %d, fail('a worker has not joined'), true) FROM system.runtime.nodes WHERE NOT coordinator AND state = 'active'", workers))
	})
	if err != nil {
		stop()
		return "", nil, err
	}
	return url, stop, nil
}
