package ingress

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"syscall"

	"lintel/proxy/handoff"
	"lintel/proxy/hostname"
)

// admit starts a new connection on its way, and never blocks. One whose head
// has arrived already costs no goroutine and never meets the poller.
func (i *Ingress) admit(fd int, source syscall.Sockaddr, tls bool) {
	if i.bar(fd, source) {
		return
	}
	c := i.newClient(fd, tls)
	if i.config.ProxyProtocol {
		c.source = addressOf(source)
	}
	i.begin(c)
}

func (i *Ingress) newClient(fd int, tls bool) *client {
	i.unfinished.Add(1)
	return &client{fd: fd, tls: tls, dispatcher: i.dispatcher, unfinished: &i.unfinished}
}

func (i *Ingress) begin(c *client) {
	if err := i.readTenant(c); !errors.Is(err, syscall.EAGAIN) {
		i.conclude(c, err)
		return
	}
	seat := i.lobby.enter(c.pollable(), i.limits.headTimeout)
	go i.await(c, seat)
}

// await is admit for a client that has not said enough yet.
func (i *Ingress) await(c *client, seat *seat) {
	var readErr error
	raw, waitErr := c.file.SyscallConn()
	if waitErr == nil {
		waitErr = raw.Read(func(uintptr) bool {
			if readErr = i.readTenant(c); !errors.Is(readErr, syscall.EAGAIN) {
				return true
			}
			i.lobby.charge(seat, cap(c.preread))
			return false
		})
	}

	switch {
	case !i.lobby.leave(seat):
		c.Release()
	case waitErr == nil:
		i.conclude(c, readErr)
	case i.stopping.Err() != nil:
		i.dispatcher.dispatch(c) // a worker can wait for the rest, and relay it
	default:
		c.Release()
	}
}

// readTenant reads until it can set the client's tenant, or gets an error. After
// EAGAIN it can be called again.
func (i *Ingress) readTenant(c *client) error {
	s := i.scratch.Get().(*scratch)
	defer i.scratch.Put(s)
	for {
		if err := c.read(s.read[:]); err != nil {
			return err
		}
		if done, err := i.takeProxyHeader(c); err != nil {
			return err
		} else if !done {
			continue
		}
		authority, done := c.scan()
		if !done {
			continue
		}
		if c.tls && len(authority) == 0 {
			c.tenant.stays = true // its host is this node's address
			local, _ := syscall.Getsockname(c.fd)
			authority = hostname.OfAddress(nil, addressOf(local))
		}
		if host, ok := hostname.Normalize(s.host[:0], authority); ok {
			if tenant, ok := i.config.Hosts.Lookup(host); ok {
				c.tenant.key, c.tenant.known = tenant.Key, true
			}
		}
		return nil
	}
}

// takeProxyHeader removes the PROXY header from what has been read. It is done
// once that is all of the header, or cannot be one.
func (i *Ingress) takeProxyHeader(c *client) (done bool, err error) {
	if !c.source.IsValid() {
		return true, nil
	}
	header, done, err := scanProxyHeader(c.preread, i.trusts(c.source))
	if err != nil {
		if count, due := i.badHeaders.note(); due {
			i.config.Log.Warn("refusing connections for their PROXY header", "connections", count, "from", c.source, "error", err)
		}
		c.preread = nil // so that no worker is given it
		return false, err
	}
	if done {
		c.source, c.peer, c.preread = netip.Addr{}, header.peer, slices.Delete(c.preread, 0, header.size)
	}
	return done, nil
}

func addressOf(address syscall.Sockaddr) netip.Addr {
	return handoff.TCPAddr(address).AddrPort().Addr().Unmap()
}

// conclude acts on the last result of readTenant. A client that stopped sending
// in mid-head may still be listening, so a worker tells it what was wrong.
func (i *Ingress) conclude(c *client, err error) {
	switch {
	case err == nil && c.tenant.known && !c.tenant.stays && i.isElsewhere(c.tenant.key):
		i.passOn(c)
	case err == nil, errors.Is(err, io.EOF) && len(c.preread) > 0:
		i.dispatcher.dispatch(c)
	default:
		c.Release()
	}
}
