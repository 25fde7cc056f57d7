package ingress

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"lintel/proxy/handoff/handofftest"
)

func TestAClientThatNamesNoHostInTimeIsClosed(t *testing.T) {
	limits := roomy()
	limits.headTimeout = 50 * time.Millisecond
	n := startNode(t, limits)
	n.visit("").expectClosed()
	n.visit("GET / HTTP/1.1\r\n").expectClosed()
}

func TestAClientThatLeavesIsForgotten(t *testing.T) {
	n := startNode(t, roomy())
	v := n.visit("")
	n.awaitLobby(1)
	_ = v.CloseWrite()
	v.expectClosed()
	n.awaitLobby(0)
}

func TestTheOldestMakesRoomInAFullLobby(t *testing.T) {
	for name, text := range map[string]string{"seats": "", "bytes": paddedRequest(5000)[:4000]} {
		t.Run(name, func(t *testing.T) {
			limits := roomy()
			if text == "" {
				limits.connections = 2
			} else {
				limits.bytes = 10_000
			}
			n := startNode(t, limits)
			oldest, second, third := n.visit(text), n.visit(text), n.visit(text)
			oldest.expectClosed()
			second.say(request).worker()
			third.say(request).worker()
		})
	}
}

func TestSilentConnectionsDelayNobodyAndHoldNoBuffer(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	silent := int(min(10_000, limit.Cur/2-100)) // both ends are in this process
	n := startNode(t, roomy())
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}

	before := heap()
	for count := 1; count <= silent; count++ {
		n.visit("")
		if count%100 == 0 || count == silent {
			n.awaitLobby(count) // stay within the listener's backlog
		}
	}
	n.visit(request).worker()
	if each := (heap() - before) / silent; each > readSize/4 {
		t.Errorf("a silent connection holds %d bytes of heap", each)
	}
}

func TestOutOfDescriptorsTheOldestMakesRoom(t *testing.T) {
	n := startNode(t, roomy())
	oldest := n.visit("")
	n.awaitLobby(1)
	n.visitTLS("")
	n.awaitLobby(2)

	handofftest.Exhaust(t, 1)
	n.visit(request).worker()
	oldest.expectClosed()
}

func TestOutOfDescriptorsWithNoneToFreeItWaits(t *testing.T) {
	n := startNode(t, roomy())
	for _, v := range []*visitor{n.visit(""), n.visitTLS("")} {
		_ = v.CloseWrite()
		v.expectClosed() // so both accept loops run, and hold nothing
	}

	start := time.Now()
	restore := handofftest.Exhaust(t, 1)
	v := n.visit(request)
	const attempts = 5
	handofftest.Eventually(t, "accept has failed again and again", func() bool {
		n.shortages.mu.Lock()
		defer n.shortages.mu.Unlock()
		return n.shortages.count >= attempts
	})
	if took := time.Since(start); took < (attempts-1)*acceptPause {
		t.Errorf("%d attempts in %v", attempts, took)
	}
	restore()
	v.worker()
}
