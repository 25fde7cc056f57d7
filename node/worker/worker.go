// Package worker is the worker process: it serves the connections that the ingress hands to it and
// the requests that other workers relay, and loads what its master asks. The work is done by proxy.
//
// Run is the whole life of the process. When it fails the process ends, and the master starts another.
package worker

import (
	"context"
	"net"
	"runtime"
	"time"

	"lintel/cache/store"
	"lintel/cache/vault"
	"lintel/node/accesslog"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/runner"
	"lintel/proxy"
	"lintel/proxy/block"
	"lintel/proxy/handoff"
	"lintel/proxy/httpcache/purge"
	"lintel/proxy/httpcache/shelf"
	"lintel/proxy/signature"
	"lintel/proxy/telemetry"
	"lintel/proxy/witness"
)

const (
	ingressCheck = 5 * time.Millisecond
	// logPatience bounds the wait for the access log to take its last lines.
	logPatience = 500 * time.Millisecond
	// quarantinePatience bounds a relayed request's wait for a quarantine worker that is starting.
	quarantinePatience = 2 * time.Second
	redialPause        = 10 * time.Millisecond
)

// Run serves until the process is asked to end.
func Run(config child.Config) error {
	c, err := child.Begin(config)
	if err != nil {
		return err
	}
	runtime.GOMAXPROCS(child.WorkerThreads(runtime.GOMAXPROCS(0), c.Workers))
	// Never closed: a request may outlast the drain, and the process ends with Run.
	cache, err := store.OpenReader(rundir.CacheOf(c.DataDir))
	if err != nil {
		return err
	}
	handoffs, err := ipc.Listen(c.Dir.HandoffSocket(numberOf(c)))
	if err != nil {
		return err
	}
	relays, err := ipc.Listen(c.Dir.RelaySocket(numberOf(c)))
	if err != nil {
		return err
	}
	record, err := witness.Create(c.Dir.Witness(c.Seat))
	if err != nil {
		c.Log.Warn("a failure of this worker will name no revision", "error", err)
	}
	signatures, err := signature.Open(string(c.Dir))
	if err != nil {
		c.Log.Warn("this worker cannot refuse the requests that crash workers", "error", err)
	}
	blocks, err := block.NewReader(rundir.BlocksOf(c.DataDir), c.Log)
	if err != nil {
		c.Log.Error("this process cannot refuse blocked addresses", "error", err)
	}
	responses, err := openShelf(c)
	if err != nil {
		return err
	}
	control := &control{cache: cache, vault: vault.NewKeeper(nil), recorder: newRecorder(c), log: c.Log}
	server := proxy.NewServer(proxy.Config{
		NodeID:         c.NodeID,
		Region:         c.Region,
		Worker:         numberOf(c),
		Workers:        c.Workers,
		Shards:         c.Shards(cache),
		Cache:          cache,
		DialRelay:      func(ctx context.Context, worker int) (net.Conn, error) { return dialRelay(ctx, c, worker) },
		AllowFaults:    c.AllowFaults,
		TenantMemory:   c.TenantMemory / int64(c.Workers),
		Witness:        record,
		Blocks:         blocks,
		Signatures:     signatures,
		Purges:         purge.NewReader(rundir.PurgesOf(c.DataDir)),
		Responses:      responses,
		Runners:        runner.NewClient(context.Background(), c.Dir.MasterSocket(), c.Stranded()),
		RunDir:         string(c.Dir),
		DrainFile:      c.Dir.Drained(),
		AuthorityFile:  c.AuthorityFile,
		ReservedFile:   rundir.ReservedOf(c.DataDir),
		Vault:          control.vault,
		TrustedProxies: c.TrustedProxies,
		HTTPPort:       c.HTTPPort,
		HTTPSPort:      c.HTTPSPort,
		Recorder:       control.recorder,
		Damaged:        control.noteDamage,
		Log:            c.Log,
	})
	control.server = server
	if _, err := c.Join(control.handlers()...); err != nil {
		return err
	}
	giveWay(c)
	received := make(chan struct{})
	c.Go(func() error {
		defer close(received)
		return handoff.Receive(handoffs, server.ServeConn, server.LoadReport)
	})
	c.Go(func() error { return server.ServeRelay(relays) })
	if err := c.Stay(); err != nil {
		return err
	}

	if c.Retiring() {
		server.Linger()
	} else if _, condemned := c.Dir.LastWords(c.Seat); !condemned {
		outliveIngress(c.Dir)
	}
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

// numberOf returns the worker's number in the shard map, where those in quarantine follow the others.
func numberOf(c *child.Child) int {
	if c.Seat.Role == rundir.Quarantine {
		return c.Workers + c.Seat.Index
	}
	return c.Seat.Index
}

// dialRelay waits only for a quarantine worker, which has no partner to take its requests.
func dialRelay(ctx context.Context, c *child.Child, worker int) (net.Conn, error) {
	for start := time.Now(); ; time.Sleep(redialPause) {
		conn, err := ipc.Dial(ctx, c.Dir.RelaySocket(worker))
		if err == nil {
			return conn, nil
		}
		if worker < c.Workers || ctx.Err() != nil || time.Since(start) > quarantinePatience {
			return nil, err
		}
	}
}

// openShelf returns nil if the node stores no responses. It is never closed: its work may stop anywhere.
func openShelf(c *child.Child) (*shelf.Shelf, error) {
	if c.ResponseDisk == 0 && c.ResponseMemory == 0 {
		return nil, nil
	}
	return shelf.Open(shelf.Config{
		Dir: rundir.ResponsesOf(c.DataDir), RunDir: string(c.Dir), Disk: c.ResponseDisk, Memory: c.ResponseMemory, Worker: numberOf(c), Log: c.Log,
	})
}

func newRecorder(c *child.Child) *telemetry.Recorder {
	config := telemetry.Config{Worker: numberOf(c), Log: c.Log}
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
