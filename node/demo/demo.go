// Package demo is `lintel demo`: a throw-away cluster of real nodes, with an
// origin, a tenant and steady visitors, driven through the public API alone.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	nodeCount    = 3
	host         = "shop.localhost"
	startTimeout = time.Minute
	// Short enough to watch, long enough to read along.
	policy = `{"canary_bake": "3s", "wave_bake": "2s", "soak": "30s"}`
)

// Run runs the demo until ctx ends, and leaves no process and no file behind.
func Run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "lintel-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	origins, err := startOrigins()
	if err != nil {
		return err
	}
	defer origins.close()

	fmt.Fprintf(out, "Starting %d nodes in %s ...\n", nodeCount, dir)
	nodes := &fleet{dir: dir}
	defer nodes.stop(out)
	cluster, err := setUp(ctx, nodes, origins)
	if err != nil {
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return fmt.Errorf("the demo could not start: %w", err)
	}

	var crowd sync.WaitGroup
	defer crowd.Wait()
	for _, n := range cluster.Nodes {
		crowd.Go(func() { visit(ctx, n.HTTP) })
	}
	introduce(out, cluster, origins)
	narrate(ctx, out, nodes.api())
	return nil
}

func setUp(ctx context.Context, nodes *fleet, origins origins) (cluster clusterInfo, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for range nodeCount {
		if err := nodes.add(ctx); err != nil {
			return cluster, err
		}
	}
	api := nodes.api()
	for _, step := range []struct{ method, path, body string }{
		{http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "wave_bake": "200ms"}`},
		{http.MethodPut, "/v1/tenants/shop?wait=true", document(origins.blue)},
		{http.MethodPatch, "/v1/policy", policy},
	} {
		if _, err := api.call(ctx, step.method, step.path, step.body); err != nil {
			return cluster, err
		}
	}
	return get[clusterInfo](ctx, api, "/v1/cluster")
}

func document(o origin) string {
	return fmt.Sprintf(`{"hosts": [%q], "origins": [%q]}`, host, o.url)
}
