package ingress

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"lintel/proxy/hostname"
)

// readSize holds the whole head or ClientHello of nearly every client.
const readSize = 16 << 10

// scratch is the memory that a connection borrows while it has bytes to read,
// so that a silent one holds none.
type scratch struct {
	read [readSize]byte
	host [hostname.MaxLength]byte
}

// client is a connection from its accept to its hand-over. It has one owner at
// a time: the accept loop, its own goroutine in the lobby, the dispatcher, a
// sender, a hop.
//
// It is a bare descriptor because a net.Conn costs eight system calls more.
type client struct {
	fd      int
	file    *os.File // owns fd, once the connection has had to wait on the poller
	tls     bool
	preread []byte
	host    hostScanner
	hello   helloScanner

	source netip.Addr     // of the socket, for as long as a PROXY header may yet come
	peer   netip.AddrPort // as a PROXY header named it

	tenant   tenantID
	deadline time.Time // for a worker to take it

	dispatcher *dispatcher
	unfinished *sync.WaitGroup
}

// read adds to preread what has arrived, and never blocks.
func (c *client) read(buffer []byte) error {
	buffer = buffer[:min(len(buffer), MaxHead-len(c.preread))]
	for {
		n, err := syscall.Read(c.fd, buffer)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return err
		case n == 0:
			return io.EOF
		default:
			c.preread = append(c.preread, buffer[:n]...)
			return nil
		}
	}
}

// scan returns the host that the client asks for, once that can be told.
func (c *client) scan() (authority []byte, done bool) {
	if c.tls {
		authority, done = c.hello.scan(c.preread)
	} else {
		authority, done = c.host.scan(c.preread)
	}
	return authority, done || len(c.preread) == MaxHead
}

// pollable registers the socket with the runtime's poller. Unlike a file from
// package net, one made like this never clears O_NONBLOCK.
func (c *client) pollable() *os.File {
	if c.file == nil {
		c.file = os.NewFile(uintptr(c.fd), "client")
	}
	return c.file
}

// Socket implements handoff.Offer.
func (c *client) Socket() (fd int, tls bool, preread []byte) { return c.fd, c.tls, c.preread }

// Peer implements handoff.Offer.
func (c *client) Peer() netip.AddrPort { return c.peer }

// Return implements handoff.Offer.
func (c *client) Return() { c.dispatcher.dispatch(c) }

// Release closes the ingress's copy of the socket. Every client ends here.
func (c *client) Release() {
	if c.file != nil {
		_ = c.file.Close()
	} else {
		_ = syscall.Close(c.fd)
	}
	c.unfinished.Done()
}
