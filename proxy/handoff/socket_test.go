package handoff

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"
)

func TestThePeerTravelsWithTheSocket(t *testing.T) {
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	for _, peer := range []netip.AddrPort{{}, netip.MustParseAddrPort("192.0.2.1:1"), netip.MustParseAddrPort("[2001:db8::1]:65535")} {
		o := newOffer(t, "a")
		o.peer = peer
		send(t, s, o)
		if c := next(t, w.served); c.Peer != peer || string(c.Preread) != "a" {
			t.Errorf("got %v and %q, want %v", c.Peer, c.Preread, peer)
		}
	}
}

func TestASocketBehavesAsOneOfPackageNet(t *testing.T) {
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	o := newOffer(t, "")
	send(t, s, o)
	c := next(t, w.served)
	if c.LocalAddr().String() != o.client.RemoteAddr().String() || c.RemoteAddr().String() != o.client.LocalAddr().String() {
		t.Errorf("it is from %v to %v", c.RemoteAddr(), c.LocalAddr())
	}
	_ = c.SetReadDeadline(time.Now())
	_, err := c.Read(make([]byte, 1))
	if timeout, ok := errors.AsType[*net.OpError](err); !ok || !timeout.Timeout() || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a late read gave %v", err)
	}
	must(io.WriteString(c, "last"))
	if err := c.CloseWrite(); err != nil || string(must(io.ReadAll(o.client))) != "last" {
		t.Errorf("half closing: %v", err)
	}
	_ = c.Close()
	if _, err := c.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a write after closing gave %v", err)
	}
}
