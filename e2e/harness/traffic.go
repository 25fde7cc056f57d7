package harness

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"testing"
	"time"
)

// visitInterval gives a gate some twenty requests in the shortest bake.
const visitInterval = 10 * time.Millisecond

// Answer is how a visit ended. Answers can be compared.
type Answer struct {
	Status int    // 0 if no whole response came
	Origin string // the name of the Origin that answered, or empty if Lintel did
	Err    string // why no whole response came
}

func (a Answer) String() string {
	switch {
	case a.Err != "":
		return "no answer: " + a.Err
	case a.Origin == "":
		return fmt.Sprint(a.Status, " from Lintel")
	default:
		return fmt.Sprint(a.Status, " from ", a.Origin)
	}
}

// Visit sends a GET for host to a node's HTTP address, on a new connection.
func Visit(address, host, path string) Answer {
	r, err := roundTrip(http.MethodGet, address, path, "", "Host: "+host)
	if err != nil {
		return Answer{Err: err.Error()}
	}
	return Answer{Status: r.Status, Origin: r.Header.Get(originHeader)}
}

// Tally counts answers.
type Tally map[Answer]int

// Only reports whether there were answers, and none but those allowed.
func (t Tally) Only(allowed ...Answer) bool {
	others := maps.Clone(t)
	for _, answer := range allowed {
		delete(others, answer)
	}
	return len(t) > 0 && len(others) == 0
}

// Traffic visits one host through some nodes in the background, never retrying.
type Traffic struct {
	t        testing.TB
	stop     context.CancelFunc
	visitors sync.WaitGroup

	mu      sync.Mutex
	tallies map[*Node]Tally
}

// StartTraffic returns once every node has been visited. The traffic runs until
// Stop, or the end of the test.
func StartTraffic(t testing.TB, host string, nodes ...*Node) *Traffic {
	ctx, stop := context.WithCancel(t.Context())
	traffic := &Traffic{t: t, stop: stop, tallies: map[*Node]Tally{}}
	for _, n := range nodes {
		traffic.tallies[n] = Tally{n.Visit(host): 1}
	}
	for _, n := range nodes {
		traffic.visitors.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(visitInterval) {
				answer := n.Visit(host)
				traffic.mu.Lock()
				traffic.tallies[n][answer]++
				traffic.mu.Unlock()
			}
		})
	}
	t.Cleanup(traffic.visitors.Wait)
	return traffic
}

// Await waits until a node has given that answer so many more times.
func (tr *Traffic) Await(n *Node, answer Answer, times int) {
	tr.t.Helper()
	want := tr.tally(n)[answer] + times
	Eventually(tr.t, fmt.Sprintf("%v has answered %v %d times", n, answer, want), func() error {
		if tally := tr.tally(n); tally[answer] < want {
			return fmt.Errorf("%v", tally)
		}
		return nil
	})
}

func (tr *Traffic) tally(n *Node) Tally {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return maps.Clone(tr.tallies[n])
}

// Stop ends the traffic, and returns what each node answered.
func (tr *Traffic) Stop() map[*Node]Tally {
	tr.stop()
	tr.visitors.Wait()
	return tr.tallies
}
