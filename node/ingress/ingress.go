// Package ingress is the ingress process: it accepts on the master's listening sockets and hands
// each connection to a worker. The work is done by proxy/ingress.
//
// Run is the whole life of the process. When it fails the process ends, and the master starts another.
package ingress

import (
	"context"
	"net"
	"os"
	"sync/atomic"

	"lintel/cache/store"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/steering"
	"lintel/proxy/block"
	"lintel/proxy/ingress"
)

// Run serves until the process is asked to end.
func Run(config child.Config) error {
	c, err := child.Begin(config)
	if err != nil {
		return err
	}
	// Never closed: a connection may outlast the drain, and the process ends with Run.
	hosts, err := store.OpenReader(rundir.CacheOf(c.DataDir))
	if err != nil {
		return err
	}
	var serving atomic.Pointer[ingress.Ingress]
	sockets, err := c.Join(child.Pulse.Handle(func(context.Context, *ipc.Peer, ipc.None) (uint64, error) {
		if server := serving.Load(); server != nil {
			return server.Pulse(), nil
		}
		return 0, nil
	}))
	if err != nil {
		return err
	}
	blocks, err := block.NewReader(rundir.BlocksOf(c.DataDir), c.Log)
	if err != nil {
		c.Log.Error("this process cannot refuse blocked addresses", "error", err)
	}
	server := ingress.New(ingress.Config{
		Hosts:   hosts,
		Blocks:  blocks,
		Shards:  c.Shards(hosts),
		Workers: c.Workers,
		DialWorker: func(worker int) (*net.UnixConn, error) {
			return ipc.Dial(context.Background(), c.Dir.HandoffSocket(worker))
		},
		ProxyProtocol:  c.ProxyProtocol,
		TrustedProxies: c.TrustedProxies,
		Placements:     hosts,
		Stranded:       c.Stranded(),
		Log:            c.Log,
	})
	serving.Store(server)
	c.Go(func() error { return steering.Serve(server, c.Dir, c.Log) })
	copies, err := sockets.Dup()
	if err != nil {
		return err
	}
	for i, fd := range copies.FDs {
		l, err := listener(fd)
		if err != nil {
			return err
		}
		c.Go(func() error { return server.Serve(l, i == child.HTTPSSocket) })
	}
	if err := c.Stay(); err != nil {
		return err
	}
	c.Drain(child.IngressDrain, server.Shutdown)
	return nil
}

// listener takes over fd, one of the master's TCP sockets.
func listener(fd int) (*net.TCPListener, error) {
	file := os.NewFile(uintptr(fd), "listening socket")
	defer file.Close()
	l, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	return l.(*net.TCPListener), nil
}
