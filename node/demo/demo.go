// Package demo is `lintel demo`: a throw-away cluster of real nodes, with an
// origin, a tenant and steady visitors, driven through the public API alone.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

const (
	nodeCount    = 3
	workers      = 4
	host         = "shop.localhost"
	startTimeout = time.Minute
	// Short enough to watch, long enough to read along.
	policy = `{"canary_bake": "3s", "wave_bake": "2s", "soak": "30s"}`
)

// Run runs the demo until ctx ends, and leaves no process and no file behind.
func Run(ctx context.Context, out io.Writer) (err error) {
	origins, err := startOrigins()
	if err != nil {
		return err
	}
	defer origins.close()

	nodes, err := fleet.New()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Starting %d nodes in %s ...\n", nodeCount, nodes.Dir)
	defer func() {
		fmt.Fprintln(out, "\nStopping ...")
		err = errors.Join(err, nodes.Close())
	}()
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
	narrate(ctx, out, nodes.Nodes[0].API)
	return nil
}

func setUp(ctx context.Context, nodes *fleet.Fleet, origins origins) (cluster api.Cluster, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := nodes.Add(ctx, slices.Repeat([]fleet.Spec{{Workers: workers, UsualPorts: true}}, nodeCount)...); err != nil {
		return cluster, err
	}
	first := nodes.Nodes[0].API
	for _, step := range []struct{ method, path, body string }{
		{http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "wave_bake": "200ms"}`},
		{http.MethodPut, "/v1/tenants/shop?wait=true", document(origins.blue)},
		{http.MethodPatch, "/v1/policy", policy},
	} {
		if _, err := client.Send[struct{}](ctx, first, step.method, step.path, strings.NewReader(step.body)); err != nil {
			return cluster, err
		}
	}
	return client.Get[api.Cluster](ctx, first, "/v1/cluster")
}

func document(o origin) string {
	return fmt.Sprintf(`{"hosts": [%q], "origins": [%q]}`, host, o.url)
}
