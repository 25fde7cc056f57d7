//go:build bench && linux

package bench

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const (
	smallAction = `function handler(e) { e.request.headers["x-arm"] = e.request.headers.cookie.includes("dark") ? "a" : "b"; return e }`
	// wayward does what its path says, and otherwise well, so that it passes its rollout.
	wayward = `const deeper = n => 1 + deeper(n + 1)
	function handler(e) {
		switch (e.request.uri) {
		case "/looping": for (;;) {}
		case "/allocating": for (const kept = [];;) kept.push(new ArrayBuffer(1 << 20))
		case "/recursing": deeper(0)
		case "/stuck": Array.prototype.copyWithin.call({length: 2 ** 52}, 0, 1)
		}
		return e
	}`
	// actionPace parts a client's requests, so that none waits behind another.
	actionPace = 2 * time.Millisecond
)

// TestActions measures what a small action adds to a request, and what a wayward one costs the other tenants.
func TestActions(t *testing.T) {
	prepare(t, "nginx")
	s, results := newSite(t), table{names: []string{lintel}}
	defer results.print()
	n := harness.NewNode(t, "actions", harness.Workers(2))
	onCore(t, measuredCore, n.Start)
	n.AwaitReady()
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	deploy := func(name, source string) {
		if source != "" {
			source = fmt.Sprintf(`, routes: [{action: x}], actions: {x: {hooks: [request], on_error: reject, javascript: %q}}`, source)
		}
		n.Deploy(name, fmt.Sprintf(`{hosts: [%s.test], origins: ["http://%s"]%s}`, name, s.origin, source))
	}
	deploy("plain", "")
	deploy("scripted", smallAction)

	var without, added []float64
	for range *rounds {
		plain, lostPlain := stroll(n.HTTP, "plain.test", 2*time.Second)
		scripted, lost := stroll(n.HTTP, "scripted.test", 2*time.Second)
		if lost+lostPlain > 0 {
			t.Fatalf("%d requests failed", lost+lostPlain)
		}
		without, added = append(without, median(plain)), append(added, median(scripted)-median(plain))
	}
	results.add(t, "No action, median ms", ours(without...))
	results.add(t, "Added by a small action, median ms", ours(added...), target{factor: 0.6})

	for _, kind := range []string{"looping", "allocating", "recursing", "stuck"} {
		deploy(kind, wayward)
		asked, lost := bystand(t, n.HTTP, kind)
		results.add(t, fmt.Sprintf("An action %s: lost by the others, of %d", kind, asked), ours(float64(lost)), target{factor: 0})
	}
}

// bystand has clients provoke the tenant of that name, and counts the requests of the two that behave.
// Every other request is harmless, so that the action's breaker does not simply open.
func bystand(t *testing.T, address, kind string) (asked, lost int) {
	const lasting, provokers = 5 * time.Second, 8
	var (
		all    sync.WaitGroup
		mu     sync.Mutex
		failed int
	)
	for range provokers {
		all.Go(func() {
			for start := time.Now(); time.Since(start) < lasting; time.Sleep(actionPace) {
				harness.Visit(address, kind+".test", "/")
				if harness.Visit(address, kind+".test", "/"+kind).Status == http.StatusServiceUnavailable {
					mu.Lock()
					failed++
					mu.Unlock()
				}
			}
		})
	}
	for _, bystander := range []string{"plain.test", "scripted.test"} {
		all.Go(func() {
			served, failures := stroll(address, bystander, lasting)
			mu.Lock()
			defer mu.Unlock()
			asked, lost = asked+len(served)+failures, lost+failures
		})
	}
	if all.Wait(); failed == 0 {
		t.Errorf("the %s action never failed", kind)
	}
	return asked, lost
}

// stroll makes one request after another on a connection, and returns the milliseconds of those that were served.
func stroll(address, name string, lasting time.Duration) (latencies []float64, lost int) {
	request := strings.Replace(head("GET /"), "Host: "+host, "Host: "+name, 1)
	for end := time.Now().Add(lasting); time.Now().Before(end); time.Sleep(actionPace) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			lost++
			continue
		}
		_ = conn.SetDeadline(end.Add(harness.Patience))
		for ; time.Now().Before(end); time.Sleep(actionPace) {
			start := time.Now()
			if ask(conn, request, nil, smallSize) != nil {
				lost++
				break
			}
			latencies = append(latencies, time.Since(start).Seconds()*1000)
		}
		conn.Close()
	}
	return latencies, lost
}
