package ingress

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// A client that has vanished is noticed within two and a half minutes, even in a tunnel.
const (
	keepAliveSeconds = 15
	keepAliveProbes  = 9
)

// setOptions gives a listener the options of its connections. They inherit them, at no cost each.
func setOptions(listener syscall.RawConn) (err error) {
	closed := listener.Control(func(fd uintptr) {
		set := func(level, option, value int) error { return unix.SetsockoptInt(int(fd), level, option, value) }
		err = errors.Join(
			set(unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
			set(unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
			set(unix.IPPROTO_TCP, keepAliveIdle, keepAliveSeconds),
			set(unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAliveSeconds),
			set(unix.IPPROTO_TCP, unix.TCP_KEEPCNT, keepAliveProbes),
		)
	})
	return errors.Join(closed, err)
}
