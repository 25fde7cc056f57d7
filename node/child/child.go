// Package child is what the ingress and the workers have in common, and the calls between them
// and their master.
//
// A child takes its seat, dials the master and is given the listening sockets. From then on it
// needs no master: when one dies, the child serves on, dials until there is another, and hands the
// sockets back. It ends on SIGINT or SIGTERM, or when its data directory is gone.
//
// A Child belongs to the main goroutine of its process.
package child

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/proxy/shard"
)

const (
	// IngressDrain bounds how long the ingress waits for the connections that it holds.
	IngressDrain = time.Second
	// WorkerDrain bounds how long a worker waits for its requests to finish.
	WorkerDrain = 7 * time.Second
	// RemovedDrain takes the place of both when the data directory is gone.
	RemovedDrain = 500 * time.Millisecond

	redialPause     = 50 * time.Millisecond
	leavingPatience = 200 * time.Millisecond
	partingPatience = time.Second
)

// ErrNotNeeded says that the child was asked to end before it had begun to serve.
var ErrNotNeeded = errors.New("asked to end while starting")

// Config is what a child is told on its command line.
type Config struct {
	DataDir, NodeID string
	Region          string
	Workers         int
	Seat            rundir.Seat
	Log             *slog.Logger

	HTTPPort, HTTPSPort int
	TrustedProxies      []netip.Prefix
	ProxyProtocol       bool
	AccessLog           string // empty for none
	AuthorityFile       string
	AllowFaults         bool
	TenantMemory        int64 // of the whole node
	ResponseDisk        int64 // of the whole node
	ResponseMemory      int64 // of this process
}

// Child is the process's side of its dealings with masters.
type Child struct {
	Config
	Dir rundir.Dir

	tenure   context.Context // ends when the data directory is gone
	life     context.Context // ends with tenure, on a signal, or when a task fails
	end      context.CancelFunc
	failure  chan error
	handlers []ipc.Handler
	master   *ipc.Peer
	sockets  ipc.Descriptors
	build    Build
	retiring atomic.Bool
}

// Begin takes the child's seat, or fails with rundir.ErrTaken.
func Begin(config Config) (*Child, error) {
	c := &Child{Config: config, Dir: rundir.Of(config.DataDir), failure: make(chan error, 1)}
	// The handlers stay for life, since a child may be signalled by both its group and its master.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	var err error
	if c.tenure, err = c.Dir.Claim(config.Seat); err != nil {
		return nil, err
	}
	if c.build, err = OwnBuild(c.Dir); err != nil {
		return nil, err
	}
	if err := c.Dir.RecordCrash(config.Seat); err != nil {
		c.Log.Warn("a crash of this process may go unexplained", "error", err)
	}
	c.life, c.end = context.WithCancel(c.tenure)
	go func() {
		<-signals
		c.end()
	}()
	return c, nil
}

// Shards returns the node's shard map, with the master's overrides and widths if they can be had.
func (c *Child) Shards(sizes shard.Sizes) shard.Map {
	overrides, err := shard.OpenOverrides(c.Dir.Overrides())
	if err != nil {
		c.Log.Warn("cannot tell which tenants are in quarantine", "error", err)
	}
	widths, err := shard.OpenWidths(c.Dir.Widths())
	if err != nil {
		c.Log.Warn("cannot tell which shards are widened", "error", err)
	}
	return shard.New(c.NodeID, c.Workers).Sized(sizes).Widened(widths).With(overrides)
}

// Stranded returns the list of tenants for which no runner can start, or nil if it cannot be had.
func (c *Child) Stranded() *shard.Stranded {
	stranded, err := shard.OpenStranded(c.Dir.Stranded())
	if err != nil {
		c.Log.Warn("tenants whose runners cannot start will not be steered to other nodes", "error", err)
	}
	return stranded
}

// Go runs a task that the child is of no use without. Its error ends Stay.
func (c *Child) Go(task func() error) {
	go func() {
		if err := task(); err != nil {
			select {
			case c.failure <- err:
			default:
			}
			c.end()
		}
	}()
}

// Join tells the master that the child is ready, and answers its calls, and those of later masters,
// with handlers. It returns the listening sockets, which stay the Child's.
func (c *Child) Join(handlers ...ipc.Handler) (ipc.Descriptors, error) {
	c.handlers = slices.Concat(handlers, []ipc.Handler{Yield.Handle(c.yield)})
	if err := c.greet(c.life); c.life.Err() != nil {
		return ipc.Descriptors{}, ErrNotNeeded
	} else if err != nil {
		return ipc.Descriptors{}, fmt.Errorf("reach the master: %w", err)
	}
	return c.sockets, nil
}

func (c *Child) greet(ctx context.Context) error {
	conn, err := ipc.Dial(ctx, c.Dir.MasterSocket())
	if err != nil {
		return err
	}
	master := ipc.NewPeer(conn, c.handlers...)
	welcome, err := Hello.Call(ctx, master, Greeting{Descriptors: c.sockets, Seat: c.Seat, PID: os.Getpid(), Build: c.build})
	if err == nil && len(welcome.FDs) != Sockets {
		err = fmt.Errorf("the master sent %d listening sockets", len(welcome.FDs))
	}
	if err != nil {
		welcome.Close()
		master.Close()
		return err
	}
	c.sockets.Close()
	c.master, c.sockets = master, welcome.Descriptors
	return nil
}

// Stay keeps in touch with whichever master there is. It returns nil when the child should drain
// and end, and a task's error when it should end at once.
func (c *Child) Stay() error {
	for c.life.Err() == nil {
		select {
		case <-c.life.Done():
		case <-c.master.Done():
			if c.Retiring() {
				<-c.life.Done()
			} else if c.greet(c.life) != nil {
				time.Sleep(redialPause)
			}
		}
	}
	// Once all have let go, new clients are refused instead of left in a queue that nobody serves.
	c.sockets.Close()
	if len(c.failure) > 0 && c.tenure.Err() == nil {
		return <-c.failure
	}
	ctx, cancel := context.WithTimeout(c.tenure, leavingPatience)
	defer cancel()
	_, _ = Leaving.Call(ctx, c.master, c.Seat) // there may be no master to tell
	return nil
}

// Part gives the master what has happened since it last asked. It follows Drain.
func (c *Child) Part(account Account) {
	ctx, cancel := context.WithTimeout(c.tenure, partingPatience)
	defer cancel()
	if c.Retiring() {
		if conn, err := ipc.Dial(ctx, c.Dir.MasterSocket()); err == nil {
			c.master = ipc.NewPeer(conn)
		}
	}
	_, _ = Parting.Call(ctx, c.master, account) // there may be no master to tell
}

// Drain calls shutdown with a context that ends after limit or RetiringDrain, or sooner if the data directory is gone.
func (c *Child) Drain(limit time.Duration, shutdown func(context.Context) error) {
	if c.Retiring() {
		limit = RetiringDrain
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	defer context.AfterFunc(c.tenure, func() { time.AfterFunc(RemovedDrain, cancel) })()
	if err := shutdown(ctx); err != nil && c.tenure.Err() == nil {
		c.Log.Warn("ended with connections still open", "error", err)
	}
}
