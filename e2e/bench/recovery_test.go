//go:build bench && linux

package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// steadyLife is longer than a process must live for its death not to count as part of a crash loop.
const steadyLife = 5500 * time.Millisecond

// replacement kills both workers of a tenant's shard, since otherwise the survivor would answer.
func (e *estate) replacement(t *testing.T) {
	var workers, ingress []float64
	for range *rounds {
		time.Sleep(steadyLife)
		tenant := rand.IntN(e.size)
		workers = append(workers, e.replace(t, tenant, "worker", e.Placement(tenantName(tenant)).Shard...))
		ingress = append(ingress, e.replace(t, tenant, "ingress", 0))
	}
	e.add(t, "a shard's workers replaced, ms", ours(workers...), target{factor: 100})
	e.add(t, "the ingress replaced, ms", ours(ingress...), target{factor: 100})
}

// replace times from the kill until the node lists successors, and the tenant has then answered.
func (e *estate) replace(t *testing.T, tenant int, role string, indexes ...int) float64 {
	var old []int
	for _, index := range indexes {
		old = append(old, e.PID(role, index))
	}
	began := time.Now()
	for _, pid := range old {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
	}
	return timeUntil(t, began, harness.Patience, func() error {
		info, err := harness.Get[harness.NodeInfo](e.API, "/v1/node")
		if err != nil {
			return err
		}
		successors := slices.DeleteFunc(info.Processes, func(p harness.Process) bool {
			return p.Role != role || !slices.Contains(indexes, p.Index) || p.PID <= 0 || slices.Contains(old, p.PID)
		})
		if len(successors) < len(old) {
			return fmt.Errorf("the only successors are %+v", successors)
		}
		return visit(e.HTTP, tenant, e.origin)
	})
}

// survival times from the successor's start, which for the master is the kill, until a change is complete.
func (e *estate) survival(t *testing.T) {
	defer e.Kill() // adopted processes are in other groups, which later rows would not count
	for _, role := range []string{"master", "node"} {
		var took []float64
		stop := e.startVisitors(t, e.size)
		for range *rounds {
			time.Sleep(steadyLife)
			e.KillProcess(role, 0)
			began := time.Now()
			if role == "node" {
				e.Start()
			}
			took = append(took, timeUntil(t, began, harness.Patience, func() error { return e.change(rand.IntN(e.size)) }))
		}
		made, failed := stop()
		e.add(t, fmt.Sprintf("the %s killed, until a change is complete, ms", role), ours(took...), target{factor: 2000})
		e.add(t, fmt.Sprintf("failed requests meanwhile, of %d", made), ours(failed), target{factor: 0})
	}
}

func (e *estate) coldStart(t *testing.T) {
	e.loseQuorum(t)
	var took []float64
	for range *rounds {
		e.Kill()
		tenant, began := rand.IntN(e.size), time.Now()
		e.Start()
		took = append(took, timeUntil(t, began, slowPatience, func() error { return visit(e.HTTP, tenant, e.origin) }))
		e.AwaitReady()
	}
	f := e.compare(startTime, e.sizes[0], took...)
	e.add(t, "a start after `kill -9`, to the first answer, ms", f, target{factor: 500}, target{1.5, at(e.sizes[0])}, target{0.2, f.bestPeer()})
	e.add(t, "the worst of those starts, ms", ours(slices.Max(took)), target{factor: 500})

	harness.Eventually(t, "a write is refused for want of a quorum", func() error {
		r := e.Do(http.MethodPatch, "/v1/policy", `{"soak": "1m"}`)
		if harness.Decode[harness.Problem](t, r.Expect(t, http.StatusServiceUnavailable)).Code != "no_quorum" {
			return errors.New(r.String())
		}
		return nil
	})
}

// loseQuorum has two nodes join, and kills them once they vote. For that they need the state, but no cache.
func (e *estate) loseQuorum(t *testing.T) {
	join := harness.Flags("--join", e.Cluster)
	second, third := harness.NewNode(t, "second", harness.Workers(8), join), harness.NewNode(t, "third", harness.Workers(1), join)
	began := time.Now()
	second.Start()
	if e.size == *peerSize {
		took := timeUntil(t, began, slowPatience, func() error {
			r, err := second.Try(http.MethodGet, "/readyz", "")
			if err == nil && r.Status != http.StatusOK {
				return errors.New(r.String())
			}
			return err
		})
		if got, err := second.Info().Cache.Tenants, visit(second.HTTP, rand.IntN(e.size), e.origin); got != e.size || err != nil {
			t.Errorf("the new node is ready with %d tenants, and a visit gives %v", got, err)
		}
		e.add(t, "a new node joins and is ready, s", ours(took/1000), target{factor: 30})
	}
	third.Start()
	timeUntil(t, time.Now(), slowPatience, func() error {
		view, err := harness.Get[harness.Membership](e.API, "/v1/cluster")
		if err == nil && (!view.Member(second.Name).Voter || !view.Member(third.Name).Voter) {
			return fmt.Errorf("not all vote: %+v", view)
		}
		return err
	})
	second.Kill()
	third.Kill()
	syscall.Sync() // or what they wrote would be flushed in the midst of the rounds
}
