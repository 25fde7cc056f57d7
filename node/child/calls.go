package child

import (
	"time"

	"lintel/cache/store"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/proxy"
	"lintel/proxy/telemetry"
)

// The calls from a child to its master.
const (
	// Hello says that the child is ready to serve. The answer carries the listening sockets.
	Hello ipc.Method[Greeting, Welcome] = "hello"
	// Leaving says that a signal has asked the child to end, so that its end is no death.
	Leaving ipc.Method[rundir.Seat, ipc.None] = "leaving"
	// Parting gives a worker's last Account, after its drain.
	Parting ipc.Method[Account, ipc.None] = "parting"
)

// Pulse is the watchdog's probe, of a child or of the master. It answers with a count of the work done so far.
const Pulse ipc.Method[ipc.None, uint64] = "pulse"

// The calls from a master to a worker.
const (
	// Entrust gives it the data key.
	Entrust ipc.Method[[]byte, ipc.None] = "entrust"
	// Abandon names revisions that the worker must never release. It answers whether it holds any.
	Abandon ipc.Method[[]store.Location, bool] = "abandon"
	// Load loads revisions beside the live ones. It answers with a reason for each, "" if it loaded.
	Load ipc.Method[[]store.Location, []string] = "load"
	// Rehearse is Load, but each revision is released again at once.
	Rehearse ipc.Method[[]store.Location, []string] = "rehearse"
	// Hold names all the revisions that the worker must keep loaded. It then sweeps away those no longer live.
	Hold ipc.Method[[]store.Location, ipc.None] = "hold"
	// TakeAccount takes what has happened since the last call.
	TakeAccount ipc.Method[ipc.None, Account] = "account"
	// Failed looks for a request's id among the recent failures, and answers with one or none.
	Failed ipc.Method[string, []telemetry.FailedRequest] = "failed"
	// Loaded lists the keys of the loaded tenants.
	Loaded ipc.Method[ipc.None, []uint64] = "loaded"
	// HasLoaded asks whether one tenant is loaded.
	HasLoaded ipc.Method[string, bool] = "has-loaded"
	// Describe answers with a description of one tenant, or with none if the worker has none to give.
	Describe ipc.Method[string, []proxy.Description] = "describe"
)

// Account is what has happened in a worker since its last one.
type Account struct {
	Tallies     []proxy.Tally // MaxTallies at most
	Traffic     telemetry.Counts
	CPU         time.Duration
	Connections int            // open now
	Damaged     bool           // it has met damage in the cache
	Unreadable  store.Location // the last damaged entry that it met, if any
}

// MaxTallies is as many as surely fit in one message.
const MaxTallies = 200_000

// The order of the listening sockets in a Greeting or a Welcome.
const (
	HTTPSocket = iota
	HTTPSSocket
	Sockets
)

// Greeting carries the listening sockets back, if an earlier master gave them to the child.
type Greeting struct {
	ipc.Descriptors
	Seat rundir.Seat
	PID  int

	Build Build
}

// Welcome carries the listening sockets.
type Welcome struct{ ipc.Descriptors }
