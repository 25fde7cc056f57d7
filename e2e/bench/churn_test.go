//go:build bench && linux

package bench

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

var churnChanges = flag.Int("changes", 10_000, "how many changes are made under traffic")

// churned is how many tenants are changed, each by a writer of its own.
const churned = 200

// background calls do again and again on some goroutines, until stop or the end of the test.
func background(t *testing.T, goroutines int, pause time.Duration, do func(goroutine int)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for i := range goroutines {
		all.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				do(i)
			}
		})
	}
	t.Cleanup(all.Wait)
	return func() {
		cancel()
		all.Wait()
	}
}

// startVisitors sends requests for the first so many tenants, and never retries. Half of the visitors
// keep one connection to one tenant. The others choose a tenant for each new connection.
func (e *estate) startVisitors(t *testing.T, tenants int) (stop func() (made int64, failed float64)) {
	const regulars, pause, failuresShown = 4, 10 * time.Millisecond, 5
	var wires []*harness.Wire
	for range regulars {
		wires = append(wires, harness.DialWire(t, e.HTTP))
	}
	request := func(visitor int) error {
		if visitor >= regulars {
			return visit(e.HTTP, rand.IntN(tenants), e.origin)
		}
		_ = wires[visitor].SetDeadline(time.Now().Add(harness.Patience))
		return ask(wires[visitor], bareRequest(visitor), nil, int64(len(e.origin.Answer().Origin)))
	}
	var made, failed atomic.Int64
	halt := background(t, 2*regulars, pause, func(visitor int) {
		made.Add(1)
		if err := request(visitor); err != nil && failed.Add(1) <= failuresShown {
			t.Logf("visitor %d: %v", visitor, err)
		}
	})
	return func() (int64, float64) {
		halt()
		return made.Load(), float64(failed.Load())
	}
}

// resource is something of which a node must not use ever more.
type resource struct {
	name  string
	noise float64 // a rise that shows nothing
	read  func() float64
	peaks [5]float64 // before the changes, and in each quarter of them
}

// allowance is how far the second half's peak may pass the first's: by a quarter of the first half's own
// rise. Steady growth takes four times that, and a sawtooth none.
func (r *resource) allowance() float64 {
	return max(r.noise, (slices.Max(r.peaks[1:3])-r.peaks[0])/4)
}

func (r *resource) lateRise() float64 { return slices.Max(r.peaks[3:]) - slices.Max(r.peaks[:3]) }

func (e *estate) resources(g group) []*resource {
	cache, raft := filepath.Join(e.DataDir, "cache"), filepath.Join(e.DataDir, "raft")
	return []*resource{
		{name: "PSS, MiB", noise: 8, read: func() float64 { return g.memory() / 1024 }},
		{name: "anonymous memory, MiB", noise: 8, read: func() float64 { return g.anonymous() / 1024 }},
		{name: "mappings", noise: 100, read: g.mappings},
		{name: "descriptors", noise: 2 * churned, read: g.descriptors}, // a change on its way has a writer, and a second pool
		{name: "`cache/`, MiB", noise: 0.25, read: func() float64 { return disk(cache) }},
		{name: "`raft/`, MiB", noise: 0.25, read: func() float64 { return disk(raft) }},
		{name: "other files, MiB", noise: 0.25, read: func() float64 { return disk(e.DataDir, cache, raft) }},
	}
}

func (e *estate) churn(t *testing.T) {
	const sampleInterval = 250 * time.Millisecond
	resources, stopVisitors := e.resources(e.group(t)), e.startVisitors(t, churned)
	sample := func(quarter int) {
		for _, r := range resources {
			r.peaks[quarter] = max(r.peaks[quarter], r.read())
		}
	}
	time.Sleep(soak) // so that what the traffic itself costs is not taken for a rise
	sample(0)

	var begun, refused atomic.Int64
	total, began := int64(*churnChanges), time.Now()
	stopSampling := background(t, 1, sampleInterval, func(int) { sample(1 + int(min(3, 4*begun.Load()/total))) })
	var writers sync.WaitGroup
	for tenant := range churned {
		writers.Go(func() {
			for begun.Add(1) <= total {
				if err := e.change(tenant); err != nil && refused.Add(1) == 1 {
					t.Logf("changing %s: %v", tenantName(tenant), err)
				}
			}
		})
	}
	writers.Wait()
	stopSampling()
	sample(4)
	made, failed := stopVisitors()

	e.add(t, fmt.Sprintf("failed changes, of %d in %.0f s", total, time.Since(began).Seconds()), ours(float64(refused.Load())), target{factor: 0})
	e.add(t, fmt.Sprintf("failed requests meanwhile, of %d", made), ours(failed), target{factor: 0})
	for _, r := range resources {
		p := r.peaks
		work := fmt.Sprintf("%s (%s, then %s, %s, %s, %s), rise in the second half", r.name, round(p[0]), round(p[1]), round(p[2]), round(p[3]), round(p[4]))
		e.add(t, work, ours(r.lateRise()), target{factor: r.allowance()})
	}
}
