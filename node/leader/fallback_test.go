package leader

import (
	"testing"
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

func TestOnlyAWorkingPrimaryNodeVouches(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		change func(*cluster.Member)
		want   bool
	}{
		"a canary":            {func(*cluster.Member) {}, true},
		"a dead one":          {func(m *cluster.Member) { m.Status = gossip.Dead }, false},
		"a silent one":        {func(m *cluster.Member) { m.Heard = now.Add(-time.Minute) }, false},
		"one in trouble":      {func(m *cluster.Member) { m.Report.Trouble = "its master does not answer" }, false},
		"one with no workers": {func(m *cluster.Member) { m.Serving = false }, false},
		"a newcomer":          {func(m *cluster.Member) { m.Ring = ring.None }, false},
		"a witness":           {func(m *cluster.Member) { m.Witness = true }, false},
		"a fallback node":     {func(m *cluster.Member) { m.Pool, m.Ring = raftfsm.FallbackPool, ring.Fallback }, false},
	} {
		m := cluster.Member{Node: raftfsm.Node{Ring: ring.Canary}, Peer: gossip.Peer{Status: gossip.Alive, Condition: gossip.Condition{Serving: true}}, Heard: now}
		c.change(&m)
		if got := primaryIsUp([]cluster.Member{m}, now); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAPrimaryPoolThatReturnsGetsARespite(t *testing.T) {
	var r ripener
	start := time.Now()
	for _, step := range []struct {
		at, lag  time.Duration
		up, want bool
	}{
		{0, time.Hour, true, false},
		{0, 0, true, true},
		{respite, time.Hour, true, true},
		{2 * respite, 0, false, false},
		{3 * respite, time.Hour, true, false},
		{4*respite - 1, time.Hour, true, false},
		{4 * respite, time.Hour, true, true},
	} {
		if got := r.observe(step.up, step.lag, start.Add(step.at)); got != step.want {
			t.Errorf("%+v: got %v", step, got)
		}
	}
}
