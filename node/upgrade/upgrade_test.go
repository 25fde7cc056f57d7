package upgrade

import (
	"os"
	"strings"
	"testing"
	"time"

	"lintel/node/master"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

func TestTheLeadersNextStep(t *testing.T) {
	states := map[rune]raftfsm.UpgradeState{
		'.': raftfsm.NodeWaiting, '>': raftfsm.NodeMoving, '+': raftfsm.NodeUpgraded, '<': raftfsm.NodeReturning, '-': raftfsm.NodeReturned,
	}
	// The nodes are a, the canary, and b and c in the first wave. The bakes are 10s and 5s.
	for name, c := range map[string]struct {
		nodes            string
		since, aIsSilent time.Duration
		back, frozen     bool
		want             string
	}{
		"the canary first":                 {nodes: "...", want: "a upgrading"},
		"one at a time":                    {nodes: "+>.", since: time.Minute},
		"the canary bakes":                 {nodes: "+..", since: 9 * time.Second},
		"and then the wave begins":         {nodes: "+..", since: 10 * time.Second, want: "b upgrading"},
		"no bake within a ring":            {nodes: "++.", want: "c upgrading"},
		"the last ring bakes too":          {nodes: "+++", since: 4 * time.Second},
		"and then it is complete":          {nodes: "+++", since: 5 * time.Second, want: "complete"},
		"a quiet node holds it":            {nodes: "++.", aIsSilent: freshness},
		"a silent node fails it":           {nodes: "++.", aIsSilent: time.Minute, want: "rolling_back"},
		"so does a turn without end":       {nodes: ">..", since: time.Hour, want: "rolling_back"},
		"a freeze holds it":                {nodes: "++.", frozen: true},
		"the last goes back first":         {nodes: "+>.", back: true, frozen: true, want: "b returning"},
		"one at a time on the way back":    {nodes: "+<.", back: true},
		"a dead node is not waited for":    {nodes: "<-.", back: true, aIsSilent: time.Minute, want: "rolled_back"},
		"nothing is left to be taken back": {nodes: "--.", back: true, want: "rolled_back"},
	} {
		s := scene{policy: pipeline.DefaultPolicy(), now: time.Now(), silence: map[string]time.Duration{"a": c.aIsSilent, "b": 0, "c": 0}}
		s.State, s.Changed, s.policy.Frozen = raftfsm.Upgrading, s.now.Add(-c.since), c.frozen
		if c.back {
			s.State = raftfsm.UpgradeUndoing
		}
		for i, state := range c.nodes {
			s.Nodes = append(s.Nodes, raftfsm.UpgradeNode{ID: "abc"[i : i+1], Ring: ring.Canary + ring.Ring(min(i, 1)), State: states[state]})
		}
		var got string
		if step, due := s.next(); due {
			got = strings.TrimSpace(step.Node + " " + string(step.To))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyAFileThatStrangersCannotWriteIsRun(t *testing.T) {
	const user = 1000
	for _, c := range []struct {
		mode    os.FileMode
		owner   int
		trusted bool
	}{
		{0o755, 0, true}, {0o700, user, true},
		{0o755, user + 1, false}, {0o775, user, false}, {0o757, 0, false}, {0o644, user, false}, {os.ModeNamedPipe | 0o700, user, false},
	} {
		if err := checkTrusted("lintel", c.mode, c.owner, user); (err == nil) != c.trusted {
			t.Errorf("%v of user %d: %v", c.mode, c.owner, err)
		}
	}
}

func TestOnlyLintelsOwnNewErrorsAreHarm(t *testing.T) {
	const none, origin, own = 0, 2, 3 // places in telemetry.Blames
	for _, c := range []struct {
		blame       int
		failed, all uint64
		before      float64
		harmful     bool
	}{
		{own, 50, 1000, 0, true}, {origin, 500, 1000, 0, false}, {own, 4, 4, 0, false}, {own, 5, 1000, 0, false}, {own, 50, 1000, 0.04, false},
	} {
		var totals master.Totals
		totals.Traffic.Requests[0][0][c.blame], totals.Traffic.Requests[0][0][none] = c.failed, c.all-c.failed
		if reason := harm(&totals, Baseline{ErrorShare: c.before}); (reason != "") != c.harmful {
			t.Errorf("%+v: %q", c, reason)
		}
	}
}
