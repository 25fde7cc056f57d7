// Package worker is the worker process: it serves the connections that the ingress hands to it and
// the requests that other workers relay, and loads what its master asks. The work is done by proxy.
//
// Run is the whole life of the process. When it fails the process ends, and the master starts another.
package worker

import (
	"context"
	"net"
	"time"

	"lintel/cache/store"
	"lintel/node/accesslog"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/proxy"
	"lintel/proxy/handoff"
	"lintel/proxy/shard"
	"lintel/proxy/telemetry"
)

const (
	ingressCheck = 5 * time.Millisecond
	// logPatience bounds the wait for the access log to take its last lines.
	logPatience = 500 * time.Millisecond
)

// Run serves until the process is asked to end.
func Run(config child.Config) error {
	c, err := child.Begin(config)
	if err != nil {
		return err
	}
	// Never closed: a request may outlast the drain, and the process ends with Run.
	cache, err := store.OpenReader(rundir.CacheOf(c.DataDir))
	if err != nil {
		return err
	}
	handoffs, err := ipc.Listen(c.Dir.HandoffSocket(c.Seat.Index))
	if err != nil {
		return err
	}
	relays, err := ipc.Listen(c.Dir.RelaySocket(c.Seat.Index))
	if err != nil {
		return err
	}
	control := &control{cache: cache, recorder: newRecorder(c), log: c.Log}
	server := proxy.NewServer(proxy.Config{
		NodeID: c.NodeID,
		Worker: c.Seat.Index,
		Shards: shard.New(c.NodeID, c.Workers),
		Cache:  cache,
		DialRelay: func(ctx context.Context, worker int) (net.Conn, error) {
			conn, err := ipc.Dial(ctx, c.Dir.RelaySocket(worker))
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
		RunDir:         string(c.Dir),
		AuthorityFile:  c.AuthorityFile,
		TrustedProxies: c.TrustedProxies,
		HTTPPort:       c.HTTPPort,
		HTTPSPort:      c.HTTPSPort,
		Recorder:       control.recorder,
		Damaged:        func() { control.damaged.Store(true) },
		Log:            c.Log,
	})
	control.server = server
	if _, err := c.Join(control.handlers()...); err != nil {
		return err
	}
	received := make(chan struct{})
	c.Go(func() error {
		defer close(received)
		return handoff.Receive(handoffs, server.ServeConn, server.Connections)
	})
	c.Go(func() error { return server.ServeRelay(relays) })
	if err := c.Stay(); err != nil {
		return err
	}

	outliveIngress(c.Dir)
	_ = handoffs.Close()
	<-received
	c.Drain(child.WorkerDrain, server.Shutdown)
	ctx, cancel := context.WithTimeout(context.Background(), logPatience)
	defer cancel()
	if control.recorder.Close(ctx) != nil {
		c.Log.Warn("ended with lines of the access log unwritten")
	}
	c.Part(control.account())
	return nil
}

func newRecorder(c *child.Child) *telemetry.Recorder {
	config := telemetry.Config{Worker: c.Seat.Index, Log: c.Log}
	if c.AccessLog != "" {
		config.AccessLog = accesslog.Writer(c.AccessLog, c.Dir.AccessLogSocket())
	}
	return telemetry.New(config)
}

// outliveIngress gives the ingress the time to hand over its last connections. A worker cannot
// tell whether its signal went to the whole process group, so it always allows for that.
func outliveIngress(dir rundir.Dir) {
	ingress, _ := dir.Holder(rundir.Seat{Role: rundir.Ingress})
	if ingress == nil {
		return
	}
	defer ingress.Close()
	for start := time.Now(); ingress.Seated() && time.Since(start) < child.IngressDrain; {
		time.Sleep(ingressCheck)
	}
}
