package ingress

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"lintel/proxy/handoff/handofftest"
)

func TestConnectionsInheritTheListenersOptions(t *testing.T) {
	l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer l.Close()
	raw := must(l.SyscallConn())
	if err := setOptions(raw); err != nil {
		t.Fatal(err)
	}
	defer must(net.Dial("tcp", l.Addr().String())).Close()
	var fd int
	handofftest.Eventually(t, "it is accepted", func() bool {
		var err error
		_ = raw.Control(func(listener uintptr) { fd, _, err = accept(int(listener)) })
		return err == nil
	})
	defer unix.Close(fd)
	if must(unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY)) == 0 {
		t.Error("small writes are delayed")
	}
	if must(unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE)) == 0 {
		t.Error("a client that vanishes is never noticed")
	}
}
