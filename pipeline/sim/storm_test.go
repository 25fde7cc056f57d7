package sim

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"lintel/pipeline"
)

var (
	onlySeed  = flag.Uint64("seed", 0, "play only this storm, and tell its story")
	onlyNodes = flag.Int("nodes", 0, "with -seed, the size of the cluster")
)

func weatherStorm(seed uint64, nodes int) error {
	if err := newStorm(seed, nodes, realEngine).storm(); err != nil {
		return fmt.Errorf("%w\n\treplay: go test ./pipeline/sim -run TestStorms -v -seed %d -nodes %d", err, seed, nodes)
	}
	return nil
}

func TestStorms(t *testing.T) {
	if *onlySeed != 0 {
		w := newStorm(*onlySeed, *onlyNodes, realEngine)
		w.story = func(line string) { t.Log(line) }
		if err := w.storm(); err != nil {
			t.Fatal(err)
		}
		return
	}
	for seed := uint64(1); seed <= 40; seed++ {
		if err := weatherStorm(seed, 0); err != nil {
			t.Error(err)
		}
	}
	if err := weatherStorm(1, 500); err != nil {
		t.Error(err)
	}
}

func TestASeedReplays(t *testing.T) {
	story := func(seed uint64) (lines []string) {
		w := newStorm(seed, 7, realEngine)
		w.story = func(line string) { lines = append(lines, line) }
		_ = w.storm() // a failure must replay too
		return lines
	}
	for seed := range uint64(4) {
		if first := story(seed); !slices.Equal(first, story(seed)) || slices.Equal(first, story(seed+100)) {
			t.Errorf("seed %d does not have a story of its own", seed)
		}
	}
}

// buggy is the real engine, with what goes in or what comes out tampered with.
type buggy struct {
	pipeline.Engine
	in  func(now time.Time, n *pipeline.Node)
	out func(*pipeline.Orders)
}

func (b *buggy) Step(c pipeline.Cluster) pipeline.Orders {
	c.Nodes = slices.Clone(c.Nodes)
	for i := range c.Nodes {
		if b.in != nil {
			b.in(c.Now, &c.Nodes[i])
		}
	}
	orders := b.Engine.Step(c)
	if b.out != nil {
		b.out(&orders)
	}
	return orders
}

func TestPlantedBugsAreNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		bug  func() engine
		want error
	}{
		"silence counts as a pass": {func() engine {
			return &buggy{in: func(now time.Time, n *pipeline.Node) { n.Heard = now }}
		}, errEscaped},
		"a suspicion is never followed up": {func() engine {
			return &buggy{out: func(o *pipeline.Orders) { o.Divisions = nil }}
		}, errEscaped},
		"a decision is made only once": {func() engine {
			made := map[string]bool{}
			return &buggy{out: func(o *pipeline.Orders) {
				o.Decisions = slices.DeleteFunc(o.Decisions, func(d pipeline.Decision) bool {
					key := fmt.Sprint(d.Rollout, d.Step, d.Action)
					defer func() { made[key] = true }()
					return made[key]
				})
			}}
		}, errEndless},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := uint64(1); seed <= 200; seed++ {
				if err := newStorm(seed, 3, c.bug).storm(); errors.Is(err, c.want) && weatherStorm(seed, 3) == nil {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("no storm noticed")
		})
	}
}

func TestANodeThatStaysBehindIsNoticed(t *testing.T) {
	w := newStorm(1, 3, realEngine)
	shop := w.addTenant(load{})
	w.run(time.Second)
	w.change(w.begin(), shop, defect{})
	w.nodes[2].handled = 1 << 60 // it claims to have done all that will ever be asked
	if w.settle(); !errors.Is(w.broken, errDiverged) {
		t.Errorf("got %v, want %v", w.broken, errDiverged)
	}
}

func TestHarmToOthersIsTracedInClustersOfAnySize(t *testing.T) {
	for seed, nodes := range []int{1, 3, 20, 100} {
		w := newStorm(uint64(seed), nodes, realEngine)
		for range 5 {
			w.addTenant(load{rate: 50})
		}
		w.run(3 * time.Second)
		var innocent []*revision
		for _, tenant := range w.tenants[1:] {
			innocent = append(innocent, w.change(w.begin(), tenant, defect{}))
		}
		w.change(w.begin(), w.tenants[0], defect{harmsOthers, time.Second, true})
		w.settle()
		if w.broken != nil || slices.ContainsFunc(innocent, func(r *revision) bool { return !r.live() }) {
			t.Errorf("%d nodes: blame was misplaced: %v", nodes, w.broken)
		}
	}
}
