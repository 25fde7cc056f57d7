package handoff

import (
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lintel/proxy/handoff/handofftest"
	"lintel/proxy/share"
)

func TestTheWorkerGetsTheSocketAndWhatWasRead(t *testing.T) {
	handofftest.CheckLeaks(t)
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	for n, size := range []int{0, 300, readBufferSize, MaxPreread, 1} {
		o := newOffer(t, strings.Repeat("0123456789", MaxPreread)[:size])
		o.tls = n%2 == 1
		send(t, s, o)
		o.expect(t, "released")
		_ = o.accepted.Close()

		c := next(t, w.served)
		if c.TLS != o.tls || string(c.Preread) != string(o.preread) || c.RemoteAddr().String() != o.client.LocalAddr().String() {
			t.Errorf("got TLS %v and %d bytes from %v; want %v, %d, %v", c.TLS, len(c.Preread), c.RemoteAddr(), o.tls, size, o.client.LocalAddr())
		}
		must(o.client.Write([]byte("the rest")))
		_ = o.client.CloseWrite()
		if rest := must(io.ReadAll(c)); string(rest) != "the rest" {
			t.Errorf("read %q", rest)
		}
		_ = must(c.SyscallConn()).Control(func(fd uintptr) {
			if must(unix.FcntlInt(fd, unix.F_GETFD, 0))&unix.FD_CLOEXEC == 0 || must(unix.FcntlInt(fd, unix.F_GETFL, 0))&unix.O_NONBLOCK == 0 {
				t.Error("the socket is not close-on-exec and non-blocking")
			}
		})
	}
}

func TestAnOfferLargerThanTheSessionsBufferDoesNotBlock(t *testing.T) {
	handofftest.CheckLeaks(t)
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	_ = s.conn.SetWriteBuffer(4 << 10)
	first, large, last := newOffer(t, "first"), newOffer(t, strings.Repeat("x", MaxPreread)), newOffer(t, "last")

	w.gate.Lock()
	send(t, s, first)
	next(t, w.served)
	first.expect(t, "released")
	now := time.Now()
	sentLarge, sentLast := s.Send(large, now), s.Send(last, now)
	w.gate.Unlock()
	if !sentLarge || sentLast {
		t.Fatalf("sent the large offer: %v; sent another in the middle of it: %v", sentLarge, sentLast)
	}

	send(t, s, last)
	for _, o := range []*offer{large, last} {
		if c := next(t, w.served); string(c.Preread) != string(o.preread) {
			t.Errorf("got %d bytes, want %d", len(c.Preread), len(o.preread))
		}
	}
}

func TestOnlyUnansweredOffersComeBackFromADeadWorker(t *testing.T) {
	handofftest.CheckLeaks(t)
	s, peer, ended := dialScripted(t)
	say(peer, loadReport)
	answered, unanswered := newOffer(t, "a"), newOffer(t, "b")
	send(t, s, answered, unanswered)
	say(peer, taken)
	_ = peer.Close()

	answered.expect(t, "released")
	unanswered.expect(t, "returned")
	if err := next(t, ended); err != nil {
		t.Error(err)
	}
	if s.Send(unanswered, time.Now()) {
		t.Error("sent to a dead worker")
	}
}

func TestASilentWorkerGetsNoMoreAndKeepsItsOffers(t *testing.T) {
	s, peer, _ := dialScripted(t)
	o := newOffer(t, "a")
	if s.Send(o, time.Now()) {
		t.Fatal("sent before the greeting")
	}
	say(peer, loadReport)
	send(t, s, o)
	if s.Send(o, time.Now().Add(2*StallAfter)) {
		t.Error("sent to a stalled worker")
	}
	if len(o.fate) > 0 {
		t.Error("settled an offer that a living worker may yet read")
	}

	say(peer, taken)
	o.expect(t, "released")
	if !s.Health(time.Now().Add(2 * StallAfter)).Ready {
		t.Error("an answer did not end the stall")
	}
}

func TestOffersInFlightAreBounded(t *testing.T) {
	s, peer, _ := dialScripted(t)
	say(peer, loadReport)
	o := newOffer(t, "a")
	o.fate = make(chan string, 2*MaxInFlight)
	start := time.Now()
	send(t, s, o)
	for range MaxInFlight + 10 {
		s.Send(o, start)
	}
	if h := s.Health(start); h.Connections != MaxInFlight || h.Ready {
		t.Errorf("its health is %+v", h)
	}
}

func TestALeavingWorkerLosesAndDuplicatesNothing(t *testing.T) {
	handofftest.CheckLeaks(t)
	for round := range 20 {
		w := startWorker(t)
		s, ended := dial(t, w.addr)
		var offers []*offer
		for n := range 20 {
			offers = append(offers, newOffer(t, strconv.Itoa(n)))
		}
		send(t, s, offers...)
		served := map[string]bool{}
		for range round {
			served[string(next(t, w.served).Preread)] = true
		}
		w.leave()
		close(w.served)
		for c := range w.served {
			served[string(c.Preread)] = true
		}

		if err := next(t, ended); err != nil {
			t.Fatal(err)
		}
		for _, o := range offers {
			if served[string(o.preread)] {
				o.expect(t, "released")
			} else {
				o.expect(t, "returned")
			}
		}
	}
}

func TestOffersOutliveTheIngress(t *testing.T) {
	handofftest.CheckLeaks(t)
	w := startWorker(t)
	s, ended := dial(t, w.addr)
	offers := []*offer{newOffer(t, "a"), newOffer(t, "b"), newOffer(t, "c")}
	w.gate.Lock()
	send(t, s, offers...)
	_ = s.Close()
	_ = next(t, ended)
	w.gate.Unlock()

	for _, o := range offers {
		o.expect(t, "released")
		if c := next(t, w.served); string(c.Preread) != string(o.preread) {
			t.Errorf("served %q, want %q", c.Preread, o.preread)
		}
	}
}

func TestAWorkerOutOfDescriptorsDeclines(t *testing.T) {
	handofftest.CheckLeaks(t)
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	first, o := newOffer(t, "first"), newOffer(t, "second")
	send(t, s, first)
	next(t, w.served)

	restore := handofftest.Exhaust(t, 0)
	send(t, s, o)
	o.expect(t, "returned")
	restore()

	send(t, s, o)
	o.expect(t, "released")
	if c := next(t, w.served); string(c.Preread) != "second" || len(w.served) > 0 {
		t.Errorf("served %q and %d more", c.Preread, len(w.served))
	}
}

func TestAResetConnectionIsDroppedAndTheSessionGoesOn(t *testing.T) {
	handofftest.CheckLeaks(t)
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	reset, good := newOffer(t, "reset"), newOffer(t, "good")
	_ = reset.client.SetLinger(0)
	_ = reset.client.Close()
	_, _ = reset.accepted.Read(make([]byte, 1))

	send(t, s, reset, good)
	reset.expect(t, "released")
	if c := next(t, w.served); string(c.Preread) != "good" {
		t.Errorf("served %q", c.Preread)
	}
}

func TestLoadIsReportedWithoutAnOffer(t *testing.T) {
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	for _, want := range []int{70, 2} {
		w.load.Store(int64(want))
		handofftest.Eventually(t, "the ingress knows the load", func() bool {
			return s.Health(time.Now()).Load == Load{Connections: want, Pressure: share.Strained, Causes: CauseOf(63)}
		})
	}
}

func TestAWorkerOfAnotherVersionIsNamedAndNothingIsOfferedTwice(t *testing.T) {
	s, peer, ended := dialScripted(t)
	say(peer, loadReport)
	o := newOffer(t, "a")
	send(t, s, o)
	must(peer.Write([]byte{9, byte(taken), headerSize - 1: 0}))
	if err := next(t, ended); !errors.Is(err, errProtocol) || !strings.Contains(err.Error(), "version 9") {
		t.Errorf("ended with %v", err)
	}
	o.expect(t, "released")
}

func TestABadOfferEndsTheSessionAndLeaksNothing(t *testing.T) {
	for name, message := range map[string][]byte{
		"another version": {9, byte(offerPlain), headerSize - 1: 0},
		"not an offer":    header{kind: taken}.append(nil),
		"too long":        header{kind: offerPlain, count: MaxPreread + 1}.append(nil),
	} {
		t.Run(name, func(t *testing.T) {
			handofftest.CheckLeaks(t)
			w := startWorker(t)
			conn := must(net.DialUnix("unix", nil, w.addr))
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(handofftest.Patience))
			fd, _, _ := newOffer(t, "").Socket()
			if _, _, err := conn.WriteMsgUnix(message, unix.UnixRights(fd), nil); err != nil {
				t.Fatal(err)
			}
			if answers := must(io.ReadAll(conn)); len(answers) != headerSize || len(w.served) > 0 {
				t.Errorf("answered %v and served %d, want only the greeting", answers, len(w.served))
			}
		})
	}
}
