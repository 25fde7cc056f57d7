package master

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"time"

	"lintel/cache/vault"
	"lintel/node/accesslog"
	"lintel/node/child"
	"lintel/proxy"
)

// MaxWorkers is the most workers that a node may have.
const MaxWorkers = 1024

// ErrStopped is what a Client answers once its processes have been ended for good.
var ErrStopped = errors.New("the node's serving processes have been stopped")

// Config is what the serving processes of a data directory are started with.
type Config struct {
	DataDir     string // absolute, and already made
	NodeID      string
	HTTP, HTTPS string // host:port
	Workers     int
	Region      string

	TrustedProxies []netip.Prefix
	ProxyProtocol  bool
	AccessLog      string // an absolute path, or "-" for the stdout of the process that attaches; empty for none
	AuthorityFile  string
	AllowFaults    bool
	Runners        int   // the most at once; 0 for the default
	TenantMemory   int64 // bytes, for all the workers together; 0 for no limit
	// The response cache's bounds, in bytes, for all the workers together. 0 turns a tier off.
	ResponseDisk, ResponseMemory int64

	// Vault, if set, has the data key or soon will. It is no part of any command line.
	Vault *vault.Keeper `json:"-"`
}

func (c Config) check() error {
	if !filepath.IsAbs(c.DataDir) {
		return fmt.Errorf("the data directory %q is not an absolute path", c.DataDir)
	}
	if c.Workers < 1 || c.Workers > MaxWorkers {
		return fmt.Errorf("a node has 1 to %d workers, not %d", MaxWorkers, c.Workers)
	}
	if c.AccessLog != "" && c.AccessLog != accesslog.Stdout && !filepath.IsAbs(c.AccessLog) {
		return fmt.Errorf("the access log %q is not an absolute path", c.AccessLog)
	}
	for _, address := range []string{c.HTTP, c.HTTPS} {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return &ListenError{Address: address, Err: err}
		}
	}
	return nil
}

// ListenError says that an address for traffic cannot be used.
type ListenError struct {
	Address string
	Err     error
}

func (e *ListenError) Error() string { return fmt.Sprintf("cannot listen on %s: %v", e.Address, e.Err) }
func (e *ListenError) Unwrap() error { return e.Err }

// Change names the revision of a tenant that this node should serve.
type Change struct {
	Tenant   string
	Revision uint64
	Digest   string
	// Document is in canonical form. Nil, with no Signpost, removes the tenant from this node.
	Document []byte
	// Signpost takes the place of Document if the revision is served in other regions. It has no trial.
	Signpost *Signpost
	// Fence is where its origins may be, or nil.
	Fence []string
	// Trial marks a revision under a rollout. The workers of its shard load it before the swap
	// and hold it, as do their replacements, until a Change for the tenant without Trial comes.
	Trial bool
	// Soaking marks a revision whose rollout is complete, but which is not yet last known good.
	Soaking bool
	// Rollback puts the change first in the taster's queue.
	Rollback bool
}

// Refusal is a revision that failed through its own fault. The node's troubles are errors instead.
type Refusal struct {
	Tenant   string
	Revision uint64
	Reason   string
}

// Trial is a revision under a rollout.
type Trial struct {
	Tenant   string
	Revision uint64
}

// Death is the end of a process that nobody asked to end.
type Death struct {
	Role       string
	Index, PID int
	Cause      string
	Started    time.Time
	// Trials are set only if it was killed from outside: for a worker those of its shards, otherwise
	// all. The shield itself finds the cause of any other death.
	Trials []Trial
}

// Veto is a revision that this node refuses to serve, because its processes failed of it.
type Veto struct {
	Tenant   string
	Revision uint64
	Reason   string // a clause
}

// Observation is what has happened since the last one, summed over the workers.
type Observation struct {
	Tallies []proxy.Tally
	Deaths  []Death
	Crashes []Crash
	// Doubtful is set while a process may be hanging, spinning or growing, and has no verdict yet.
	Doubtful bool

	// Each of these is the whole current list.
	Vetoes   []Veto
	Suspects []Trial // under inquest
	Cases    []Case  // without their Evidence
	Reaches  []Reach
}

// Process is a living master, taster, ingress or worker.
type Process struct {
	Role       string
	Index, PID int
	Build      child.Build
	Tenant     string // of a runner, unless it is the spare
}

// Status describes the serving processes and their cache.
type Status struct {
	Processes    []Process
	Tenants      int    // in the cache
	Loaded       int    // by one worker at least
	Translations uint64 // since Attach, across masters
	Serving      bool   // the ingress and at least one worker are up
}

// Placement says how this node serves a tenant.
type Placement struct {
	Revision uint64
	Loaded   bool
	Shard    []int

	Quarantined bool
	// PassesTo is the regions that serve it, if this node does not.
	PassesTo []string
}
