// Package ingress accepts clients' connections, reads just enough of each to
// know its tenant (the Host of the first request, or the TLS server name), and
// passes the socket to the healthiest worker of that tenant's shard.
// It costs nothing per request, holds no tenant's key, and its death breaks no
// connection that it has handed over.
//
//	accept ──────────────► dispatcher ──► worker
//	   └──► lobby ───────────┘   ├──► another node
//	   waits for the client      └──► 503
//	                             waits for a worker
//
// When a tenant's whole shard is lost, or overloaded by others, its connections
// are steered to another node through package spill. Those alone cost something
// per byte, at both ends, and end with either ingress. So do all the connections
// of a tenant that is placed in other regions, which no worker here is given.
//
// A connection whose host is unknown or unreadable goes to any worker, which
// words the error. So does plain HTTP/2, as soon as its preface has begun. A
// PROXY header is taken off the stream, and its address goes with the socket.
// The ingress itself answers only when no worker can.
//
// No client and no worker can block it: both waits are bounded in time, number
// and memory. The methods of Ingress are safe for concurrent use.
package ingress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"lintel/cache/store"
	"lintel/proxy/block"
	"lintel/proxy/handoff"
	"lintel/proxy/shard"
)

const (
	// MaxHead is how much is read in search of the host.
	MaxHead = handoff.MaxPreread
	// HeadTimeout is how long a client has to name its host before it is closed.
	HeadTimeout = 30 * time.Second
	// WorkerWait is how long a connection waits for a worker before it is refused.
	WorkerWait = 5 * time.Second
	// Patience is how long a worker may be down, silent or overloaded before it is given up for now. It
	// outlasts the start of a replacement.
	Patience = 250 * time.Millisecond
	// MaxWaiting bounds the connections that wait for their client, where the
	// oldest makes room, and again those that wait for a worker, where the
	// newest is refused.
	MaxWaiting = 16384
	// MaxWaitingBytes bounds in the same way what has been read from them.
	MaxWaitingBytes = 64 << 20

	// acceptPause is the wait for descriptors when none can be freed.
	acceptPause = 10 * time.Millisecond
)

// limits carries the bounds above, which tests make smaller.
type limits struct {
	headTimeout, workerWait, patience time.Duration
	connections, bytes, passed        int
}

// Hosts finds the tenant of a normalised host. A *store.Reader does.
type Hosts interface {
	Lookup(host []byte) (store.Ref, bool)
}

// Config is what an ingress needs of its node.
type Config struct {
	Hosts   Hosts
	Shards  shard.Map
	Workers int
	// Placements, if set, says which tenants are served in other regions.
	Placements Placements
	// Stranded, if set, lists tenants that should go to another node though their workers are well.
	Stranded *shard.Stranded
	// DialWorker connects to where that worker runs handoff.Receive, or fails
	// promptly. It is called again and again while the worker is down.
	DialWorker func(worker int) (*net.UnixConn, error)
	// ProxyProtocol lets a connection from TrustedProxies open with a PROXY
	// header, and closes one from anywhere else that does.
	ProxyProtocol  bool
	TrustedProxies []netip.Prefix
	// Blocks, if set, has the addresses whose connections are closed at once.
	Blocks *block.Reader
	Log    *slog.Logger
}

// Ingress hands the connections of its listeners to a node's workers.
type Ingress struct {
	config     Config
	limits     limits
	lobby      lobby
	dispatcher *dispatcher
	scratch    sync.Pool
	steering   steering

	refusals, shortages, badHeaders, badHops throttle
	accepted                                 atomic.Uint64

	mu         sync.Mutex // orders enter with Shutdown
	stopping   context.Context
	stop       context.CancelFunc
	unfinished sync.WaitGroup // accept loops, and connections not yet released

	linked context.Context // ends the sessions with workers, and the hops
	unlink context.CancelFunc
	links  sync.WaitGroup
}

// New starts dialling the workers. The caller must call Shutdown.
func New(config Config) *Ingress {
	return newIngress(config, limits{
		headTimeout: HeadTimeout, workerWait: WorkerWait, patience: Patience,
		connections: MaxWaiting, bytes: MaxWaitingBytes, passed: roomToPass(),
	})
}

func newIngress(config Config, limits limits) *Ingress {
	i := &Ingress{
		config:  config,
		limits:  limits,
		lobby:   lobby{maxSeats: limits.connections, maxBytes: limits.bytes},
		scratch: sync.Pool{New: func() any { return new(scratch) }},
	}
	i.dispatcher = &dispatcher{
		limits:  limits,
		refuse:  i.refuse,
		steer:   i.steer,
		shards:  config.Shards,
		workers: config.Workers,
		seats:   make([]workerSeat, config.Workers+shard.QuarantineSeats),
		held:    make(map[tenantID][]*client),

		stranded: config.Stranded,
	}
	for worker := range i.dispatcher.seats {
		i.dispatcher.seats[worker].lost = time.Now()
	}
	i.stopping, i.stop = context.WithCancel(context.Background())

	i.linked, i.unlink = context.WithCancel(context.Background())
	for worker := range config.Workers {
		i.links.Go(func() { i.keepLinked(i.linked, worker) })
	}
	i.links.Go(func() { i.linkQuarantine(i.linked) })
	return i
}

// Serve accepts from l, whose clients speak TLS or plain HTTP, until Shutdown,
// and then returns nil. Closing l does not end it, as it accepts from a copy.
// It closes l when it returns.
func (i *Ingress) Serve(l *net.TCPListener, tls bool) error {
	defer l.Close()
	if !i.enter() {
		return nil
	}
	defer i.unfinished.Done()

	if err := i.acceptLoop(l, tls); i.stopping.Err() == nil {
		return fmt.Errorf("accept on %s: %w", l.Addr(), err)
	}
	return nil
}

// enter adds to what Shutdown waits for, unless that has begun.
func (i *Ingress) enter() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.stopping.Err() != nil {
		return false
	}
	i.unfinished.Add(1)
	return true
}

func (i *Ingress) acceptLoop(l *net.TCPListener, tls bool) error {
	// Package net lets nobody else wait on a listener, but package os does.
	file, err := l.File()
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(i.stopping, func() { _ = file.Close() })()
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if err := setOptions(raw); err != nil {
		return err
	}

	var fd int
	var source syscall.Sockaddr
	var acceptErr error
	tryAccept := func(listener uintptr) bool {
		fd, source, acceptErr = accept(int(listener))
		return !errors.Is(acceptErr, syscall.EAGAIN)
	}
	for {
		if err := raw.Read(tryAccept); err != nil {
			return err
		}
		switch {
		case acceptErr == nil:
			i.accepted.Add(1)
			i.admit(fd, source, tls)
		case handoff.IsShortage(acceptErr):
			i.relieve(acceptErr)
		case errors.Is(acceptErr, syscall.EINVAL):
			return acceptErr // the socket no longer listens
		case !errors.Is(acceptErr, syscall.ECONNABORTED) && !errors.Is(acceptErr, syscall.EINTR):
			// Most likely one connection's network error, but do not spin if not.
			time.Sleep(acceptPause)
		}
	}
}

// Pulse returns how many connections have been accepted, and chunks spliced. It waits its turn as a
// connection does, so it does not return while the ingress is stuck.
func (i *Ingress) Pulse() uint64 {
	i.dispatcher.flush()
	return i.accepted.Load() + i.steering.moved.Load()
}

// relieve frees a descriptor for the accept loop, or waits for one.
func (i *Ingress) relieve(cause error) {
	if _, due := i.shortages.note(); due {
		i.config.Log.Warn("cannot accept; closing the slowest clients to make room", "error", cause)
	}
	if !i.lobby.freeDescriptor() {
		time.Sleep(acceptPause)
	}
}

// Shutdown stops accepting and hands over every connection that it holds, even
// one that has named no host yet. If ctx ends first, it refuses those that no
// worker has been offered, cuts the hops, and returns ctx's error.
func (i *Ingress) Shutdown(ctx context.Context) error {
	i.mu.Lock()
	i.stop()
	i.mu.Unlock()
	i.lobby.close()

	finished := make(chan struct{})
	go func() {
		i.unfinished.Wait()
		close(finished)
	}()
	var err error
	select {
	case <-finished:
	case <-ctx.Done():
		err = ctx.Err()
	}

	i.unlink()
	i.links.Wait()
	i.dispatcher.close()
	<-finished
	i.steering.loopback.close()
	return err
}
