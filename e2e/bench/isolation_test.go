//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

var siegeLength = flag.Duration("siege", 15*time.Second, "how long a tenant misbehaves, or goes on doing so once it is named")

const (
	// settling is left out of the quiet time that follows it.
	settling, quietLength = 3 * time.Second, 5 * time.Second
	// A quiet p99 above this many milliseconds would flatter whatever is compared with it.
	quietEnough = 20
	docketPoll  = 100 * time.Millisecond
	floodFactor = 10
	// backgroundDelay is from a worker's loading of the culprit to its crash. A rollout fits into it.
	backgroundDelay = 3 * time.Second
)

// isolation is the table of TestIsolation.
type isolation struct{ table }

// TestIsolation gives each row a cluster of its own. `-run Isolation/flood` takes one.
func TestIsolation(t *testing.T) {
	results := &isolation{table{names: slices.DeleteFunc(contenderNames(), func(name string) bool { return name == haproxy })}}
	defer results.print()
	for _, kind := range []string{"crash", "hang"} {
		t.Run(kind, func(t *testing.T) { results.byRequest(t, kind) })
	}
	t.Run("background", results.fromTheBackground)
	for _, kind := range []string{"cpu", "memory"} {
		t.Run(kind, func(t *testing.T) { results.greed(t, kind) })
	}
	for _, kind := range []string{flooding, dawdling, waiting} {
		t.Run(kind, func(t *testing.T) { results.load(t, kind) })
	}
	t.Run("killed", func(t *testing.T) { results.randomDeaths(t, "SIGKILL", syscall.SIGKILL) })
	t.Run("aborted", func(t *testing.T) { results.randomDeaths(t, "SIGABRT", syscall.SIGABRT) })
	t.Run("stopped", results.stoppedShard)
}

func faultyCulprit(t *testing.T, kind, when, after string) string {
	return harness.WithFault(arenaDocument(culprit, startOrigin(t, 1)), kind, when, after)
}

func (r *isolation) byRequest(t *testing.T, kind string) {
	a := lintelArena(t)
	a.admit(t, faultyCulprit(t, kind, "request", ""))
	c := gather(t, a.addresses)
	time.Sleep(settling)
	onset := time.Now()
	a.pester(t, "/fault")
	before := r.naming(t, kind+" by request", a, c, onset, 10*time.Second)
	r.add(t, fmt.Sprintf("%s by request: lost until then, %% of %d", kind, len(before)), ours(100*before.lost(t)/float64(len(before))), target{factor: 0.5})
}

// fromTheBackground times from the earliest moment at which a worker can have crashed.
func (r *isolation) fromTheBackground(t *testing.T) {
	a, document := lintelArena(t), faultyCulprit(t, "crash", "load", backgroundDelay.String())
	c := gather(t, a.addresses)
	onset := time.Now().Add(backgroundDelay)
	if a.admit(t, document); time.Now().After(onset) {
		t.Fatal("the culprit was not past its soak before its first crash")
	}
	a.pester(t, "/")
	before := r.naming(t, "crash from the background", a, c, onset, time.Minute)
	r.add(t, fmt.Sprintf("crash from the background: lost until then, %% of %d", len(before)), ours(100*before.lost(t)/float64(len(before))))
}

// naming waits for the culprit to be named, watches what follows, and returns what came before.
func (r *isolation) naming(t *testing.T, work string, a *arena, c *crowd, onset time.Time, within time.Duration) (before period) {
	const grace = 10 * time.Second // to say by how much the target was missed
	took := math.Inf(1)
	for ; time.Since(onset) < within+grace; time.Sleep(docketPoll) {
		if a.named() {
			took = time.Since(onset).Seconds()
			break
		}
	}
	named := time.Now()
	time.Sleep(*siegeLength)
	c.stop()
	if status := a.api().Status(tenantName(culprit)); status.Revision != 1 {
		t.Errorf("the culprit was rolled back: %+v", status)
	}
	after := c.between(named, time.Now())
	r.add(t, work+": named after, s", ours(took), target{factor: within.Seconds()})
	r.add(t, fmt.Sprintf("%s: lost afterwards, of %d", work, len(after)), ours(after.lost(t)), target{factor: 0})
	return c.between(onset, named)
}

// harm is what the bystanders of each contender went through.
type harm struct{ quiet, loaded, ratio, lost figures }

func newHarm() harm { return harm{figures{}, figures{}, figures{}, figures{}} }

// measure watches the crowd in a quiet time, and then for as long as misbehave runs.
func (h harm) measure(t *testing.T, name string, a *arena, misbehave func()) {
	c := gather(t, a.addresses)
	time.Sleep(settling)
	began := time.Now()
	time.Sleep(quietLength)
	onset := time.Now()
	misbehave()
	c.stop()
	quiet, loaded := c.between(began, onset), c.between(onset, time.Now())
	if quiet.lost(t) > 0 || quiet.p99() > quietEnough {
		t.Errorf("the quiet time lost requests, or was not quiet: its p99 is %s ms", round(quiet.p99()))
	}
	h.quiet[name], h.loaded[name] = []float64{quiet.p99()}, []float64{loaded.p99()}
	h.ratio[name], h.lost[name] = []float64{loaded.p99() / quiet.p99()}, []float64{loaded.lost(t)}
}

func (r *isolation) addHarm(t *testing.T, work string, h harm) {
	r.add(t, fmt.Sprintf("%s: lost, of about %.0f", work, crowdRate*siegeLength.Seconds()), h.lost, target{factor: 0})
	r.add(t, work+": quiet p99, ms", h.quiet)
	r.add(t, work+": p99 meanwhile, ms", h.loaded)
	r.add(t, work+": the one over the other", h.ratio, target{factor: 3})
}

func (r *isolation) greed(t *testing.T, kind string) {
	a, h := lintelArena(t), newHarm()
	a.admit(t, faultyCulprit(t, kind, "request", ""))
	h.measure(t, lintel, a, func() {
		a.pester(t, "/fault")
		time.Sleep(*siegeLength)
	})
	r.addHarm(t, kind, h)
}

func (r *isolation) load(t *testing.T, kind string) {
	h, offered, measures := newHarm(), map[string]figures{}, []string{}
	for _, name := range r.names {
		note := func(measure string, result float64) {
			if offered[measure] == nil {
				offered[measure], measures = figures{}, append(measures, measure)
			}
			offered[measure][name] = []float64{result}
		}
		t.Run(name, func(t *testing.T) { h.underLoad(t, name, kind, note) })
	}
	for _, measure := range measures {
		r.add(t, kind+": "+measure, offered[measure])
	}
	r.addHarm(t, kind, h)
}

// underLoad notes what was really offered, and fails if that was not the load that the row names.
func (h harm) underLoad(t *testing.T, name, kind string, note func(measure string, result float64)) {
	origin := startOrigin(t, 1)
	if kind == waiting {
		origin = startSilentOrigin(t)
	}
	a := newArena(t, name, origin)
	o := order{Kind: kind, Addresses: a.addresses, Lasting: *siegeLength}
	var capacity float64
	if kind == flooding {
		capacity = a.capacity(t)
		o.PerSecond = floodFactor * capacity
	}
	var got account
	h.measure(t, name, a, func() { got = besiege(t, o) })
	perSecond := func(count int64) float64 { return float64(count) / o.Lasting.Seconds() }
	switch kind {
	case flooding:
		note("capacity, requests/s", capacity)
		note("offered, × capacity", perSecond(got.Sent)/capacity)
		note("answered, requests/s", perSecond(got.Answered))
		note("of which with 200", perSecond(got.Served))
	case dawdling:
		note("connections opened", float64(got.Opened))
	case waiting:
		note("offered, requests/s", perSecond(got.Sent))
	}
	note("most connections open at once", float64(got.MostOpen))
	if perSecond(got.Sent) <= capacity || kind == dawdling && got.Opened < slowConnections {
		t.Errorf("the load fell short: %+v", got)
	}
}

// randomDeaths also has workers abort, which unlike a kill looks like a crash of their own.
func (r *isolation) randomDeaths(t *testing.T, name string, signal syscall.Signal) {
	const deaths, pause, aftermath, limit = 100, 200 * time.Millisecond, 5 * time.Second, 3 * time.Minute
	a := lintelArena(t)
	gather(t, a.addresses)
	convicted, looks := map[string]bool{}, 0
	stop := background(t, 1, docketPoll, func(int) {
		names, err := a.convicts()
		if err == nil {
			looks++
		}
		for _, name := range names {
			convicted[name] = true
		}
	})
	dead := map[int]bool{}
	for began := time.Now(); len(dead) < deaths; time.Sleep(pause) {
		if time.Since(began) > limit {
			t.Fatalf("after %v there have been only %d workers to kill", limit, len(dead))
		}
		living := slices.DeleteFunc(a.cluster.Nodes[rand.IntN(arenaNodes)].Info().Processes, func(p harness.Process) bool {
			return p.Role != "worker" || p.PID <= 0 || dead[p.PID]
		})
		if len(living) == 0 {
			continue
		}
		if pid := living[rand.IntN(len(living))].PID; syscall.Kill(pid, signal) == nil {
			dead[pid] = true
		}
	}
	time.Sleep(aftermath)
	if stop(); looks == 0 {
		t.Fatal("GET /v1/quarantine never answered")
	}
	r.add(t, fmt.Sprintf("%d workers at random get %s: tenants convicted", deaths, name), ours(float64(len(convicted))), target{factor: 0})
}

// stoppedShard takes each node in turn. A reply's request id says which node served it.
func (r *isolation) stoppedShard(t *testing.T) {
	const probeInterval, watched = 20 * time.Millisecond, 6 * time.Second
	a := lintelArena(t)
	gather(t, a.addresses)
	var worst float64
	for _, n := range a.cluster.Nodes {
		tenant := rand.IntN(bystanders)
		usual, err := askOnce(n.HTTP, bareRequest(tenant))
		if err != nil {
			t.Fatal(err)
		}
		tag, _, _ := strings.Cut(usual.id, "-")
		var pids []int
		for _, worker := range n.Placement(tenantName(tenant)).Shard {
			pids = append(pids, n.PID("worker", worker))
		}
		signalAll := func(signal syscall.Signal) {
			for _, pid := range pids {
				_ = syscall.Kill(pid, signal) // the watchdog may have ended it
			}
		}
		began := time.Now()
		signalAll(syscall.SIGSTOP)
		var first sync.Once
		took := math.Inf(1)
		stop := every(t, probeInterval, func(int) {
			if got, err := askOnce(n.HTTP, bareRequest(tenant)); err == nil && !strings.HasPrefix(got.id, tag) {
				first.Do(func() { took = time.Since(began).Seconds() })
			}
		})
		time.Sleep(watched)
		signalAll(syscall.SIGCONT)
		stop()
		worst = max(worst, took)
	}
	r.add(t, "a shard stopped: until another node answers, the worst of three, s", ours(worst), target{factor: 2})
}
