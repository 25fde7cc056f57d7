package harness

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
)

// Cluster is nodes named n1, n2 and so on, of which the rest joined the first.
type Cluster struct {
	Nodes []*Node

	t       testing.TB
	options []Option
}

// NewCluster starts a cluster with short bakes, and waits until it has settled.
func NewCluster(t testing.TB, size int, options ...Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options}
	founder := c.start(nil)
	founder.AwaitReady()
	for range size - 1 {
		c.start(nil)
	}
	t.Cleanup(c.finish)
	c.AwaitSettled()

	s := settle(options)
	policy := fmt.Sprintf(`{"canary_bake": %q, "wave_bake": %q}`, s.canaryBake, s.waveBake)
	founder.Do(http.MethodPatch, "/v1/policy", policy).Expect(t, http.StatusOK)
	return c
}

// Add starts one more node, and waits until the cluster has settled.
func (c *Cluster) Add(options ...Option) *Node {
	c.t.Helper()
	n := c.start(options)
	c.AwaitSettled()
	return n
}

func (c *Cluster) start(extra []Option) *Node {
	c.t.Helper()
	options := slices.Concat(c.options, extra)
	if running := c.Running(); len(running) > 0 {
		options = append(options, Flags("--join", running[0].Cluster))
	}
	n := NewNode(c.t, fmt.Sprint("n", len(c.Nodes)+1), options...)
	n.Start()
	c.Nodes = append(c.Nodes, n)
	return n
}

// finish stops the nodes side by side, which their own clean-ups would do in turn.
func (c *Cluster) finish() {
	var all sync.WaitGroup
	for _, n := range c.Nodes {
		all.Go(n.finish)
	}
	all.Wait()
}

// Running returns the nodes that run, but for those given.
func (c *Cluster) Running(except ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool {
		return !n.Running() || slices.Contains(except, n)
	})
}

// AwaitSettled waits until every running node is ready, and all agree that each
// is alive and has a ring, and on who leads. If all nodes run, it also waits
// until as many vote as should and the leader is not the canary, after which
// neither moves by itself.
func (c *Cluster) AwaitSettled() {
	c.t.Helper()
	running := c.Running()
	for _, n := range running {
		n.AwaitReady()
	}
	c.await("the cluster has settled", func(view Membership) bool {
		voters, primary := 0, 0
		for _, n := range running {
			m := view.Member(n.Name)
			if m.Status != "alive" || m.Ring == "" && !m.Witness {
				return false
			}
			if m.Voter {
				voters++
			}
			if m.Pool != "fallback" {
				primary++
			}
		}
		if len(running) < len(c.Nodes) || len(running) == 1 {
			return true
		}
		// Fallback nodes only make up three voters, and leave even a canary to lead.
		leader := view.Member(view.Leader)
		return voters == votersAmong(max(primary, min(len(running), 3))) && (leader.Ring != "canary" || primary == 1) && !leader.Witness && leader.Pool != "fallback"
	})
}

// votersAmong is one, three or five.
func votersAmong(nodes int) int { return min(5, nodes-1+nodes%2) }

// Leader waits until the running nodes agree that one of them leads.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	return c.running(c.await("a running node leads", func(Membership) bool { return true }).Leader)
}

// Canary waits until the running nodes agree that one of them is the canary.
func (c *Cluster) Canary() (canary *Node) {
	c.t.Helper()
	c.await("a running node is the canary", func(view Membership) bool {
		for _, n := range c.Running() {
			if view.Member(n.Name).Ring == "canary" {
				canary = n
				return true
			}
		}
		return false
	})
	return canary
}

func (c *Cluster) running(name string) *Node {
	for _, n := range c.Running() {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// await waits until every running node's view is good, and names the same
// running leader and the same rings.
func (c *Cluster) await(what string, good func(Membership) bool) (agreed Membership) {
	c.t.Helper()
	if len(c.Running()) == 0 {
		c.t.Fatalf("cannot wait until %s: no node is running", what)
	}
	Eventually(c.t, what, func() error {
		for i, n := range c.Running() {
			view, err := Get[Membership](n.API, "/v1/cluster")
			switch {
			case err != nil:
				return err
			case c.running(view.Leader) == nil || !good(view):
				return fmt.Errorf("%v sees %+v", n, view)
			case i > 0 && !view.agreesWith(agreed):
				return fmt.Errorf("%v sees %+v, and another node %+v", n, view, agreed)
			}
			agreed = view
		}
		return nil
	})
	return agreed
}
