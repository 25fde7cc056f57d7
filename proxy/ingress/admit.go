package ingress

import (
	"errors"
	"io"
	"syscall"

	"lintel/proxy/hostname"
)

// admit starts a new connection on its way, and never blocks. One whose head
// has arrived already costs no goroutine and never meets the poller.
func (i *Ingress) admit(fd int, tls bool) {
	i.unfinished.Add(1)
	c := &client{fd: fd, tls: tls, shard: anyWorker(), dispatcher: i.dispatcher, unfinished: &i.unfinished}
	if err := i.readShard(c); !errors.Is(err, syscall.EAGAIN) {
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
			if readErr = i.readShard(c); !errors.Is(readErr, syscall.EAGAIN) {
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

// readShard reads until it can set the client's shard, or gets an error. After
// EAGAIN it can be called again.
func (i *Ingress) readShard(c *client) error {
	s := i.scratch.Get().(*scratch)
	defer i.scratch.Put(s)
	for {
		if err := c.read(s.read[:]); err != nil {
			return err
		}
		authority, done := c.scan()
		if !done {
			continue
		}
		if host, ok := hostname.Normalize(s.host[:0], authority); ok {
			if tenant, ok := i.config.Hosts.Lookup(host); ok {
				c.shard.first, c.shard.second = i.config.Shards.Pair(tenant.Key)
			}
		}
		return nil
	}
}

// conclude acts on the last result of readShard. A client that stopped sending
// in mid-head may still be listening, so a worker tells it what was wrong.
func (i *Ingress) conclude(c *client, err error) {
	if err == nil || (errors.Is(err, io.EOF) && len(c.preread) > 0) {
		i.dispatcher.dispatch(c)
	} else {
		c.Release()
	}
}
