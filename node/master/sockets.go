package master

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
)

const (
	// survivorPatience is how long the children of an earlier master have to hand the sockets back.
	survivorPatience = 5 * time.Second
	// dyingPatience is how long an address may stay in use by a process that has just been killed.
	dyingPatience = 200 * time.Millisecond
)

// socketKeeper holds the master's copies of the listening sockets.
type socketKeeper struct {
	mu      sync.Mutex
	sockets ipc.Descriptors
	closed  bool
}

// offer keeps the first full set of sockets, and closes any other.
func (k *socketKeeper) offer(sockets ipc.Descriptors) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed || k.sockets.FDs != nil || len(sockets.FDs) != child.Sockets {
		sockets.Close()
		return
	}
	k.sockets = sockets
}

func (k *socketKeeper) get() (ipc.Descriptors, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.sockets, k.sockets.FDs != nil
}

func (k *socketKeeper) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sockets.Close()
	k.closed = true
}

// obtainSockets binds the addresses for traffic, or waits for a surviving child to hand them back.
func (m *master) obtainSockets() (err error) {
	settled := func() bool {
		err = nil
		if _, ok := m.sockets.get(); !ok {
			var bound ipc.Descriptors
			bound, err = listen(m.config.HTTP, m.config.HTTPS)
			m.sockets.offer(bound)
		}
		return !errors.Is(err, syscall.EADDRINUSE)
	}
	ingresses, _ := findProcesses(m.dir, rundir.Ingress)
	workers, _ := findProcesses(m.dir, rundir.Worker)
	quarantined, _ := findProcesses(m.dir, rundir.Quarantine)
	survivors := slices.Concat(ingresses, workers, quarantined, m.retiring())
	defer forget(survivors...)
	anySurvive := func() bool { return slices.ContainsFunc(survivors, func(p *process) bool { return !p.gone() }) }

	done := false
	if !await(m.tenure, survivorPatience, func() bool { done = settled(); return done || !anySurvive() }) {
		m.log.Warn("replacing children that do not hand the listening sockets back")
		if err := end(context.Background(), survivors, syscall.SIGKILL, 0); err != nil {
			return err
		}
	}
	if !done {
		await(m.tenure, dyingPatience, settled)
	}
	return err
}

func listen(addresses ...string) (sockets ipc.Descriptors, err error) {
	for _, address := range addresses {
		one, err := listenAt(address)
		if err != nil {
			sockets.Close()
			if op, ok := errors.AsType[*net.OpError](err); ok {
				err = op.Err // without the address once more
			}
			return sockets, &ListenError{Address: address, Err: err}
		}
		sockets.FDs = append(sockets.FDs, one.FDs...)
	}
	return sockets, nil
}

func listenAt(address string) (socket ipc.Descriptors, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // on by default for listeners; the accepted sockets are used as plain TCP
	l, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return socket, err
	}
	defer l.Close()
	raw, err := l.(*net.TCPListener).SyscallConn()
	if err != nil {
		return socket, err
	}
	failure := raw.Control(func(fd uintptr) { socket, err = (&ipc.Descriptors{FDs: []int{int(fd)}}).Dup() })
	return socket, errors.Join(failure, err)
}
