//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

var clusterSize = flag.Int("nodes", 25, "the size of the larger cluster")

// TestCluster runs its nodes on all of the machine's cores.
func TestCluster(t *testing.T) {
	results := &table{names: []string{lintel}}
	defer results.print()
	t.Run("failover", func(t *testing.T) { failover(t, results) })
	for _, size := range []int{5, *clusterSize} {
		t.Run(fmt.Sprint(size), func(t *testing.T) { leadersCost(t, results, size) })
	}
}

// failover times from the death of all of a leader's processes until a follower acknowledges a write.
func failover(t *testing.T, results *table) {
	c := harness.NewCluster(t, 5, harness.Workers(1))
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	var took []time.Duration
	for round := range 2 * *rounds {
		leader, name := c.Leader(), fmt.Sprint("t", round)
		follower := c.Running(leader)[round%4]
		began := time.Now()
		leader.Kill()
		timeUntil(t, began, harness.Patience, func() error {
			r, err := follower.Try(http.MethodPut, "/v1/tenants/"+name, origin.Document(name+".test"))
			if err == nil && r.Status != http.StatusAccepted && r.Status != http.StatusOK {
				return fmt.Errorf("%v", r)
			}
			return err
		})
		took = append(took, time.Since(began))
		leader.Restart()
		c.AwaitSettled()
	}
	results.add(t, "Writes resume after the leader's death, s", seconds(took...), target{factor: 3})
	results.add(t, "The same in the worst round, s", seconds(slices.Max(took)), target{factor: 3})
}

func leadersCost(t *testing.T, results *table, size int) {
	const bake, settling, idle, rollouts = time.Second, 5 * time.Second, 10 * time.Second, 3
	add := func(what string, figure float64) {
		results.add(t, fmt.Sprintf("%d nodes: %s", size, what), ours(figure))
	}
	relays, began := harness.NewRelays(t), time.Now()
	c := harness.NewCluster(t, size, harness.Workers(1), harness.Bakes(bake, bake), harness.Prepare(relays.Attach))
	add("formed, with rings, s", time.Since(began).Seconds())
	leader, rings := c.Leader(), map[string]int{}
	for _, member := range leader.Membership().Nodes {
		rings[member.Ring]++
	}
	t.Log("the rings: ", rings)
	if want := []int{1, 2, 2}; size == 5 && !slices.Equal(slices.Sorted(maps.Values(rings)), want) || len(rings) < len(want) {
		t.Errorf("the rings are %v", rings)
	}

	measure := func(phase string, work func()) {
		began, cpu, bytes := time.Now(), ownCPU(leader), relays.Bytes(leader)
		work()
		each := time.Since(began).Seconds() * float64(size-1)
		add(phase+", the leader's CPU for each other node, ms a second", milliseconds(ownCPU(leader)-cpu)/each)
		add(phase+", its cluster port for each, KiB a second", float64(relays.Bytes(leader)-bytes)/1024/each)
		add(phase+", its anonymous memory in all, MiB", ownMemory(leader)/1024)
	}
	time.Sleep(settling)
	measure("idle", func() { time.Sleep(idle) })

	var took []time.Duration
	var origin *harness.Origin
	measure("in a rollout", func() {
		for i := range rollouts {
			origin, began = harness.NewOrigin(t, fmt.Sprint("origin", i), http.StatusOK), time.Now()
			leader.Deploy("shop", origin.Document("shop.test"))
			took = append(took, time.Since(began))
		}
	})
	results.add(t, fmt.Sprintf("%d nodes: a rollout through %d rings, with bakes of %v, s", size, len(rings), bake), seconds(took...))
	for _, n := range c.Nodes {
		if got := n.Visit("shop.test"); got != origin.Answer() {
			t.Errorf("after the rollout, %v answers %v", n, got)
		}
	}
	if now := c.Leader(); now != leader {
		t.Errorf("%v was measured, but %v leads now", leader, now)
	}
}

// ownCPU is that of `lintel node` alone: its children's work does not depend on the cluster's size.
func ownCPU(n *harness.Node) (total time.Duration) {
	ownProcess(n, func(_ string, stat []string) {
		for _, field := range stat[11:13] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * clockTick
		}
	})
	return total
}

// ownMemory is in KiB.
func ownMemory(n *harness.Node) (kib float64) {
	ownProcess(n, func(dir string, _ []string) {
		status, _ := os.ReadFile(dir + "/status")
		_, rest, _ := strings.Cut(string(status), "RssAnon:")
		_, _ = fmt.Sscan(rest, &kib)
	})
	return kib
}

func ownProcess(n *harness.Node, visit func(dir string, stat []string)) {
	group(n.ProcessID()).each(func(dir string, stat []string) {
		if dir == fmt.Sprint("/proc/", n.ProcessID()) {
			visit(dir, stat)
		}
	})
}
