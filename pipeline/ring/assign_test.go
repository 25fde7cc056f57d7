package ring

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func cluster(size int) []Node {
	nodes := make([]Node, size)
	for i := range nodes {
		nodes[i] = Node{ID: fmt.Sprintf("n%03d", i), Zone: fmt.Sprint("zone-", i%3)}
	}
	return nodes
}

// settle assigns rings, writes them back, and returns how many placed nodes moved.
func settle(nodes []Node) (moved int) {
	rings := Assign(nodes)
	for i, n := range nodes {
		if n.Ring != None && n.Ring != rings[n.ID] {
			moved++
		}
		nodes[i].Ring = rings[n.ID]
	}
	return moved
}

func TestCanaryIsSmallAndWavesDouble(t *testing.T) {
	for size, want := range map[int][]int{
		1: {1}, 2: {1, 1}, 3: {1, 2}, 5: {1, 2, 2}, 25: {1, 2, 4, 8, 10}, 100: {5, 10, 20, 40, 25},
	} {
		got := make([]int, len(want))
		for _, r := range Assign(cluster(size)) {
			got[r-Canary]++
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d nodes: ring sizes %v, want %v", size, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	if got := fmt.Sprint(None, Canary, Canary+1, Canary+2); got != "pre-canary canary wave-1 wave-2" {
		t.Errorf("names: %s", got)
	}
}

func TestCanarySpreadsOverZones(t *testing.T) {
	nodes := cluster(60)
	for i := range nodes {
		nodes[i].Zone = fmt.Sprint("zone-", i/20)
	}
	settle(nodes)
	zones := map[string]bool{}
	for _, n := range nodes {
		if n.Ring == Canary {
			zones[n.Zone] = true
		}
	}
	if len(zones) != 3 {
		t.Errorf("three canaries are in zones %v, want one in each", zones)
	}
}

func TestCanaryGetsAStandIn(t *testing.T) {
	for name, change := range map[string]func(*Node){
		"dead":  func(n *Node) { n.Dead = true },
		"spare": func(n *Node) { n.Spare = true },
	} {
		nodes := cluster(5)
		settle(nodes)
		canary := &nodes[slices.IndexFunc(nodes, func(n Node) bool { return n.Ring == Canary })]
		change(canary)
		if moved := settle(nodes); moved != 2 || canary.Ring == Canary {
			t.Errorf("%s canary: %d nodes moved, and it is in %v; want a swap", name, moved, canary.Ring)
		}
	}
}

func TestSpareNodeIsTheCanaryOfLastResort(t *testing.T) {
	rings := Assign([]Node{{ID: "leader", Spare: true}, {ID: "other", Ring: Canary, Dead: true}})
	if rings["leader"] != Canary {
		t.Errorf("rings %v, want the only living node as canary", rings)
	}
}

func TestAssignmentIsStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := cluster(rapid.IntRange(2, 28).Draw(t, "size"))
		settle(nodes)

		shuffled := rapid.Permutation(nodes).Draw(t, "order")
		if !maps.Equal(Assign(nodes), Assign(shuffled)) {
			t.Fatal("the order of the nodes changed their rings")
		}
		if moved := settle(nodes); moved != 0 {
			t.Fatalf("%d nodes moved though nothing changed", moved)
		}
		nodes = append(nodes, Node{ID: "joiner"})
		if moved := settle(nodes); moved != 0 {
			t.Fatalf("%d nodes moved for a joiner", moved)
		}
		gone := rapid.IntRange(0, len(nodes)-1).Draw(t, "gone")
		if moved := settle(slices.Delete(nodes, gone, gone+1)); moved > 2 {
			t.Fatalf("%d nodes moved when one left", moved)
		}
	})
}
