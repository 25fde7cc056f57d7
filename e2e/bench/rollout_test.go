//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"lintel/e2e/harness"
)

var faultKinds = []string{"crash", "hang", "cpu", "memory"}

func seconds(took ...time.Duration) figures {
	f := figures{}
	for _, each := range took {
		f[lintel] = append(f[lintel], each.Seconds())
	}
	return f
}

// TestRolloutPace runs five nodes on all of the machine's cores.
func TestRolloutPace(t *testing.T) {
	const canaryBake, waveBake, rings, crowd = time.Second, 500 * time.Millisecond, 3, 200
	results := table{names: []string{lintel}}
	defer results.print()
	c := harness.NewCluster(t, 5, harness.Workers(8), harness.Bakes(canaryBake, waveBake))
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	change := func(round, count int) time.Duration {
		began := time.Now()
		var all sync.WaitGroup
		for i := range count {
			all.Go(func() {
				name := fmt.Sprintf("t%d-%d-%d", round, count, i)
				r, err := c.Nodes[i%len(c.Nodes)].Try(http.MethodPut, "/v1/tenants/"+name+"?wait=true", origin.Document(name+".test"))
				if err != nil || r.Status != http.StatusOK {
					t.Errorf("%s: %v %v", name, r, err)
				}
			})
		}
		all.Wait()
		return time.Since(began)
	}
	overhead, ratio := figures{}, figures{}
	for round := range *rounds {
		one, many := change(round, 1), change(round, crowd)
		overhead[lintel] = append(overhead[lintel], (one-canaryBake-(rings-1)*waveBake).Seconds()*1000/rings)
		ratio[lintel] = append(ratio[lintel], many.Seconds()/one.Seconds())
	}
	results.add(t, "A rollout beyond its bakes, ms a ring", overhead, target{factor: 150})
	results.add(t, "200 changes at once, in times of one", ratio, target{factor: 2})
}

// drill is three nodes with steady visitors, on which a tenant's changes go wrong.
type drill struct {
	*harness.Cluster
	old, next *harness.Origin
	count     int
}

// tenant deploys a new one, so that no fault follows another.
func (d *drill) tenant() (name, host string) {
	d.count++
	name = fmt.Sprint("t", d.count)
	d.Leader().Deploy(name, d.old.Document(name+".test"))
	return name, name + ".test"
}

func (d *drill) policy(t *testing.T, patch string) {
	d.Leader().Do(http.MethodPatch, "/v1/policy", patch).Expect(t, http.StatusOK)
}

func TestRolloutFaults(t *testing.T) {
	results := table{names: []string{lintel}}
	defer results.print()
	d := &drill{
		Cluster: harness.NewCluster(t, 3, harness.Workers(8), harness.Flags("--allow-faults")),
		old:     harness.NewOrigin(t, "old", http.StatusOK), next: harness.NewOrigin(t, "next", http.StatusOK),
	}
	for _, kind := range faultKinds {
		results.add(t, fmt.Sprintf("`%s` in the taster is refused, s", kind), seconds(d.refusal(t, kind)), target{factor: 5})
	}
	for _, kind := range faultKinds {
		for _, when := range []string{"apply", "load", "request"} {
			results.add(t, fmt.Sprintf("`%s` at `%s` is undone, s", kind, when), seconds(d.inBake(t, kind, when)), target{factor: 3})
		}
	}
	for _, kind := range faultKinds {
		results.add(t, fmt.Sprintf("`%s` in the soak is undone on every node, s", kind), seconds(d.inSoak(kind)), target{factor: 10})
	}
}

func (d *drill) refusal(t *testing.T, kind string) time.Duration {
	name, host := d.tenant()
	leader, traffic := d.Leader(), harness.StartTraffic(t, host, d.Nodes...)
	began := time.Now()
	leader.Do(http.MethodPut, "/v1/tenants/"+name, harness.WithFault(d.next.Document(host), kind, "taste", "")).Expect(t, http.StatusUnprocessableEntity)
	took := time.Since(began)
	for n, tally := range traffic.Stop() {
		if !tally.Only(d.old.Answer()) {
			t.Errorf("%s in the taster: %v answered %v", kind, n, tally)
		}
	}
	return took
}

// inBake times from the commit, or from the fatal request, until the rollout has ended with the canary back.
func (d *drill) inBake(t *testing.T, kind, when string) time.Duration {
	name, host := d.tenant()
	leader, canary := d.Leader(), d.Canary()
	d.policy(t, `{"canary_bake": "10s"}`)
	defer d.policy(t, `{"canary_bake": "200ms"}`)

	rollout := leader.Put(name, harness.WithFault(d.next.Document(host), kind, when, ""))
	if when == "request" {
		canary.AwaitAnswer(host, d.next.Answer())
		go harness.Visit(canary.HTTP, host, "/fault")
	}
	began := time.Now()
	rollout = leader.AwaitRollout(rollout.ID, harness.Rollout.Ended)
	took := time.Since(began)
	if rollout.State != "rolled_back" || rollout.Stage != "canary" {
		t.Errorf("%s at %s: %+v", kind, when, rollout)
	}
	canary.AwaitAnswer(host, d.old.Answer())
	return took
}

// inSoak times from when the fault is due on the canary until every node serves the old revision.
func (d *drill) inSoak(kind string) time.Duration {
	const after = 3 * time.Second
	name, host := d.tenant()
	leader, began := d.Leader(), time.Now()
	rollout := leader.Deploy(name, harness.WithFault(d.next.Document(host), kind, "load", after.String()))
	_, otherHost := d.tenant()
	leader.AwaitRollout(rollout.ID, func(r harness.Rollout) bool { return r.State == "rolled_back" })
	for _, n := range d.Nodes {
		n.AwaitAnswer(host, d.old.Answer())
	}
	took := time.Since(began) - after
	for _, n := range d.Nodes {
		n.AwaitAnswer(otherHost, d.old.Answer())
	}
	return took
}
