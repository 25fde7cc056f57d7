package ingress

import (
	"context"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// loopback makes pairs of connected TCP sockets. A unix pair cannot be reset, which is how a worker says
// that a reply is cut short. It listens from its first use, and hangs up on anyone but itself.
type loopback struct {
	mu       sync.Mutex
	listener *net.TCPListener
}

// pair returns one end as a connection, and the other as a non-blocking descriptor.
func (l *loopback) pair(ctx context.Context) (near *net.TCPConn, far int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil {
		if l.listener, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}); err != nil {
			return nil, 0, err
		}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp4", l.listener.Addr().String())
	if err == nil {
		if far, err = l.accept(ctx, conn.LocalAddr()); err == nil {
			return conn.(*net.TCPConn), far, nil
		}
		_ = conn.Close()
	}
	_ = l.listener.Close() // strangers may have filled its queue
	l.listener = nil
	return nil, 0, err
}

func (l *loopback) accept(ctx context.Context, from net.Addr) (int, error) {
	deadline, _ := ctx.Deadline()
	_ = l.listener.SetDeadline(deadline)
	for {
		conn, err := l.listener.AcceptTCP()
		if err != nil {
			return 0, err
		}
		if conn.RemoteAddr().String() == from.String() {
			return detach(conn)
		}
		_ = conn.Close()
	}
}

// detach closes conn, and returns a descriptor of its socket.
func detach(conn *net.TCPConn) (fd int, err error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil {
		return 0, closed
	}
	return fd, err
}

func (l *loopback) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener != nil {
		_ = l.listener.Close()
	}
}
