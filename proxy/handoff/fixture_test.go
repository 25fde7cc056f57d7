package handoff

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/proxy/handoff/handofftest"
	"lintel/proxy/share"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func next[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(handofftest.Patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// offer is an accepted connection, with its client.
type offer struct {
	client, accepted *net.TCPConn
	tls              bool
	preread          []byte
	peer             netip.AddrPort
	fate             chan string
}

func newOffer(t *testing.T, preread string) *offer {
	l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer l.Close()
	o := &offer{preread: []byte(preread), fate: make(chan string, 2)}
	o.client = must(net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr)))
	o.accepted = must(l.AcceptTCP())
	t.Cleanup(func() {
		_ = o.client.Close()
		_ = o.accepted.Close()
	})
	return o
}

func (o *offer) Socket() (fd int, tls bool, preread []byte) {
	_ = must(o.accepted.SyscallConn()).Control(func(raw uintptr) { fd = int(raw) })
	return fd, o.tls, o.preread
}

func (o *offer) Peer() netip.AddrPort { return o.peer }

func (o *offer) Release() { o.fate <- "released" }
func (o *offer) Return()  { o.fate <- "returned" }

func (o *offer) expect(t *testing.T, want string) {
	t.Helper()
	if got := next(t, o.fate); got != want {
		t.Fatalf("the offer was %s, want it %s", got, want)
	}
}

// worker runs Receive.
type worker struct {
	addr   *net.UnixAddr
	served chan Conn
	load   atomic.Int64
	gate   sync.Mutex // held to hang it, after its next answer
	conns  []Conn
	leave  func()
}

func startWorker(t *testing.T) *worker {
	w := &worker{addr: handofftest.SocketPath(t), served: make(chan Conn, 2*MaxInFlight)}
	l := must(net.ListenUnix("unix", w.addr))
	done := make(chan error)
	go func() {
		done <- Receive(l, func(c Conn) {
			w.conns = append(w.conns, c)
			w.served <- c
			w.gate.Lock()
			defer w.gate.Unlock()
		}, func() Load {
			return Load{Connections: int(w.load.Load()), Pressure: share.Strained, Causes: CauseOf(63)}
		})
	}()
	w.leave = sync.OnceFunc(func() {
		_ = l.Close()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		w.leave()
		for _, c := range w.conns {
			_ = c.Close()
		}
	})
	return w
}

// dial starts a sender. ended gives the result of Run.
func dial(t *testing.T, addr *net.UnixAddr) (s *Sender, ended <-chan error) {
	s = must(NewSender(must(net.DialUnix("unix", nil, addr)), time.Hour))
	t.Cleanup(func() { _ = s.Close() })
	result := make(chan error, 1)
	go func() { result <- s.Run(func() {}) }()
	return s, result
}

// dialScripted starts a sender whose worker is played by the test.
func dialScripted(t *testing.T) (s *Sender, peer *net.UnixConn, ended <-chan error) {
	addr := handofftest.SocketPath(t)
	l := must(net.ListenUnix("unix", addr))
	defer l.Close()
	s, ended = dial(t, addr)
	peer = must(l.AcceptUnix())
	t.Cleanup(func() { _ = peer.Close() })
	return s, peer, ended
}

func say(peer *net.UnixConn, k kind) { must(peer.Write(header{kind: k}.append(nil))) }

// send waits until the worker is ready, and sends offers all in one instant.
func send(t *testing.T, s *Sender, offers ...*offer) {
	t.Helper()
	var now time.Time
	handofftest.Eventually(t, "the worker is ready", func() bool {
		now = time.Now()
		return s.Send(offers[0], now)
	})
	for _, o := range offers[1:] {
		if !s.Send(o, now) {
			t.Fatal("an offer was not sent")
		}
	}
}
