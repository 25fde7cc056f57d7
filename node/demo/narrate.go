package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/client"
)

const narrationPoll = 100 * time.Millisecond

func introduce(out io.Writer, cluster api.Cluster, origins origins) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\n  NODE\tRING\tTRAFFIC\tADMIN\t")
	for _, n := range cluster.Nodes {
		role := ""
		if n.Name == cluster.Leader {
			role = "leader"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", n.Name, n.Ring, n.HTTP, n.Admin, role)
	}
	table.Flush()

	first := cluster.Nodes[0]
	_, port, _ := net.SplitHostPort(first.HTTP)
	put := fmt.Sprintf("curl -X PUT '%s/v1/tenants/shop?wait=true' -d", first.Admin)
	fmt.Fprintf(out, `
The tenant "shop" is live, and has steady visitors on every node. In another terminal:

Visit it.
  curl %[1]s:%[2]s

Ship a bad change: this origin answers 500. Only the canary serves it, and then it is rolled back.
  %[3]s '%[4]s'

Ship a good one. It goes ring by ring.
  %[3]s '%[5]s'

Look around.
  curl %[6]s/v1/cluster
  curl %[6]s/v1/tenants/shop/status
  curl %[6]s/v1/node

Rollouts are shown below as they go. Ctrl-C stops everything.

`, host, port, put, document(origins.broken), document(origins.green), first.Admin)
}

// narrate prints each step of each rollout until ctx ends.
func narrate(ctx context.Context, out io.Writer, node *client.Client) {
	var told map[string]string
	for ; ctx.Err() == nil; time.Sleep(narrationPoll) {
		page, err := client.Get[api.RolloutPage](ctx, node, "/v1/rollouts?limit=20")
		if err != nil {
			continue
		}
		now := map[string]string{}
		for _, r := range slices.Backward(page.Rollouts) {
			now[r.ID] = describe(r)
			if told != nil && told[r.ID] != now[r.ID] {
				fmt.Fprintf(out, "%s  rollout %s (%s): %s\n", time.Now().Format(time.TimeOnly), r.ID, strings.Join(r.Tenants, ", "), now[r.ID])
			}
		}
		told = now
	}
}

func describe(r *api.Rollout) string {
	switch r.State {
	case "running":
		return "in " + r.Stage
	case "complete":
		return "complete: every node serves it"
	default:
		return fmt.Sprintf("%s in %s. %s", strings.ReplaceAll(string(r.State), "_", " "), r.Stage, screen.Safe(r.Reason))
	}
}
