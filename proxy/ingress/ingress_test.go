package ingress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"lintel/proxy/handoff/handofftest"
)

// paddedRequest has a head of that size up to the end of its last line, Host.
func paddedRequest(size int) string {
	const start, end = "GET / HTTP/1.1\r\nCookie: ", "\r\nHost: a.test\r\n"
	return start + strings.Repeat("x", size-len(start)-len(end)) + end + "\r\n"
}

func (v *visitor) expectUnavailable() {
	v.t.Helper()
	v.expectRefusal("No worker is available.\n")
}

func (v *visitor) expectRefusal(why string) {
	v.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(v), nil)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Proxy-Status") == "" || string(body) != why || err != nil {
		v.t.Fatalf("got %s, %v, %q, %v", response.Status, response.Header, body, err)
	}
}

func TestAConnectionGoesToItsTenantsShard(t *testing.T) {
	n := startNode(t, roomy())
	// Load the shard, so that a connection taken for nobody's would go elsewhere.
	for range 4 {
		n.visit(request).worker()
	}
	dribble := func(v *visitor, text string) *visitor {
		for i := range 20 {
			v.say(text[i : i+1])
			n.awaitLobby(1)
		}
		return v.say(text[20:])
	}
	hello := string(clientHello("a.test", tls.VersionTLS13, 500))
	for name, visit := range map[string]func() *visitor{
		"odd spelling":       func() *visitor { return n.visit("GET / HTTP/1.1\r\nHost: A.Test.:80\r\n\r\n") },
		"absolute form":      func() *visitor { return n.visit("GET http://a.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n") },
		"the largest head":   func() *visitor { return n.visit(paddedRequest(MaxHead)) },
		"a byte at a time":   func() *visitor { return dribble(n.visit(""), request) },
		"TLS":                func() *visitor { return n.visitTLS(hello) },
		"TLS, byte and byte": func() *visitor { return dribble(n.visitTLS(""), hello) },
	} {
		if worker := visit().worker(); !slices.Contains(n.shard, worker) {
			t.Errorf("%s: went to worker %d, outside %v", name, worker, n.shard)
		}
	}
}

func TestTheLessLoadedWorkerIsChosen(t *testing.T) {
	n := startNode(t, roomy())
	var open [workers]int
	for range 20 {
		n.awaitWorker(n.shard[0], true)
		n.awaitWorker(n.shard[1], true)
		open[n.visit(request).worker()]++
	}
	if a, b := open[n.shard[0]], open[n.shard[1]]; a < 8 || b < 8 {
		t.Errorf("the shard's workers hold %d and %d connections", a, b)
	}
}

func TestWhatBelongsToNoTenantGoesToAnyWorker(t *testing.T) {
	n := startNode(t, roomy())
	n.kill(n.shard...)
	cutShort := n.visit("GET / HT")
	_ = cutShort.CloseWrite()
	for _, v := range []*visitor{
		n.visit("GET / HTTP/1.1\r\nHost: unknown.test\r\n\r\n"),
		n.visit("GET / HTTP/1.1\r\nHost: not a host\r\n\r\n"),
		n.visit("GET / HTTP/1.0\r\n\r\n"),
		n.visit("\x00\x01"),
		n.visit(paddedRequest(MaxHead + 1)),
		n.visitTLS(request),
		cutShort,
	} {
		v.worker()
	}
}

func TestConnectionsWaitForAReplacement(t *testing.T) {
	n := startNode(t, roomy())
	n.kill(n.shard...)
	var waiting []*visitor
	for range 200 {
		waiting = append(waiting, n.visit(request))
	}
	n.awaitHeld(len(waiting))
	n.visit("GET / HTTP/1.0\r\n\r\n").worker()

	n.startWorker(n.shard[1])
	for _, v := range waiting {
		if worker := v.worker(); worker != n.shard[1] {
			t.Fatalf("went to worker %d", worker)
		}
	}
}

func TestAShardThatStaysDownGivesAnError(t *testing.T) {
	limits := roomy()
	limits.workerWait = 50 * time.Millisecond
	n := startNode(t, limits)
	n.kill(n.shard...)

	n.visit("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 50000\r\n\r\n" + strings.Repeat("x", 50000)).expectUnavailable()
	if got := must(io.ReadAll(n.visit("HEAD / HTTP/1.1\r\nHost: a.test\r\n\r\n"))); !strings.HasPrefix(string(got), "HTTP/1.1 503 ") || !strings.HasSuffix(string(got), "\r\n\r\n") {
		t.Errorf("HEAD got %q", got)
	}
	err := tls.Client(n.visitTLS(""), &tls.Config{ServerName: "a.test"}).Handshake()
	if err == nil || !strings.Contains(err.Error(), "remote error: tls: internal error") {
		t.Errorf("the handshake ended with %v", err)
	}
}

func TestOnlySoManyWaitForAWorker(t *testing.T) {
	limits := roomy()
	limits.connections, limits.bytes = 3, 10_000
	n := startNode(t, limits)
	n.kill(n.shard...)

	n.visit(paddedRequest(9000))
	n.awaitHeld(1)
	n.visit(paddedRequest(2000)).expectUnavailable()
	n.visit(request)
	n.visit(request)
	n.awaitHeld(3)
	n.visit(request).expectUnavailable()
}

func TestAFrozenWorkerIsPassedOverAndItsOffersMoveWhenItDies(t *testing.T) {
	n := startNode(t, roomy())
	frozen, partner := n.shard[0], n.shard[1]
	n.freeze(frozen)
	caught := n.visit(request)
	n.awaitWorker(frozen, false)

	for range 20 {
		if worker := n.visit(request).worker(); worker != partner {
			t.Fatalf("went to worker %d", worker)
		}
	}
	n.kill(frozen)
	if worker := caught.worker(); worker != partner {
		t.Errorf("went to worker %d", worker)
	}
}

func TestAWorkerThatThawsKeepsItsOffers(t *testing.T) {
	n := startNode(t, roomy())
	frozen := n.shard[0]
	n.freeze(frozen)
	caught := n.visit(request)
	n.awaitWorker(frozen, false)
	n.visit(request).worker()

	_ = n.processes[frozen].Process.Signal(syscall.SIGCONT)
	if worker := caught.worker(); worker != frozen {
		t.Errorf("went to worker %d", worker)
	}
	n.awaitWorker(frozen, true)
}

func TestShutdownHandsOverWhatItHolds(t *testing.T) {
	n := startNode(t, roomy())
	served := n.visit(request)
	served.worker()
	silent, slow := n.visit(""), n.visit("GET / HT")
	n.awaitLobby(2)

	if err := n.shutdown(handofftest.Patience); err != nil {
		t.Fatal(err)
	}
	silent.say(request).worker()
	slow.say("TP/1.1\r\n").worker()
	if _, err := io.ReadFull(served.say("more"), make([]byte, 4)); err != nil {
		t.Errorf("a connection did not outlive the ingress: %v", err)
	}
}

func TestShutdownOutOfTimeRefusesTheRest(t *testing.T) {
	n := startNode(t, roomy())
	n.kill(n.shard...)
	v := n.visit(request)
	n.awaitHeld(1)
	if err := n.shutdown(time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Shutdown returned %v", err)
	}
	v.expectUnavailable()
}
