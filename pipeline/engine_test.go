package pipeline

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestTranscripts plays each file in testdata. Its unindented lines are what
// happens to a cluster of a (canary), b and c (wave-1) and d (wave-2); its
// indented ones are what the engine decided.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			w := newWorld()
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, " ") {
					w.transcript.WriteString(line)
					w.play(t, strings.Fields(line))
				}
			}
			if got := w.transcript.Bytes(); *update {
				if err := os.WriteFile(file, got, 0o644); err != nil {
					t.Fatal(err)
				}
			} else if !bytes.Equal(got, want) {
				t.Errorf("got this; -update records it:\n%s", got)
			}
		})
	}
}

const tick = 50 * time.Millisecond

// world is a cluster with one rollout, whose nodes report at every tick.
type world struct {
	start, now time.Time
	index      uint64
	engine     Engine
	rollout    Rollout
	live       []string
	nodes      []*testNode
	// failing is how many of a tick's ten requests a revision of a tenant fails.
	failing map[string]uint64
	// harmful is the tenant whose new revision breaks the others on its nodes.
	harmful    string
	divided    []Division
	frozen     bool
	needed     ring.Ring // how far the rollout's need has come, or -1 if it went back
	transcript bytes.Buffer

	lastReading *Reading
}

type testNode struct {
	Node
	visited, mute, stuck, doubtful bool
	unready                        []string
	evidence                       map[string]*Evidence
}

func newWorld() *world {
	w := &world{start: time.Unix(1e9, 0), now: time.Unix(1e9, 0), failing: map[string]uint64{}}
	for i, r := range []ring.Ring{1, 2, 2, 3} {
		name := string(rune('a' + i))
		w.nodes = append(w.nodes, &testNode{Node: Node{ID: name, Name: name, Ring: r}, evidence: map[string]*Evidence{}})
	}
	return w
}

func (w *world) node(name string) *testNode { return w.nodes[name[0]-'a'] }

func (w *world) play(t *testing.T, words []string) {
	if len(words) == 0 || words[0] == "#" {
		return
	}
	switch verb, args := words[0], words[1:]; verb {
	case "begin":
		w.index++
		w.rollout, w.live = NewRollout("r", Intent{}, w.index, w.now), args
		for _, tenant := range args {
			w.rollout.Add(tenant)
		}
	case "need-reaches": // need-reaches RING-NUMBER
		reached, _ := strconv.Atoi(args[0])
		w.rollout.Needs, w.needed = []Need{{Name: "profiles/saas", Revision: 2}}, ring.Ring(reached)
	case "need-goes-back":
		w.needed = -1
	case "traffic":
		for _, name := range args {
			w.node(name).visited = true
		}
	case "errors": // errors new|old TENANT PERCENT
		percent, _ := strconv.ParseUint(strings.TrimSuffix(args[2], "%"), 10, 64)
		w.failing[args[0]+args[1]] = percent / 10
	case "harmful":
		w.harmful = args[0]
	case "quiet":
		for _, n := range w.nodes {
			n.visited = false
		}
	case "unreachable": // unreachable NODE TENANT [was-reachable]
		e := w.node(args[0]).about(args[1])
		e.Unreachable, e.WasReachable = "no origin of the group default can be reached", len(args) > 2
	case "unsure", "sure":
		w.node(args[0]).about(args[1]).Unsure = verb == "unsure"
	case "doubts":
		w.node(args[0]).doubtful = true
	case "dataset-in-use":
		w.rollout.Data = true
	case "compiles":
		w.node(args[0]).unready = []string{"r"}
	case "has-compiled":
		w.node(args[0]).unready = nil
	case "pause":
		w.rollout.State = Paused
	case "resume":
		w.rollout.State = Running
	case "freeze", "thaw":
		w.frozen = verb == "freeze"
	case "refuses":
		w.node(args[0]).about(args[1]).Refusal = "the taster died"
	case "vetoes":
		e := w.node(args[0]).about(args[1])
		e.Refusal, e.Vetoed = "it crashed a worker", true
	case "worker-dies":
		e := w.node(args[0]).about(args[1])
		e.Deaths, e.Death = e.Deaths+1, "worker 1 (killed)"
	case "dies":
		w.node(args[0]).Dead, w.node(args[0]).mute = true, true
	case "goes-quiet":
		w.node(args[0]).mute = true
	case "disk-fills":
		w.node(args[0]).stuck = true
	case "swap-rings":
		x, y := w.node(args[0]), w.node(args[1])
		x.Ring, y.Ring = y.Ring, x.Ring
	case "new-leader":
		w.engine = Engine{}
	case "wait":
		duration, _ := time.ParseDuration(args[0])
		for end := w.now.Add(duration); w.now.Before(end); {
			w.tick()
		}
	default:
		t.Fatalf("unknown verb %q", verb)
	}
}

func (n *testNode) about(tenant string) *Evidence {
	if n.evidence[tenant] == nil {
		n.evidence[tenant] = &Evidence{Rollout: "r", Tenant: tenant, Revision: 2, Comparable: true}
	}
	return n.evidence[tenant]
}

func (w *world) cluster() Cluster {
	cluster := Cluster{
		Now: w.now, Policy: DefaultPolicy().With(PolicyPatch{Frozen: &w.frozen}),
		IsLive:   func(tenant string, _ uint64) bool { return slices.Contains(w.live, tenant) },
		Progress: func(Need) (ring.Ring, bool) { return w.needed, w.needed >= 0 },
	}
	if w.rollout.ID != "" && !w.rollout.State.Ended() {
		cluster.Rollouts = []Rollout{w.rollout}
	}
	for _, n := range w.nodes {
		cluster.Nodes = append(cluster.Nodes, n.Node)
	}
	return cluster
}

func (w *world) tick() {
	w.now = w.now.Add(tick)
	for _, n := range w.nodes {
		if !n.mute {
			w.report(n)
		}
	}
	orders := w.engine.Step(w.cluster())
	if !slices.Equal(orders.Divisions, w.divided) && len(orders.Decisions) == 0 {
		var how []string
		for _, d := range orders.Divisions {
			how = append(how, d.Tenant+map[bool]string{true: " is withheld", false: " is served in turn"}[d.Withhold])
		}
		w.say(cmp.Or(strings.Join(how, ", "), "nothing is divided"))
	}
	w.divided = orders.Divisions
	for _, d := range orders.Decisions {
		w.record(d)
	}
}

func (w *world) report(n *testNode) {
	report := Report{Node: n.ID, Handled: w.index, Ring: n.Ring, Doubtful: n.doubtful, Unready: n.unready, Bystanders: n.Report.Bystanders}
	if n.stuck {
		report.Handled, report.Trouble = n.Report.Handled, "no space left on device"
	}
	others := gate.Counts{Requests: 10}
	for _, tenant := range w.live {
		if n.visited && w.visit(n, n.about(tenant)) && tenant == w.harmful {
			others.Errors = 10
		}
		report.Evidence = append(report.Evidence, *n.about(tenant))
	}
	report.Bystanders = report.Bystanders.Plus(others)
	n.Report, n.Heard = report, w.now
}

// visit reports whether the new revision served.
func (w *world) visit(n *testNode, e *Evidence) bool {
	served := gate.Traffic{
		New: gate.Counts{Requests: 10, Errors: w.failing["new"+e.Tenant]},
		Old: gate.Counts{Requests: 10, Errors: w.failing["old"+e.Tenant]},
	}
	switch division := slices.IndexFunc(w.divided, func(d Division) bool { return d.Tenant == e.Tenant }); {
	case n.Ring > w.rollout.Reached || (division >= 0 && w.divided[division].Withhold):
		served.New = gate.Counts{}
	case division >= 0:
		e.Paired = e.Paired.Plus(served)
	default:
		served.Old = gate.Counts{}
	}
	e.Traffic = e.Traffic.Plus(served)
	return served.New.Requests > 0
}

func (w *world) say(text string) {
	fmt.Fprintf(&w.transcript, " %6.2fs  %s\n", w.now.Sub(w.start).Seconds(), text)
}

func (w *world) record(d Decision) {
	w.index++
	w.lastReading = cmp.Or(d.Reading, w.lastReading)
	say := w.say
	for _, warning := range d.Warnings {
		say("warning: " + warning)
	}
	passed := fmt.Sprintf("%v %v: %s", w.rollout.Reached, d.Stage.Nodes, d.Stage.Note)
	switch d.Action {
	case Advance:
		if w.rollout.Reached == ring.None {
			passed = "pre-canary passed"
		}
		say(passed)
		w.rollout.Advance(d.Stage, w.index)
	case Abandon:
		for _, tenant := range w.live {
			d.Failures = append(d.Failures, Failure{Tenant: tenant, Reason: d.Reason})
		}
		fallthrough
	case Revert:
		for _, f := range d.Failures {
			say(fmt.Sprintf("%s goes back from %v: %s", f.Tenant, w.rollout.Reached, f.Reason))
			w.rollout.Fail(f, w.index)
			w.live = slices.DeleteFunc(w.live, func(tenant string) bool { return tenant == f.Tenant })
		}
	case Finish:
		if w.rollout.Live > 0 {
			say(passed)
		}
		w.rollout.Finish(d.Stage, w.now)
		say(string(w.rollout.State))
	}
}
